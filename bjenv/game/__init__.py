"""The Python layer over the engine: rules, cards, counting systems, `Table` and its views.

Other subpackages may use every module here. `actions`, `money`, `rules`, `rules_input` and
`shorthand` load without Numba, which keeps the start of a command fast.
"""
