"""The compiled game: the table's state, the shoe, the rulebook and a round.

Other rooms may use every module here. Nothing checks its arguments: the Python callers do.
"""
