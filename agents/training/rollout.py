"""The default learner: policy iteration on luck-free replays.

Fitting a linear policy by least squares.

Each move's value is linear in the shoe's features. The round's edge is quadratic, as a player who
adapts gains from a lopsided shoe of any kind.

Playing at one table with the network's policy. It needs no torch, and so neither do workers.
"""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from agents.multi_rule_network import by_head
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
from agents.storage.archive import CurvePoint
from agents.training.config import TrainingConfig
from agents.training.rollout_kernel import EXPERIENCE, ROLLOUT_STATE, collect_rollouts
from agents.workers import Workers
from bjenv.checks import InputError
from bjenv.engine.jit import Array, Record
from bjenv.engine.luck import LUCK_UNIT
from bjenv.engine.state import STAND
from bjenv.game.counting import CountingSystem
from bjenv.game.rules import Rules
from bjenv.game.value_estimates import ESTIMATE_COUNT, as_record, estimates_from_values

# Short stages mend a blank policy quickly, and soon forget what worse policies won. The long
# stages that follow play nearly alike, so they pool all their data.
_SHORT_STAGES = 0.0004 * 1.4 ** np.arange(12)  # shares of the run
_LONG_STAGES = 12
_KEPT_FROM_A_SHORT_STAGE = 0.2
_CHUNK_ROUNDS = 1 << 18
_WARM_UPS, _WARM_UP_ROUNDS = 10, 20_000
_SUMS = [name for name in EXPERIENCE.names or () if name.endswith(("_gram", "_moment"))]


def collect(
    rules: Rules, policy: LinearPolicy, estimates: Array, keys: Array, rounds: int
) -> tuple[Array, Array]:
    """One chunk's sums: its experience, and [2, guess], each guess's uses and their averages."""
    experience, replay, used = np.zeros(1, EXPERIENCE), np.zeros(1, ROLLOUT_STATE), estimates.copy()
    replay["shoe"]["random"] = keys[1]
    table = seeded_table(rules, keys[0])
    collect_rollouts(table, policy.compiled(), as_record(used), replay, experience, rounds)
    return experience.view(np.float64), np.array([used["uses"], used["sum_of_means"] / LUCK_UNIT])


def curve_point(rounds: int, experience: Record) -> CurvePoint:
    samples = max(experience["samples"], 1)
    mean = experience["returns"] / samples
    variance = max(experience["returns_squared"] / samples - mean**2, 0)
    return CurvePoint(rounds, float(mean), math.sqrt(variance / samples))


def learned_estimates(rules: Rules, policy: LinearPolicy, worths: Array) -> Array:
    scores = policy.play[..., BIAS].copy()  # in an ordinary shoe
    scores[..., STAND] = 0
    return estimates_from_values(rules, scores, worths)


def _go_together(gram: Array, moment: Array) -> bool:
    """Finds most zeroed stretches in a checkpoint that has no checksum."""
    replays, blank = gram[..., 0, 0].ravel(), ~np.ravel(moment.any(axis=-1))
    # Wins and losses may cancel in one well-tried cell, but not in six running.
    cancelled = blank[replays >= 20].tobytes()
    return bool(
        np.allclose(gram, gram.swapaxes(-1, -2), rtol=1e-6, atol=1e-3)
        and blank[replays == 0].all()
        and np.ones(6, bool).tobytes() not in cancelled
    )


