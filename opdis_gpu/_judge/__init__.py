"""How well a subset stands for the data."""
