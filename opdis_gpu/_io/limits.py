"""The largest files that are read. Each is checked before the memory for it is taken."""

MAX_ROWS = 10**11
STREAMED_FROM_ROWS = 2**21
STREAMED_FROM_BYTES = 2**28
MAX_COLUMNS = 200_000
MAX_FEATURES = 5_000_000  # of an h5ad file, whose matrix is usually sparse
MAX_WORKBOOK_BYTES = 2 * 10**9
MAX_BINARY_BYTES = 256 * 10**9
# Tables compress 200-fold at the very most, so more than this is refused without inflating it all.
MAX_INFLATION = 500
INFLATION_FROM_BYTES = 10**8


def is_large(rows: int, size: int) -> bool:
    """Whether a file of so many rows, and bytes once unpacked, is read in batches."""
    return rows >= STREAMED_FROM_ROWS or size >= STREAMED_FROM_BYTES


def check_shape(rows: int, columns: int, max_columns: int = MAX_COLUMNS) -> None:
    for count, limit, what in ((rows, MAX_ROWS, "rows"), (columns, max_columns, "columns")):
        if count > limit:
            raise ValueError(f"It has {count:,} {what}, and the limit is {limit:,}. Split it.")


def check_bytes(size: int, limit: int, compressed: int | None = None) -> None:
    if size > limit:
        raise ValueError(
            f"It holds more than {limit / 1e9:g} GB of data, the limit for this format. Split it."
        )
    if compressed is not None and size > max(INFLATION_FROM_BYTES, MAX_INFLATION * compressed):
        raise ValueError(
            f"It inflates to more than {MAX_INFLATION} times its size, which is the limit."
        )
