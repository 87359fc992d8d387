"""The default learner: approximate policy iteration, whose steps docs/training.md describes.

The multi-rule learner's job for one table is here too, so that its workers need no torch.
"""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from agents.multi_rule_network import group_by_head
from agents.policies.agent import edge_quantiles
from agents.simulator.policy import (
    BIAS,
    FEATURES,
    LINEAR_SHAPES,
    UPPER_TRIANGLE,
    LinearPolicy,
    constant_weights,
    quadratic_edge,
    true_count_weights,
)
from agents.simulator.run import Stream, chunk_keys, sample_shoes, seeded_table
from agents.storage.schema import CurvePoint
from agents.training.config import TrainingConfig
from agents.training.rollout_kernel import ROLLOUT_STATE, ROLLOUT_SUMS, collect_rollouts
from agents.workers import Workers
from bjenv.config import GameConfig
from bjenv.engine.jit import Array, Record
from bjenv.engine.state import STAND
from bjenv.game.rules import Rules
from bjenv.game.value_estimates import (
    ESTIMATE_COUNT,
    as_estimate_table,
    estimates_from_values,
    updated_means,
    value_sums,
)

# Short stages improve the untrained policy quickly, and discount the data of earlier, worse
# policies. The long stages that follow have nearly the same policy, so they pool all their data.
_SHORT_STAGE_FRACTIONS = 0.0004 * 1.4 ** np.arange(12)  # of the run's rounds
_SHORT_STAGE_DECAY = 0.2
_LONG_STAGES = 12
_MAX_CHUNK_ROUNDS = 1 << 18  # a chunk is the job of one worker
_EDGE_SAMPLE_ROUNDS = 500_000
_REGRESSION_SUMS = [f"{part}_{kind}" for part in LINEAR_SHAPES for kind in ("gram", "moment")]

# Each ridge penalty is the variance of a round's return over the prior variance of a weight.
_INTERCEPT_RIDGE = 1e-3
_PLAY_RIDGE = 100.0
_EDGE_RIDGES = np.array([_INTERCEPT_RIDGE, 1.5e3, 1e5])  # [the term's degree]


