"""The learner of `agents.multi_rule_network`, whose method docs/training.md outlines.

Adam alone would not reach the precision that close decisions need, about 0.0005 of a bet. So it
trains only the perceptron that makes the embeddings. The loss is quadratic in the last layer,
`mix`, which therefore takes Newton steps.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from agents.multi_rule_network import (
    OUTPUT_SHAPES,
    OutputShape,
    encode_inputs,
    generate_policy,
    part_weights,
    rule_features,
)
from agents.simulator.run import Stream, chunk_keys
from agents.storage.schema import CurvePoint
from agents.storage.weights import MULTI_RULE_MODEL
from agents.training.config import TrainingConfig
from agents.training.rollout import bases_and_ridges, collect_table_sums
from agents.workers import Workers
from bjenv.engine.jit import Array
from bjenv.game.rules import RULE_SPECS, BooleanRule, ChoiceRule, Rules
from bjenv.game.value_estimates import ESTIMATE_COUNT


class _PartConfig(NamedTuple):
    width: int
    embedding_size: int
    adam_steps: int  # in a stage of `_MAX_TABLES` tables


# A fourth part predicts the state values for the control variate. The weights file leaves it out.
_PART_SHAPES = OUTPUT_SHAPES | {"state_values": OutputShape(1, ESTIMATE_COUNT, 1)}
_PART_CONFIGS = {
    "play": _PartConfig(128, 24, 300),
    "insurance": _PartConfig(32, 4, 100),
    "edge": _PartConfig(64, 12, 1500),
    "state_values": _PartConfig(64, 24, 200),
}
_INPUT_NAMES = tuple(rule_features(Rules()))

# Short stages improve the untrained policy quickly. Each is longer than the last, up to a limit.
_FIRST_STAGE_FRACTION, _MAX_STAGE_FRACTION = 1 / 3000, 0.04  # of the run's rounds
_STAGE_GROWTH = 0.45
_MIN_STAGE_ROUNDS, _MAX_STAGE_ROUNDS = 100_000, 200_000_000
_MAX_TABLES = 400  # in one stage, as the sums of all its tables are held in memory
_ROUNDS_PER_TABLE = 5000  # a stage has one table for this many rounds, up to `_MAX_TABLES`
_CURVE_FRACTION = 0.05  # of each stage is played at the standard table, for the learning curve

_LEARNING_RATE = 2e-3
_BATCH_TABLES = 32
_FULL_STEP_STAGES = 14  # after these, the Newton steps shrink, so that `mix` averages over stages
_DAMPING = 1e-5  # well above the rounding error of the sums, which are in single precision
# The rule feature "spread" at which a table's weight in the loss is halved. Where the shoe varies
# widely, values are far from linear, and their large errors would dominate the loss. Regret is
# also measured relative to basic strategy's, which grows with the squared spread too.
_HALF_WEIGHT_SPREAD = 0.3

# Tables with few decks are the hardest to learn, and those with six are the most common.
_DECK_CHOICES = [1, 1, 1, 2, 2, 3, 4, 5, 6, 6, 7, 8, 8]
_CONTINUOUS_SHUFFLE_PROBABILITY = 0.08


class _StageData(NamedTuple):
    """One part's training data from the tables of one stage, already weighted by table."""

    inputs: Tensor  # [table, rule feature]
    grams: Tensor  # [head, table, cell, direction, direction]
    moments: Tensor  # [head, table, cell, direction]


