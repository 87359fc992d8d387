"""Measuring agents by their returns, their regret and their strategy charts."""
