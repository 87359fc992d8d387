"""Measuring agents on the same shoes."""

import dataclasses
import functools
import math
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from agents import _decisions, _regret, _simulation
from agents._agent import Agent
from agents._baselines import RandomAgent
from agents._catalog import load
from agents._chunks import Stream, Workers, chunk_keys, open_workers
from agents._foreign import ForeignPolicy, env_option
from agents._results import Evaluation, Tally
from bjenv import _checks
from bjenv._counting import CountingSystem, CountLike
from bjenv._kernels import observe as layout
from bjenv._kernels.jit import Array
from bjenv._rules import Rules, RulesLike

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
    rules: Rules
    bets: tuple[int, ...]
    count: CountingSystem
    seed: int
    stop: threading.Event | None  # ends slow chunks in threads after Ctrl-C


@dataclass(frozen=True)
class _Chunk:
    contest: _Contest
    player: Agent | ForeignPolicy
    index: int
    rounds: int

    @property
    def in_caller(self) -> bool:
        return isinstance(self.player, ForeignPolicy)

    def __call__(self) -> Tally:
        at, player = self.contest, self.player
        keys = chunk_keys(Stream.EVALUATION, at.seed, self.index)
        if isinstance(player, Agent) and (policy := player._compiled()) is not None:
            bets = np.array(at.bets) if isinstance(player, RandomAgent) else player._ladder
            return Tally(
                _simulation.play_compiled(
                    at.rules, policy, keys, self.rounds, bets, player._ramp, at.count
                )
            )
        view = player.observe if isinstance(player, ForeignPolicy) else "shoe"
        return Tally(
            *_simulation.play_through_env(
                at.rules, self._choose, keys, self.rounds, at.bets, at.count, view
            )
        )

    def _choose(self, observations: Array, masks: Array) -> Array:
        if self.contest.stop and self.contest.stop.is_set():
            raise CancelledError
        if isinstance(self.player, ForeignPolicy):
            return self.player(observations, masks)
        return np.array(self.player.predict(observations, action_masks=masks)[0])


@overload
def evaluate(
    agent: list[Any] | tuple[Any, ...], *args: Any, **options: Any
) -> list[Evaluation]: ...
@overload
def evaluate(agent: Any, *args: Any, **options: Any) -> Evaluation: ...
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
    players, table, amounts = _seated(entrants, rules, bets, seed, observe)
    counting = CountingSystem.of(count or env_option(entrants[0], "count") or "hi-lo")
    if rounds is None:
        rounds = min(getattr(player, "_usual_rounds", _FOREIGN_ROUNDS) for player in players)
    rounds = _checks.whole("rounds", rounds, 1, MAX_ROUNDS)
    if regret_shoes is None:
        regret_shoes = min(max(rounds // 1_000_000, 20), 1000)
    regret_shoes = _checks.whole("regret_shoes", regret_shoes, 0, 100_000)
    tallies = [Tally() for _ in players]
    regrets: list[list[float]] = []  # [shoe][player]

    def results() -> list[Evaluation]:
        return [
            _with_regret(
                tally.evaluation(player.name, table, amounts, seed), [r[n] for r in regrets]
            )
            for n, (player, tally) in enumerate(zip(players, tallies, strict=True))
            if tally.rounds
        ]

    stop, report = threading.Event(), progress or (lambda stage, done, total: None)
    try:
        with open_workers(workers, cluster) as pool:
            contest = _Contest(table, amounts, counting, seed, None if pool.remote else stop)
            try:
                _simulate(pool, contest, players, rounds, tallies, report)
                _judge(pool, contest, players, regret_shoes, regrets, report)
            finally:
                stop.set()
    except KeyboardInterrupt:
        raise EvaluationInterrupted(results()) from None
    return results() if several else results()[0]


def _seated(
    agents: list[Any],
    rules: RulesLike | None,
    bets: Iterable[int] | None,
    seed: int,
    observe: str | None,
) -> tuple[list[Agent | ForeignPolicy], Rules, tuple[int, ...]]:
    """The players at one table. Unless told, it is our first agent's, or else the model's own."""
    if not agents:
        raise ValueError("there is no agent to evaluate")
    ours = [isinstance(agent, str | os.PathLike | Agent) for agent in agents]
    table = None if rules is None else Rules.of(rules)
    amounts = None if bets is None else _checks.checked_bets(bets)
    players: dict[int, Agent | ForeignPolicy] = {}
    for place in np.flatnonzero(ours).tolist():
        players[place] = loaded = load(agents[place], table, amounts)
        table, amounts = loaded.rules, loaded.bets
        if isinstance(loaded, RandomAgent):
            players[place] = RandomAgent(loaded.name, table, amounts, seed)
        loaded._ramp  # noqa: B018 (worked out once here, not in every worker)
    table = table or env_option(agents[0], "rules") or Rules()
    amounts = amounts or env_option(agents[0], "bets") or _checks.DEFAULT_BETS
    seated = [players.get(n) or ForeignPolicy(a, amounts, observe) for n, a in enumerate(agents)]
    return seated, table, amounts


def _simulate(
    pool: Workers,
    contest: _Contest,
    players: list[Agent | ForeignPolicy],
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
    players: list[Agent | ForeignPolicy],
    count: int,
    regrets: list[list[float]],
    report: Progress,
) -> None:
    shoes = _regret.regret_shoes(contest.rules, count, contest.seed)
    jobs = (functools.partial(_regret.first_decisions, contest.rules, shoe) for shoe in shoes)
    for solved in pool.run(jobs):
        masks = _decisions.to_masks(solved.decisions, len(contest.bets))
        seen = _decisions.to_observations(solved.decisions, contest.count)
        regrets.append(
            [
                solved.regret(
                    player(seen[:, : layout.SIZES[player.observe]].copy(), masks.copy())
                    if isinstance(player, ForeignPolicy)
                    else player._act(solved.decisions, masks)
                )
                for player in players
            ]
        )
        report("Solving shoes", len(regrets), len(shoes))


def _with_regret(evaluation: Evaluation, regrets: list[float]) -> Evaluation:
    if not regrets:
        return evaluation
    spread = float(np.std(regrets, ddof=1)) if len(regrets) > 1 else 0.0
    return dataclasses.replace(
        evaluation, regret=float(np.mean(regrets)), regret_stderr=spread / math.sqrt(len(regrets))
    )
