"""`evaluate`: playing agents on the same shoes, in seeded chunks that can run anywhere."""

import dataclasses
import functools
import math
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from agents.evaluation.regret import first_decisions, regret_stderr, sample_regret_shoes
from agents.evaluation.results import MAX_SEGMENTS, Evaluation, segment_rounds, trip_segments
from agents.evaluation.statistics import Accumulator, ChunkSums, chunk_sums
from agents.policies.agent import Agent
from agents.policies.config import GameConfig
from agents.policies.external import needs_history_error
from agents.registry import load_agents
from agents.simulator.kernel import ROUND_RESULT
from agents.simulator.run import Stream, chunk_keys, simulate, start_independent_shoes, start_shoes
from agents.strategy.agent import basic_policy
from agents.workers import ClusterLostError, Progress, Workers, open_workers
from bjenv import checks, parsing
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.luck import ESTIMATE_TABLE
from bjenv.engine.state import BETTING, CHIP, MAX_SEATS
from bjenv.envs.core import EnvCore
from bjenv.envs.episode import NO_OP
from bjenv.game.counting import CountLike
from bjenv.game.rules import Rules, RulesLike
from bjenv.game.shoes import rounds_per_shoe
from bjenv.solver.deals import basic_value_estimates

MAX_ROUNDS, MAX_TRIP_ROUNDS, MAX_REGRET_SHOES = 10**13, 10**6, 100_000
_MIN_CHUNK_ROUNDS, _MAX_CHUNK_ROUNDS = 256, 1 << 18
# Episodes with a bankroll run in the vector env, which is slower than the simulator, so there are
# fewer rounds by default. Their chunks are large, as a step costs about the same for any batch.
_DEFAULT_BANKROLL_ROUNDS, _BANKROLL_CHUNK_ROUNDS = 1_000_000, 1 << 21
_MAX_ENVS = 4096
_SHOE_MARGIN = 1.03  # dealing a few shoes too many costs less than a second, tiny batch


class EvaluationInterrupted(KeyboardInterrupt):
    """Raised by `evaluate` on Ctrl-C.

    Attributes:
        results: An `Evaluation` for each agent, over the rounds that were finished.
    """

    def __init__(self, results: list[Evaluation]) -> None:
        super().__init__()
        self.results = results


