"""Fitting a linear policy by least squares.

Each move's value is linear in the shoe's features. The round's edge is quadratic, as a player who
adapts gains from a lopsided shoe of any kind.
"""

import numpy as np

from agents.simulator.linear import UPPER, LinearPolicy, constant, true_count_weights
from agents.simulator.policy import FEATURES
from bjenv.engine.jit import Array
from bjenv.game.counting import CountingSystem

# Ridge penalties, in rounds: a round's variance over the square of a weight's plausible size.
_CONSTANT_RIDGE, _PLAY_RIDGE = 1e-3, 100.0
_EDGE_RIDGES = np.array([_CONSTANT_RIDGE, 1.5e3, 1e5])  # by degree


def visible_basis(observe: str, count: CountingSystem) -> Array:
    """[feature, direction]: the combinations of the shoe's features that an agent may use."""
    if observe == "shoe":
        return np.eye(FEATURES)
    directions = [constant()]
    if observe == "count" and (true_count := true_count_weights(count)).any():
        directions.append(true_count / np.linalg.norm(true_count))
    return np.transpose(directions)


def fit_policy(sums: dict[str, Array], basis: Array) -> LinearPolicy:
    ridge = play_ridge(basis)
    return LinearPolicy(
        play=_least_squares(sums["play_gram"], sums["play_moment"], basis, ridge),
        insurance=_least_squares(sums["insurance_gram"], sums["insurance_moment"], basis, ridge),
        edge=_fit_edge(sums["edge_gram"], sums["edge_moment"], basis),
    )


def fit_linear_edge(gram: Array, moment: Array, basis: Array) -> Array:
    """The edge's weights on the features themselves."""
    return _least_squares(gram, moment, basis, _EDGE_RIDGES[np.arange(basis.shape[1]).clip(0, 1)])


def product_basis(basis: Array) -> Array:
    """[product of two features, direction]: the edge's terms, given the visible combinations."""
    firsts, seconds = np.triu_indices(basis.shape[1])
    products = np.einsum("ip,jp->pij", basis[:, firsts], basis[:, seconds])
    return np.array((products + np.triu(products.swapaxes(1, 2), 1))[:, *UPPER].T)


def play_ridge(basis: Array) -> Array:
    return np.where(np.arange(basis.shape[1]), _PLAY_RIDGE, _CONSTANT_RIDGE)


def edge_ridge(basis: Array) -> Array:
    """For each direction of its `product_basis`."""
    return np.array(_EDGE_RIDGES[np.count_nonzero(np.triu_indices(basis.shape[1]), axis=0)])


def _fit_edge(gram: Array, moment: Array, basis: Array) -> Array:
    """The edge's upper triangle, from sums over the products of pairs of features."""
    edge = np.zeros((FEATURES, FEATURES))
    edge[UPPER] = _least_squares(gram, moment, product_basis(basis), edge_ridge(basis))
    return edge


def _least_squares(gram: Array, moment: Array, basis: Array, ridge: Array) -> Array:
    left = basis.T @ gram @ basis + np.diag(ridge)
    return np.array(np.linalg.solve(left, (moment @ basis)[..., None])[..., 0] @ basis.T)
