"""Strategies that a person can carry: a chart, index plays and a ramp. See docs/strategies.md.

Other rooms may use every module without an underscore.
"""
