"""The default learner: policy iteration on luck-free replays."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from agents.policies.betting import edge_quantiles
from agents.simulator.chunks import sample_shoes, seeded_table
from agents.simulator.linear import SHAPES, LinearPolicy, quadratic
from agents.simulator.policy import BIAS
from agents.simulator.seeds import Stream, chunk_keys
from agents.storage.curve import CurvePoint
from agents.training._fit import fit_policy, visible_basis
from agents.training._replays import EXPERIENCE, REPLAY, gather
from agents.training.settings import Settings
from agents.workers.running import Workers
from bjenv.checks import InputError
from bjenv.engine.jit import Array, Record
from bjenv.engine.luck import LUCK_UNIT
from bjenv.engine.state import STAND
from bjenv.game.guesses import GUESS_COUNT, as_record, make_guesses
from bjenv.game.rules import Rules

# Short stages mend a blank policy quickly, and soon forget what worse policies won. The long
# stages that follow play nearly alike, so they pool all their data.
_SHORT_STAGES = 0.0004 * 1.4 ** np.arange(12)  # shares of the run
_LONG_STAGES = 12
_KEPT_FROM_A_SHORT_STAGE = 0.2
_CHUNK_ROUNDS = 1 << 18
_WARM_UPS, _WARM_UP_ROUNDS = 10, 20_000
_SUMS = [name for name in EXPERIENCE.names or () if name.endswith(("_gram", "_moment"))]


def collect(
    rules: Rules, policy: LinearPolicy, guesses: Array, keys: Array, rounds: int
) -> tuple[Array, Array]:
    """One chunk's sums: its experience, and [2, guess], each guess's uses and their averages."""
    experience, replay, used = np.zeros(1, EXPERIENCE), np.zeros(1, REPLAY), guesses.copy()
    replay["shoe"]["random"] = keys[1]
    table = seeded_table(rules, keys[0])
    gather(table, policy.compiled(), as_record(used), replay, experience, rounds)
    return experience.view(np.float64), np.array([used["met"], used["averages"] / LUCK_UNIT])


def curve_point(rounds: int, experience: Record) -> CurvePoint:
    samples = max(experience["samples"], 1)
    mean = experience["returns"] / samples
    variance = max(experience["returns_squared"] / samples - mean**2, 0)
    return CurvePoint(rounds, float(mean), math.sqrt(variance / samples))


def own_guesses(rules: Rules, policy: LinearPolicy, worths: Array) -> Array:
    scores = policy.play[..., BIAS].copy()  # in an ordinary shoe
    scores[..., STAND] = 0
    return make_guesses(rules, scores, worths)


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

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.basis = visible_basis(settings.observe, settings.count)
        self.sums = {name: np.zeros(EXPERIENCE[name].shape) for name in _SUMS}
        self.policy = fit_policy(self.sums, self.basis)
        self.worths, self.replays = np.zeros(GUESS_COUNT), 0
        shares = [*_SHORT_STAGES, *[(1 - _SHORT_STAGES.sum()) / _LONG_STAGES] * _LONG_STAGES]
        self.ends = np.unique(np.rint(np.cumsum(shares) * settings.rounds)).astype(np.int64)

    def stage(self, done: int, workers: Workers, report: Callable[[int], None]) -> CurvePoint:
        settings, guesses = self.settings, self._guesses()
        end = int(self.ends[self.ends > done][0])
        chunks = 2 * math.ceil((end - done) / _CHUNK_ROUNDS / 2)
        cuts = [done + (end - done) * part // chunks for part in range(chunks + 1)]
        jobs = (
            functools.partial(
                collect,
                settings.table,
                self.policy,
                guesses,
                chunk_keys(Stream.TRAINING, settings.seed, done, part),
                cuts[part + 1] - cuts[part],
            )
            for part in range(chunks)
        )
        total, uses = np.zeros(1, EXPERIENCE).view(np.float64), np.zeros((2, GUESS_COUNT))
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

    def _guesses(self) -> Array:
        return own_guesses(self.settings.table, self.policy, self.worths)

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
            self.worths = state["worths"].reshape(GUESS_COUNT)
        else:
            self._take_up_version_1()

    def _take_up_version_1(self) -> None:
        """Such a checkpoint has no worths, and may have no checksum."""
        for part in SHAPES:
            if not _go_together(self.sums[f"{part}_gram"], self.sums[f"{part}_moment"]):
                raise InputError(f"its sums for the {part} are not sums over any rounds")
        for turn in range(_WARM_UPS):
            keys = chunk_keys(Stream.TRAINING, self.settings.seed, turn)
            rules, guesses = self.settings.table, self._guesses()
            self._learn_worths(collect(rules, self.policy, guesses, keys, _WARM_UP_ROUNDS)[1])

    def result(self) -> tuple[str, dict[str, Array], dict[str, Any]]:
        policy = self.policy
        shoes = sample_shoes(self.settings.table, policy.compiled(), 500_000, self.settings.seed)
        quantiles = edge_quantiles(quadratic(policy.edge, shoes))
        return "linear", vars(policy) | {"edge_quantiles": quantiles}, {"replays": self.replays}

    def close(self) -> None:
        """There is nothing to release."""
