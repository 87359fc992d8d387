"""The network that serves any table, in NumPy. From the rules, it makes a linear policy's weights.

Each *part* of the policy has a small perceptron, which turns the rules into a few *traits* for each
of its *heads*. A head's *cells* then mix those traits into their weights. For the play, a head is a
move against an up card, and its cells are the hands: most rules touch few heads.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from agents.simulator.linear import SHAPES, UPPER, LinearPolicy
from agents.simulator.policy import FEATURES
from bjenv.engine.hands import PAIR_ROWS, ROWS, SOFT_ROWS
from bjenv.engine.jit import Array
from bjenv.engine.state import PLAY_MOVES
from bjenv.game.rule_numbers import rule_numbers
from bjenv.game.rules import Rules

# Those in which a hand can have a choice. Hard 4 and soft 12 are always pairs.
CHOOSING_ROWS = [*range(5, 21), *range(SOFT_ROWS + 13, SOFT_ROWS + 21), *range(PAIR_ROWS + 1, ROWS)]


@dataclass(frozen=True)
class Part:
    heads: int
    cells: int
    features: int


PARTS = {
    "play": Part(10 * PLAY_MOVES, len(CHOOSING_ROWS), FEATURES),
    "insurance": Part(1, 1, FEATURES),
    "edge": Part(1, 1, len(UPPER[0])),
}


def array_shapes(arrays: Mapping[str, Array], inputs: int) -> dict[str, tuple[int, ...]]:
    """What the arrays' shapes must be, given the sizes that a network may choose."""
    shapes: dict[str, tuple[int, ...]] = {}
    for name, part in PARTS.items():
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


def inputs_for(rules: Rules, names: Sequence[str]) -> Array:
    numbers = rule_numbers(rules)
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


def policy_for(arrays: Mapping[str, Array], inputs: Array) -> LinearPolicy:
    weights = {part: part_weights(arrays, part, inputs) for part in PARTS}
    play, edge = np.zeros(SHAPES["play"]), np.zeros(SHAPES["edge"])
    by_up = weights["play"].reshape(10, PLAY_MOVES, len(CHOOSING_ROWS), FEATURES)
    play[CHOOSING_ROWS, 1:] = by_up.transpose(2, 0, 1, 3)
    edge[UPPER] = weights["edge"][0, 0]
    return LinearPolicy(play, weights["insurance"][0, 0], edge)


def by_head(play: Array) -> Array:
    """[head, cell, ...], from [row, up, move, ...]."""
    chosen = np.moveaxis(play[CHOOSING_ROWS, 1:], 0, 2)
    return chosen.reshape(-1, *chosen.shape[2:])


def _silu(signal: Array) -> Array:
    return np.array(signal * (1 + np.tanh(signal / 2)) / 2)
