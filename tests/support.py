"""Constants, Hypothesis strategies and helpers that several test files share."""

import contextlib
import functools
import json
import lzma
import os
import re
import sqlite3
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from hypothesis import strategies as st

import agents
from agents.policies.trained import Advisor
from agents.simulator.policy import FEATURES, LINEAR_SHAPES, LinearPolicy
from agents.simulator.run import simulate
from bjapp.coach.coach import Coach
from bjapp.coach.settings import Coaching
from bjapp.game.game import Game, Seat, TableSettings
from bjapp.storage.store import Store, store_path
from bjenv import PRESETS, Rules
from bjenv.config import GameConfig
from bjenv.engine import round as engine
from bjenv.engine.hands import PAIR_ROWS, SOFT_ROWS
from bjenv.engine.luck import ESTIMATE, LUCK_UNIT
from bjenv.game.actions import MOVES, move_bits
from bjenv.game.counting import HI_LO
from bjenv.game.rules import RULE_SPECS, BooleanRule, ChoiceRule, describe_rules
from bjenv.game.value_estimates import ESTIMATE_COUNT

ROOT = Path(__file__).parent.parent
ENV = "bjenv/Blackjack-v1"
SHIPPED = ROOT / "agents" / "weights"
RELEASED = ROOT / "tests" / "release" / "a485a62"
MULTI_RULE_FILE = RELEASED.parent / "any-table-2.safetensors"
STRATEGY = RELEASED.parent / "strategy-1.toml"
needs_terminal = pytest.mark.skipif(os.name == "nt", reason="Windows has no pseudo-terminals")

CHOICES = {
    name: tuple(spec.choices) for name, spec in RULE_SPECS.items() if isinstance(spec, ChoiceRule)
}
BOOLEANS = [name for name, spec in RULE_SPECS.items() if isinstance(spec, BooleanRule)]
any_rules = st.builds(
    Rules,
    decks=st.sampled_from([1, 1, 1, 2, 6, 8]),
    penetration=st.sampled_from([0, 0.3, 0.75, 0.95, 0.95]),
    blackjack_pays=st.integers(100, 200).map(lambda n: n / 100),
    max_hands=st.integers(1, 4),
    **{name: st.sampled_from(choices) for name, choices in CHOICES.items()},
    **{name: st.booleans() for name in BOOLEANS},
)
seeds = st.integers(0, 2**32)


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def legal_action(mask, generator):
    return (generator.random(np.shape(mask)) * mask).argmax(axis=-1)


class Link(str):
    """The first link printed, with its `line`, its `bare` address and the `server` process."""


@contextlib.contextmanager
def web_server(*flags, port=0, within=(), stderr=None):
    """Run `play.py --web` on loopback, or `within` a network namespace. Yield the host's link."""
    command = [
        *within,
        sys.executable,
        ROOT / "play.py",
        "--web",
        "--no-browser",
        "--port",
        str(port),
        *flags,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True) as server:
        try:
            line = server.stdout.readline()
            link = Link(re.search(r"http\S+", line)[0])
            link.server, link.bare, link.line = server, link.split("?")[0], line
            yield link
        finally:
            server.kill()


@numba.njit
def change_shoe(tables, index):
    engine.change_shoe(tables[index])


def disturb_unseen_cards(tables, generator):
    """Shuffle the hole card into the rest of the shoe, and deal another."""
    record = tables[0]
    shoe, hole = record["shoe"], bool(record["hole"])
    rest = shoe["cards"][shoe["dealt"] : shoe["end"]]
    mixed = generator.permutation([*rest, record["hole"]] if hole else rest).astype(np.uint8)
    rest[:], record["hole"] = mixed[: len(rest)], mixed[-1] if hole else 0
    shoe["rng_state"] = generator.integers(2**63)


def new_game(cards=None, rules=Rules(), seats=1, count=HI_LO, seed=0, **coaching):  # noqa: B008
    game = Game(Coach(rules, count), Store(None), TableSettings(seed=seed, cards=cards), seats)
    for seat in range(seats):
        profile = game.store.open_profile(f"P{seat}", 10**6)
        game.sit(
            seat, Seat(profile.name, profile.id, coaching=Coaching(**coaching), saved_chips=10**6)
        )
    return game


def stop_at(share):
    """Return a `progress` callback that acts as Ctrl-C once this share of the work is done."""

    def interrupt(stage, done, total):
        if done > share * total:
            raise KeyboardInterrupt

    return interrupt


def unpack(name, folder):
    """Decompress a file that the first release wrote into a folder, and return its path."""
    (folder / name).write_bytes(lzma.decompress((RELEASED / f"{name}.xz").read_bytes()))
    return folder / name


def old_store(version, changes=""):
    """Write saved play of an earlier version into the data folder, and change it with SQL."""
    dump = RELEASED / "store.sql" if version == 1 else RELEASED.parent / f"store-{version}.sql"
    store_path().parent.mkdir()
    with contextlib.closing(sqlite3.connect(store_path())) as db:
        db.executescript(dump.read_text("utf-8") + changes)
    return store_path()


class RandomWeightsAgent(Advisor):
    """An agent with random weights, so that it makes every move and each depends on the shoe."""

    def __init__(self, rules, seed, bets=(1, 2, 5)):
        agents.Agent.__init__(self, "random-weights", rules, bets)  # it has no weights file
        generator = np.random.default_rng(seed)
        self._policy = LinearPolicy(
            *(generator.normal(size=shape) for shape in LINEAR_SHAPES.values())
        )
        self._edge_thresholds = np.array([-FEATURES / 10, FEATURES / 10])


def simulated(agent, keys, rounds, estimates, **options):
    """Return the result of each round that the compiled simulator plays for an agent."""
    policy, ramp = agent.simulator_policy(), agent.bet_ramp()
    return simulate(agent.rules, policy, keys, rounds, ramp, HI_LO, estimates, **options)


def random_estimates(seed):
    estimates = np.zeros(ESTIMATE_COUNT, ESTIMATE)
    estimates["after"][:, 1:] = np.random.default_rng(seed).normal(
        0, LUCK_UNIT, (ESTIMATE_COUNT, 10)
    )
    return estimates


@functools.cache
def _basic_at(description):
    tables = [*PRESETS.values(), "CSM", "SD 50%", *GameConfig.of("transfer", "test").tables]
    tables += GameConfig.of("transfer").tables
    rules = next(each for each in map(Rules.of, tables) if describe_rules(each) == description)
    return agents.load("basic", rules)


def basic_reply(chat):
    """Answer a language model's chat by basic strategy, from nothing but its text."""
    text = chat[-1]["content"]
    legal = re.search(r"Answer with one of: (.*)\.", text)[1].split(", ")
    if "stand" not in legal:
        return "decline" if "decline" in legal else legal[0]
    table = re.search(r"Table: (.*)\.", text + chat[0]["content"])[1]
    kind, total, cards = re.search(r"Your hand: (\w+) (\d+), (.*)\.", text).groups()
    up = re.search(r"Dealer's card: (\w+)", text)[1].replace("ace", "1")
    row = int(total) + SOFT_ROWS * (kind == "soft")
    if "pair" in cards:
        row = PAIR_ROWS + (1 if kind == "soft" else int(total) // 2)
    return MOVES[_basic_at(table).move_at(row, int(up), move_bits(legal), 0)]
