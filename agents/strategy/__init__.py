"""Strategies that a person can learn: a chart, index plays and a bet ramp.

docs/strategies.md describes their files.
"""
