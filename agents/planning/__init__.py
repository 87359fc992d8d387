"""Distilling the advisor into a strategy, and measuring a strategy against the advisor."""