# The overloads only give the type of the result. The last definition declares the options.
@overload
def evaluate(agent: list[Any] | tuple[Any, ...], *args: Any, **kwargs: Any) -> list[Evaluation]: ...
@overload
def evaluate(agent: Any, *args: Any, **kwargs: Any) -> Evaluation: ...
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
    """Measure an agent's return and regret, or those of several agents on the same shoes.

    Regret is the exact expected loss, per unit bet, from the first move of each round. It leaves
    out insurance and the size of bets.

    The rules, bets, count and bankroll default to those of the first agent, file or model that has
    its own. For a given seed, the results do not depend on `workers` or `cluster`.

    Args:
        agent: Anything that `agents.load` takes, or a list of such. The first in a list is the
            baseline that the others are compared with.
        rules: The table's rules. Without an agent's own, the default is "standard".
        rounds: The rounds that each agent plays. The slowest agent sets the default: 5 million for
            the advisors, `basic`, `hilo`, `random` and strategy files, 300,000 for networks,
            200,000 for your own policy and 100 for `exact`. With a bankroll, the default is at most
            1 million, and the rounds are rounded up to whole episodes.
        bets: The amounts that may be bet. Without an agent's own, the default is 1 to 8. A
            strategy file with a bet ramp keeps its own amounts unless this is given.
        seed: The seed of the shoes. Training never uses the same shoes, whatever its seed.
        workers: The number of threads, or of local Dask workers. The default is one per core.
        cluster: To run on Dask: "local", a scheduler's address or a `distributed.Client`.
        regret_shoes: The number of shoes that are solved exactly to measure the regret. The default
            is one per million rounds, from 40 to 1,000, and 0 skips the regret.
        count: The counting system of the observations and of `by_true_count`.
        observe: The observation that your own policy takes, if its observation space or first
            layer does not tell.
        progress: Called with the name of a stage, the work done and the total work.
        raw: If true, report plain sample means. By default a control variate removes the luck of
            the cards, which leaves the expected values unchanged and makes the errors smaller.
        show_rules: Whether your own policy's observation ends with the rules.
        episode: "bankroll" limits the chips, and "round" or "shoe" makes them unlimited. By default
            they are limited if `bankroll` is given, or if the agent was trained with one.
        bankroll: The chips at the start of each episode, which ends early if they are lost.
        max_rounds: The length of an episode with a bankroll. The default is 1,000.
        others: The number of basic-strategy players who act before the agent, from 0 to 6. They
            cannot be combined with a bankroll, a network or your own policy.
        trip_rounds: The rounds in one visit to a casino, for `Evaluation.trip_ruin`. They cannot be
            combined with a bankroll.

    Returns:
        An `Evaluation`, or a list of them if `agent` is a list or a tuple.

    Raises:
        ValueError: If an argument is invalid, or an agent cannot play with these options.
        EvaluationInterrupted: On Ctrl-C. It holds the results so far.
        ClusterLostError: If the Dask scheduler stops. It holds the results so far.

    Example:
        >>> hilo, basic = agents.evaluate(["hilo", "basic"], "vegas", rounds=1_000_000)
        >>> hilo.score > 0 > basic.score
        True
    """
    is_list = isinstance(agent, list | tuple)
    seed = checks.integer("seed", seed, 0)
    agents, config = load_agents(
        list(agent) if is_list else [agent],
        rules=rules,
        bets=bets,
        count=count,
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
        if config.bankroll is not None:
            raise InputError(
                "a trip cannot be combined with bankroll episodes, which already measure ruin"
            )
    for each in agents:
        each.bet_ramp()  # fits the ramp once, so that each worker need not
        _check_seats(each, config)
    rounds = _rounds_to_play(rounds, agents, config)
    regret_agents, regret_shoes = _regret_plan(agents, regret_shoes, rounds)
    raw = parsing.flag("raw", raw)
    estimates = None if raw else basic_value_estimates(config.rules)
    report = progress or (lambda stage, done, total: None)

    accumulators = [Accumulator() for _ in agents]
    shoe_regrets: list[dict[Agent, float]] = []

    def results_so_far() -> list[Evaluation]:
        results = []
        for each, accumulator in zip(agents, accumulators, strict=True):
            if accumulator.rounds:
                own_config = dataclasses.replace(config, bets=each.bets)
                result = accumulator.evaluation(
                    each.name, own_config, seed, raw, accumulators[0], trip_rounds
                )
                regrets = [shoe[each] for shoe in shoe_regrets if each in shoe]
                results.append(_with_regret(result, regrets))
        return results

    stop = threading.Event()
    try:
        with open_workers(workers, cluster) as pool:
            chunk_size = _chunk_size(rounds, config)
            chunks = (
                _Chunk(
                    agent=each,
                    config=config,
                    keys=chunk_keys(Stream.EVALUATION, seed, start // chunk_size),
                    rounds=min(chunk_size, rounds - start),
                    estimates=estimates,
                    trip_rounds=trip_rounds if _needs_segments(start, trip_rounds) else None,
                    stop=None if pool.remote else stop,
                )
                for start in range(0, rounds, chunk_size)
                for each in agents
            )
            try:
                report("Playing", 0, rounds)
                for finished in _accumulate(pool.run(chunks), accumulators):
                    report("Playing", min(finished * chunk_size, rounds), rounds)
                if regret_shoes:
                    shoes, weights = sample_regret_shoes(config.rules, regret_shoes, seed)
                    for regrets in _shoe_regrets(pool, config.rules, regret_agents, shoes, weights):
                        shoe_regrets.append(regrets)
                        report("Solving shoes", len(shoe_regrets), len(shoes))
            finally:
                stop.set()
    except KeyboardInterrupt:
        raise EvaluationInterrupted(results_so_far()) from None
    except ClusterLostError as lost:
        lost.results = results_so_far()
        raise
    return results_so_far() if is_list else results_so_far()[0]


def _check_seats(agent: Agent, config: GameConfig) -> None:
    """Raise if the game needs more seats than the table has, or than the one-seat env has."""
    spots = agent.bet_ramp().spots
    max_spots = 1 if spots is None else int(spots.max())
    if config.others + max_spots > MAX_SEATS:
        raise InputError(
            f"a table has {MAX_SEATS} seats, too few for {config.others} others "
            f"and {agent.name}'s {max_spots} spots"
        )
    if config.bankroll is not None and config.others + max_spots > 1:
        raise InputError(
            "bankroll episodes need one spot and no other players; "
            "for the risk of a trip, give its hours or trip_rounds"
        )
    if config.others and agent.simulator_policy() is None:
        raise InputError(
            f"{agent.name} plays through the environment, which seats no other players; "
            "the advisors, basic, hilo and strategy files can have them"
        )


def _rounds_to_play(requested: int | None, agents: list[Agent], config: GameConfig) -> int:
    """Return the rounds for each agent. With a bankroll, they are rounded up to whole episodes."""
    default = min(agent.default_rounds for agent in agents)
    if config.bankroll is not None:
        default = min(default, _DEFAULT_BANKROLL_ROUNDS)
    rounds = checks.integer("rounds", default if requested is None else requested, 1, MAX_ROUNDS)
    if config.bankroll is None:
        return rounds
    return math.ceil(rounds / config.max_rounds) * config.max_rounds


def _chunk_size(rounds: int, config: GameConfig) -> int:
    """Return the rounds in a chunk. Results depend on it, so it must not depend on the workers."""
    if config.bankroll is None:
        return min(max(rounds // 64, _MIN_CHUNK_ROUNDS), _MAX_CHUNK_ROUNDS)
    episodes = min(math.ceil(_BANKROLL_CHUNK_ROUNDS / config.max_rounds), _MAX_ENVS)
    return episodes * config.max_rounds


def _needs_segments(start: int, trip_rounds: int | None) -> bool:
    """Return whether the chunk from round `start` must return its segments.

    A segment is a run of consecutive rounds. Trips are resampled from the first `MAX_SEGMENTS`.
    """
    return trip_rounds is not None and start < MAX_SEGMENTS * segment_rounds(trip_rounds)


def _accumulate(sums: Iterable[ChunkSums], accumulators: list[Accumulator]) -> Iterator[int]:
    """Add each agent's sums to its accumulator in turn, and yield the number of chunks done."""
    pending: list[ChunkSums] = []
    for number, agent_sums in enumerate(sums, 1):
        pending.append(agent_sums)
        if len(pending) == len(accumulators):
            # One assignment updates all, so that Ctrl-C leaves every agent with the same rounds.
            accumulators[:] = [
                accumulator.plus(own, pending[0])
                for accumulator, own in zip(accumulators, pending, strict=True)
            ]
            pending = []
            yield number // len(accumulators)


def _regret_plan(
    agents: list[Agent], requested: int | None, rounds: int
) -> tuple[list[Agent], int]:
    """Return the agents whose regret can be measured, and the number of shoes to solve."""
    default = min(max(rounds // 1_000_000, 40), 1000)
    shoes = default if requested is None else requested
    if not (shoes := checks.integer("regret_shoes", shoes, 0, MAX_REGRET_SHOES)):
        return [], 0
    eligible = [agent for agent in agents if not agent.needs_history()]
    if requested and not eligible:
        raise needs_history_error(agents[0])
    return eligible, shoes if eligible else 0


def _shoe_regrets(
    pool: Workers, rules: Rules, agents: list[Agent], shoes: Array, weights: Array
) -> Iterator[dict[Agent, float]]:
    """Solve each shoe, and yield every agent's regret on it times the shoe's weight."""
    jobs = (functools.partial(first_decisions, rules, shoe) for shoe in shoes)
    for weight, solved in zip(weights, pool.run(jobs), strict=True):
        yield {agent: weight * solved.regret(agent.decide(solved.decisions)) for agent in agents}


def _with_regret(evaluation: Evaluation, regrets: list[float]) -> Evaluation:
    if not regrets:
        return evaluation
    error = regret_stderr(evaluation.rules, regrets)
    return dataclasses.replace(evaluation, regret=float(np.mean(regrets)), regret_stderr=error)


@dataclass(frozen=True)
class _Chunk:
    """A job that plays one agent's share of a chunk, and returns its sums.

    It uses the compiled simulator if the agent allows that, and else the vector env. Both deal the
    same shoes, so a policy gets the same results from either.

    Attributes:
        keys: The chunk's random keys, from `chunk_keys`.
        estimates: The control variate's value estimates, or None to leave the luck in.
        trip_rounds: The length of a trip, if this chunk must return its segments.
        stop: Set after Ctrl-C, to end a slow chunk that is running in a thread.
    """

    agent: Agent
    config: GameConfig
    keys: Array
    rounds: int
    estimates: Array | None
    trip_rounds: int | None = None
    stop: threading.Event | None = None

    @property
    def thread_safe(self) -> bool:
        """Whether `Workers.run` may give this job to another thread."""
        return self.agent.thread_safe

    def __call__(self) -> ChunkSums:
        config = self.config
        if config.bankroll is not None:
            results, illegal, chips = self.play_episodes_in_env()
            return chunk_sums(config.rules, results, illegal, tuple(chips.tolist()))
        if (policy := self.agent.simulator_policy()) is None:
            results, illegal = self.play_shoes_in_env()
        else:
            results, illegal = self.play_in_simulator(policy), 0
        sums = chunk_sums(config.rules, results, illegal, seats=config.others + 1)
        if self.trip_rounds:
            return dataclasses.replace(sums, segments=trip_segments(results, self.trip_rounds))
        return sums

    def play_in_simulator(self, policy: Array) -> Array:
        """Return the result of each round, as played by the agent's compiled policy."""
        config = self.config
        return simulate(
            config.rules,
            policy,
            self.keys,
            self.rounds,
            self.agent.bet_ramp(),
            config.count,
            self.estimates,
            others=config.others,
            others_policy=basic_policy(config.rules) if config.others else None,
        )

    def play_shoes_in_env(self) -> tuple[Array, int]:
        """Play one shoe in each env. Return the `ROUND_RESULT`s, and the illegal actions' count."""
        batches, shoes_played, illegal, remaining = [], 0, 0, self.rounds
        while remaining > 0:
            shoes_needed = _SHOE_MARGIN * remaining / rounds_per_shoe(self.config.rules)
            envs = self._new_envs(min(math.ceil(shoes_needed), _MAX_ENVS))
            start_shoes(envs.tables, self.keys[0], shoes_played)
            results, illegal_by_round = self._play_episodes(envs, remaining)
            results["shoe"] += shoes_played
            batches.append(results[:remaining])
            illegal += int(illegal_by_round[:remaining].sum())
            shoes_played += len(envs.tables)
            remaining -= len(results)
        return np.concatenate(batches).astype(ROUND_RESULT), illegal

    def play_episodes_in_env(self) -> tuple[Array, int, Array]:
        """Play one bankroll episode in each env. Also return the chips that each ends with."""
        envs = self._new_envs(self.rounds // self.config.max_rounds)
        start_independent_shoes(envs.tables, self.keys[0])
        results, illegal_by_round = self._play_episodes(envs, self.config.max_rounds)
        return results, int(illegal_by_round.sum()), envs.tables["seats"]["chips"][:, 0] / CHIP

    def _new_envs(self, num_envs: int) -> EnvCore:
        config, layout = self.config, self.agent.layout
        envs = EnvCore(
            num_envs,
            1,
            rules=config.rules,
            bets=self.agent.bets,
            observe=layout.observe,
            episode="shoe" if config.bankroll is None else "bankroll",
            bankroll=config.bankroll,
            count=config.count,
            show_rules=layout.show_rules,
            version=1,
        )
        if self.estimates is not None:
            envs.rule_sets.estimates = self.estimates.copy().view(ESTIMATE_TABLE)
        return envs

    def _play_episodes(self, envs: EnvCore, max_rounds: int) -> tuple[Array, Array]:
        """Play each env's episode to its end, or for `max_rounds`.

        Returns:
            The `ROUND_RESULT`s, env by env, with the env's index as their `shoe`, and the number
            of illegal actions in each round.
        """
        num_envs, episodes = len(envs.tables), envs.episode_states
        shoe_numbers = envs.tables["shoe"]["number"]
        bet_by_action = dataclasses.replace(self.config, bets=self.agent.bets).bet_by_action()
        active, state, new_shoe = np.arange(num_envs), None, np.ones(num_envs, bool)
        observations, infos = envs.reset_selected(new_shoe)
        current, current_illegal = np.zeros(num_envs, ROUND_RESULT), np.zeros(num_envs, np.int64)
        current["shoe"], current["spots"] = active, 1
        finished, finished_illegal = [], []
        while len(active):
            if self.stop and self.stop.is_set():
                raise CancelledError
            # A recurrent policy's state has a row for every env, so it is shown finished ones too.
            shown = np.arange(num_envs) if self.agent.recurrent else active
            masks = infos["action_mask"].astype(bool)
            chosen, state = self.agent.predict(
                observations[shown], state, new_shoe[shown], action_masks=masks[shown]
            )
            actions = np.full(num_envs, NO_OP, np.int64)
            actions[active] = chosen[active] if self.agent.recurrent else chosen

            betting = active[infos["phase"][active] == BETTING]
            is_legal = masks[betting, actions[betting]]
            current["bet"][betting] = bet_by_action[actions[betting] * is_legal]
            current["true_count"][betting] = np.floor(infos["true_count"][betting].clip(-99, 99))

            rounds_before, shoe_numbers_before = episodes["rounds"].copy(), shoe_numbers.copy()
            observations, rewards, terminated, _, infos = envs.advance(actions)
            new_shoe = shoe_numbers != shoe_numbers_before
            current_illegal[active] += infos["illegal_action"][active]

            settled = np.flatnonzero(episodes["rounds"] > rounds_before)
            bets = current["bet"][settled]
            current["won"][settled] = np.rint(rewards[settled] * CHIP / np.maximum(bets, 1))
            current["luck"][settled] = np.where(bets, episodes["luck"][settled], 0)
            finished.append(current[settled])
            finished_illegal.append(current_illegal[settled])
            current_illegal[settled] = 0
            active = active[~terminated[active] & (episodes["rounds"][active] < max_rounds)]
        results = np.concatenate(finished)
        order = results["shoe"].argsort(kind="stable")
        return results[order], np.concatenate(finished_illegal)[order]
