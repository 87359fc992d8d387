"""The compiled engine. Nothing here checks its arguments: the Python callers do."""
