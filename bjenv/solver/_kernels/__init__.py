"""The solver's compiled passes."""
