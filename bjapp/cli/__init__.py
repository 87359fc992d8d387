"""The `bjenv` command: its flags, and a module for each command. Its one entrance is `main`."""

from bjapp.cli._main import main

__all__ = ["main"]
