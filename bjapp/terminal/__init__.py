"""The terminal interface of the game and the drills, and console helpers for the commands."""