class RolloutLearner:
    """The `Learner` of a linear policy for one table."""

    def __init__(self, config: TrainingConfig) -> None:
        self.config = config
        self.bases, self.ridges = bases_and_ridges(config.game)
        self.sums = {name: np.zeros(ROLLOUT_SUMS[name].shape) for name in _REGRESSION_SUMS}
        self.policy = self._fit_policy()
        self.state_values = np.zeros(ESTIMATE_COUNT)  # a round's value before a card is dealt
        self.rollout_count = 0
        long_fraction = (1 - _SHORT_STAGE_FRACTIONS.sum()) / _LONG_STAGES
        fractions = [*_SHORT_STAGE_FRACTIONS, *[long_fraction] * _LONG_STAGES]
        self.stage_ends = np.unique(np.rint(np.cumsum(fractions) * config.rounds)).astype(np.int64)

    def train_stage(
        self, rounds_done: int, workers: Workers, report: Callable[[int], None]
    ) -> CurvePoint:
        end = int(self.stage_ends[self.stage_ends > rounds_done][0])
        new_sums, backups = self._collect_stage(rounds_done, end, workers, report)
        is_early = rounds_done <= _SHORT_STAGE_FRACTIONS.sum() * self.config.rounds + 1
        decay = _SHORT_STAGE_DECAY if is_early else 1
        self.sums = {name: decay * self.sums[name] + new_sums[name] for name in _REGRESSION_SUMS}
        self.rollout_count += int(new_sums["rollouts"])
        self.policy = self._fit_policy()
        self.state_values = updated_means(self.state_values, *backups)
        return _curve_point(end, new_sums)

    def state_dict(self) -> dict[str, Array]:
        rollouts = np.array([self.rollout_count])
        return self.sums | {"state_values": self.state_values, "rollouts": rollouts}

    def load_state_dict(self, state: dict[str, Array]) -> None:
        self.sums = {
            name: state[name].reshape(ROLLOUT_SUMS[name].shape) for name in _REGRESSION_SUMS
        }
        self.rollout_count = int(state["rollouts"][0])
        self.policy = self._fit_policy()
        self.state_values = state["state_values"].reshape(ESTIMATE_COUNT)

    def result(self) -> tuple[str, dict[str, Array], dict[str, Any]]:
        policy, rules, seed = self.policy, self.config.game.rules, self.config.seed
        shoes = sample_shoes(rules, policy.simulator_policy(), _EDGE_SAMPLE_ROUNDS, seed)
        quantiles = edge_quantiles(quadratic_edge(policy.edge, shoes))
        arrays = vars(policy) | {"edge_quantiles": quantiles}
        return "linear", arrays, {"rollouts": self.rollout_count}

    def write_files(self) -> None:
        pass

    def close(self) -> None:
        pass

    def _fit_policy(self) -> LinearPolicy:
        # The edge is a quadratic, because a player who adapts gains from any unbalanced shoe.
        edge = np.zeros((FEATURES, FEATURES))
        edge[UPPER_TRIANGLE] = self._ridge_regression("edge")
        play, insurance = map(self._ridge_regression, ("play", "insurance"))
        return LinearPolicy(play, insurance, edge)

    def _ridge_regression(self, part: str) -> Array:
        """Solve a part's normal equations within its basis, and return weights on the features."""
        basis = self.bases[part]
        gram, moment = self.sums[f"{part}_gram"], self.sums[f"{part}_moment"]
        penalized_gram = basis.T @ gram @ basis + np.diag(self.ridges[part])
        coefficients = np.linalg.solve(penalized_gram, (moment @ basis)[..., None])[..., 0]
        return np.array(coefficients @ basis.T)

    def _collect_stage(
        self, start: int, end: int, workers: Workers, report: Callable[[int], None]
    ) -> tuple[Record, Array]:
        """Play the rounds from `start` to `end` in chunks, and add up what `_collect` returns."""
        rules = self.config.game.rules
        estimates = _value_estimates(rules, self.policy, self.state_values)
        chunk_count = 2 * math.ceil((end - start) / _MAX_CHUNK_ROUNDS / 2)
        bounds = [start + (end - start) * i // chunk_count for i in range(chunk_count + 1)]
        keys = functools.partial(chunk_keys, Stream.TRAINING, self.config.seed, start)
        jobs = (
            functools.partial(_collect, rules, self.policy, estimates, keys(i), rounds)
            for i, rounds in enumerate(np.diff(bounds).tolist())
        )
        sums = np.zeros(1, ROLLOUT_SUMS).view(np.float64)
        backups = np.zeros((2, ESTIMATE_COUNT))
        results = workers.run(jobs)
        for chunk_end, (chunk_sums, chunk_backups) in zip(bounds[1:], results, strict=True):
            sums += chunk_sums
            backups += chunk_backups
            report(chunk_end)
        return sums.view(ROLLOUT_SUMS)[0], backups


class TableSums(NamedTuple):
    """The rollouts at one table, arranged for the parts of the multi-rule network."""

    grams: dict[str, Array]  # for each part, [head, cell, direction, direction]
    moments: dict[str, Array]  # for each part, [head, cell, direction]
    rollout_count: int
    curve_point: CurvePoint


def collect_table_sums(
    rules: Rules,
    policy: LinearPolicy,
    state_values: Array,
    bases: Mapping[str, Array],
    keys: Array,
    rounds: int,
) -> TableSums:
    """Play rounds at one table, and project the sums onto the basis of each part."""
    estimates = _value_estimates(rules, policy, state_values)
    flat_sums, (visits, totals) = _collect(rules, policy, estimates, keys, rounds)
    sums = flat_sums.view(ROLLOUT_SUMS)[0]
    parts = {
        "play": (group_by_head(sums["play_gram"]), group_by_head(sums["play_moment"])),
        "insurance": (sums["insurance_gram"][None, None], sums["insurance_moment"][None, None]),
        "edge": (sums["edge_gram"][None, None], sums["edge_moment"][None, None]),
        # A state's mean value is a regression on one constant feature.
        "state_values": (visits[None, :, None, None], totals[None, :, None]),
    }
    grams, moments = {}, {}
    for part, (gram, moment) in parts.items():
        grams[part] = (bases[part].T @ gram @ bases[part]).astype(np.float32)
        moments[part] = (moment @ bases[part]).astype(np.float32)
    return TableSums(grams, moments, int(sums["rollouts"]), _curve_point(rounds, sums))


def bases_and_ridges(game: GameConfig) -> tuple[dict[str, Array], dict[str, Array]]:
    """Return each part's basis, [feature, direction], and the ridge penalty of each direction.

    The first direction is the constant feature. A fit within these bases depends on nothing else
    about the shoe than the game lets an agent observe.
    """
    directions = [constant_weights()]
    true_count = true_count_weights(game.count)
    if game.observe == "count" and true_count.any():
        directions.append(true_count / np.linalg.norm(true_count))
    basis = np.eye(FEATURES) if game.observe == "shoe" else np.transpose(directions)
    ridge = np.where(np.arange(basis.shape[1]) == 0, _INTERCEPT_RIDGE, _PLAY_RIDGE)

    # The edge's features are products of two features, and so its directions are products too.
    firsts, seconds = np.triu_indices(basis.shape[1])
    products = np.einsum("ip,jp->pij", basis[:, firsts], basis[:, seconds])
    folded = products + np.triu(products.swapaxes(1, 2), 1)  # entry (j, i) is added to (i, j)
    edge_basis = np.array(folded[:, *UPPER_TRIANGLE].T)
    edge_ridge = _EDGE_RIDGES[np.count_nonzero([firsts, seconds], axis=0)]

    bases = {"play": basis, "insurance": basis, "edge": edge_basis}
    return bases, {"play": ridge, "insurance": ridge, "edge": edge_ridge}


def _collect(
    rules: Rules, policy: LinearPolicy, estimates: Array, keys: Array, rounds: int
) -> tuple[Array, Array]:
    """Play one chunk. Return its `ROLLOUT_SUMS`, as floats that can be added, and `value_sums`."""
    sums = np.zeros(1, ROLLOUT_SUMS)
    rollout_state = np.zeros(1, ROLLOUT_STATE)
    rollout_state["table"]["shoe"]["rng_state"] = keys[1]
    estimates = estimates.copy()  # the kernel accumulates the value sums in it
    table = seeded_table(rules, keys[0])
    collect_rollouts(
        table, policy.simulator_policy(), as_estimate_table(estimates), rollout_state, sums, rounds
    )
    edge_gram = sums["edge_gram"][0]  # the kernel leaves out most of its upper triangle
    edge_gram[:] = np.tril(edge_gram) + np.tril(edge_gram, -1).T
    return sums.view(np.float64), value_sums(estimates)


def _value_estimates(rules: Rules, policy: LinearPolicy, state_values: Array) -> Array:
    """Build the control variate's value estimates, for the policy's moves in an average shoe."""
    gains = policy.play[..., BIAS].copy()
    gains[..., STAND] = 0
    return estimates_from_values(rules, gains, state_values)


def _curve_point(rounds: int, sums: Record) -> CurvePoint:
    count = max(sums["return_count"], 1)
    mean = sums["return_sum"] / count
    deviations = max(sums["shoe_products"] @ [1, -2 * mean, mean**2], 0)
    return CurvePoint(rounds, float(mean), float(math.sqrt(deviations) / count))
