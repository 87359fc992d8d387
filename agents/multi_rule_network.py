"""The multi-rule network in NumPy: a hypernetwork from a table's rules to a linear policy.

docs/formats.md describes its layers, and defines a part, a head, a cell and a direction. The play
has a head for each move against each up card because most rules affect few of those.
`agents.training.multi_rule` has the same network in torch, and trains it.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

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

# The rows in which a hand can have a choice of moves. Hard 4 and soft 12 are always pairs.
_DECISION_ROWS = [
    *range(5, 21),
    *range(SOFT_ROWS + 13, SOFT_ROWS + 21),
    *range(PAIR_ROWS + 1, ROWS),
]
_MIN_UNSEEN_CARDS = 13  # the rule features treat a shorter shoe as having this many cards


class OutputShape(NamedTuple):
    heads: int
    cells: int
    features: int


OUTPUT_SHAPES = {
    "play": OutputShape(10 * PLAY_MOVES, len(_DECISION_ROWS), FEATURES),
    "insurance": OutputShape(1, 1, FEATURES),
    "edge": OutputShape(1, 1, len(UPPER_TRIANGLE[0])),
}


def generate_policy(arrays: Mapping[str, Array], inputs: Array) -> LinearPolicy:
    """Run the network on one table's `encode_inputs`, and return the policy for that table."""
    weights = {part: part_weights(arrays, part, inputs) for part in OUTPUT_SHAPES}
    play = np.zeros(LINEAR_SHAPES["play"])
    by_up_card = weights["play"].reshape(10, PLAY_MOVES, len(_DECISION_ROWS), FEATURES)
    play[_DECISION_ROWS, 1:] = by_up_card.transpose(2, 0, 1, 3)
    edge = np.zeros(LINEAR_SHAPES["edge"])
    edge[UPPER_TRIANGLE] = weights["edge"][0, 0]
    return LinearPolicy(play, weights["insurance"][0, 0], edge)


def part_weights(arrays: Mapping[str, Array], part: str, inputs: Array) -> Array:
    """Run one part of the network on one table's inputs. The result is [head, cell, feature]."""

    def linear(layer: str, x: Array) -> Array:
        return np.array(arrays[f"{part}.{layer}.weight"] @ x + arrays[f"{part}.{layer}.bias"])

    mix = arrays[f"{part}.mix"]  # [head, cell, embedding entry, direction]
    hidden = _silu(linear("first", inputs))
    hidden += _silu(linear("second", hidden))
    embeddings = linear("embedding", hidden).reshape(len(mix), -1)
    embeddings = np.insert(embeddings, 0, 1, axis=1)  # the first entry serves as a bias
    coefficients = (embeddings[:, None, None] @ mix)[:, :, 0]
    return np.array(coefficients.astype(np.float64) @ arrays[f"{part}.basis"].T)


def array_shapes(arrays: Mapping[str, Array], input_size: int) -> dict[str, tuple[int, ...]]:
    """Return the shape that each array must have. The free sizes are read from the arrays."""
    shapes: dict[str, tuple[int, ...]] = {}
    for part, output in OUTPUT_SHAPES.items():
        width = arrays[f"{part}.first.bias"].size
        *_, embedding_size, directions = arrays[f"{part}.mix"].shape
        embedding_outputs = output.heads * (embedding_size - 1)
        shapes |= {
            f"{part}.first.weight": (width, input_size),
            f"{part}.first.bias": (width,),
            f"{part}.second.weight": (width, width),
            f"{part}.second.bias": (width,),
            f"{part}.embedding.weight": (embedding_outputs, width),
            f"{part}.embedding.bias": (embedding_outputs,),
            f"{part}.mix": (output.heads, output.cells, embedding_size, directions),
            f"{part}.basis": (output.features, directions),
        }
    return shapes


def group_by_head(play: Array) -> Array:
    """Rearrange an array from [row, up, move, ...] to [head, cell, ...]."""
    by_up_card = np.moveaxis(play[_DECISION_ROWS, 1:], 0, 2)
    return by_up_card.reshape(-1, *by_up_card.shape[2:])


def encode_inputs(rules: Rules, names: Sequence[str]) -> Array:
    """Return the named rule features as the network's input, scaled to about −1 to 1."""
    features = rule_features(rules)
    return np.array([2 * features[name] - 1 for name in names], np.float32)


@functools.lru_cache(maxsize=256)
def rule_features(rules: Rules) -> Mapping[str, float]:
    """Describe a table by named numbers, each from about 0 to 1. Weights files store the names.

    The numbers come from queries to the rulebook, so a rule that has no effect at this table
    changes none of them.
    """
    size = 52 * rules.decks
    # The number of unseen cards at the first decision of each round in a shoe.
    unseen = np.maximum(size - round_depths(rules) - 3, _MIN_UNSEEN_CARDS)
    # The spread is how far the unseen cards' proportions vary from a full shoe's: the standard
    # deviation of a sample drawn without replacement.
    spread = math.sqrt(np.mean((size - unseen) / unseen) / (size - 1))
    shoe_features = {
        "one_over_decks": 1 / rules.decks,
        "penetration": 0.0 if shuffles_every_round(rules) else cut_card(rules) / size,
        "one_over_decks_left": float(np.mean(52 / unseen)) / 2,
        "spread": 8 * spread,
    }
    return shoe_features | {name: float(x) for name, x in _play_rule_features(rules).items()}


def _play_rule_features(rules: Rules) -> dict[str, float]:
    record = rules_namespace(rules)

    def is_legal(move: int, row: int, up: int = TEN, hands: int = 1, aces: bool = False) -> bool:
        return bool(rule_queries.opening_moves(rules, row, up, hands, aces) >> move & 1)

    eights = PAIR_ROWS + 8
    has_naturals = rule_queries.has_naturals(rules)
    can_split = is_legal(SPLIT, eights)
    can_surrender = is_legal(SURRENDER, 16)
    peeks = bool(rulebook.peeked_card(record, TEN))
    refunds_added_bets = bool(rulebook.refund_card(record, TEN))
    return {
        "hit_soft_17": rule_queries.dealer_hits_soft_17(rules),
        "ties_lose": not rule_queries.ties_push(rules),
        "naturals": has_naturals,
        "blackjack_bonus": has_naturals * (rulebook.payoff(record, NATURAL, 17) / CHIP - 1),
        "peek": peeks,
        "natural_takes_all": has_naturals and not peeks and not refunds_added_bets,
        "insurance": rule_queries.offers_insurance(rules),
        "double_10": is_legal(DOUBLE, 10),
        "double_9": is_legal(DOUBLE, 9),
        "double_any": is_legal(DOUBLE, 8),
        "double_after_split": can_split and is_legal(DOUBLE, 10, hands=2),
        "split": can_split,
        "split_to_3": is_legal(SPLIT, eights, hands=2),
        "split_to_4": is_legal(SPLIT, eights, hands=3),
        "split_by_rank": can_split and not rule_queries.is_pair(rules, Card("K"), Card("Q")),
        "resplit_aces": is_legal(SPLIT, PAIR_ROWS + ACE, hands=2, aces=True),
        "hit_split_aces": can_split and is_legal(HIT, SOFT_ROWS + 13, hands=2, aces=True),
        "surrender": can_surrender,
        "surrender_to_ace": is_legal(SURRENDER, 16, up=ACE),
        "surrender_early": (
            has_naturals
            and can_surrender
            and rulebook.payoff(record, rulebook.SURRENDERED, NATURAL) > -CHIP
        ),
    }


def _silu(x: Array) -> Array:
    return np.array(x * (1 + np.tanh(x / 2)) / 2)
