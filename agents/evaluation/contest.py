"""Measuring agents on the same shoes."""

import dataclasses
import functools
import threading
from collections.abc import Iterable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack, overload

import numpy as np

from agents.evaluation._regret import first_decisions, regret_shoes, standard_error
from agents.evaluation._sums import ChunkSums, chunk_sums
from agents.evaluation._tally import Tally
from agents.evaluation._through_env import play_through_env
from agents.evaluation.results import Evaluation
from agents.evaluation.seating import seat_players
from agents.policies.players import Player, Terms
from agents.simulator.seeds import Stream, chunk_keys
from agents.workers.pool import open_workers
from agents.workers.running import ClusterLostError, Progress, Workers
from bjenv import checks
from bjenv.engine.jit import Array
from bjenv.game.counting import CountLike
from bjenv.game.rules import RulesLike
from bjenv.solver.basic import basic_guesses

MAX_ROUNDS = 10**13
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
    guesses: Array | None  # by which the luck is taken out
    stop: threading.Event | None  # ends slow chunks in threads after Ctrl-C


@dataclass(frozen=True)
class _Chunk:
    contest: _Contest
    player: Player
    index: int
    rounds: int

    @property
    def in_caller(self) -> bool:
        return self.player.in_caller

    def __call__(self) -> ChunkSums:
        terms, guesses, player = self.contest.terms, self.contest.guesses, self.player
        keys = chunk_keys(Stream.EVALUATION, self.contest.seed, self.index)
        if (results := player.simulate(keys, self.rounds, guesses)) is not None:
            return chunk_sums(terms.rules, results)
        results, illegal = play_through_env(
            terms, self._choose, keys, self.rounds, player.observe, guesses
        )
        return chunk_sums(terms.rules, results, illegal)

    def _choose(self, observations: Array, masks: Array) -> Array:
        if self.contest.stop and self.contest.stop.is_set():
            raise CancelledError
        return self.player.act(observations, masks)


class _Options(TypedDict, total=False):
    bets: Iterable[int] | None
    seed: int
    workers: int | None
    cluster: Any
    regret_shoes: int | None
    count: CountLike | None
    observe: str | None
    progress: Progress | None
    raw: bool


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
    raw: bool = False,
) -> Evaluation | list[Evaluation]:
    """Play an agent, or each of a list on the same shoes. docs/agents.md has the details.

    An agent is a name, a file, an `Agent`, an object with `predict` or a function. For a seed,
    the figures are the same whatever the `workers` or the `cluster`. `raw=True` leaves the luck
    in, and `regret_shoes=0` skips the regret. Ctrl-C raises `EvaluationInterrupted`.
    """
    several = isinstance(agent, list | tuple)
    entrants, seed = list(agent) if several else [agent], checks.whole("seed", seed, 0)
    players, terms = seat_players(entrants, rules, bets, count, seed=seed, observe=observe)
    for player in players:
        player.prepare_bets()
    if rounds is None:
        rounds = min(player.usual_rounds for player in players)
    rounds = checks.whole("rounds", rounds, 1, MAX_ROUNDS)
    if regret_shoes is None:
        regret_shoes = min(max(rounds // 1_000_000, 40), 1000)
    regret_shoes = checks.whole("regret_shoes", regret_shoes, 0, 100_000)
    tallies = [Tally() for _ in players]
    regrets: list[list[float]] = []  # [shoe][player]

    def results() -> list[Evaluation]:
        return [
            _with_regret(
                tally.evaluation(player.name, terms, seed, bool(raw), tallies[0]),
                [r[n] for r in regrets],
            )
            for n, (player, tally) in enumerate(zip(players, tallies, strict=True))
            if tally.rounds
        ]

    guesses = None if raw else basic_guesses(terms.rules)
    stop, report = threading.Event(), progress or (lambda stage, done, total: None)
    try:
        with open_workers(workers, cluster) as pool:
            contest = _Contest(terms, seed, guesses, None if pool.remote else stop)
            try:
                _simulate(pool, contest, players, rounds, tallies, report)
                _judge(pool, contest, players, regret_shoes, regrets, report)
            finally:
                stop.set()
    except KeyboardInterrupt:
        raise EvaluationInterrupted(results()) from None
    except ClusterLostError as lost:
        lost.results = results()
        raise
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
    played: list[ChunkSums] = []
    for sums in pool.run(chunks):
        played.append(sums)
        if len(played) == len(players):
            # In one step, so that Ctrl-C never catches the tallies half changed.
            tallies[:] = [
                tally.plus(own, played[0]) for tally, own in zip(tallies, played, strict=True)
            ]
            played = []
            report("Playing", tallies[0].rounds, rounds)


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
    shoes, weights = regret_shoes(terms.rules, count, contest.seed)
    jobs = (functools.partial(first_decisions, terms.rules, shoe) for shoe in shoes)
    for weight, solved in zip(weights, pool.run(jobs), strict=True):
        moves = (player.decide(solved.decisions) for player in players)
        regrets.append([weight * solved.regret(each) for each in moves])
        report("Solving shoes", len(regrets), len(shoes))


def _with_regret(evaluation: Evaluation, regrets: list[float]) -> Evaluation:
    if not regrets:
        return evaluation
    error = standard_error(evaluation.rules, regrets)
    return dataclasses.replace(evaluation, regret=float(np.mean(regrets)), regret_stderr=error)
