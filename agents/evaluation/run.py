"""`evaluate`: playing agents on the same shoes, in seeded chunks that can run anywhere."""

import dataclasses
import functools
import itertools
import math
import threading
from collections.abc import Iterable
from typing import Any, overload

from agents.evaluation.chunks import MAX_ENVS, Chunk, plays_whole_shoes
from agents.evaluation.regret import (
    first_decisions,
    regret_from_rounds,
    regret_from_shoes,
    sample_regret_shoes,
)
from agents.evaluation.results import Evaluation
from agents.evaluation.statistics import Accumulator
from agents.evaluation.trips import MAX_KEPT_ROUNDS
from agents.policies.agent import Agent
from agents.policies.language import AskError, TextAgent
from agents.registry import load_agents, open_agents
from agents.simulator.run import Stream, chunk_keys
from agents.workers import ClusterLostError, Progress, Workers, open_workers
from bjenv import checks
from bjenv.checks import InputError
from bjenv.config import GameConfig
from bjenv.engine.state import MAX_SEATS
from bjenv.envs.observation import SIZES, ObservationLayout
from bjenv.game.counting import CountLike
from bjenv.game.rules import RulesLike
from bjenv.solver.deals import basic_value_estimates

MAX_ROUNDS, MAX_TRIP_ROUNDS, MAX_REGRET_SHOES = 10**13, 10**6, 100_000
_MIN_CHUNK_ROUNDS, _EFFICIENT_CHUNK_ROUNDS, _MAX_CHUNK_ROUNDS = 256, 1 << 14, 1 << 18
_MIN_WHOLE_SHOES_CHUNK_ROUNDS = 1 << 15  # so that rounding up to whole shoes adds few rounds
# Episodes with a bankroll run in the vector env, which is slower than the simulator, so there are
# fewer rounds by default. Their chunks are large, as a step costs about the same for any batch.
_DEFAULT_BANKROLL_ROUNDS, _BANKROLL_CHUNK_ROUNDS = 1_000_000, 1 << 21
_ROUNDS_PER_REGRET_SHOE = 500  # solving this many first moves takes about as long as a whole shoe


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
    task: str | None = None,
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
            200,000 for your own policy, 500 for a language model whose prompts seldom repeat, and
            100 for `exact`. With a bankroll, the default is at most 1 million, and the rounds are
            rounded up to whole episodes.
        bets: The amounts that may be bet. Without an agent's own, the default is 1 to 8. A
            strategy file with a bet ramp keeps its own amounts unless this is given.
        seed: The seed of the shoes. Training never uses the same shoes, whatever its seed.
        workers: The number of threads, or of local Dask workers. The default is one per core.
        cluster: To run on Dask: "local", a scheduler's address or a `distributed.Client`.
        regret_shoes: The number of shoes that are solved exactly to measure the regret. The default
            is one per million rounds, from 40 to 1,000, and 0 skips the regret. For a policy with
            a memory, and for a function unless this is given, about 500 of the first moves that it
            really made are solved in place of each shoe.
        count: The counting system of `by_true_count`, and of your own policy's observations. An
            agent that plays by another count is refused.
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
        trip_rounds: The rounds in one visit to a casino, for `Evaluation.trip`. They cannot be
            combined with a bankroll.
        task: The name or id of a benchmark task, such as "bet". It sets the game and what your own
            policy observes, and an option that would change those is refused. The result then has
            the `task_return`. For "memory" and "transfer", the rounds are rounded to whole shoes.

    Returns:
        An `Evaluation`, or a list of them if `agent` is a list or a tuple.

    Raises:
        EvaluationInterrupted: On Ctrl-C. It holds the results so far.
        ClusterLostError: If the Dask scheduler stops. It holds the results so far.
        agents.text.AskError: If a language model fails. It holds the results so far.

    Example:
        >>> hilo, basic = agents.evaluate(["hilo", "basic"], "vegas", rounds=1_000_000)
        >>> hilo.score > 0 > basic.score
        True
    """
    is_list = isinstance(agent, list | tuple)
    seed = checks.integer("seed", seed, 0)
    sources = open_agents(list(agent) if is_list else [agent], seed, observe, show_rules, task)
    agents, config = load_agents(
        sources,
        task=task,
        rules=rules,
        bets=bets,
        count=count,
        episode=episode,
        bankroll=bankroll,
        max_rounds=max_rounds,
    )
    results = evaluate_agents(
        agents,
        config,
        rounds=rounds,
        seed=seed,
        workers=workers,
        cluster=cluster,
        regret_shoes=regret_shoes,
        progress=progress,
        raw=raw,
        others=others,
        trip_rounds=trip_rounds,
    )
    return results if is_list else results[0]


def evaluate_agents(
    agents: list[Agent],
    config: GameConfig,
    *,
    rounds: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: Any = None,
    regret_shoes: int | None = None,
    progress: Progress | None = None,
    raw: bool = False,
    others: int = 0,
    trip_rounds: int | None = None,
) -> list[Evaluation]:
    """Evaluate the agents and the game that `load_agents` returned, with `evaluate`'s options."""
    others = checks.integer("others", others, 0, MAX_SEATS - 1)
    if trip_rounds is not None:
        trip_rounds = checks.integer("a trip's rounds", trip_rounds, 1, MAX_TRIP_ROUNDS)
        if config.bankroll is not None:
            raise InputError(
                "a trip cannot be combined with bankroll episodes, which already measure ruin"
            )
    at_tables = [tuple(each.at_table(r, each.bets) for r in config.tables) for each in agents]
    for each in itertools.chain.from_iterable(at_tables):
        each.bet_ramp()  # fits the ramp once, so that each worker need not
        _check_seats(each, config, others)
    rounds = _rounds_to_play(rounds, agents, config)
    regrets = _Regrets(at_tables, regret_shoes, rounds)
    raw = checks.boolean("raw", raw)
    estimates = tuple(None if raw else basic_value_estimates(r) for r in config.tables)
    report = progress or (lambda stage, done, total: None)

    accumulators = [Accumulator() for _ in agents]

    def result_of(index: int, table: int | None = None) -> Evaluation:
        """Return an agent's results so far, overall or at one of several tables."""
        agent, own, baseline = agents[index], accumulators[index], accumulators[0]
        game = dataclasses.replace(config, bets=agent.bets)
        if table is not None:
            own, baseline = own.by_table[table], baseline.by_table[table]
            game = dataclasses.replace(game, tables=(config.tables[table],))
        regret, error = regrets.of(index, own, table)
        usage = agent.usage if isinstance(agent, TextAgent) and table is None else None
        return dataclasses.replace(
            own.evaluation(agent.name, game, seed, raw, baseline, trip_rounds, others),
            regret=regret,
            regret_stderr=error,
            privileged=config.task is not None and _is_privileged(agent, config),
            training_rewards=agent.training_rewards,
            prompts=usage.prompts if usage else None,
            unreadable_share=usage.unreadable_share if usage else None,
            by_table=tuple(result_of(index, each) for each in range(len(own.by_table))),
        )

    def results_so_far() -> list[Evaluation]:
        return [result_of(index) for index in range(len(agents)) if accumulators[index].rounds]

    stop = threading.Event()
    try:
        with open_workers(workers, cluster) as pool:
            if pool.remote and any(isinstance(agent, TextAgent) for agent in agents):
                raise InputError("a cluster's workers cannot share a text policy's replies")
            chunk_size = _chunk_size(rounds, config)
            chunks = (
                Chunk(
                    agents=each,
                    config=config,
                    keys=chunk_keys(Stream.EVALUATION, seed, start // chunk_size),
                    rounds=min(chunk_size, rounds - start),
                    estimates=estimates,
                    others=others,
                    regret_share=share,
                    keeps_rounds=trip_rounds is not None and start < MAX_KEPT_ROUNDS,
                    stop=None if pool.remote else stop,
                )
                for start in range(0, rounds, chunk_size)
                for each, share in zip(at_tables, regrets.shares, strict=True)
            )
            sums = pool.run(chunks)
            try:
                report("Playing", 0, rounds)
                for start in range(0, rounds, chunk_size):
                    by_agent = list(itertools.islice(sums, len(agents)))
                    # One assignment updates all, so Ctrl-C leaves every agent with the same rounds.
                    accumulators = [
                        accumulator.plus(own, by_agent[0])
                        for accumulator, own in zip(accumulators, by_agent, strict=True)
                    ]
                    report("Playing", min(start + chunk_size, rounds), rounds)
                regrets.solve_shoes(pool, seed, report)
            finally:
                stop.set()
                sums.close()  # cancels the chunks that have not begun
    except KeyboardInterrupt:
        raise EvaluationInterrupted(results_so_far()) from None
    except (AskError, ClusterLostError) as error:
        error.results = results_so_far()
        raise
    return results_so_far()


def _check_seats(agent: Agent, config: GameConfig, others: int) -> None:
    """Raise if the game needs more seats than the table has, or than the one-seat env has."""
    spots = agent.bet_ramp().spots
    max_spots = 1 if spots is None else int(spots.max())
    if others + max_spots > MAX_SEATS:
        raise InputError(
            f"a table has {MAX_SEATS} seats, too few for {others} others "
            f"and {agent.name}'s {max_spots} spots"
        )
    if config.task and others:
        raise InputError(f"others would change the {config.task} task, which has one seat")
    if config.task and max_spots > 1:
        raise InputError(
            f"{agent.name} plays {max_spots} spots, but the {config.task} task has one"
        )
    if config.bankroll is not None and others + max_spots > 1:
        raise InputError(
            "bankroll episodes need one spot and no other players; "
            "for the risk of a trip, give its hours or trip_rounds"
        )
    if others and agent.simulator_policy() is None:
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
        least = _MIN_WHOLE_SHOES_CHUNK_ROUNDS if plays_whole_shoes(config) else _MIN_CHUNK_ROUNDS
        # A step of the vector env has a fixed cost, so a short run has fewer chunks.
        least = max(least, min(rounds // 8, _EFFICIENT_CHUNK_ROUNDS))
        return min(max(rounds // 64, least), _MAX_CHUNK_ROUNDS)
    episodes = min(math.ceil(_BANKROLL_CHUNK_ROUNDS / config.max_rounds), MAX_ENVS)
    return episodes * config.max_rounds


def _is_privileged(agent: Agent, task: GameConfig) -> bool:
    """Return whether an agent observes more than the task shows."""
    if agent.layout.observe == "cards":
        return task.observe != "cards"
    return SIZES[agent.min_observe] > ObservationLayout(task.observe).shared_size


class _Regrets:
    """The regret of each agent of an evaluation, by whichever of the two methods suits it.

    `agents` holds each agent as it plays at each table.
    """

    def __init__(
        self, agents: list[tuple[Agent, ...]], requested_shoes: int | None, rounds: int
    ) -> None:
        default = min(max(rounds // 1_000_000, 40), 1000)
        shoes = default if requested_shoes is None else requested_shoes
        self._shoes = checks.integer("regret_shoes", shoes, 0, MAX_REGRET_SHOES)
        self._agents = agents
        self._tables = [agent.rules for agent in agents[0]]
        spares_calls = requested_shoes is None
        share = min(self._shoes * _ROUNDS_PER_REGRET_SHOE / rounds, 1)
        # For each agent, the share of its rounds whose first move is solved. It is 0 for one that
        # is asked about every deal from some shoes instead.
        self.shares = [
            share
            if share and ((spares_calls and agent.pays_for_each_decision) or agent.needs_history())
            else 0
            for agent, *_ in agents
        ]
        # For each table and each solved shoe, the weighted regret of each agent, by its index.
        self._solved: list[list[dict[int, float]]] = [[] for _ in self._tables]

    def solve_shoes(self, pool: Workers, seed: int, report: Progress) -> None:
        """Solve a sample of each table's shoes, and ask the agents about every deal from them."""
        asked = [index for index, share in enumerate(self.shares) if not share]
        if not (self._shoes and asked):
            return
        for table, (rules, solved) in enumerate(zip(self._tables, self._solved, strict=True)):
            shoes, weights = sample_regret_shoes(rules, self._shoes, seed)
            jobs = (functools.partial(first_decisions, rules, shoe) for shoe in shoes)
            for weight, deals in zip(weights, pool.run(jobs), strict=True):
                moves = {i: self._agents[i][table].decide(deals.decisions) for i in asked}
                solved.append({i: weight * deals.regret(moves[i]) for i in asked})
                done = table * len(shoes) + len(solved)
                report("Solving shoes", done, len(self._tables) * len(shoes))

    def of(
        self, index: int, accumulator: Accumulator, table: int | None
    ) -> tuple[float | None, float | None]:
        """Return an agent's regret so far and its standard error. Each is None if it is unknown."""
        if self.shares[index]:
            return regret_from_rounds(accumulator.regrets)
        chosen = slice(None) if table is None else slice(table, table + 1)
        if not all(self._solved[chosen]):
            return None, None
        by_table = [[shoe[index] for shoe in solved] for solved in self._solved[chosen]]
        return regret_from_shoes(self._tables[chosen], by_table)
