"""The learner for all tables at once: the default learner's replays, at tables drawn at random."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from agents.simulator.any_table import PARTS, Part, inputs_for, part_weights, policy_for
from agents.simulator.seeds import Stream, chunk_keys
from agents.storage.curve import CurvePoint
from agents.storage.weights import ANY_TABLE
from agents.training._fit import edge_ridge, play_ridge, product_basis, visible_basis
from agents.training._network import Experience, PartNetwork
from agents.training._table_sums import TableSums, table_sums
from agents.training.random_tables import training_table
from agents.training.settings import Settings
from agents.workers.running import Workers
from bjenv.engine.jit import Array
from bjenv.game.guesses import GUESS_COUNT
from bjenv.game.rule_numbers import rule_numbers
from bjenv.game.rules import Rules


@dataclass(frozen=True)
class _Size:
    width: int
    traits: int
    steps: int  # of Adam, in a stage of the most tables


# The worths make the learner's guesses (see RolloutLearner), and are not needed once it is done.
_PARTS = PARTS | {"worths": Part(1, GUESS_COUNT, 1)}
_SIZES = {
    "play": _Size(128, 24, 300),
    "insurance": _Size(32, 4, 100),
    "edge": _Size(64, 12, 1500),
    "worths": _Size(64, 24, 200),
}
_INPUTS = tuple(rule_numbers(Rules()))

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


class AnyTableLearner:
    def __init__(self, settings: Settings) -> None:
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
        tables = [Rules(), *(training_table(generator) for _ in range(count))]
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
        inputs, arrays = np.array([inputs_for(rules, _INPUTS) for rules in tables]), self._arrays()
        jobs = (
            functools.partial(
                table_sums,
                rules,
                policy_for(arrays, inputs[place]),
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
        arrays = {name: a for name, a in self._arrays().items() if name.split(".")[0] in PARTS}
        details = {"inputs": list(_INPUTS), "replays": self.replays, "tables": self.tables}
        return ANY_TABLE, arrays, details

    def close(self) -> None:
        torch.set_num_threads(self._threads)


def _keep(seen: dict[str, Experience], place: int, rules: Rules, sums: TableSums) -> None:
    weight = 3 / (1 + (rule_numbers(rules)["spread"] / _CALM_SPREAD) ** 2)  # about 1 at most tables
    for name, experience in seen.items():
        experience.grams[:, place] = torch.tensor(weight * sums.grams[name])
        experience.moments[:, place] = torch.tensor(weight * sums.moments[name])
