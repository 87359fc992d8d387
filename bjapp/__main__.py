"""`python -m bjapp`, which is the same as `bjenv`."""

import sys

from bjapp.cli import main

if __name__ == "__main__":
    sys.exit(main())
