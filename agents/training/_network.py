"""One part of the network for any table, in torch, and how it learns from tables' sums.

agents/simulator/any_table.py describes it, and runs it in NumPy. The loss is the squared error of
the weights' predictions over all the replays, which the sums give exactly. Adam alone would not
reach the 0.0005 of a bet that close calls need. So it trains the perceptron, while the last layer,
in which the loss is quadratic, takes Newton steps.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from agents.simulator.any_table import Part
from bjenv.engine.jit import Array

_BATCH = 32  # tables
_DAMPING = 1e-5  # well above the rounding in the sums, which are single precision


@dataclass(frozen=True)
class Experience:
    """One stage's tables, for one part. The sums are weighted already."""

    inputs: Tensor  # [table, number]
    grams: Tensor  # [head, table, cell, direction, direction]
    moments: Tensor  # [head, table, cell, direction]


class PartNetwork(nn.Module):
    mix: Tensor
    basis: Tensor

    def __init__(self, part: Part, inputs: int, width: int, traits: int, basis: Array) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(inputs, width), nn.Linear(width, width)
        self.traits = nn.Linear(width, part.heads * (traits - 1))
        self.register_buffer("mix", torch.zeros(part.heads, part.cells, traits, basis.shape[1]))
        self.register_buffer("basis", torch.tensor(basis, dtype=torch.float32))

    def forward(self, inputs: Tensor) -> Tensor:
        """[table, head, trait]."""
        hidden = nn.functional.silu(self.first(inputs))
        hidden = hidden + nn.functional.silu(self.second(hidden))
        traits = self.traits(hidden).unflatten(1, (len(self.mix), -1))
        return nn.functional.pad(traits, (1, 0), value=1.0)

    def learn_traits(self, seen: Experience, steps: int, rate: float) -> None:
        """With the mix fixed, each table's loss is a small quadratic in its traits."""
        squares, pulls = [], []
        for mix, grams, moments in zip(self.mix, seen.grams, seen.moments, strict=True):
            weighted = torch.einsum("tcfg,ckg->tkcf", grams, mix)
            squares.append(weighted.flatten(2) @ mix.transpose(1, 2).flatten(0, 1))
            pulls.append(torch.einsum("tcf,ckf->tk", moments, mix))
        square, pull = torch.stack(squares, dim=1), torch.stack(pulls, dim=1)
        optimizer = torch.optim.Adam(self.parameters(), betas=(0.9, 0.99))
        for step in range(steps):
            # Up from 0 while Adam finds its scales, and down to 0 to settle.
            optimizer.param_groups[0]["lr"] = rate * min(10 * (step + 1), steps - step) / steps
            tables = torch.randint(len(seen.inputs), (_BATCH,))
            traits = self(seen.inputs[tables])
            slope = (square[tables] @ traits.detach()[..., None])[..., 0] - pull[tables]
            optimizer.zero_grad()
            traits.backward(slope)
            optimizer.step()

    @torch.no_grad()
    def learn_mix(self, seen: Experience, ridge: Array, share: float) -> None:
        """Go this share of the way to the best mix for these tables."""
        traits = self(seen.inputs).transpose(0, 1)
        penalty = torch.tensor(ridge).clamp(min=1).repeat(traits.shape[-1])
        for mix, own, grams, moments in zip(
            self.mix, traits, seen.grams, seen.moments, strict=True
        ):
            step = _newton_step(
                mix.double(), own.double(), grams.double(), moments.double(), penalty
            )
            mix += share * step


def _newton_step(
    mix: Tensor, traits: Tensor, grams: Tensor, moments: Tensor, penalty: Tensor
) -> Tensor:
    """For one head. Indices are t for table, c for cell, k for trait and f for direction."""
    cells, count, directions = mix.shape
    errors = moments - (grams @ torch.einsum("tk,ckf->tcf", traits, mix)[..., None])[..., 0]
    pull = torch.einsum("tk,tcf->ckf", traits, errors).flatten(1) - penalty * mix.flatten(1)
    pairs = (traits[:, :, None] * traits[:, None]).flatten(1)
    curvature = (pairs.T @ grams.flatten(1)).view(count, count, cells, directions, directions)
    curvature = curvature.permute(2, 0, 3, 1, 4).reshape(cells, count * directions, -1)
    diagonal = curvature.diagonal(dim1=1, dim2=2)
    diagonal += _DAMPING * diagonal + penalty
    return torch.cholesky_solve(pull[..., None], torch.linalg.cholesky(curvature)).view_as(mix)
