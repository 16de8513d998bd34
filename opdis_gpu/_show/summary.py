"""The summary that the command prints. The report gives the same sentences."""

import re
import textwrap
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import TypeAlias

from .._core.messages import option
from .._core.statistics import STATISTICS
from .._judge.accuracy import Accuracy
from .records import ALL_ROWS, Record, RunRecord
from .tables import tables
from .wording import (
    LISTED,
    approximately,
    between,
    by_note,
    class_name,
    column_name,
    counted,
    figure,
    listed,
    points,
    share_of,
    shown,
)

Lines: TypeAlias = Iterator[tuple[str, str]]  # headings, each with what is said under it

CLOSER = 1.05  # a smaller factor is lost in the rounding of what is shown
NO_CLOSER = "is no closer to"
MISSED = re.compile("cannot reach|a share is off by|too many to make up for")  # in a result's notes
AIMS = {
    "marginal": "to match each column's distribution",
    "joint": "to match the columns' distributions, alone and together",
    None: "without matching the columns",
}
METHODS = {  # filled in by `phrases`
    "search": "The best of {trials}, each a random sample, on {device}",
    "halving": "Repeated halving, {aim}",
    "groups": "Whole groups, {aim}",
    "rare": "A draw from each region of the data, {aim}",
    "matching": "Swapping rows in and out, {aim}",
    "random": "A random {noun}",
}
CHANCES = {
    "search": "Not equal: the search under-picks rare values. {joint} is fair to them, and closer.",
    "halving": "Every {row} had the same chance.",
    "rare": "Not equal: rare regions have more than their share, so weight the rows in any "
    "estimate.",
    "matching": "Not equal, and not known: the rows were picked {purpose}.",
}


def text(run: RunRecord | Record) -> str:
    """The summary of a command, or of a result in memory."""
    if isinstance(run, Record):
        run = RunRecord(run, interrupted=run.interrupted)
    lines = [*columns(run.records), *findings(run), *interruption(run), ("Seed", _repetition(run))]
    lines += [("Note", note) for note in notes(run)]
    wrapper = textwrap.TextWrapper(
        100, subsequent_indent=" " * 14, break_long_words=False, break_on_hyphens=False
    )
    details = "\n".join(wrapper.fill(f"{heading:<14}{said}") for heading, said in lines)
    return "\n\n".join(["\n".join(_opening(run)), *map(str, tables(run, LISTED)), details])


def _place(path: Path | str) -> str:
    return "standard output" if str(path) == "-" else shown(str(path))


def headline(run: RunRecord) -> str:
    """Say how many rows were chosen or divided."""
    files = f" of {len(run.reached):,} files" if run.reached[1:] else ""
    if run.main.noun == "split":
        return f"{run.rows:,} rows{files} into {len(run.main.parts):,} parts"
    how = ", pooled" if run.record else ", each sampled by itself"
    return share_of(run.size, run.rows) + (files and files + how)


def _opening(run: RunRecord) -> Iterator[str]:
    if run.output and not run.parts:
        yield f"Wrote {headline(run)}{',' if run.reached[1:] else ''} to {_place(run.output)}"
    else:
        yield f"{'Divided' if run.main.noun == 'split' else 'Chose'} {headline(run)}"
    if places := [*dict.fromkeys(map(_place, run.parts.values()))]:
        what = "" if places[1:] else "one table, with each row's part, to "
        yield f"Wrote {what}{listed(places, 5)}"
    others = {
        f"the other {run.rows - run.size:,}": run.removed,
        "the chosen rows' positions": run.indices,
        "a report": run.report,
    }
    yield from (f"Wrote {what} to {_place(path)}" for what, path in others.items() if path)


def columns(records: Sequence[Record]) -> Lines:
    """Name what was compared and what was not. A column that only some files have says how many."""
    markers = dict(set.intersection(*({*record.markers.items()} for record in records)))

    def described(entries: Counter[tuple[Hashable, str]]) -> str:
        names = []
        for (name, why), count in entries.items():
            where = f"in {count} of {len(records)} files" if count < len(records) else ""
            remark = shown(", ".join(filter(None, [why, where])))
            names.append(column_name(name, markers) + (remark and f" ({remark})"))
        return listed(names)

    compared = Counter((name, "") for record in records for name in dict.fromkeys(record.columns))
    yield "Compared", described(compared) or "nothing"
    if skipped := Counter(entry for record in records for entry in record.skipped.items()):
        yield "Not compared", described(skipped)


