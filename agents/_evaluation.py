"""Measuring agents on the same shoes."""

import dataclasses
import functools
import math
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack, overload

import numpy as np

from agents import _regret, _simulation
from agents._agent import Agent
from agents._baselines import RandomAgent
from agents._chunks import Stream, Workers, chunk_keys, open_workers
from agents._foreign import ForeignPolicy
from agents._players import Player, Terms, seat_players
from agents._results import Evaluation, Tally
from bjenv import _checks
from bjenv._counting import CountLike
from bjenv._kernels.jit import Array
from bjenv._rules import RulesLike

Progress = Callable[[str, int, int], None]  # a stage's name, the work done, the work in all
MAX_ROUNDS = 10**13
_FOREIGN_ROUNDS = 1_000_000
_SMALLEST_CHUNK, _LARGEST_CHUNK = 256, 1 << 18


class EvaluationInterrupted(KeyboardInterrupt):
    """Ctrl-C during `evaluate`. `results` holds the figures so far."""

    def __init__(self, results: list[Evaluation]) -> None:
        super().__init__()
        self.results = results


@dataclass(frozen=True)
class _Contest:
    terms: Terms
    seed: int
    stop: threading.Event | None  # ends slow chunks in threads after Ctrl-C


@dataclass(frozen=True)
class _Chunk:
    contest: _Contest
    player: Player
    index: int
    rounds: int

    @property
    def in_caller(self) -> bool:
        return isinstance(self.player, ForeignPolicy)

    def __call__(self) -> Tally:
        at, player = self.contest, self.player
        keys = chunk_keys(Stream.EVALUATION, at.seed, self.index)
        if isinstance(player, Agent) and (policy := player._compiled()) is not None:
            bets = np.array(at.terms.bets) if isinstance(player, RandomAgent) else player._ladder
            return Tally(
                _simulation.play_compiled(
                    at.terms.rules, policy, keys, self.rounds, bets, player._ramp, at.terms.count
                )
            )
        view = player.observe if isinstance(player, ForeignPolicy) else "shoe"
        return Tally(
            *_simulation.play_through_env(
                at.terms.rules, self._choose, keys, self.rounds, at.terms.bets, at.terms.count, view
            )
        )

    def _choose(self, observations: Array, masks: Array) -> Array:
        if self.contest.stop and self.contest.stop.is_set():
            raise CancelledError
        if isinstance(self.player, ForeignPolicy):
            return self.player(observations, masks)
        return np.array(self.player.predict(observations, action_masks=masks)[0])


class _Options(TypedDict, total=False):
    bets: Iterable[int] | None
    seed: int
    workers: int | None
    cluster: Any
    regret_shoes: int | None
    count: CountLike | None
    observe: str | None
    progress: Progress | None


@overload
def evaluate(
    agent: list[Any] | tuple[Any, ...],
    rules: RulesLike | None = None,
    rounds: int | None = None,
    **options: Unpack[_Options],
) -> list[Evaluation]: ...
@overload
def evaluate(
    agent: Any,
    rules: RulesLike | None = None,
    rounds: int | None = None,
    **options: Unpack[_Options],
) -> Evaluation: ...
def evaluate(
    agent: Any,
    rules: RulesLike | None = None,
    rounds: int | None = None,
    *,
    bets: Iterable[int] | None = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: Any = None,
    regret_shoes: int | None = None,
    count: CountLike | None = None,
    observe: str | None = None,
    progress: Progress | None = None,
) -> Evaluation | list[Evaluation]:
    """Play an agent, or each of a list on the same shoes. docs/agents.md has the details.

    An agent is a name, a file, an `Agent`, an object with `predict` or a function. For a seed,
    the figures are the same whatever the `workers` or the `cluster`. `regret_shoes=0` skips
    the regret. Ctrl-C raises `EvaluationInterrupted`.
    """
    several = isinstance(agent, list | tuple)
    entrants, seed = list(agent) if several else [agent], _checks.whole("seed", seed, 0)
    players, terms = seat_players(entrants, rules, bets, count, seed=seed, observe=observe)
    for player in players:
        getattr(player, "_ramp", None)  # worked out once here, and not in every worker
    if rounds is None:
        rounds = min(getattr(player, "_usual_rounds", _FOREIGN_ROUNDS) for player in players)
    rounds = _checks.whole("rounds", rounds, 1, MAX_ROUNDS)
    if regret_shoes is None:
        regret_shoes = min(max(rounds // 1_000_000, 40), 1000)
    regret_shoes = _checks.whole("regret_shoes", regret_shoes, 0, 100_000)
    tallies = [Tally() for _ in players]
    regrets: list[list[float]] = []  # [shoe][player]

    def results() -> list[Evaluation]:
        return [
            _with_regret(
                tally.evaluation(player.name, terms.rules, terms.bets, seed),
                [r[n] for r in regrets],
            )
            for n, (player, tally) in enumerate(zip(players, tallies, strict=True))
            if tally.rounds
        ]

    stop, report = threading.Event(), progress or (lambda stage, done, total: None)
    try:
        with open_workers(workers, cluster) as pool:
            contest = _Contest(terms, seed, None if pool.remote else stop)
            try:
                _simulate(pool, contest, players, rounds, tallies, report)
                _judge(pool, contest, players, regret_shoes, regrets, report)
            finally:
                stop.set()
    except KeyboardInterrupt:
        raise EvaluationInterrupted(results()) from None
    return results() if several else results()[0]


def _simulate(
    pool: Workers,
    contest: _Contest,
    players: list[Player],
    rounds: int,
    tallies: list[Tally],
    report: Progress,
) -> None:
    size = min(max(rounds // 64, _SMALLEST_CHUNK), _LARGEST_CHUNK)
    chunks = (
        _Chunk(contest, player, start // size, min(size, rounds - start))
        for start in range(0, rounds, size)
        for player in players
    )
    report("Playing", 0, rounds)
    for number, tally in enumerate(pool.run(chunks)):
        tallies[number % len(players)].add(tally)
        report("Playing", tallies[-1].rounds, rounds)


def _judge(
    pool: Workers,
    contest: _Contest,
    players: list[Player],
    count: int,
    regrets: list[list[float]],
    report: Progress,
) -> None:
    if not count:
        return
    terms = contest.terms
    shoes, weights = _regret.regret_shoes(terms.rules, count, contest.seed)
    jobs = (functools.partial(_regret.first_decisions, terms.rules, shoe) for shoe in shoes)
    for weight, solved in zip(weights, pool.run(jobs), strict=True):
        moves = (terms.decide(player, solved.decisions) for player in players)
        regrets.append([weight * solved.regret(each) for each in moves])
        report("Solving shoes", len(regrets), len(shoes))


def _with_regret(evaluation: Evaluation, regrets: list[float]) -> Evaluation:
    if not regrets:
        return evaluation
    spread = float(np.std(regrets, ddof=1)) / math.sqrt(len(regrets)) if len(regrets) > 1 else None
    error = 0.0 if _regret.always_fresh(evaluation.rules) else spread
    return dataclasses.replace(evaluation, regret=float(np.mean(regrets)), regret_stderr=error)
