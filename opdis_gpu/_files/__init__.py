"""`downsample` for files. `_io` reads and writes them."""
