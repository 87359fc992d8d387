"""Exit statuses. A fault of ours ends in a traceback, and so in 1."""

BAD_INPUT, INTERRUPTED = 2, 130
