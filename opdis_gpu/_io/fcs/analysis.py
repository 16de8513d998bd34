"""The scale on which cytometrists look at a file: compensated, and through arcsinh."""

import re

import numpy as np

from ..._core.messages import option
from ..._table import Finder
from ..._table.kinds import role_in_name
from ..reader import ON_SCALE, Numbers, ReadOptions
from .channels import Channel
from .file import FcsFile
from .spillover import Columns, Spillover, read_spillover

FLOW_COFACTOR = 150
MASS_COFACTOR = 5
# These are searched for in $CYT.
MASS_CYTOMETER = re.compile(r"cytof(?![a-z])")  # not the CytoFLEX
SPECTRAL_CYTOMETER = re.compile(r"aurora|northern lights|id7000|spectral")
# flowCore gives every file that it writes this keyword, with this value if it ran a transform.
REWRITTEN, TRANSFORMED = "TRANSFORMATION", "custom"
# Whether events are compensated already is judged from so many, spread over the first million.
POLLED_ROWS, POLLED_FROM_ROWS = 2_500, 2**20
FEW_ROWS = 1_000  # fewer may fail to show it only for lack of votes
# A copy of events that are compensated already gets this keyword, as a sample may not show it.
COMPENSATED = "OPDIS_COMPENSATED"

MASS_NAME = re.compile(r"[A-Z][A-Za-z]{0,3}\d{2,3}D[id]|.*\([A-Z][a-z]?\d{2,3}\)D[id]")  # Nd144Di
# These match a name's words, without its digits: "DeltaTime0" is "delta time".
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|#")
TIME = re.compile(r"(.* )?time( ?[lm]sw)?|hdr tm?")  # HDR channels are Miltenyi's
COUNTER = re.compile(
    r"(event|cell) ?(#|no|num(ber)?|count(er)?|index|id)|event|index( .*)?|hdr (ce|se|v)"
)
EVENT_LENGTH = re.compile(r"(event|cell) ?length")  # only mass cytometers have one
ACQUISITION = re.compile(rf"{EVENT_LENGTH.pattern}|center|offset|width|residual")
# Scatter, pulse widths and results stay linear.
LINEAR_NAME = re.compile(
    r"(.*[^a-z])?(v?[fsb]sc|[fs]s|[fs]als)([^a-z].*)?"
    r"|.*(scatter|light ?loss|width|cluster|sample ?id).*"
    r"|.*[-_ ](lin)?w"
    r"|(t-?sne|opt-?sne|umap|pca|file|sample|weight|doublet|label)([^a-z].*)?",
    re.IGNORECASE,
)
# The standard's values of $PnTYPE that say so. Instruments also write values of their own.
LINEAR_TYPE = re.compile(
    r"(forward|side).scatter|electronic.volume|classification|calculated.value"
)


def _words(name: str) -> str:
    """Return a name's words in lower case, without digits or punctuation."""
    return " ".join(WORD.findall(name)).lower()


def _role(channel: Channel, is_mass: bool) -> str | None:
    """Return why a channel is not compared by default, if it is not."""
    words = _words(channel.name)
    if channel.is_clock or TIME.fullmatch(words):
        return "time"
    if channel.type == "index" or COUNTER.fullmatch(words):
        return "event counter"
    if is_mass and ACQUISITION.fullmatch(words):
        return "acquisition channel"
    return role_in_name(channel.name)


class Analysis:
    """What is done to each channel of a file before it is compared."""

    spillover: Spillover | None = None  # only if it is applied
    state = ""  # "raw" or "compensated", if the stored events show which they are
    doubt = ""  # a message, if the choice should be the user's

    def __init__(self, file: FcsFile, options: ReadOptions) -> None:
        instrument = file.keywords.get("$CYT", "").lower()
        is_mass = bool(MASS_CYTOMETER.search(instrument)) or any(
            MASS_NAME.fullmatch(name) or EVENT_LENGTH.fullmatch(_words(name)) for name in file.names
        )
        self.cofactor = options.cofactor or (MASS_COFACTOR if is_mass else FLOW_COFACTOR)
        self.roles = {j: _role(channel, is_mass) for j, channel in enumerate(file.channels)}
        is_transformed = file.keywords.get(REWRITTEN) == TRANSFORMED
        weights = Finder(file.names, file.aliases).one(options.weights)
        self.signals = {  # the channels that go through arcsinh
            j
            for j, channel in enumerate(file.channels)
            if not (
                is_transformed
                or j == weights
                or self.roles[j]
                or LINEAR_TYPE.fullmatch(channel.type)
                or LINEAR_NAME.fullmatch(channel.name)
            )
        }
        try:
            if is_transformed:
                raise ValueError("the file says that they are transformed already")
            if options.compensate is False:
                raise ValueError(f"{option('compensate', False)} was given")
            spillover = read_spillover(file)
            if file.n_rows and not options.compensate:
                self._check_raw(file, spillover)
            self.spillover, how = spillover, "and compensated by the file's own spillover matrix"
        except ValueError as reason:
            how = f"with no compensation added, as {reason}"
        kind = "mass" if is_mass else "fluorescence"
        arcsinh = f"on an arcsinh scale in {kind} channels (cofactor {self.cofactor:g})"
        self.description = f"{arcsinh if self.signals else 'scaled'}, {how}"
        self.notes = [f"{ON_SCALE} {self.description}. {self.doubt}".rstrip()]
        if self.signals and SPECTRAL_CYTOMETER.search(instrument) and not options.cofactor:
            self.notes.append(f"Spectral files usually want a {option('cofactor')} near 6,000.")

    def _check_raw(self, file: FcsFile, spillover: Spillover) -> None:
        """Raise a ValueError if the events look compensated already, and note any doubt."""
        if COMPENSATED in file.keywords:
            self.state = "compensated"
            raise ValueError("the file says that they are compensated already")
        count = min(file.n_rows, POLLED_FROM_ROWS)
        stored = file.stored(np.arange(0, count, count // POLLED_ROWS + 1))
        before, after = spillover.votes(
            [file.channels[j].scale(stored[j]) for j in spillover.channels]
        )
        if abs(before - after) > 3 * (before + after) ** 0.5:  # three standard errors
            self.state = "raw" if before < after else "compensated"
        # An instrument's own file is raw unless its events show otherwise. A rewritten or a small
        # one may be either.
        is_narrow = after < before < 1.5 * after
        if is_narrow if self.state else REWRITTEN in file.keywords or count < FEW_ROWS:
            self.doubt = (
                "Its events do not show for certain whether they are compensated already. Pass "
                f"{option('compensate', True)} to apply its spillover matrix, or "
                f"{option('compensate', False)} to take them as they are."
            )
        if self.state == "compensated":
            raise ValueError("the events look compensated already")

    @np.errstate(all="ignore")
    def analysed(self, linear: Columns, j: int) -> Numbers:
        """Return a channel as it is compared, given all channels on the linear scale."""
        if self.spillover and j in self.spillover.channels:
            values = self.spillover.compensated(linear, j)
        elif j in self.signals:
            values = linear(j)
        else:
            return linear(j)
        if j in self.signals:
            values = np.arcsinh(values / np.float64(self.cofactor))
        return values.astype("f4")  # which drops the last bits, in which processors differ
