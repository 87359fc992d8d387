"""Strategies that a person can learn, whose files docs/strategies.md describes."""
