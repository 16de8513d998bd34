"""Dividing rows into parts that each stand for the whole, with the same chances for every row."""
