"""A paragraph for a paper's methods section, what it cites, and the settings behind it."""

from collections.abc import Iterator

from .. import __version__
from .._core.statistics import STATISTICS
from .._judge.comparison import Comparison
from .records import Record, RunRecord
from .summary import MISSED, headline, notes, passed, phrases
from .wording import Listing, between, counted, listed, points, shown

PROGRAM = f"opdis-gpu {__version__}"
REFERENCES = {  # by how the paragraph cites them
    "Dwivedi and Mackey, 2024": "Dwivedi R, Mackey L (2024). Kernel thinning. Journal of Machine "
    "Learning Research.",
    "Gonzalez, 1985": "Gonzalez T (1985). Clustering to minimize the maximum intercluster "
    "distance. Theoretical Computer Science 38: 293-306.",
    "Lötsch, Malkusch and Ultsch, 2021": "Lötsch J, Malkusch S, Ultsch A (2021). Optimal "
    "distribution-preserving downsampling of large biomedical data sets (opdisDownsampling). "
    "PLoS ONE 16(8): e0255838. doi:10.1371/journal.pone.0255838",
    "Papenberg and Klau, 2021": "Papenberg M, Klau GW (2021). Using anticlustering to partition "
    "data sets into equivalent parts. Psychological Methods 26(2): 161-174. doi:10.1037/met0000301",
    "Székely and Rizzo, 2013": "Székely GJ, Rizzo ML (2013). Energy statistics: a class of "
    "statistics based on distances. Journal of Statistical Planning and Inference. "
    "doi:10.1016/j.jspi.2013.03.018",
}
HALVING = (
    "by repeated halving, as in kernel thinning (Dwivedi and Mackey, 2024), with halves chosen "
    "{aim}, over {columns}."
)
LESS = " Such a {noun} varies less than a simple random one in the compared columns."
REGIONS = (
    "The data were cut into regions by farthest-point traversal (Gonzalez, 1985), and sparse "
    "regions were given more than their share of the rows. Each row has a weight: the number of "
    "rows that it stands for. Within regions, rows were drawn "
)
SEARCH = (
    "{opening} search drew a random sample in each of {trials}. Each was scored by its largest "
    "{statistic} distance from {whole} over {columns}, and the one with the smallest score was "
    "retained (Lötsch, Malkusch and Ultsch, 2021). This under-represents rare values."
)
# By method, and by whether it matched the columns. They are filled in by `phrases` and `_method`.
PARAGRAPHS = {
    ("search", True): SEARCH,
    ("search", False): "{opening} search drew one random sample, and made no selection.",
    ("halving", True): "{opening} {noun} was made " + HALVING + LESS,
    ("groups", True): "The groups were divided into equivalent sets, as in anticlustering "
    "(Papenberg and Klau, 2021), {aim}, over {columns}. The sets were assigned at random." + LESS,
    ("groups", False): "The columns played no part in the choice of groups.",
    ("rare", True): REGIONS + HALVING,
    ("rare", False): REGIONS + "at random.",
    ("matching", True): "{opening} rows were picked {purpose}. A first sample was drawn with odds "
    "raked toward that distribution, and its rows were then swapped for others {aim}, over "
    "{columns}. Their chances of selection were neither equal nor known.",
    ("matching", False): "No column could be compared, so the rows were drawn at random {purpose}.",
    ("random", False): "The rows were otherwise drawn at random.",
}


def methods(run: RunRecord) -> str:
    """Describe how a sample or a split was made."""
    main, what = run.main, [f"{passed(run)} the filter {shown(run.where)}."] if run.where else []
    if main.noun == "sample" and run.size == run.rows:
        return " ".join([*what, f"All {counted(run.rows, 'row')} were kept ({PROGRAM})."])
    what += _split(main) if main.noun == "split" else _sample(run)
    how = _method(run) if main.left_a_choice else ["These counts left only one possible sample."]
    return " ".join([*what, *how, *filter(MISSED.search, notes(run))])


