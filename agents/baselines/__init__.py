"""The agents that need no training, most of them made by the solver.

Other rooms may use every module without an underscore.
"""
