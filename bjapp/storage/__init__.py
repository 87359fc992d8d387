"""Saved play: the SQLite store of profiles and rounds, and the statistics drawn from it."""
