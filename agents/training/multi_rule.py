"""One part of the network for any table, in torch, and how it learns from tables' sums.

agents/simulator/any_table.py describes it, and runs it in NumPy. The loss is the squared error of
the weights' predictions over all the replays, which the sums give exactly. Adam alone would not
reach the 0.0005 of a bet that close calls need. So it trains the perceptron, while the last layer,
in which the loss is quadratic, takes Newton steps.

The learner for all tables at once: the default learner's replays, at tables drawn at random.

Drawing tables at random.
"""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from agents.multi_rule_network import (
    OUTPUT_SHAPES,
    OutputShape,
    encode_inputs,
    linear_policy_for,
    part_weights,
    rule_features,
)
from agents.simulator.run import Stream, chunk_keys
from agents.storage.archive import CurvePoint
from agents.storage.weights import MULTI_RULE_MODEL
from agents.training.config import TrainingConfig
from agents.training.rollout import (
    TableSums,
    edge_ridge,
    play_ridge,
    product_basis,
    table_sums,
    visible_basis,
)
from agents.workers import Workers
from bjenv.engine.jit import Array
from bjenv.game.rules import RULE_SPECS, BooleanRule, ChoiceRule, NumberRule, Rules
from bjenv.game.value_estimates import ESTIMATE_COUNT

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

    def __init__(
        self, part: OutputShape, inputs: int, width: int, traits: int, basis: Array
    ) -> None:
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


@dataclass(frozen=True)
class _Size:
    width: int
    traits: int
    steps: int  # of Adam, in a stage of the most tables


# The worths make the learner's guesses (see RolloutLearner), and are not needed once it is done.
_PARTS = OUTPUT_SHAPES | {"worths": OutputShape(1, ESTIMATE_COUNT, 1)}
_SIZES = {
    "play": _Size(128, 24, 300),
    "insurance": _Size(32, 4, 100),
    "edge": _Size(64, 12, 1500),
    "worths": _Size(64, 24, 200),
}
_INPUTS = tuple(rule_features(Rules()))

# Short stages mend a blank policy. Each is longer than the last, up to a share of the run.
_FIRST_SHARE, _GROWTH, _LONGEST_SHARE = 1 / 3000, 0.45, 0.04
_SHORTEST, _LONGEST = 100_000, 200_000_000  # rounds
_MOST_TABLES, _FEWEST_ROUNDS = 400, 5000  # in a stage, whose sums are all in memory; at a table
_CURVE_SHARE = 0.05  # of a stage is played at the standard table, for the learning curve
_SHORT_STAGES = 14  # after these, the mix is an average over stages
_LEARNING_RATE = 2e-3
# A loose shoe's values are far from linear, so its errors are large and would drown the others'.
# Regret is judged beside basic strategy's, which grows with the squared spread too.
_CALM_SPREAD = 0.3


