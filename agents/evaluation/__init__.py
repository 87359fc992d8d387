"""Measuring agents: returns, regret and charts.

Other rooms may use `contest`, `results`, `charts` and `seating`.
"""
