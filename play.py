"""Run `bjenv play` from the checkout."""

import sys

from bjapp.cli import main

if __name__ == "__main__":
    sys.exit(main(["play", *sys.argv[1:]]))
