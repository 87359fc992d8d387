"""Distilling the advisor into a strategy, and measuring a strategy against the advisor.

Other rooms may use `plan` and `shortfall`.
"""
