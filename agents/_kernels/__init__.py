"""Compiled play for simulation and learning. The Python callers check the arguments."""
