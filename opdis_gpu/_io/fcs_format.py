"""The FCS format, versions 2.0 to 3.2, which LMD files also have."""

from pathlib import Path

from .fcs_export import write_table
from .fcs_file import FcsFile
from .fcs_pool import check_pool, write_pooled

__all__ = ["FcsFile", "check_pool", "read", "write_pooled", "write_table"]


def read(path: Path) -> FcsFile:
    """Raises ValueError with the cause, in sentences that follow "Cannot read PATH."."""
    return FcsFile(path)
