"""The game engine, compiled by Numba: the table's state, the shoe, the rulebook and a round.

Other subpackages may use every module here. Nothing here checks its arguments, so callers must.
"""
