"""Reading what people type and save: names, bets and rules.

Other rooms may use every module here. None of it loads Numba.
"""