class MultiRuleLearner:
    """The `Learner` of one network for every table."""

    def __init__(self, config: TrainingConfig) -> None:
        self.config = config
        self.stage_count = 0
        self.rollout_count = 0
        self.table_count = 0
        self._previous_threads = torch.get_num_threads()
        torch.set_num_threads(1)  # results then do not depend on the number of cores
        self.bases, self.ridges = bases_and_ridges(config.game)
        self.bases["state_values"], self.ridges["state_values"] = np.eye(1), np.ones(1)
        self._build_network(_PART_CONFIGS)

    def train_stage(
        self, rounds_done: int, workers: Workers, report: Callable[[int], None]
    ) -> CurvePoint:
        rounds = _stage_rounds(rounds_done, self.config.rounds)
        table_seed, torch_seed = chunk_keys(Stream.TRAINING, self.config.seed, rounds_done)
        rng = np.random.default_rng(table_seed)
        table_count = min(rounds // _ROUNDS_PER_TABLE + 1, _MAX_TABLES)
        tables = [Rules(), *(training_rules(rng) for _ in range(table_count))]
        data, curve_point = self._collect_stage(tables, rounds_done, rounds, workers, report)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(torch_seed))
            self._fit(data, table_count, progress=rounds_done / self.config.rounds)
        self.stage_count += 1
        self.table_count += table_count
        return dataclasses.replace(curve_point, rounds=rounds_done + rounds)

    def state_dict(self) -> dict[str, Array]:
        counts = np.array([self.stage_count, self.rollout_count, self.table_count])
        return self._arrays() | {"counts": counts}

    def load_state_dict(self, state: dict[str, Array]) -> None:
        self.stage_count, self.rollout_count, self.table_count = state["counts"].tolist()
        # A run keeps the sizes that it began with, even if the defaults have changed since.
        configs = {}
        for part, default in _PART_CONFIGS.items():
            width, embedding_size = len(state[f"{part}.first.bias"]), state[f"{part}.mix"].shape[2]
            configs[part] = _PartConfig(width, embedding_size, default.adam_steps)
        self._build_network(configs)
        self.network.load_state_dict(
            {name: torch.tensor(state[name]) for name in self.network.state_dict()}
        )

    def result(self) -> tuple[str, dict[str, Array], dict[str, Any]]:
        arrays = {
            name: array
            for name, array in self._arrays().items()
            if name.split(".")[0] in OUTPUT_SHAPES
        }
        details = {
            "inputs": list(_INPUT_NAMES),
            "rollouts": self.rollout_count,
            "tables": self.table_count,
        }
        return MULTI_RULE_MODEL, arrays, details

    def write_files(self) -> None:
        pass

    def close(self) -> None:
        torch.set_num_threads(self._previous_threads)

    def _build_network(self, configs: dict[str, _PartConfig]) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(chunk_keys(Stream.TRAINING, self.config.seed)[1]))
            self.parts = {
                part: _PartNetwork(shape, configs[part], self.bases[part])
                for part, shape in _PART_SHAPES.items()
            }
        self.network = nn.ModuleDict(self.parts)

    def _arrays(self) -> dict[str, Array]:
        tensors = self.network.state_dict()
        return {name: tensor.numpy().copy() for name, tensor in tensors.items()}

    def _collect_stage(
        self,
        tables: list[Rules],
        rounds_done: int,
        rounds: int,
        workers: Workers,
        report: Callable[[int], None],
    ) -> tuple[dict[str, _StageData], CurvePoint]:
        """Play at each table. Return each part's data, and the first table's curve point."""
        ends = np.ceil(rounds * np.linspace(_CURVE_FRACTION, 1, len(tables))).astype(np.int64)
        table_rounds = np.diff(ends, prepend=0)
        inputs = np.array([encode_inputs(rules, _INPUT_NAMES) for rules in tables])
        arrays = self._arrays()
        jobs = (
            functools.partial(
                collect_table_sums,
                rules,
                generate_policy(arrays, inputs[i]),
                part_weights(arrays, "state_values", inputs[i]).ravel(),
                self.bases,
                chunk_keys(Stream.TRAINING, self.config.seed, rounds_done, i),
                int(table_rounds[i]),
            )
            for i, rules in enumerate(tables)
        )
        data = {part: self._empty_data(part, inputs) for part in _PART_SHAPES}
        curve_points = []
        for i, sums in enumerate(workers.run(jobs)):
            relative_spread = rule_features(tables[i])["spread"] / _HALF_WEIGHT_SPREAD
            weight = 3 / (1 + relative_spread**2)  # about 1 at most tables
            for part, part_data in data.items():
                part_data.grams[:, i] = torch.tensor(weight * sums.grams[part])
                part_data.moments[:, i] = torch.tensor(weight * sums.moments[part])
            self.rollout_count += sums.rollout_count
            curve_points.append(sums.curve_point)
            report(rounds_done + int(ends[i]))
        return data, curve_points[0]

    def _empty_data(self, part: str, inputs: Array) -> _StageData:
        output = _PART_SHAPES[part]
        directions = self.bases[part].shape[1]
        shape = (output.heads, len(inputs), output.cells, directions)
        return _StageData(torch.tensor(inputs), torch.zeros(*shape, directions), torch.zeros(shape))

    def _fit(self, data: dict[str, _StageData], table_count: int, progress: float) -> None:
        learning_rate = _LEARNING_RATE * min(1.15 * (1 - progress), 1) ** 2
        step_size = 1 / (1 + max(self.stage_count - _FULL_STEP_STAGES, 0) / 2)
        for part, network in self.parts.items():
            if self.stage_count:  # in the first stage `mix` is 0, so embeddings have no gradient
                steps = round(_PART_CONFIGS[part].adam_steps * (table_count / _MAX_TABLES))
                network.fit_embeddings(data[part], steps, learning_rate)
            network.fit_mix(data[part], self.ridges[part], step_size)


