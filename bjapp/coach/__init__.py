"""Hints, grading and drills, independent of any user interface."""
