"""Run `bjenv train` from the checkout."""

import sys

from bjapp.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
