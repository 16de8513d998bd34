"""The facts of `downsample_file`, as the text that the command prints."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from .._core.statistics import STATISTICS
from .facts import Facts
from .wording import (
    CLASS_HEADER,
    LISTED,
    aligned,
    class_name,
    column_name,
    counted,
    duration,
    figure,
    listed,
    percent,
    points,
    share_rows,
    shown,
)

Pairs: TypeAlias = list[tuple[str, str]]

GAP = "in every column, the share below any threshold is right to {} percentage points"
LEGEND = ("Gap", GAP.format("this many") + "; Random is the same for a plain random sample")


def text(facts: Facts) -> str:
    """`facts` are those of `downsample_file`: one search's at the top, or one in each file's."""
    apart = "score" not in facts
    searches = facts["files"] if apart else [facts]
    each = [file["markers"] for file in facts["files"]]
    markers = {name: m for name, m in each[0].items() if all(o.get(name) == m for o in each)}
    if apart:
        tables = [_file_table(searches), _class_table(_summed_classes(searches))]
        quality = [LEGEND]
    else:
        tables = [_class_table(facts["classes"])]
        if len(facts["files"]) > 1 and len(facts["classes"]) != len(facts["files"]):
            tables.insert(0, _file_table(facts["files"]))
        quality = _quality(facts, markers) if facts["random"] else []
    pairs = [*_columns(searches, markers), *quality, *_search(facts, searches), *_notes(facts)]
    details = [
        textwrap.fill(
            f"{name:<14}{value}",
            100,
            subsequent_indent=" " * 14,
            break_long_words=False,
            break_on_hyphens=False,
        )
        for name, value in pairs
    ]
    return "\n\n".join("\n".join(lines) for lines in [_written(facts), *tables, details] if lines)


def _written(facts: Facts) -> list[str]:
    rows, size, count = facts["rows"], facts["size"], len(facts["files"])
    how = "" if count == 1 else ", pooled," if "score" in facts else ", each searched by itself,"
    origin = f" of {count:,} files{how}" if count > 1 else ""
    lines = [f"Wrote {size:,} of {rows:,} rows ({percent(size / rows)}){origin} to "]
    lines[0] += shown(facts["output"])
    extras = {"removed": f"the other {rows - size:,}", "indices": "the chosen rows' positions"}
    for key, what in (extras | {"report": "a report"}).items():
        if facts[key]:
            lines.append(f"Wrote {what} to {shown(facts[key])}")
    return lines


def _columns(searches: Sequence[Facts], markers: dict[str, str]) -> Pairs:
    def described(name: str, why: str, count: int) -> str:
        where = f"in {count} of {len(searches)} files" * (count < len(searches))
        remark = ", ".join(filter(None, [why, where]))
        return column_name(name, markers) + f" ({remark})" * bool(remark)

    def tally(entries: Iterable[tuple[str, str]]) -> list[str]:
        return [described(*entry, count) for entry, count in Counter(entries).items()]

    compared = tally((name, "") for search in searches for name in search["columns"])
    skipped = tally(entry for search in searches for entry in search["skipped"].items())
    pairs = [("Compared", listed(compared) or "nothing")]
    return pairs + [("Not compared", listed(skipped))] * bool(skipped)


def _quality(facts: Facts, markers: dict[str, str]) -> Pairs:
    random, score = facts["random"], facts["score"]
    worst, accuracy = column_name(facts["worst_column"], markers), GAP.format(points(facts["gap"]))
    if random["score"] is None or random["gap"] is None:
        versus = "a plain random sample usually has no value in some column"
    else:
        accuracy += f" (random: {points(random['gap'])})"
        versus = f"a plain random sample scores {figure(random['score'], 4)}"
        if 0 < 1.05 * score < random["score"]:
            versus += f", {random['score'] / score:.1f} times as far from the data"
    title = STATISTICS[facts["statistic"]].title
    score_line = ("Score", f"{figure(score, 4)} ({title}); {versus}")
    if facts["within_classes"]:
        where = f"{worst}, in class {class_name(facts['worst_class'])}"
        return [LEGEND, ("Worst column", where), score_line]
    return [("Accuracy", accuracy), ("Worst column", worst), score_line]


def _search(facts: Facts, searches: Sequence[Facts]) -> Pairs:
    first, last = searches[0], searches[-1]
    fewest, most = (f(search["n_trials"] for search in searches) for f in (min, max))
    work = counted(most, "trial")
    work = work if fewest == most else f"{fewest:,} to {work}"
    work += f" from number {first['first_trial']:,}" * bool(first["first_trial"])
    units = ["class"] * first["within_classes"] + ["file"] * ("score" not in facts)
    work += "".join(
        f" {word} each {unit}" for word, unit in zip(("for", "of"), units, strict=False)
    )
    devices = ", ".join(dict.fromkeys(search["device"] for search in searches))
    seconds = sum(search["seconds"] for search in searches)
    work += f" on {devices} in {duration(seconds)}"
    if first["within_classes"]:
        work += "; each class is matched to its own distribution"
    pairs = [("Search", work)]
    if mode := next((search["refine"] for search in searches if search["refine"]), None):
        aim = "each column" if mode == "marginal" else "the columns alone and together"
        swaps = f"rows were then swapped to match {aim}, so this is no longer a random draw"
        pairs.append(("Refined", swaps))
    elif facts["refine_asked"] and not facts["interrupted"]:
        pairs.append(("Not refined", "no swap improved on the winning trial"))
    if facts["interrupted"]:
        pairs.append(("Interrupted", _interruption(facts, last)))
    return [*pairs, ("Seed", f"{facts['seed']} ({_repetition(facts, searches)})")]


def _interruption(facts: Facts, last: Facts) -> str:
    said = []
    if last["interrupted"]:
        where = f" of {shown(last['input'])}" if "input" in last else ""
        done = f"after {last['n_trials']:,} trials{where}; the best sample so far was written"
        said.append(done + ", without refinement" * bool(facts["refine_asked"]) + ".")
    if facts["not_reached"]:
        said.append(
            f"Not searched, and not written: {listed([*map(shown, facts['not_reached'])])}."
        )
    if facts["checkpoint"]:
        said.append("The same command with --force goes on from the checkpoint.")
    return " ".join(said) or "after the last search."


def _repetition(facts: Facts, searches: Sequence[Facts]) -> str:
    seed, timed = f"--seed {facts['seed']}", facts["time_limit"] is not None
    if not (timed or facts["interrupted"]):
        return f"{seed} gives these rows again"
    cut_short = searches[-1]["interrupted"] and facts["refine_asked"]
    dropped = ["--time-limit"] * timed + ["--checkpoint"] * bool(facts["checkpoint"])
    dropped += ["--refine"] * bool(cut_short and "score" in facts)
    without = f", without {' or '.join(dropped)}," * bool(dropped)
    if "score" in facts:
        return f"{seed} --trials {facts['n_trials']}{without} gives these rows again"
    alone = f"a file by itself, with {seed} and its size and trials from the table"
    return f"{alone}{without or ','} gives its rows again"


def _notes(facts: Facts) -> Pairs:
    """A note that holds for many files is given once."""
    paths: dict[str, list[str]] = {}
    for entry in (*facts["files"], facts):
        read = [(entry["input"], note) for note in entry.get("notes", ())]
        for path, note in (*read, *entry.get("output_notes", ())):
            paths.setdefault(note, []).append(shown(Path(path).name))
    return [
        ("Note", f"{listed([*dict.fromkeys(names)], 3)}: {shown(note)}")
        for note, names in paths.items()
    ]


def _file_table(files: Sequence[Facts]) -> list[str]:
    rows = share_rows([(file["name"], file["rows"], file["size"]) for file in files], len(files))
    header = ["File", *CLASS_HEADER[1:]]
    if "score" in files[0]:
        header += ["Trials", "Gap", "Random"]
        for row, file in zip(rows, files, strict=True):
            row += [f"{file['n_trials']:,}", *_gaps(file)]
    return aligned(header, rows)


def _summed_classes(searches: Sequence[Facts]) -> list[Facts]:
    rows, sampled = Counter[str | None](), Counter[str | None]()
    for count in (count for search in searches for count in search["classes"]):
        rows[count["label"]] += count["rows"]
        sampled[count["label"]] += count["sampled"]
    return [{"label": label, "rows": n, "sampled": sampled[label]} for label, n in rows.items()]


def _class_table(classes: Sequence[Facts]) -> list[str]:
    if all(count["label"] is None for count in classes):
        return []
    header = [*CLASS_HEADER]
    rows = share_rows([(c["label"], c["rows"], c["sampled"]) for c in classes], LISTED)
    if "score" in classes[0]:
        header += ["Gap", "Random"]
        for row, count in zip(rows, classes, strict=False):
            row += _gaps(count)
    return aligned(header, rows, len(classes))


def _gaps(search: Facts) -> list[str]:
    gaps = search["gap"], (search["random"] or {}).get("gap")
    return ["-" if gap is None else points(gap) for gap in gaps]
