"""What the command says about a sample: the same facts for people and for scripts."""

import math
import textwrap
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ._baseline import baseline, values
from ._core.arrays import Floats, Ints
from ._core.statistics import STATISTICS
from ._result import Result

Facts: TypeAlias = dict[str, Any]
Pairs: TypeAlias = list[tuple[str, str]]

LISTED = 20  # classes or columns that the text names one by one
GAP = "in every column, the share below any threshold is right to {} percentage points"
LEGEND = ("Gap", GAP.format("this many") + "; Random is the same for a plain random sample")
NO_QUALITY = {"worst_column": None, "gap": None, "random": None}


def facts(result: Result) -> Facts:
    classes = [count._asdict() | {"label": _label(count.label)} for count in result.classes]
    worst_class = None
    if result.by_class is None:
        quality = _against_random(result)
    else:
        parts = {label: _against_random(own) for label, own in result.by_class.items()}
        scores = {label: own.score for label, own in result.by_class.items()}
        for entry, count in zip(classes, result.classes, strict=True):
            entry |= {"score": scores.get(count.label), **parts.get(count.label, NO_QUALITY)}
        worst = max(scores, key=scores.__getitem__)
        worst_class, quality = _label(worst), parts[worst]
        if quality["random"]:  # the widest gaps need not be in the class with the worst score
            measured = [part for part in parts.values() if part["random"]]
            gaps = [part["random"]["gap"] for part in measured]
            random = quality["random"] | {"gap": None if None in gaps else max(gaps)}
            quality = quality | {"gap": max(part["gap"] for part in measured), "random": random}
    return {
        "rows": result.mask.size,
        "size": result.indices.size,
        "classes": classes,
        "within_classes": result.by_class is not None,
        "columns": list(result.columns),
        "distances": result.distances.tolist(),
        "skipped": result.skipped,
        "statistic": result.statistic,
        "score": result.score,
        "worst_class": worst_class,
        **quality,
        "refine": result.refine,
        "n_trials": result.n_trials,
        "first_trial": result.first_trial,
        "trial": result.trial,
        "seed": result.seed,
        "interrupted": result.interrupted,
        "device": result.device,
        "seconds": result.seconds,
    }


def _label(label: Hashable) -> str | None:
    from ._io.labels import label_text

    return None if label is None else label_text(label)


def _against_random(result: Result) -> Facts:
    """The sample beside the median of the run's first trials, which are plain random samples."""
    if result.mask.all() or not result.columns:
        return NO_QUALITY
    plain = baseline(result)
    rows = np.array([np.flatnonzero(mask) for mask in (result.mask, *plain.masks)])
    gaps = np.max([_gaps_in(values(result, i), rows) for i in range(len(result.columns))], axis=0)
    return {
        "worst_column": result.columns[int(np.argmax(result.distances))],
        "gap": float(gaps[0]),
        "random": {
            "samples": len(plain.scores),
            "score": _median(plain.scores),
            "gap": _median(gaps[1:]),
        },
    }


def _gaps_in(column: Floats, rows: Ints) -> Floats:
    """Kolmogorov-Smirnov's D for each row of `rows`, which it reaches at a sampled value."""
    data, samples = np.sort(column[~np.isnan(column)]), np.sort(column[rows], axis=1)
    present = ~np.isnan(samples)
    step = 1 / np.maximum(present.sum(axis=1, keepdims=True), 1)
    share = step * np.arange(1, rows.shape[1] + 1)
    below, up_to = (data.searchsorted(samples, side) / data.size for side in ("left", "right"))
    gaps = np.maximum(share - up_to, below - share + step).max(axis=1, where=present, initial=0)
    return np.where(present.any(axis=1), gaps, np.inf)


def _median(values: Any) -> float | None:
    median = float(np.median(values))
    return median if math.isfinite(median) else None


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
    lines = [f"Wrote {size:,} of {rows:,} rows ({_percent(size / rows)}){origin} to "]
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
        return _named(name, markers) + f" ({remark})" * bool(remark)

    def tally(entries: Iterable[tuple[str, str]]) -> list[str]:
        return [described(*entry, count) for entry, count in Counter(entries).items()]

    compared = tally((name, "") for search in searches for name in search["columns"])
    skipped = tally(entry for search in searches for entry in search["skipped"].items())
    pairs = [("Compared", _listed(compared) or "nothing")]
    return pairs + [("Not compared", _listed(skipped))] * bool(skipped)


