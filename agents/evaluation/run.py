"""Measuring agents on the same shoes.

Playing a chunk through the environment, for a policy that the fast loop cannot follow.

Both deal the same shoes, so a policy gets the same result from either.
"""

import dataclasses
import functools
import math
import threading
from collections.abc import Iterable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack, overload

import numpy as np

from agents.evaluation.regret import first_decisions, regret_stderr, sample_regret_shoes
from agents.evaluation.results import MAX_SEGMENTS, Evaluation, segment_rounds, trip_segments
from agents.evaluation.statistics import Accumulator, ChunkSums, chunk_sums
from agents.policies.config import GameConfig, Memory, NeedsMemoryError, Player
from agents.registry import resolve_policies
from agents.simulator.playout import ROUND_RESULT
from agents.simulator.run import Stream, chunk_keys, start_independent_shoes, start_shoes
from agents.strategy.agent import basic_policy
from agents.workers import ClusterLostError, Progress, Workers, open_workers
from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.luck import ESTIMATE_TABLE
from bjenv.engine.state import BETTING, CHIP
from bjenv.envs import episode
from bjenv.envs.core import EnvCore
from bjenv.game.counting import CountLike
from bjenv.game.rules import RulesLike
from bjenv.game.shoes import rounds_per_shoe
from bjenv.solver.deals import basic_value_estimates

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
    terms: GameConfig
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
        dealer = _EnvRunner(terms, player, guesses, self.contest.stop)
        if terms.bankroll is not None:
            results, illegal, chips = dealer.bankrolls(keys, self.rounds // terms.max_rounds)
            return chunk_sums(terms.rules, results, illegal, tuple(chips.tolist()))
        others_policy = basic_policy(terms.rules) if terms.others else None
        simulated = player.simulate(keys, self.rounds, guesses, others_policy=others_policy)
        results, illegal = dealer.shoes(keys, self.rounds) if simulated is None else (simulated, 0)
        sums = chunk_sums(terms.rules, results, illegal, seats=terms.others + 1)
        trip = self.contest.trip_rounds
        if trip and self.start < MAX_SEGMENTS * segment_rounds(trip):
            return dataclasses.replace(sums, stretches=trip_segments(results, trip))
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
    entrants, seed = list(agent) if several else [agent], checks.integer("seed", seed, 0)
    players, terms = resolve_policies(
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
        trip_rounds = checks.integer("a trip's rounds", trip_rounds, 1, MAX_TRIP_ROUNDS)
        if terms.bankroll is not None:
            raise InputError("a trip cannot go with episodes of a bankroll, which measure its ruin")
    for player in players:
        player.prepare_bets()
        player.check_seat()
    rounds = _rounds_to_play(rounds, players, terms)
    judged, regret_shoes = _whom_to_judge(players, regret_shoes, rounds)
    tallies = [Accumulator() for _ in players]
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

    guesses = None if raw else basic_value_estimates(terms.rules)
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


def _rounds_to_play(asked: int | None, players: list[Player], terms: GameConfig) -> int:
    """With a bankroll, the most that whole episodes can last."""
    usual = min(player.usual_rounds for player in players)
    if terms.bankroll is None:
        return checks.integer("rounds", usual if asked is None else asked, 1, MAX_ROUNDS)
    wanted = min(usual, _BANKROLL_ROUNDS) if asked is None else asked
    episodes = math.ceil(checks.integer("rounds", wanted, 1, MAX_ROUNDS) / terms.max_rounds)
    return episodes * terms.max_rounds


def _whom_to_judge(
    players: list[Player], asked: int | None, rounds: int
) -> tuple[list[Player], int]:
    """The players that can be given a regret, and on how many shoes."""
    usual = min(max(rounds // 1_000_000, 40), 1000)
    shoes = checks.integer("regret_shoes", usual if asked is None else asked, 0, 100_000)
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
    tallies: list[Accumulator],
    report: Progress,
) -> None:
    size = min(max(rounds // 64, _SMALLEST_CHUNK), _LARGEST_CHUNK)
    if contest.terms.bankroll is not None:
        each = contest.terms.max_rounds
        size = each * min(math.ceil(_BANKROLL_CHUNK / each), _MAX_ENVS)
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
    shoes, weights = sample_regret_shoes(terms.rules, count, contest.seed)
    jobs = (functools.partial(first_decisions, terms.rules, shoe) for shoe in shoes)
    for weight, solved in zip(weights, pool.run(jobs), strict=True):
        regrets.append({p: weight * solved.regret(p.decide(solved.decisions)) for p in players})
        report("Solving shoes", len(regrets), len(shoes))


def _with_regret(evaluation: Evaluation, regrets: list[float]) -> Evaluation:
    if not regrets:
        return evaluation
    error = regret_stderr(evaluation.rules, regrets)
    return dataclasses.replace(evaluation, regret=float(np.mean(regrets)), regret_stderr=error)


_MAX_ENVS = 4096
_SPARE = 1.03  # a few shoes dealt in vain cost less than a second, tiny batch


@dataclass(frozen=True)
class _EnvRunner:
    terms: GameConfig
    player: Player
    guesses: Array | None
    stop: threading.Event | None = None  # ends a slow chunk in a thread after Ctrl-C

    def shoes(self, keys: Array, rounds: int) -> tuple[Array, int]:
        """The rounds, and how many illegal actions were replaced in them."""
        parts, shoes, illegal, left = [], 0, 0, rounds
        while left > 0:
            size = min(math.ceil(_SPARE * left / rounds_per_shoe(self.terms.rules)), _MAX_ENVS)
            start_shoes((core := self._tables(size)).tables, keys[0], shoes)
            results, replaced = self._play(core, left)
            results["shoe"] += shoes
            parts.append(results[:left])
            illegal += int(replaced[:left].sum())
            shoes, left = shoes + size, left - len(results)
        return np.concatenate(parts).astype(ROUND_RESULT), illegal

    def bankrolls(self, keys: Array, episodes: int) -> tuple[Array, int, Array]:
        """As `shoes`, with an episode in place of each shoe; and each one's final chips."""
        start_independent_shoes((core := self._tables(episodes)).tables, keys[0])
        results, replaced = self._play(core, self.terms.max_rounds)
        return results, int(replaced.sum()), core.tables["seats"]["chips"][:, 0] / CHIP

    def _tables(self, size: int) -> EnvCore:
        terms, layout = self.terms, self.player.layout
        core = EnvCore(
            size,
            1,
            terms.rules,
            terms.bets,
            layout.view,
            "shoe" if terms.bankroll is None else "bankroll",
            terms.bankroll,
            terms.max_rounds,
            terms.count,
            show_rules=layout.show_rules,
            version=1,
        )
        if self.guesses is not None:
            core.variants.guesses = self.guesses.copy().view(ESTIMATE_TABLE)
        return core

    def _play(self, core: EnvCore, most: int) -> tuple[Array, Array]:
        """Play each table's episode to its end, or for `most` rounds.

        Returns the rounds, table by table, and the illegal actions in each.
        """
        size, sittings, shoes = len(core.tables), core.sittings, core.tables["shoe"]["number"]
        live, memory = np.arange(size), Memory(np.ones(size, bool))
        observations, infos = core.reset_some(memory.starts)
        current, illegal = np.zeros(size, ROUND_RESULT), np.zeros(size, np.int64)
        current["shoe"], current["spots"] = live, 1
        parts, replaced = [], []
        amounts = self.terms.amounts()
        while len(live):
            actions = np.full(size, episode.NO_OP, np.int64)
            actions[live] = self._choose(observations, infos["action_mask"], memory, live)
            core.checked_action(actions[live].min())
            core.checked_action(actions[live].max())
            betting = live[infos["phase"][live] == BETTING]
            allowed = infos["action_mask"][betting, actions[betting]]
            current["bet"][betting] = amounts[actions[betting] * allowed]
            current["true_count"][betting] = np.floor(infos["true_count"][betting].clip(-99, 99))
            rounds_before, shoes_before = sittings["rounds"].copy(), shoes.copy()
            observations, rewards, terminated, _, infos = core.advance(actions)
            memory.starts = shoes != shoes_before
            illegal[live] += infos["illegal_action"][live]
            settled = np.flatnonzero(sittings["rounds"] > rounds_before)
            bets = current["bet"][settled]
            current["won"][settled] = np.rint(rewards[settled] * CHIP / np.maximum(bets, 1))
            current["luck"][settled] = np.where(bets, sittings["luck"][settled], 0)
            parts.append(current[settled])
            replaced.append(illegal[settled])
            illegal[settled] = 0
            live = live[~terminated[live] & (sittings["rounds"][live] < most)]
        results = np.concatenate(parts)
        order = results["shoe"].argsort(kind="stable")
        return results[order], np.concatenate(replaced)[order]

    def _choose(self, observations: Array, masks: Array, memory: Memory, live: Array) -> Array:
        if self.stop and self.stop.is_set():
            raise CancelledError
        if self.player.keeps_rows:
            return np.array(self.player.act(observations, masks.astype(bool), memory)[live])
        return self.player.act(observations[live], masks[live].astype(bool), memory)
