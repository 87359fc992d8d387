"""The network that serves any table, in NumPy. From the rules, it makes a linear policy's weights.

Each *part* of the policy has a small perceptron, which turns the rules into a few *traits* for each
of its *heads*. A head's *cells* then mix those traits into their weights. For the play, a head is a
move against an up card, and its cells are the hands: most rules touch few heads.

A table as numbers, for a network.

They are the rulebook's answers, so a rule that makes no difference at a table changes no number.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from agents.simulator.policy import FEATURES, LINEAR_SHAPES, UPPER_TRIANGLE, LinearPolicy
from bjenv.engine import rulebook
from bjenv.engine.hands import ACE, PAIR_ROWS, ROWS, SOFT_ROWS, TEN
from bjenv.engine.jit import Array
from bjenv.engine.rulebook import NATURAL
from bjenv.engine.state import CHIP, DOUBLE, HIT, PLAY_MOVES, SPLIT, SURRENDER
from bjenv.game import rule_queries
from bjenv.game.cards import Card
from bjenv.game.rules import Rules, rules_namespace
from bjenv.game.shoes import cut_card, round_depths, shuffles_every_round

# Those in which a hand can have a choice. Hard 4 and soft 12 are always pairs.
DECISION_ROWS = [*range(5, 21), *range(SOFT_ROWS + 13, SOFT_ROWS + 21), *range(PAIR_ROWS + 1, ROWS)]


@dataclass(frozen=True)
class OutputShape:
    heads: int
    cells: int
    features: int


OUTPUT_SHAPES = {
    "play": OutputShape(10 * PLAY_MOVES, len(DECISION_ROWS), FEATURES),
    "insurance": OutputShape(1, 1, FEATURES),
    "edge": OutputShape(1, 1, len(UPPER_TRIANGLE[0])),
}


def array_shapes(arrays: Mapping[str, Array], inputs: int) -> dict[str, tuple[int, ...]]:
    """What the arrays' shapes must be, given the sizes that a network may choose."""
    shapes: dict[str, tuple[int, ...]] = {}
    for name, part in OUTPUT_SHAPES.items():
        width = arrays[f"{name}.first.bias"].size
        *_, traits, directions = arrays[f"{name}.mix"].shape
        outputs = part.heads * (traits - 1)  # the first trait is always 1
        shapes |= {
            f"{name}.first.weight": (width, inputs),
            f"{name}.first.bias": (width,),
            f"{name}.second.weight": (width, width),
            f"{name}.second.bias": (width,),
            f"{name}.traits.weight": (outputs, width),
            f"{name}.traits.bias": (outputs,),
            f"{name}.mix": (part.heads, part.cells, traits, directions),
            f"{name}.basis": (part.features, directions),  # the combinations that it may see
        }
    return shapes


def encode_inputs(rules: Rules, names: Sequence[str]) -> Array:
    numbers = rule_features(rules)
    return np.array([2 * numbers[name] - 1 for name in names], np.float32)


def part_weights(arrays: Mapping[str, Array], part: str, inputs: Array) -> Array:
    """[head, cell, feature], at one table."""

    def layer(name: str, signal: Array) -> Array:
        return np.array(arrays[f"{part}.{name}.weight"] @ signal + arrays[f"{part}.{name}.bias"])

    mix = arrays[f"{part}.mix"]
    hidden = _silu(layer("first", inputs))
    hidden += _silu(layer("second", hidden))
    traits = np.insert(layer("traits", hidden).reshape(len(mix), -1), 0, 1, axis=1)
    mixed = (traits[:, None, None] @ mix)[:, :, 0]
    return np.array(mixed.astype(np.float64) @ arrays[f"{part}.basis"].T)