def _quality(facts: Facts, markers: dict[str, str]) -> Pairs:
    random, score = facts["random"], facts["score"]
    worst, accuracy = _named(facts["worst_column"], markers), GAP.format(_points(facts["gap"]))
    if random["score"] is None or random["gap"] is None:
        versus = "a plain random sample usually has no value in some column"
    else:
        accuracy += f" (random: {_points(random['gap'])})"
        versus = f"a plain random sample scores {random['score']:.4g}"
        if 0 < 1.05 * score < random["score"]:
            versus += f", {random['score'] / score:.1f} times as far from the data"
    title = STATISTICS[facts["statistic"]].title
    score_line = ("Score", f"{score:.4g} ({title}); {versus}")
    if facts["within_classes"]:
        where = f"{worst}, in class {_class_name(facts['worst_class'])}"
        return [LEGEND, ("Worst column", where), score_line]
    return [("Accuracy", accuracy), ("Worst column", worst), score_line]


def _search(facts: Facts, searches: Sequence[Facts]) -> Pairs:
    first, last = searches[0], searches[-1]
    fewest, most = (f(search["n_trials"] for search in searches) for f in (min, max))
    work = f"{most:,} trial{'s' * (most > 1)}"
    work = work if fewest == most else f"{fewest:,} to {work}"
    work += f" from number {first['first_trial']:,}" * bool(first["first_trial"])
    units = ["class"] * first["within_classes"] + ["file"] * ("score" not in facts)
    work += "".join(
        f" {word} each {unit}" for word, unit in zip(("for", "of"), units, strict=False)
    )
    devices = ", ".join(dict.fromkeys(search["device"] for search in searches))
    seconds = sum(search["seconds"] for search in searches)
    work += f" on {devices} in {seconds:,.{0 if seconds >= 10 else 2}f} s"
    if first["within_classes"]:
        work += "; each class is matched to its own distribution"
    pairs = [("Search", work)]
    if first["refine"]:
        aim = "each column" if first["refine"] == "marginal" else "the columns alone and together"
        swaps = f"rows were then swapped to match {aim}, so this is no longer a random draw"
        pairs.append(("Refined", swaps))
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
            f"Not searched, and not written: {_listed([*map(shown, facts['not_reached'])])}."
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
        ("Note", f"{_listed([*dict.fromkeys(names)], 3)}: {shown(note)}")
        for note, names in paths.items()
    ]


def _file_table(files: Sequence[Facts]) -> list[str]:
    rows, size = (sum(file[key] for file in files) for key in ("rows", "size"))
    searched = "score" in files[0]
    table = [["File", "Rows", "Share", "Sampled", "Share"] + ["Trials", "Gap", "Random"] * searched]
    for file in files:
        table.append([shown(file["name"]), *_shares(file["rows"], rows, file["size"], size)])
        table[-1] += [f"{file['n_trials']:,}", *_gaps(file)] if searched else []
    return _aligned(table)


def _summed_classes(searches: Sequence[Facts]) -> list[Facts]:
    totals: dict[str | None, Facts] = {}
    for count in (count for search in searches for count in search["classes"]):
        total = totals.setdefault(
            count["label"], {"label": count["label"], "rows": 0, "sampled": 0}
        )
        total["rows"] += count["rows"]
        total["sampled"] += count["sampled"]
    return list(totals.values())


def _class_table(classes: Sequence[Facts]) -> list[str]:
    if all(count["label"] is None for count in classes):
        return []
    rows, size = (sum(count[key] for count in classes) for key in ("rows", "sampled"))
    searched = "score" in classes[0]
    table = [["Class", "Rows", "Share", "Sampled", "Share"] + ["Gap", "Random"] * searched]
    for count in classes[:LISTED]:
        shares = _shares(count["rows"], rows, count["sampled"], size)
        table.append([_class_name(count["label"]), *shares, *(_gaps(count) if searched else [])])
    more = [f"and {len(classes) - LISTED:,} more classes"] * (len(classes) > LISTED)
    return _aligned(table) + more


def _shares(rows: int, all_rows: int, size: int, whole_size: int) -> list[str]:
    return [f"{rows:,}", _percent(rows / all_rows), f"{size:,}", _percent(size / whole_size)]


def _gaps(search: Facts) -> list[str]:
    return [_points(search["gap"]), _points((search["random"] or {}).get("gap"))]


def _aligned(table: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join([label.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])])
        for label, *numbers in table
    ]


def _points(share: float | None) -> str:
    return "-" if share is None else f"{float(f'{100 * share:.2g}'):g}"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _class_name(label: str | None) -> str:
    return "(no label)" if label is None else shown(label)


def _named(column: str, markers: dict[str, str]) -> str:
    marker = f" [{markers[column]}]" if column in markers else ""
    return shown(column + marker) or "(no name)"


def shown(text: str) -> str:
    """Control characters in a file must not reach the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _listed(names: Sequence[str], most: int = LISTED) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