class _PartNetwork(nn.Module):
    """One part of the multi-rule network.

    In the subscripts of `einsum`, t is a table, c a cell, k an entry of the embedding, and f and g
    are directions.
    """

    mix: Tensor  # [head, cell, embedding entry, direction]
    basis: Tensor  # [feature, direction]

    def __init__(self, output: OutputShape, config: _PartConfig, basis: Array) -> None:
        super().__init__()
        self.first = nn.Linear(len(_INPUT_NAMES), config.width)
        self.second = nn.Linear(config.width, config.width)
        self.embedding = nn.Linear(config.width, output.heads * (config.embedding_size - 1))
        mix = torch.zeros(output.heads, output.cells, config.embedding_size, basis.shape[1])
        self.register_buffer("mix", mix)
        self.register_buffer("basis", torch.tensor(basis, dtype=torch.float32))

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the embeddings, with shape [table, head, embedding entry]."""
        hidden = nn.functional.silu(self.first(inputs))
        hidden = hidden + nn.functional.silu(self.second(hidden))
        embeddings = self.embedding(hidden).unflatten(1, (len(self.mix), -1))
        return nn.functional.pad(embeddings, (1, 0), value=1.0)

    def fit_embeddings(self, data: _StageData, steps: int, learning_rate: float) -> None:
        """Train the perceptron with Adam, while `mix` is fixed."""
        hessians, moments = self._embedding_losses(data)
        optimizer = torch.optim.Adam(self.parameters(), betas=(0.9, 0.99))
        for step in range(steps):
            # The rate warms up while Adam estimates its moments, and then decays linearly to 0.
            ramp = min(10 * (step + 1), steps - step)
            optimizer.param_groups[0]["lr"] = learning_rate * ramp / steps
            batch = torch.randint(len(data.inputs), (_BATCH_TABLES,))
            embeddings = self(data.inputs[batch])
            gradient = (hessians[batch] @ embeddings.detach()[..., None])[..., 0] - moments[batch]
            optimizer.zero_grad()
            embeddings.backward(gradient)
            optimizer.step()

    @torch.no_grad()
    def fit_mix(self, data: _StageData, ridge: Array, step_size: float) -> None:
        """Move `mix` by this fraction of the way to its optimum for the current embeddings."""
        embeddings = self(data.inputs)
        penalty = torch.tensor(ridge).clamp(min=1).repeat(embeddings.shape[-1])
        for head, mix in enumerate(self.mix):
            mix += step_size * _newton_step(
                mix.double(),
                embeddings[:, head].double(),
                data.grams[head].double(),
                data.moments[head].double(),
                penalty,
            )

    def _embedding_losses(self, data: _StageData) -> tuple[Tensor, Tensor]:
        """Return H and m, by [table, head], of the loss eᵀHe / 2 − mᵀe in the embedding e."""
        hessians, projected_moments = [], []
        for mix, grams, moments in zip(self.mix, data.grams, data.moments, strict=True):
            weighted = torch.einsum("tcfg,ckg->tkcf", grams, mix)
            hessians.append(weighted.flatten(2) @ mix.transpose(1, 2).flatten(0, 1))
            projected_moments.append(torch.einsum("tcf,ckf->tk", moments, mix))
        return torch.stack(hessians, dim=1), torch.stack(projected_moments, dim=1)


def training_rules(rng: np.random.Generator) -> Rules:
    """Draw a table to train on. Any valid one can come up, but common rules are more likely."""
    drawn = uniform_rules(rng)
    change_probability = rng.choice([0.5, 1])  # a rule that is not changed keeps its default
    fields = {name: value for name, value in drawn.items() if rng.random() < change_probability}
    fields["decks"] = int(rng.choice(_DECK_CHOICES))
    shuffles_continuously = rng.random() < _CONTINUOUS_SHUFFLE_PROBABILITY
    fields["penetration"] = 0 if shuffles_continuously else drawn["penetration"]
    return Rules(**fields)


def uniform_rules(rng: np.random.Generator) -> dict[str, Any]:
    """Draw a value for each rule, uniformly from its valid values."""
    return {name: _uniform_value(spec, rng) for name, spec in RULE_SPECS.items()}


def _uniform_value(spec: Any, rng: np.random.Generator) -> Any:
    if isinstance(spec, BooleanRule):
        return bool(rng.integers(2))
    if isinstance(spec, ChoiceRule):
        return str(rng.choice(list(spec.choices)))
    if isinstance(spec.default, int):
        return int(rng.integers(spec.low, int(spec.high) + 1))
    if spec.in_hundredths:
        return int(rng.integers(100 * spec.low, int(100 * spec.high) + 1)) / 100
    return rng.uniform(spec.low, spec.high)


def _stage_rounds(rounds_done: int, total_rounds: int) -> int:
    scheduled = _FIRST_STAGE_FRACTION * total_rounds + _STAGE_GROWTH * rounds_done
    capped = min(scheduled, _MAX_STAGE_FRACTION * total_rounds, _MAX_STAGE_ROUNDS)
    rounds = max(round(capped), _MIN_STAGE_ROUNDS)
    remaining = total_rounds - rounds_done
    # A small remainder joins this stage, as on its own it would make a noisy last update.
    return remaining if remaining < 1.5 * rounds else rounds


def _newton_step(
    mix: Tensor, embeddings: Tensor, grams: Tensor, moments: Tensor, penalty: Tensor
) -> Tensor:
    """Return the damped Newton step for one head's `mix`. Each cell is a separate problem."""
    cells, size, directions = mix.shape
    coefficients = torch.einsum("tk,ckf->tcf", embeddings, mix)
    residuals = moments - (grams @ coefficients[..., None])[..., 0]
    descent = torch.einsum("tk,tcf->ckf", embeddings, residuals).flatten(1)
    descent = descent - penalty * mix.flatten(1)
    outer_products = (embeddings[:, :, None] * embeddings[:, None]).flatten(1)
    hessian = (outer_products.T @ grams.flatten(1)).view(size, size, cells, directions, directions)
    hessian = hessian.permute(2, 0, 3, 1, 4).reshape(cells, size * directions, -1)
    diagonal = hessian.diagonal(dim1=1, dim2=2)
    diagonal += _DAMPING * diagonal + penalty
    return torch.cholesky_solve(descent[..., None], torch.linalg.cholesky(hessian)).view_as(mix)