def random_one(record: Record) -> str:
    """What the record's random figures are those of."""
    if record.options.get("sample_weight"):
        return "a random sample drawn by weight"
    return f"a {'random whole-group' if record.groups else 'plain random'} {record.noun}"


def passed(run: RunRecord) -> str:
    """Say how many rows passed the filter."""
    rows = sum(file.rows for file in run.files)
    return f"{share_of(rows, rows + sum(file.failed for file in run.files))} passed"


def findings(run: RunRecord) -> Lines:
    """Say how close the sample or split is, how it was made, and what to beware of."""
    main = run.main
    if run.where:
        yield "Filter", f"{passed(run)} {shown(run.where)}, and only those took part."
    if rows := main.options.get("reference"):
        source = f", from {_place(run.reference)}" if run.reference else ""
        yield "Reference", f"{counted(rows, 'row')}{source}. Gaps are measured from it."
    if measured := {each: each.accuracy for each in run.records if each.accuracy}:
        worst = max(measured, key=lambda each: measured[each].worst()[1].subset)
        name = "".join(shown(file.name) for file in run.files if file.record is worst)
        yield from _quality(worst, measured[worst], name)
    if main.means:
        most = max(means.largest for means in main.means)
        yield (
            "Means",
            f"No two parts' means are more than {figure(most, 2)} standard deviations apart. That "
            "is the standardized difference, and under 0.1 is usually taken as balanced.",
        )
    if main.groups:
        yield "Groups", _groups(main)
    if not main.left_a_choice:
        return
    method = "random" if main.method == "matching" and not main.refine else main.method
    said, words = METHODS[method] + "{each}, in {seconds}.", phrases(run)
    if main.presample:
        said += " It saw a random presample of {presample}"
        if main.options.get("sample_weight"):
            said += ", drawn by weight, and the gaps are from those"
        elif main.accuracy and main.target == ALL_ROWS:
            said += ", but the gaps are from all rows"
        said += "."
    yield "Method", said.format_map(words)
    if main.noun == "sample" and main.method in CHANCES and main.n_trials != 1:
        yield "Chances", CHANCES[main.method].format_map(words)
    elif main.noun == "split" and main.refine:
        yield (
            "Caution",
            "Matched parts are more alike than random ones. Compare a study's arms by a "
            "randomization test, and take a model's final error from a random test set.",
        )


def _quality(record: Record, accuracy: Accuracy, file: str) -> Lines:
    """Say how many random rows would be as close, and give the largest gap, with what it means."""
    gap, s, i = accuracy.worst()[1], accuracy.worst_subsets()[0], accuracy.worst_columns()[0]
    unit = record.unit and f"{record.unit} {class_name(accuracy.subsets[s])}"
    whose = " of ".join(filter(None, [unit, file]))
    worst = column_name(accuracy.names[i], record.markers) + (whose and f" of {whose}")
    if gap.subset == float("inf"):
        yield "Largest gap", f"In {worst}, no chosen row has a value."
        return
    if (worth := accuracy.worth(s)) and min(worth, accuracy.sizes[s][0]) >= 2:
        rows = "rows of random groups" if record.groups else "random rows"
        own = counted(accuracy.sizes[s][0], "row") + (whose and f" of {whose}")
        yield (
            "Accuracy",
            f"In these columns, the {own} are as close to the data as {approximately(worth)} "
            f"{rows}.",
        )
    off = float(points(gap.subset))
    said = f"{off:g} percentage point{'s' * (off != 1)}, in {worst}; {random_one(record)} has "
    said += f"{points(gap.random)}."
    if off < 50:
        whole = record.target
        own = "each part" if record.noun == "split" else "the chosen rows"
        if record.unit == "class" or (file and whole == ALL_ROWS):
            whole, own = f"{whole} in a {record.unit or 'file'}", "those chosen from it"
        said += f" So if 50% of {whole} lie below some value"
        said += " (or have some label)" * any(accuracy.labelled)
        said += f", {50 - off:g}% to {50 + off:g}% of {own} do"
        said += ", once weighted." if record.method == "rare" else "."
    yield "Largest gap", said
    # A presample's score is not that of all rows.
    if record.statistic != "ad" and not record.presample and accuracy.random_score is not None:
        score = f"{figure(record.score, 4)} ({STATISTICS[record.statistic].title})"
        yield "Score", f"{score}; a plain random sample scores {figure(accuracy.random_score, 4)}."


def _groups(record: Record) -> str:
    said = f"{record.parts[0].groups:,} of {record.groups:,}, each with all its rows"
    if record.noun == "split":
        off = points(max(abs(part.size / record.rows - part.asked) for part in record.parts))
        said = f"{record.groups:,}, each whole in one part; "
        said += f"the parts' shares are right to {off} percentage points"
    if record.totals:
        said += f"; class shares are right to {points(record.share_gap)} percentage points"
    return said + "."