def linear_policy_for(arrays: Mapping[str, Array], inputs: Array) -> LinearPolicy:
    weights = {part: part_weights(arrays, part, inputs) for part in OUTPUT_SHAPES}
    play, edge = np.zeros(LINEAR_SHAPES["play"]), np.zeros(LINEAR_SHAPES["edge"])
    by_up = weights["play"].reshape(10, PLAY_MOVES, len(DECISION_ROWS), FEATURES)
    play[DECISION_ROWS, 1:] = by_up.transpose(2, 0, 1, 3)
    edge[UPPER_TRIANGLE] = weights["edge"][0, 0]
    return LinearPolicy(play, weights["insurance"][0, 0], edge)


def by_head(play: Array) -> Array:
    """[head, cell, ...], from [row, up, move, ...]."""
    chosen = np.moveaxis(play[DECISION_ROWS, 1:], 0, 2)
    return chosen.reshape(-1, *chosen.shape[2:])


def _silu(signal: Array) -> Array:
    return np.array(signal * (1 + np.tanh(signal / 2)) / 2)


_FEWEST_CARDS = 13  # a shoe counts as no shorter than this


@functools.lru_cache(maxsize=256)
def rule_features(rules: Rules) -> Mapping[str, float]:
    """By name. Each is about 0 to 1."""
    return _shoe_rule_features(rules) | {
        name: float(value) for name, value in _play_rule_features(rules).items()
    }


def _shoe_rule_features(rules: Rules) -> dict[str, float]:
    size = 52 * rules.decks
    unseen = np.maximum(size - round_depths(rules) - 3, _FEWEST_CARDS)  # at a first decision
    # How far the unseen cards stray from a full shoe's shares: a sample's standard deviation.
    spread = math.sqrt(np.mean((size - unseen) / unseen) / (size - 1))
    return {
        "one_over_decks": 1 / rules.decks,
        "penetration": 0.0 if shuffles_every_round(rules) else cut_card(rules) / size,
        "one_over_decks_left": float(np.mean(52 / unseen)) / 2,
        "spread": 8 * spread,
    }


def _play_rule_features(rules: Rules) -> dict[str, float]:
    record = rules_namespace(rules)

    def may(move: int, row: int, up: int = TEN, hands: int = 1, aces: bool = False) -> bool:
        return bool(rule_queries.opening_moves(rules, row, up, hands, aces) >> move & 1)

    eights, naturals = PAIR_ROWS + 8, rule_queries.has_naturals(rules)
    splits, surrenders = may(SPLIT, eights), may(SURRENDER, 16)
    peeks, returns = rulebook.peeked_card(record, TEN), rulebook.refund_card(record, TEN)
    return {
        "hit_soft_17": rulebook.dealer_draws(record, SOFT_ROWS + 17),
        "ties_lose": rulebook.payoff(record, 17, 17) < 0,
        "naturals": naturals,
        "blackjack_bonus": naturals * (rulebook.payoff(record, NATURAL, 17) / CHIP - 1),
        "peek": bool(peeks),
        "natural_takes_all": naturals and not peeks and not returns,
        "insurance": rule_queries.offers_insurance(rules),
        "double_10": may(DOUBLE, 10),
        "double_9": may(DOUBLE, 9),
        "double_any": may(DOUBLE, 8),
        "double_after_split": splits and may(DOUBLE, 10, hands=2),
        "split": splits,
        "split_to_3": may(SPLIT, eights, hands=2),
        "split_to_4": may(SPLIT, eights, hands=3),
        "split_by_rank": splits and not rule_queries.is_pair(rules, Card("K"), Card("Q")),
        "resplit_aces": may(SPLIT, PAIR_ROWS + ACE, hands=2, aces=True),
        "hit_split_aces": splits and may(HIT, SOFT_ROWS + 13, hands=2, aces=True),
        "surrender": surrenders,
        "surrender_to_ace": may(SURRENDER, 16, up=ACE),
        "surrender_early": (
            naturals and surrenders and rulebook.surrender_payoff(record, NATURAL) > -CHIP
        ),
    }
