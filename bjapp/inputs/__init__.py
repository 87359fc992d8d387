"""Reading what people type and save: numbers, names, bets and rules.

Other rooms may use every module here. None of it loads Numba until a count is read.
"""