class RolloutLearner:
    """Beside its policy it learns `worths`: what its rounds were worth before each kind of card.

    Those make its guesses, and so take the luck out of the next stage. They start at 0.
    """

    def __init__(self, settings: TrainingConfig) -> None:
        self.settings = settings
        self.basis = visible_basis(settings.observe, settings.count)
        self.sums = {name: np.zeros(EXPERIENCE[name].shape) for name in _SUMS}
        self.policy = fit_policy(self.sums, self.basis)
        self.worths, self.replays = np.zeros(ESTIMATE_COUNT), 0
        shares = [*_SHORT_STAGES, *[(1 - _SHORT_STAGES.sum()) / _LONG_STAGES] * _LONG_STAGES]
        self.ends = np.unique(np.rint(np.cumsum(shares) * settings.rounds)).astype(np.int64)

    def stage(self, done: int, workers: Workers, report: Callable[[int], None]) -> CurvePoint:
        settings, estimates = self.settings, self._estimates_now()
        end = int(self.ends[self.ends > done][0])
        chunks = 2 * math.ceil((end - done) / _CHUNK_ROUNDS / 2)
        cuts = [done + (end - done) * part // chunks for part in range(chunks + 1)]
        jobs = (
            functools.partial(
                collect,
                settings.table,
                self.policy,
                estimates,
                chunk_keys(Stream.TRAINING, settings.seed, done, part),
                cuts[part + 1] - cuts[part],
            )
            for part in range(chunks)
        )
        total, uses = np.zeros(1, EXPERIENCE).view(np.float64), np.zeros((2, ESTIMATE_COUNT))
        for cut, (experience, used) in zip(cuts[1:], workers.run(jobs), strict=True):
            total += experience
            uses += used
            report(cut)
        new = total.view(EXPERIENCE)[0]
        kept = _KEPT_FROM_A_SHORT_STAGE if done <= _SHORT_STAGES.sum() * settings.rounds + 1 else 1
        self.sums = {name: kept * self.sums[name] + new[name] for name in _SUMS}
        self.replays += int(new["replays"])
        self.policy = fit_policy(self.sums, self.basis)
        self._learn_worths(uses)
        return curve_point(end, new)

    def _estimates_now(self) -> Array:
        return learned_estimates(self.settings.table, self.policy, self.worths)

    def _learn_worths(self, uses: Array) -> None:
        met, averages = uses
        self.worths = np.where(met, averages / np.maximum(met, 1), self.worths)

    def state(self) -> dict[str, Array]:
        return self.sums | {"worths": self.worths, "replays": np.array([self.replays])}

    def restore(self, state: dict[str, Array]) -> None:
        self.sums = {name: state[name].reshape(EXPERIENCE[name].shape) for name in _SUMS}
        self.replays = int(state["replays"][0])
        self.policy = fit_policy(self.sums, self.basis)
        if "worths" in state:
            self.worths = state["worths"].reshape(ESTIMATE_COUNT)
        else:
            self._take_up_version_1()

    def _take_up_version_1(self) -> None:
        """Such a checkpoint has no worths, and may have no checksum."""
        for part in LINEAR_SHAPES:
            if not _go_together(self.sums[f"{part}_gram"], self.sums[f"{part}_moment"]):
                raise InputError(f"its sums for the {part} are not sums over any rounds")
        for turn in range(_WARM_UPS):
            keys = chunk_keys(Stream.TRAINING, self.settings.seed, turn)
            rules, estimates = self.settings.table, self._estimates_now()
            self._learn_worths(collect(rules, self.policy, estimates, keys, _WARM_UP_ROUNDS)[1])

    def result(self) -> tuple[str, dict[str, Array], dict[str, Any]]:
        policy = self.policy
        shoes = sample_shoes(self.settings.table, policy.compiled(), 500_000, self.settings.seed)
        quantiles = edge_quantiles(quadratic_edge(policy.edge, shoes))
        return "linear", vars(policy) | {"edge_quantiles": quantiles}, {"replays": self.replays}

    def close(self) -> None:
        """There is nothing to release."""


# Ridge penalties, in rounds: a round's variance over the square of a weight's plausible size.
_CONSTANT_RIDGE, _PLAY_RIDGE = 1e-3, 100.0
_EDGE_RIDGES = np.array([_CONSTANT_RIDGE, 1.5e3, 1e5])  # by degree


def visible_basis(observe: str, count: CountingSystem) -> Array:
    """[feature, direction]: the combinations of the shoe's features that an agent may use."""
    if observe == "shoe":
        return np.eye(FEATURES)
    directions = [constant_weights()]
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
    return np.array((products + np.triu(products.swapaxes(1, 2), 1))[:, *UPPER_TRIANGLE].T)


def play_ridge(basis: Array) -> Array:
    return np.where(np.arange(basis.shape[1]), _PLAY_RIDGE, _CONSTANT_RIDGE)


def edge_ridge(basis: Array) -> Array:
    """For each direction of its `product_basis`."""
    return np.array(_EDGE_RIDGES[np.count_nonzero(np.triu_indices(basis.shape[1]), axis=0)])


def _fit_edge(gram: Array, moment: Array, basis: Array) -> Array:
    """The edge's upper triangle, from sums over the products of pairs of features."""
    edge = np.zeros((FEATURES, FEATURES))
    edge[UPPER_TRIANGLE] = _least_squares(gram, moment, product_basis(basis), edge_ridge(basis))
    return edge


def _least_squares(gram: Array, moment: Array, basis: Array, ridge: Array) -> Array:
    left = basis.T @ gram @ basis + np.diag(ridge)
    return np.array(np.linalg.solve(left, (moment @ basis)[..., None])[..., 0] @ basis.T)


@dataclass(frozen=True)
class TableSums:
    """A table's least-squares sums, which are a complete loss for any weights there."""

    grams: dict[str, Array]  # by part: [head, cell, direction, direction]
    moments: dict[str, Array]  # by part: [head, cell, direction]
    replays: int
    returned: CurvePoint


def table_sums(
    rules: Rules,
    policy: LinearPolicy,
    worths: Array,
    bases: Mapping[str, Array],
    keys: Array,
    rounds: int,
) -> TableSums:
    experience, (met, averages) = collect(
        rules, policy, learned_estimates(rules, policy, worths), keys, rounds
    )
    sums = experience.view(EXPERIENCE)[0]
    parts = {
        "play": (by_head(sums["play_gram"]), by_head(sums["play_moment"])),
        "insurance": (sums["insurance_gram"][None, None], sums["insurance_moment"][None, None]),
        "edge": (sums["edge_gram"][None, None], sums["edge_moment"][None, None]),
        "worths": (met[None, :, None, None], averages[None, :, None]),
    }
    grams, moments = {}, {}
    for name, (gram, moment) in parts.items():
        grams[name] = (bases[name].T @ gram @ bases[name]).astype(np.float32)
        moments[name] = (moment @ bases[name]).astype(np.float32)
    return TableSums(grams, moments, int(sums["replays"]), curve_point(rounds, sums))
