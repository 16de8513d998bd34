"""Improving a sample beyond the best of many draws."""
