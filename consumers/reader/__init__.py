"""Serves the ranking of the picks for each reader."""
