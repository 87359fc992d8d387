"""The game and the drills in a terminal."""
