"""The game in Python's terms: rules, cards, counts, a table to play at, and what it shows.

Other rooms may use every module here. `rules`, `actions` and `chips` load without Numba.
"""
