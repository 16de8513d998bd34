"""Files. Each format's module reads a table and writes chosen rows."""
