"""The default learner's torch model, fitted by least squares."""

import numpy as np
import torch
from torch import Tensor, nn

from agents.simulator.linear import SHAPES, LinearPolicy, constant, true_count_weights
from agents.simulator.policy import FEATURES
from bjenv.engine.jit import Array
from bjenv.game.counting import CountingSystem

# Ridge penalties, in rounds: a round's variance over the square of a weight's plausible size.
_CONSTANT_RIDGE, _PLAY_RIDGE = 1e-3, 100.0
_EDGE_RIDGES = (_CONSTANT_RIDGE, 1.5e3, 1e5)  # by degree


def visible_basis(observe: str, count: CountingSystem) -> Tensor:
    """[feature, direction]: the combinations of the shoe's features that an agent may use."""
    if observe == "shoe":
        return torch.eye(FEATURES, dtype=torch.float64)
    directions = [constant()]
    if observe == "count" and (true_count := true_count_weights(count)).any():
        directions.append(true_count / np.linalg.norm(true_count))
    return torch.tensor(np.transpose(directions))


class PolicyModel(nn.Module):
    """Each move's value is linear in the shoe's features, and the round's edge is quadratic.

    The edge is convex, as a player who adapts gains from a lopsided shoe of any kind.
    """

    def __init__(self, basis: Tensor) -> None:
        super().__init__()
        self.basis = basis
        self.play, self.insurance, self.edge = (
            nn.Parameter(torch.zeros(shape, dtype=torch.float64)) for shape in SHAPES.values()
        )

    def forward(self, features: Tensor, rows: Tensor, ups: Tensor) -> Tensor:
        """[decision, move]: the value of standing, then each other move's gain over it."""
        return torch.einsum("dmf,df->dm", self.play[rows, ups], features)

    @torch.no_grad()
    def fit(self, sums: dict[str, Array]) -> None:
        ridge = torch.full([self.basis.shape[1]], _PLAY_RIDGE, dtype=torch.float64)
        ridge[0] = _CONSTANT_RIDGE
        for name in ("play", "insurance"):
            gram, moment = sums[f"{name}_gram"], sums[f"{name}_moment"]
            getattr(self, name).copy_(_least_squares(gram, moment, self.basis, ridge))
        self.edge.copy_(fit_edge(sums["edge_gram"], sums["edge_moment"], self.basis))

    def policy(self) -> LinearPolicy:
        return LinearPolicy(*(getattr(self, name).detach().numpy().copy() for name in SHAPES))


def fit_edge(gram: Array, moment: Array, basis: Tensor) -> Tensor:
    """The edge's upper triangle, from sums over the products of pairs of features."""
    upper = tuple(torch.triu_indices(FEATURES, FEATURES))
    columns, ridge = [], []
    for first, second in torch.triu_indices(basis.shape[1], basis.shape[1]).T.tolist():
        product = torch.outer(basis[:, first], basis[:, second])
        columns.append((product + product.T.triu(1))[upper])
        ridge.append(_EDGE_RIDGES[(first > 0) + (second > 0)])
    edge = torch.zeros(FEATURES, FEATURES, dtype=torch.float64)
    edge[upper] = _least_squares(gram, moment, torch.stack(columns, 1), torch.tensor(ridge))
    return edge


def fit_linear_edge(gram: Array, moment: Array, basis: Tensor) -> Array:
    """The edge's weights on the features themselves."""
    ridge = torch.tensor([_EDGE_RIDGES[column > 0] for column in range(basis.shape[1])])
    return _least_squares(gram, moment, basis, ridge).numpy()


def _least_squares(gram: Array, moment: Array, basis: Tensor, ridge: Tensor) -> Tensor:
    left = basis.T @ torch.tensor(gram) @ basis + torch.diag(ridge)
    solution: Tensor = torch.linalg.solve(left, (torch.tensor(moment) @ basis)[..., None])
    return solution[..., 0] @ basis.T
