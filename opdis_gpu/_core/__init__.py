"""Arrays in, arrays out: quotas, draws, grids, statistics and the search."""
