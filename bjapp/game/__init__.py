"""A game session and the players' preferences, independent of any user interface."""
