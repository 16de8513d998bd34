"""Refusing a job that the machine's memory cannot hold, before it starts."""

ALWAYS_FITS = 2**27


def require(needed: int, advice: str) -> None:
    if needed < ALWAYS_FITS:
        return
    import psutil

    if needed > (free := psutil.virtual_memory().available):
        raise MemoryError(
            f"This needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are "
            f"free. {advice}"
        )
