"""The activations that a network in a weights file may have, as torch defines them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bjenv import checks
from bjenv.engine.jit import Array

Activation = tuple[str, float]  # its name, and its one setting if it has any


def _sigmoid(x: Array) -> Array:
    return np.array((1 + np.tanh(x / 2)) / 2)


def _normal_share(x: Array) -> Array:
    """Below x. Abramowitz and Stegun's 26.2.17, good to 1e-7; NumPy has no erf."""
    t = 1 / (1 + 0.2316419 * np.abs(x))
    terms = [1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530, 0]
    tail = np.exp(-x * x / 2) / np.sqrt(2 * np.pi) * np.polyval(terms, t)
    return np.array(np.where(x < 0, tail, 1 - tail))


ACTIVATIONS: dict[str, Callable[[Array, float], Array]] = {
    "identity": lambda x, _: x,
    "relu": lambda x, _: np.maximum(x, 0),
    "leakyrelu": lambda x, slope: np.where(x > 0, x, slope * x),
    "elu": lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0))),
    "tanh": lambda x, _: np.tanh(x),
    "sigmoid": lambda x, _: _sigmoid(x),
    "silu": lambda x, _: x * _sigmoid(x),
    "gelu": lambda x, _: x * _normal_share(x),
    "gelu-tanh": lambda x, _: x * _sigmoid(np.sqrt(8 / np.pi) * (x + 0.044715 * x**3)),
    "softplus": lambda x, beta: np.logaddexp(0, beta * x) / beta,
    "mish": lambda x, _: x * np.tanh(np.logaddexp(0, x)),
}


def activations_in(details: dict[str, Any], layers: int) -> list[Activation]:
    """The one after each layer. Version 1 names one for all but the last."""
    if "activations" not in details:
        usual = checks.one_of("activation", details["activation"], ACTIVATIONS)
        return [(usual, 0.0)] * (layers - 1) + [("identity", 0.0)]
    listed = details["activations"]
    checks.whole("the number of activations", len(listed), layers, layers)
    return [(checks.one_of("activation", name, ACTIVATIONS), float(at)) for name, at in listed]
