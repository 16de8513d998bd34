"""The user's choices on how to read a file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    """Each format takes the choices that apply to it."""

    format: str | None = None  # an extension, for a path whose own does not tell
    sheet: str | None = None
    header: bool | None = None
    decimal: str | None = None
    use_rep: str | None = None
    layer: str | None = None
    raw: bool = False  # compare FCS values as they are stored
    cofactor: float | None = None  # of the arcsinh scale; None is the instrument's usual one
    transform: bool = False  # export FCS values as they are compared
