"""Measuring agents on the same shoes."""

import dataclasses
import functools
import math
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack, overload

import numpy as np

from agents.baselines.basic import basic_policy
from agents.evaluation._regret import first_decisions, regret_shoes, standard_error
from agents.evaluation._sums import ChunkSums, chunk_sums
from agents.evaluation._tally import Tally
from agents.evaluation._through_env import MOST_TABLES, Dealer
from agents.evaluation.results import Evaluation
from agents.evaluation.seating import seat_players
from agents.evaluation.trips import MOST_STRETCHES, stretch_rounds, stretches_of
from agents.policies.players import NeedsMemoryError, Player, Terms
from agents.simulator.seeds import Stream, chunk_keys
from agents.workers.pool import open_workers
from agents.workers.running import ClusterLostError, Progress, Workers
from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.game.counting import CountLike
from bjenv.game.rules import RulesLike
from bjenv.solver.basic import basic_guesses

MAX_ROUNDS, MAX_TRIP_ROUNDS = 10**13, 10**6
_SMALLEST_CHUNK, _LARGEST_CHUNK = 256, 1 << 18
_BANKROLL_ROUNDS = 1_000_000  # the most, unless told otherwise: these go through the environment
_BANKROLL_CHUNK = 1 << 21  # rounds; a step costs much the same for a few tables as for many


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
    trip_rounds: int | None


@dataclass(frozen=True)
class _Chunk:
    contest: _Contest
    player: Player
    index: int
    rounds: int
    start: int  # the rounds before it

    @property
    def in_caller(self) -> bool:
        return self.player.in_caller

    def __call__(self) -> ChunkSums:
        terms, guesses, player = self.player.terms, self.contest.guesses, self.player
        keys = chunk_keys(Stream.EVALUATION, self.contest.seed, self.index)
        dealer = Dealer(terms, player, guesses, self.contest.stop)
        if terms.bankroll is not None:
            results, illegal, chips = dealer.bankrolls(keys, self.rounds // terms.max_rounds)
            return chunk_sums(terms.rules, results, illegal, tuple(chips.tolist()))
        others_policy = basic_policy(terms.rules) if terms.others else None
        simulated = player.simulate(keys, self.rounds, guesses, others_policy=others_policy)
        results, illegal = dealer.shoes(keys, self.rounds) if simulated is None else (simulated, 0)
        sums = chunk_sums(terms.rules, results, illegal, seats=terms.others + 1)
        trip = self.contest.trip_rounds
        if trip and self.start < MOST_STRETCHES * stretch_rounds(trip):
            return dataclasses.replace(sums, stretches=stretches_of(results, trip))
        return sums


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
    show_rules: bool | None
    episode: str | None
    bankroll: float | None
    max_rounds: int | None
    others: int
    trip_rounds: int | None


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
    show_rules: bool | None = None,
    episode: str | None = None,
    bankroll: float | None = None,
    max_rounds: int | None = None,
    others: int = 0,
    trip_rounds: int | None = None,
) -> Evaluation | list[Evaluation]:
    """Play an agent, or each of a list on the same shoes. docs/agents.md has the details.

    An agent is a name, a file, an `Agent`, an object with `predict`, a torch module or a function.
    For a seed, the figures are the same whatever the `workers` or the `cluster`. `raw=True` leaves
    the luck in, and `regret_shoes=0` skips the regret. With a `bankroll`, the rounds are cut into
    episodes of `max_rounds`. `others` play basic strategy, and act first. With `trip_rounds`, a
    result knows its `trip_ruin`. Ctrl-C raises `EvaluationInterrupted`.
    """
    several = isinstance(agent, list | tuple)
    entrants, seed = list(agent) if several else [agent], checks.whole("seed", seed, 0)
    players, terms = seat_players(
        entrants,
        rules,
        bets,
        count,
        seed=seed,
        observe=observe,
        show_rules=show_rules,
        episode=episode,
        bankroll=bankroll,
        max_rounds=max_rounds,
        others=others,
    )
    if trip_rounds is not None:
        trip_rounds = checks.whole("a trip's rounds", trip_rounds, 1, MAX_TRIP_ROUNDS)
        if terms.bankroll is not None:
            raise InputError("a trip cannot go with episodes of a bankroll, which measure its ruin")
    for player in players:
        player.prepare_bets()
        player.check_seat()
    rounds = _rounds_to_play(rounds, players, terms)
    judged, regret_shoes = _whom_to_judge(players, regret_shoes, rounds)
    tallies = [Tally() for _ in players]
    regrets: list[dict[Player, float]] = []  # by shoe

    def results() -> list[Evaluation]:
        return [
            _with_regret(
                tally.evaluation(
                    player.name, player.terms, seed, bool(raw), tallies[0], trip_rounds
                ),
                [shoe[player] for shoe in regrets if player in shoe],
            )
            for player, tally in zip(players, tallies, strict=True)
            if tally.rounds
        ]

    guesses = None if raw else basic_guesses(terms.rules)
    stop, report = threading.Event(), progress or (lambda stage, done, total: None)
    try:
        with open_workers(workers, cluster) as pool:
            contest = _Contest(terms, seed, guesses, None if pool.remote else stop, trip_rounds)
            try:
                _simulate(pool, contest, players, rounds, tallies, report)
                _judge(pool, contest, judged, regret_shoes, regrets, report)
            finally:
                stop.set()
    except KeyboardInterrupt:
        raise EvaluationInterrupted(results()) from None
    except ClusterLostError as lost:
        lost.results = results()
        raise
    return results() if several else results()[0]