class MultiRuleLearner:
    def __init__(self, settings: TrainingConfig) -> None:
        self.settings, self.stages, self.replays, self.tables = settings, 0, 0, 0
        self._threads = torch.get_num_threads()
        torch.set_num_threads(1)  # sums then add up in one order, whatever the cores
        basis = visible_basis(settings.observe, settings.count)
        self.bases = dict(zip(_PARTS, (basis, basis, product_basis(basis), np.eye(1)), strict=True))
        ridges = (play_ridge(basis), play_ridge(basis), edge_ridge(basis), np.ones(1))
        self.ridges = dict(zip(_PARTS, ridges, strict=True))
        self._build({name: (size.width, size.traits) for name, size in _SIZES.items()})

    def _build(self, sizes: dict[str, tuple[int, int]]) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(chunk_keys(Stream.TRAINING, self.settings.seed)[1]))
            self.parts = {
                name: PartNetwork(part, len(_INPUTS), *sizes[name], self.bases[name])
                for name, part in _PARTS.items()
            }
        self.network = torch.nn.ModuleDict(self.parts)

    def stage(self, done: int, workers: Workers, report: Callable[[int], None]) -> CurvePoint:
        total, keys = self.settings.rounds, chunk_keys(Stream.TRAINING, self.settings.seed, done)
        wanted = min(_FIRST_SHARE * total + _GROWTH * done, _LONGEST_SHARE * total, _LONGEST)
        rounds = max(round(wanted), _SHORTEST)
        if total - done < 1.5 * rounds:  # a small rest would make a noisy last step
            rounds = total - done
        generator = np.random.default_rng(keys[0])
        count = min(rounds // _FEWEST_ROUNDS + 1, _MOST_TABLES)
        tables = [Rules(), *(training_rules(generator) for _ in range(count))]
        ends = np.ceil(rounds * np.linspace(_CURVE_SHARE, 1, len(tables))).astype(np.int64)
        seen, at_standard = self._play(tables, done, ends.tolist(), workers, report)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(keys[1]))
            self._learn(seen, count / _MOST_TABLES, done / total)
        self.stages, self.tables = self.stages + 1, self.tables + count
        return dataclasses.replace(at_standard, rounds=done + rounds)

    def _play(
        self,
        tables: list[Rules],
        done: int,
        ends: list[int],
        workers: Workers,
        report: Callable[[int], None],
    ) -> tuple[dict[str, Experience], CurvePoint]:
        inputs, arrays = (
            np.array([encode_inputs(rules, _INPUTS) for rules in tables]),
            self._arrays(),
        )
        jobs = (
            functools.partial(
                table_sums,
                rules,
                linear_policy_for(arrays, inputs[place]),
                part_weights(arrays, "worths", inputs[place]).ravel(),
                self.bases,
                chunk_keys(Stream.TRAINING, self.settings.seed, done, place),
                rounds,
            )
            for place, (rules, rounds) in enumerate(
                zip(tables, np.diff([0, *ends]).tolist(), strict=True)
            )
        )
        seen = {name: self._blank(name, inputs) for name in _PARTS}
        returned = []
        for place, sums in enumerate(workers.run(jobs)):
            _keep(seen, place, tables[place], sums)
            self.replays += sums.replays
            returned.append(sums.returned)
            report(done + ends[place])
        return seen, returned[0]

    def _blank(self, name: str, inputs: Array) -> Experience:
        part, directions = _PARTS[name], self.bases[name].shape[1]
        shape = (part.heads, len(inputs), part.cells, directions)
        return Experience(torch.tensor(inputs), torch.zeros(*shape, directions), torch.zeros(shape))

    def _learn(self, seen: dict[str, Experience], fullness: float, progress: float) -> None:
        rate = _LEARNING_RATE * min(1.15 * (1 - progress), 1) ** 2
        share = 1 / (1 + max(self.stages - _SHORT_STAGES, 0) / 2)
        for name, part in self.parts.items():
            if self.stages:  # at first the mix is 0, and the traits have no effect
                part.learn_traits(seen[name], round(_SIZES[name].steps * fullness), rate)
            part.learn_mix(seen[name], self.ridges[name], share)

    def _arrays(self) -> dict[str, Array]:
        return {name: array.numpy().copy() for name, array in self.network.state_dict().items()}

    def state(self) -> dict[str, Array]:
        return self._arrays() | {"counts": np.array([self.stages, self.replays, self.tables])}

    def restore(self, state: dict[str, Array]) -> None:
        self.stages, self.replays, self.tables = state["counts"].tolist()
        # A run keeps the sizes that it began with.
        self._build(
            {n: (len(state[f"{n}.first.bias"]), state[f"{n}.mix"].shape[2]) for n in _PARTS}
        )
        self.network.load_state_dict({name: torch.tensor(state[name]) for name in self._arrays()})

    def result(self) -> tuple[str, dict[str, Array], dict[str, Any]]:
        arrays = {
            name: a for name, a in self._arrays().items() if name.split(".")[0] in OUTPUT_SHAPES
        }
        details = {"inputs": list(_INPUTS), "replays": self.replays, "tables": self.tables}
        return MULTI_RULE_MODEL, arrays, details

    def close(self) -> None:
        torch.set_num_threads(self._threads)


def _keep(seen: dict[str, Experience], place: int, rules: Rules, sums: TableSums) -> None:
    weight = 3 / (
        1 + (rule_features(rules)["spread"] / _CALM_SPREAD) ** 2
    )  # about 1 at most tables
    for name, experience in seen.items():
        experience.grams[:, place] = torch.tensor(weight * sums.grams[name])
        experience.moments[:, place] = torch.tensor(weight * sums.moments[name])


_DECKS = [1, 1, 1, 2, 2, 3, 4, 5, 6, 6, 7, 8, 8]  # few decks are the hardest, and six the commonest
_ALWAYS_SHUFFLED = 0.08  # a share of the tables


def uniform_rules(generator: np.random.Generator) -> dict[str, Any]:
    """A value for each field, with every valid one as likely as any other."""
    # The shipped advisors were trained on tables that were drawn in this order.
    fields: dict[str, Any] = {}
    for name, spec in RULE_SPECS.items():
        if isinstance(spec, BooleanRule):
            fields[name] = bool(generator.integers(2))
    for name, spec in RULE_SPECS.items():
        if isinstance(spec, ChoiceRule):
            fields[name] = str(generator.choice(list(spec.choices)))
    for name, spec in RULE_SPECS.items():
        if isinstance(spec, NumberRule):
            fields[name] = _uniform_number(spec, generator)
    return fields


def _uniform_number(spec: NumberRule, generator: np.random.Generator) -> float:
    if isinstance(spec.default, int):
        return int(generator.integers(spec.low, int(spec.high) + 1))
    if spec.in_hundredths:
        return int(generator.integers(100 * spec.low, int(100 * spec.high) + 1)) / 100
    return generator.uniform(spec.low, spec.high)


def training_rules(generator: np.random.Generator) -> Rules:
    """Any table may come, and those that casinos have come more often."""
    drawn, oddness = uniform_rules(generator), generator.choice([0.5, 1])
    fields = {name: value for name, value in drawn.items() if generator.random() < oddness}
    fields["decks"] = int(generator.choice(_DECKS))
    fields["penetration"] = 0 if generator.random() < _ALWAYS_SHUFFLED else drawn["penetration"]
    return Rules(**fields)
