"""The game and the drills in a terminal.

Other rooms may use `console`, `charting`, `sitting` and `drilling`.
"""
