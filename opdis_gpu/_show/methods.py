"""A paragraph for a paper's methods section, and the settings behind it."""

from collections.abc import Iterable, Iterator, Sequence

from .. import __version__
from .._core.statistics import STATISTICS
from .._judge.baseline import searches
from .._judge.comparison import Comparison
from .._run.result import Result
from .wording import counted, duration, percent

CITED = "Lötsch, Malkusch and Ultsch, 2021"
REFERENCE = (
    "Lötsch J, Malkusch S, Ultsch A (2021). Optimal distribution-preserving downsampling of large "
    "biomedical data sets (opdisDownsampling). PLoS ONE 16(8): e0255838. "
    "doi:10.1371/journal.pone.0255838"
)
AIMS = {
    "marginal": "each column's distribution",
    "joint": "each column's distribution and the joint distribution",
}


def _range(counts: Iterable[int], noun: str) -> str:
    least, *_, most = 2 * sorted(counts)
    return f"{least:,} to " * (least < most) + counted(most, noun)


def _distinct(values: Iterable[object]) -> str:
    return ", ".join(dict.fromkeys(map(str, values)))


def _is_proportional(result: Result) -> bool:
    """Whether every class is within rounding of its share, whichever option set the counts."""
    rows, size = result.mask.size, result.indices.size
    return all(abs(c.sampled * rows - c.rows * size) < rows for c in result.classes)


def methods(results: Sequence[Result]) -> str:
    """Several results are those of one run's inputs, each searched by itself."""
    first, several = results[0], len(results) > 1
    rows, size = sum(r.mask.size for r in results), sum(r.indices.size for r in results)
    origin = f" in {len(results):,} files" * several
    if size == rows:
        return f"All {counted(rows, 'row')}{origin} were kept (opdis-gpu {__version__})."
    said = (
        f"A sample of {size:,} of the {rows:,} rows{origin} ({percent(size / rows)}) was selected "
        f"with opdis-gpu {__version__} (seed {_distinct(r.seed for r in results)})"
    )
    if several:
        said += f", {_range((r.indices.size for r in results), 'row')} from each file"
    if any(len(r.classes) > 1 for r in results):
        whose = "each file's" if several else f"the {len(first.classes):,}"
        if all(map(_is_proportional, results)):
            said += f", keeping the proportions of {whose} classes"
        else:
            said += f", with set counts for {whose} classes that differ from their proportions"
    sentences = [said + "."]
    if kept := sum(r.options["kept"] for r in results):
        sentences.append(f"It includes {counted(kept, 'row')} specified beforehand.")
    if parts := [part for result in results for part in searches(result)]:
        return " ".join([*sentences, *_search(results, parts)])
    return " ".join([*sentences, "These counts left only one possible sample."])


def _search(results: Sequence[Result], parts: Sequence[Result]) -> Iterator[str]:
    first, several = results[0], len(results) > 1
    within = first.by_class is not None
    units = " of ".join(["each class"] * within + ["each file"] * several)
    if len(parts) < sum(len(r.classes) if within else 1 for r in results):
        units += " that left a choice of rows"
    trials = _range((part.n_trials for part in parts), "random sample")
    if first.first_trial:
        trials += f" (from trial {first.first_trial:,})"
    if all(part.n_trials == 1 for part in parts):
        sentence = f"{trials} was drawn, with no selection among trials."
    else:
        title = "standardized " * first.options["standardize"] + STATISTICS[first.statistic].title
        whole = "that class" if within else "that file" if several else "the full data"
        columns = _range((len(part.columns) for part in parts), "column")
        if first.options["pca_importance"]:
            columns += " selected by principal component analysis"
        sentence = (
            f"{trials} were drawn, each was scored by its largest {title} distance from {whole} "
            f"over {columns}, and the one with the smallest score was retained ({CITED})."
        )
    yield f"For {units}, {sentence}" if units else f"In all, {sentence}"
    if any(result.interrupted for result in results):
        yield "The run was interrupted; only the trials that were completed are counted."
    if refined := [result for result in results if result.refine]:
        where = f" in {len(refined):,} of the files" * (len(refined) < len(results))
        inside = " of the same class" * any(len(result.classes) > 1 for result in results)
        yield (
            f"Rows were then exchanged for others{inside}{where} to match "
            f"{AIMS[str(refined[0].refine)]} more closely, so the sample is not a random draw."
        )


def settings(results: Sequence[Result]) -> list[tuple[str, str]]:
    first = results[0]
    options, per_class = first.options, first.options["per_class"]
    if per_class is not None:
        per_class = "as listed" if hasattr(per_class, "items") else f"at most {per_class:,}"
    least, kept = options["min_per_class"], sum(result.options["kept"] for result in results)
    seconds = sum(result.seconds for result in results)
    trials = _range((result.n_trials for result in results), "trial")
    pairs = {
        "Statistic": f"{STATISTICS[first.statistic].title} ({first.statistic})",
        "Standardized": "yes" if options["standardize"] else "no",
        "Columns chosen by PCA": "yes" if options["pca_importance"] else None,
        "Matched to": "each class's own distribution" if first.by_class is not None else None,
        "Rows per class": per_class,
        "Fewest rows per class": None if least is None else f"{least:,}",
        "Rows forced into the sample": f"{kept:,}" if kept else None,
        "Search": trials + ", interrupted" * any(result.interrupted for result in results),
        "First trial": f"{first.first_trial:,}" if first.first_trial else None,
        "Winning trial": None if results[1:] or first.trial is None else f"{first.trial:,}",
        "Refinement": _distinct(result.refine or "none" for result in results),
        "Seed": _distinct(result.seed for result in results),
        "Device": _distinct(result.device for result in results),
        "Time": duration(seconds),
        "Version": f"opdis-gpu {__version__}",
    }
    return [(name, value) for name, value in pairs.items() if value is not None]


def comparison_methods(comparison: Comparison) -> str:
    energy = "an estimate of the" if comparison.energy_error is not None else "the"
    joint = "the z-scored columns"
    if comparison.joint_columns < len(comparison.columns):
        joint = f"{comparison.joint_columns:,} z-scored columns chosen at random"
    return (
        f"A subset of {counted(comparison.size, 'row')} was compared with all {comparison.rows:,} "
        f"in {counted(len(comparison.columns), 'column')} using opdis-gpu {__version__}, which "
        f"builds on distribution-preserving downsampling ({CITED}). The measures were the "
        "Anderson-Darling and Kolmogorov-Smirnov statistics of each column, and "
        f"{energy} energy distance{' and the Pearson correlations' * bool(comparison.correlation)} "
        f"of {joint}. Each was set beside its median over {comparison.random_samples} random "
        f"samples of the same size{' and class counts' * (len(comparison.classes) > 1)}."
    )