def phrases(run: RunRecord) -> dict[str, str]:
    """The words that describe what the main method did, here and in the methods paragraph."""
    main = run.main
    records = [record for record in run.records if record.method == main.method]
    units = " of ".join(
        compress(["each class", "each file"], [main.unit == "class", not run.record])
    )
    row = "row of a class" if main.classes[1:] else "row" if run.record else "row of a file"
    kept = sum(each.kept for each in run.records)
    seconds = run.seconds or sum(each.seconds for each in run.records)
    named = f"{counted(kept, 'row')} specified beforehand" if kept else ""
    purposes = {
        f"to resemble {main.target}": main.target != ALL_ROWS,
        f"to make up for the {named}": kept,
    }
    return {
        "purpose": " and ".join(filter(purposes.get, purposes)),
        "noun": main.noun,
        "aim": AIMS[main.refine],
        "trials": between((each.n_trials for each in records), "trial")
        + (f" from number {main.first_trial:,}" if main.first_trial else ""),
        "device": ", ".join(sorted({each.device for each in records})),
        "seconds": f"{seconds:,.{0 if seconds >= 10 else 2}f} s",
        "units": units,
        "each": units and f", for {units} by itself",
        "columns": between((len(each.columns) for each in records), "column"),
        "presample": counted(main.presample or 0, "row"),
        "kept": named,
        "row": row,
        "joint": option("refine", "joint"),
    }


def interruption(run: RunRecord) -> Lines:
    """Say what Ctrl-C cut short, if it came."""
    said, last = [], run.records[-1]
    where = "".join(f" of {_place(file.path)}" for file in run.files if file.record is last)
    if last.interrupted and last.n_trials:
        said.append(f"After {last.n_trials:,} trials{where}; this is the best sample so far.")
    elif last.interrupted:
        said.append("Before the parts were matched.")
    if run.not_reached:
        said.append(f"Not sampled, and not written: {listed([*map(_place, run.not_reached)])}.")
    if said and run.checkpoint and last.n_trials:
        said.append(f"The same command with {option('force', True)} goes on from the checkpoint.")
    if run.interrupted or said:
        yield "Interrupted", " ".join(said) or "After the rows were chosen."


def _repetition(run: RunRecord) -> str:
    """Give the seed, and say how to get the same rows again."""
    main = run.main
    how, what = option("rng", main.seed), "these parts" if main.noun == "split" else "these rows"
    limits = {"time_limit": main.options.get("time_limit"), "checkpoint": run.checkpoint}
    if main.method == "search" and (run.interrupted or limits["time_limit"] is not None):
        if run.record:
            how += " " + option("n_trials", main.n_trials)
        else:
            how = f"a file by itself, with {how} and its size and trials from the table"
            what = "its rows"
        if dropped := " or ".join(option(name) for name in limits if limits[name] is not None):
            how += f", without {dropped},"
    elif run.records[-1].interrupted:
        return str(main.seed)
    return f"{main.seed} ({how} gives {what} again)"


def own_notes(record: Record) -> list[str]:
    """A record's notes. The first says if it is no closer than a random one, and why."""
    measures = record.accuracy.worst() if record.accuracy else []
    no_closer = [CLOSER * own >= random for own, random in measures]
    if not any(no_closer):
        return [*record.notes]
    said = "This" if all(no_closer) else "By its largest gap, this"
    said = said if no_closer[1] else "Where values are extreme or rare, this"
    target = "the data" if record.target == ALL_ROWS else record.target
    said += f" {record.noun} {NO_CLOSER} {target} than {random_one(record)}."
    if record.method == "rare":
        said += " That is the price of more rows from rare regions."
    elif not (record.unit or record.groups or record.is_proportional):
        said += " Its classes' counts were set away from their shares of the data."
    elif record.kept:
        said += f" It had to hold the {counted(record.kept, 'row')} of {option('keep')}."
    return [said, *record.notes]


def notes(run: RunRecord) -> list[str]:
    """All notes of a run. One that holds for every sample, or for many files, is given once."""
    each = [*map(own_notes, run.records)]
    shared = [note for note in each[0] if all(note in others for others in each)]
    about = [
        (file.path, note)
        for file in run.files
        for note in (*file.notes, *(own_notes(file.record) if file.record else ()))
        if note not in shared
    ]
    return [*map(shown, shared + by_note([*about, *run.output_notes]))]