def _sample(run: RunRecord) -> Iterator[str]:
    """Say what the sample holds."""
    records, main = run.records, run.main
    said = f"The program {PROGRAM} (seed {main.seed}) selected {headline(run)}"
    if not run.record:
        said += f", {between((file.size or 0 for file in run.reached), 'row')} from each file"
    whose = f"the {len(main.classes):,}" if run.record else "each file's"
    if groups := main.parts[0].groups:
        said += f", as {counted(groups, 'whole group')}"
    elif not all(record.is_proportional for record in records):
        said += f", with set counts for {whose} classes that differ from their proportions"
    elif main.classes[1:]:
        said += f", keeping the proportions of {whose} classes"
        said += f" among {main.target}" if main.target_shares else ""
    yield said + "."
    if rows := main.options.get("reference"):
        yield f"The reference was a table of {counted(rows, 'row')}."
    if kept := phrases(run)["kept"]:
        yield f"It includes {kept}."


def _split(split: Record) -> Iterator[str]:
    """Say what the parts hold."""
    sizes = listed([f"{part.size:,}" for part in split.parts], 10)
    yield (
        f"The {split.rows:,} rows were divided into {len(split.parts):,} parts ({sizes} rows) with "
        f"{PROGRAM} (seed {split.seed})."
    )
    if split.groups:
        yield f"Each of the {split.groups:,} groups lies whole in one part."
    if split.totals:
        gap = points(split.share_gap)
        yield f"Each class's share of each part is right to {gap} percentage points."


def _method(run: RunRecord) -> Iterator[str]:
    """Describe the method that ran."""
    main, words = run.main, phrases(run)
    if main.options.get("pca_importance"):
        words["columns"] += " selected by principal component analysis"
    if main.accuracy and any(main.accuracy.labelled):
        words["columns"] += " (for categories, by the labels' shares)"
    if main.refine == "joint" and not main.groups:
        words["columns"] += ", by the energy distance (Székely and Rizzo, 2013)"
    standardized = "standardized " if main.options.get("standardize") else ""
    words["statistic"] = standardized + STATISTICS[main.statistic].title
    words["opening"] = f"For {words['units']} that left a choice, the" if words["units"] else "The"
    words["whole"] = "that class" if main.unit else "the full data" if run.record else "that file"
    if main.presample:
        how = ", drawn by weight" if main.options.get("sample_weight") else ""
        yield f"The rows came from a stratified random presample of {words['presample']}{how}."
    yield PARAGRAPHS[main.method, bool(main.refine) or main.n_trials > 1].format_map(words)
    if (main.method, main.noun) == ("halving", "sample"):
        yield f"A coin chose the half that went on, so every {words['row']} had the same chance."
    others = [each.method for each in run.records if each.left_a_choice]
    for method, how in ("random", "drawn at random"), ("halving", "chosen by repeated halving"):
        if method != main.method and method in others:
            yield f"In {others.count(method):,} of the files, the rows were {how}."
    if run.records[-1].interrupted:
        yield "The run was interrupted; only the work that was completed is described."


def settings(run: RunRecord) -> Listing:
    """List what a reader needs in order to repeat the run."""
    main, words = run.main, phrases(run)
    used = {**main.options, "refine": main.refine, "presample": main.presample}
    used |= {"where": run.where, "reference": run.reference}
    if main.method == "search":
        trial = main.trial if run.record else None
        used |= {"statistic": main.statistic, "trials": words["trials"], "winning_trial": trial}
    used |= {
        "seed": main.seed,
        "device": words["device"],
        "time": words["seconds"],
        "version": PROGRAM,
    }
    rows = [
        [name.replace("_", " ").capitalize(), shown(f"{value!s:.200}")]
        for name, value in used.items()
        if value is not None
    ]
    return Listing(["Method", main.method], rows)


def comparison_methods(comparison: Comparison) -> str:
    """Describe how a subset was judged."""
    alike = "size and class counts" if comparison.classes[1:] else "size"
    if comparison.independent:
        alike += ", drawn as if independently of the data"
    return (
        f"A table of {counted(comparison.size, 'row')} was compared with all {comparison.rows:,} "
        f"in {counted(len(comparison.columns), 'column')} using {PROGRAM}. The measures were the "
        "Anderson-Darling and Kolmogorov-Smirnov statistics of each column (for categories, the "
        f"errors in the labels' shares) and, over {comparison.joint_columns:,} of them, any "
        f"Pearson correlations and {'the' if comparison.energy_error is None else 'an estimated'} "
        "energy distance on z-scores (Székely and Rizzo, 2013). Each was set beside its median "
        f"over {comparison.random_samples} random samples of the same {alike}."
    )