def _rounds_to_play(asked: int | None, players: list[Player], terms: Terms) -> int:
    """With a bankroll, the most that whole episodes can last."""
    usual = min(player.usual_rounds for player in players)
    if terms.bankroll is None:
        return checks.whole("rounds", usual if asked is None else asked, 1, MAX_ROUNDS)
    wanted = min(usual, _BANKROLL_ROUNDS) if asked is None else asked
    episodes = math.ceil(checks.whole("rounds", wanted, 1, MAX_ROUNDS) / terms.max_rounds)
    return episodes * terms.max_rounds


def _whom_to_judge(
    players: list[Player], asked: int | None, rounds: int
) -> tuple[list[Player], int]:
    """The players that can be given a regret, and on how many shoes."""
    usual = min(max(rounds // 1_000_000, 40), 1000)
    shoes = checks.whole("regret_shoes", usual if asked is None else asked, 0, 100_000)
    judged, refusals = [], []
    for player in players if shoes else []:
        try:
            player.check_decides()
            judged.append(player)
        except NeedsMemoryError as refusal:
            refusals.append(refusal)
    if asked and not judged:
        raise refusals[0]
    return judged, shoes if judged else 0


def _simulate(
    pool: Workers,
    contest: _Contest,
    players: list[Player],
    rounds: int,
    tallies: list[Tally],
    report: Progress,
) -> None:
    size = min(max(rounds // 64, _SMALLEST_CHUNK), _LARGEST_CHUNK)
    if contest.terms.bankroll is not None:
        each = contest.terms.max_rounds
        size = each * min(math.ceil(_BANKROLL_CHUNK / each), MOST_TABLES)
    chunks = (
        _Chunk(contest, player, start // size, min(size, rounds - start), start)
        for start in range(0, rounds, size)
        for player in players
    )
    report("Playing", 0, rounds)
    played: list[ChunkSums] = []
    for place, sums in enumerate(pool.run(chunks), 1):
        played.append(sums)
        if len(played) == len(players):
            # In one step, so that Ctrl-C never catches the tallies half changed.
            tallies[:] = [
                tally.plus(own, played[0]) for tally, own in zip(tallies, played, strict=True)
            ]
            played = []
            report("Playing", min(place // len(players) * size, rounds), rounds)


def _judge(
    pool: Workers,
    contest: _Contest,
    players: list[Player],
    count: int,
    regrets: list[dict[Player, float]],
    report: Progress,
) -> None:
    if not count:
        return
    terms = contest.terms
    shoes, weights = regret_shoes(terms.rules, count, contest.seed)
    jobs = (functools.partial(first_decisions, terms.rules, shoe) for shoe in shoes)
    for weight, solved in zip(weights, pool.run(jobs), strict=True):
        regrets.append({p: weight * solved.regret(p.decide(solved.decisions)) for p in players})
        report("Solving shoes", len(regrets), len(shoes))


def _with_regret(evaluation: Evaluation, regrets: list[float]) -> Evaluation:
    if not regrets:
        return evaluation
    error = standard_error(evaluation.rules, regrets)
    return dataclasses.replace(evaluation, regret=float(np.mean(regrets)), regret_stderr=error)
