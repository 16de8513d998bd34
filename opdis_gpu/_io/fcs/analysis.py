"""A file's channels as a cytometrist looks at them: compensated, and on an arcsinh scale."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.arrays import Floats
from ..._table.kinds import role_in_name
from .channels import Channel
from .file import FcsFile
from .spillover import Spillover, UnusableError, spillover_of

FLOW_COFACTOR = 150.0
MASS_COFACTOR = 5.0


def _pattern(*choices: str) -> re.Pattern[str]:
    return re.compile("|".join(choices), re.IGNORECASE)


# Nd144Di, BCKG190Di, or CD4(Nd145)Dd.
MASS = re.compile(r"[A-Z][A-Za-z]{0,3}\d{2,3}D[id]|.*\([A-Z][a-z]?\d{2,3}\)D[id]")
ACQUISITION = _pattern(r"(event|cell)[ _]?length", "center", "offset", "width", "residual")
# Miltenyi's HDR channels count events and volume.
COUNTER = _pattern(
    r"(event|cell)[ _.-]?(#|no\.?|num(ber)?|count(er)?|index|id)",
    "event",
    "index",
    r"hdr-(ce|se|v)",
)
LINEAR = _pattern(
    r"(.*[^a-z])?(v?[fsb]sc|[fs]s|[fs]als)([^a-z].*)?",
    r".*(scatter|light ?loss|width|cluster|sample ?id).*",
    r".*[-_ ]w",
    r"(t-?sne|opt-?sne|umap|pca|file|sample|weight|doublet|label)([^a-z].*)?",
)


class Analysis:
    def __init__(self, file: FcsFile, cofactor: float | None) -> None:
        instrument = file.keywords.get("$CYT", b"").lower()
        self.is_mass = b"cytof" in instrument or any(map(MASS.fullmatch, file.names))
        self.cofactor = cofactor or (MASS_COFACTOR if self.is_mass else FLOW_COFACTOR)
        self.roles = [self._role(channel) for channel in file.channels]
        self.spillover: Spillover | None = None
        try:
            self.spillover = spillover_of(file)
            self._how = "compensated by the file's own spillover matrix"
        except UnusableError as reason:
            self._how = f"uncompensated, as {reason}"
        self.signals = {
            j
            for j, channel in enumerate(file.channels)
            if not self.roles[j] and _is_signal(channel)
        }

    def _role(self, channel: Channel) -> str | None:
        if channel.is_time:
            return "time"
        if channel.type == "index" or COUNTER.fullmatch(channel.name):
            return "event counter"
        if self.is_mass and ACQUISITION.fullmatch(channel.name):
            return "acquisition channel"
        return role_in_name(channel.name) if channel.name else None

    def __str__(self) -> str:
        if not self.signals:
            return self._how
        kind = "mass" if self.is_mass else "fluorescence"
        return f"{self._how}, with {kind} channels on an arcsinh scale (cofactor {self.cofactor:g})"

    def columns(self, j: int, linear: Callable[[int], NDArray[Any]]) -> dict[int, NDArray[Any]]:
        """Channel j, and any others that are worked out with it, from their linear values."""
        if self.spillover is None or j not in self.spillover.channels:
            if j not in self.signals:
                return {j: linear(j)}
            return {j: self._arcsinh(linear(j)).astype(np.float32)}
        channels = self.spillover.channels
        inputs = [linear(k) for k in channels]
        columns = np.empty((len(channels), len(inputs[0])), np.float32)
        plain = [place for place, k in enumerate(channels) if k not in self.signals]
        with np.errstate(all="ignore"):
            for rows, block in self.spillover.compensated(inputs):
                columns[:, rows] = self._arcsinh(block)
                columns[plain, rows] = block[plain]
        return dict(zip(channels, columns, strict=True))

    def _arcsinh(self, values: NDArray[Any]) -> Floats:
        """Processors differ in its last bits, which rounding to float32 drops."""
        with np.errstate(all="ignore"):
            ratio = np.divide(values, self.cofactor, dtype=np.float64)
            return np.asarray(np.arcsinh(ratio, out=ratio))


def _is_signal(channel: Channel) -> bool:
    """Whether it measures fluorescence or mass, and not scatter, a pulse's width or a result."""
    if channel.type and not re.search("fluorescence|mass", channel.type):
        return False
    return not LINEAR.fullmatch(channel.name)
