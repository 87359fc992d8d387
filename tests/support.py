"""What several test files share."""

import contextlib
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

from bjenv import Rules
from bjenv._rules import CHOICES, FIELDS

ROOT = Path(__file__).parent.parent
ENV = "bjenv/Blackjack-v0"

any_rules = st.builds(
    Rules,
    decks=st.sampled_from([1, 1, 1, 2, 6, 8]),
    penetration=st.sampled_from([0, 0.3, 0.75, 0.95, 0.95]),
    blackjack_pays=st.integers(100, 200).map(lambda n: n / 100),
    max_hands=st.integers(1, 4),
    **{name: st.sampled_from(choices) for name, choices in CHOICES.items()},
    **{name: st.booleans() for name, default in FIELDS.items() if isinstance(default, bool)},
)
seeds = st.integers(0, 2**32)


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def legal_action(mask, generator):
    return (generator.random(np.shape(mask)) * mask).argmax(axis=-1)


@contextlib.contextmanager
def web_server(*flags, port=0):
    """`play.py --web` on loopback. Yields its link."""
    command = [
        sys.executable,
        ROOT / "play.py",
        "--web",
        "--no-browser",
        "--port",
        str(port),
        *flags,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http\S+", server.stdout.readline())[0]
        finally:
            server.kill()
