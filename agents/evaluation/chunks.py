"""A chunk of an evaluation: the job that plays one agent's rounds, in the simulator or the env."""

import dataclasses
import math
import threading
from concurrent.futures import CancelledError
from dataclasses import dataclass

import numpy as np

from agents.evaluation.regret import FIRST_MOVE, move_costs, record_first_moves, sums_by_shoe
from agents.evaluation.statistics import ChunkSums, chunk_sums
from agents.policies.agent import Agent
from agents.policies.config import GameConfig
from agents.simulator.kernel import ROUND_RESULT
from agents.simulator.run import simulate, start_independent_shoes, start_shoes
from agents.strategy.agent import basic_policy
from bjenv.engine.jit import Array
from bjenv.engine.luck import ESTIMATE_TABLE
from bjenv.engine.state import BETTING, CHIP, PLAYING, record
from bjenv.envs.core import EnvCore
from bjenv.envs.episode import NO_OP
from bjenv.game.shoes import cut_card, rounds_per_shoe

MAX_ENVS = 4096
_SHOE_MARGIN = 1.03  # dealing a few shoes too many costs less than a second, tiny batch
_MIN_CARDS_PER_ROUND = 4
_MIN_BANKROLL_ENVS = 250

# A round that was played in the env. Its first move is recorded only if that measures the regret.
_ENV_ROUND = record(result=ROUND_RESULT, illegal_actions="i4", first_move=FIRST_MOVE)


def plays_whole_shoes(config: GameConfig) -> bool:
    """Return whether a chunk must be a number of whole shoes, and not an exact number of rounds.

    That is so if an episode is a shoe, or if there are several tables. The env draws a table for
    each shoe, so the tables have equal numbers of shoes, and those with longer shoes weigh more.
    """
    return len(config.tables) > 1 or (config.task is not None and config.task.episode == "shoe")


@dataclass(frozen=True)
class Chunk:
    """A job that plays one agent's share of a chunk, and returns its sums.

    It uses the compiled simulator if the agent allows that, and else the vector env. Both deal the
    same shoes, so a policy gets the same results from either.

    Attributes:
        agents: The agent, as it plays at each of the config's tables.
        keys: The chunk's random keys, from `chunk_keys`.
        estimates: The control variate's value estimates for each table. None leaves the luck in.
        regret_share: The share of the rounds whose first move is solved, to measure the regret.
        keeps_rounds: Whether the result of each round is returned too, for drawing trips from.
        stop: Set after Ctrl-C, to end a slow chunk that is running in a thread.
    """

    agents: tuple[Agent, ...]
    config: GameConfig
    keys: Array
    rounds: int
    estimates: tuple[Array | None, ...]
    regret_share: float = 0
    keeps_rounds: bool = False
    stop: threading.Event | None = None

    @property
    def thread_safe(self) -> bool:
        """Whether `Workers.run` may give this job to another thread."""
        return self.agents[0].thread_safe

    def __call__(self) -> ChunkSums:
        config = self.config
        rounds_per_set = sum(rounds_per_shoe(rules, config.others + 1) for rules in config.tables)
        shoes = math.ceil(self.rounds / rounds_per_set) if plays_whole_shoes(config) else None
        tables = [
            TableRun(self, agent, estimates, shoes)
            for agent, estimates in zip(self.agents, self.estimates, strict=True)
        ]
        results, *others = (table.play() for table in tables)
        if others:  # a block of shoes then has its share of every table
            results = np.concatenate([results, *others])
            results = results[results["shoe"].argsort(kind="stable")]
        final_chips = tables[0].final_chips
        sums = chunk_sums(
            results,
            shoes or len(final_chips) or len(results) / rounds_per_set,
            sum(table.illegal_actions for table in tables),
            final_chips,
        )
        return dataclasses.replace(
            sums,
            results=results if self.keeps_rounds else None,
            regrets=np.concatenate([table.regrets for table in tables]),
        )


class TableRun:
    """The rounds of a chunk at one table.

    Args:
        chunk: The chunk.
        agent: The agent at this table.
        estimates: The table's value estimates, if the luck is taken out.
        shoes: The number of whole shoes to play, or None to play the chunk's number of rounds.

    Attributes:
        illegal_actions: The number of illegal actions.
        final_chips: The chips at the end of each episode, if there is a bankroll.
        regrets: The `sums_by_shoe` of the first moves that were solved.
    """

    def __init__(
        self, chunk: Chunk, agent: Agent, estimates: Array | None, shoes: int | None = None
    ) -> None:
        self._chunk, self._config, self._agent = chunk, chunk.config, agent
        self._estimates, self._shoes = estimates, shoes
        self._max_rounds = chunk.rounds
        if shoes:
            self._max_rounds = shoes * (cut_card(agent.rules) // _MIN_CARDS_PER_ROUND + 1)
        self.illegal_actions = 0
        self.final_chips: tuple[float, ...] = ()
        self.regrets = sums_by_shoe(np.zeros(0), np.zeros(0, int))

    def play(self) -> Array:
        """Play the rounds, and return their `ROUND_RESULT`s."""
        policy = self._agent.simulator_policy() if self._config.bankroll is None else None
        return self.play_in_env() if policy is None else self._play_in_simulator(policy)

    def play_in_env(self) -> Array:
        """Play the rounds in the vector env, even if the simulator could."""
        rounds = self._play_shoes() if self._config.bankroll is None else self._play_bankrolls()
        self.illegal_actions = int(rounds["illegal_actions"].sum())
        if share := self._chunk.regret_share:
            is_drawn = np.random.default_rng(self._chunk.keys[1]).random(len(rounds)) < share
            sample = rounds[is_drawn & (rounds["result"]["bet"] > 0)]
            costs = move_costs(self._agent.rules, sample["first_move"])
            self.regrets = sums_by_shoe(costs, sample["result"]["shoe"])
        return rounds["result"].astype(ROUND_RESULT)

    def _play_in_simulator(self, policy: Array) -> Array:
        config, rules = self._config, self._agent.rules
        results = simulate(
            rules,
            policy,
            self._chunk.keys,
            self._max_rounds,
            self._agent.bet_ramp(),
            config.count,
            self._estimates,
            others=config.others,
            others_policy=basic_policy(rules) if config.others else None,
        )
        return results[results["shoe"] < self._shoes] if self._shoes else results

    def _play_shoes(self) -> Array:
        """Play one shoe in each env, in as many batches as it takes."""
        batches, shoes_played, remaining = [], 0, self._max_rounds
        while remaining > 0 and shoes_played != self._shoes:
            if self._shoes:
                shoes_needed = self._shoes - shoes_played
            else:
                rounds_needed = _SHOE_MARGIN * remaining
                shoes_needed = math.ceil(rounds_needed / rounds_per_shoe(self._agent.rules))
            envs = self._new_envs(min(shoes_needed, MAX_ENVS))
            start_shoes(envs.tables, self._chunk.keys[0], shoes_played)
            rounds = self._play_episodes(envs, remaining)
            rounds["result"]["shoe"] += shoes_played
            batches.append(rounds[:remaining])
            shoes_played += len(envs.tables)
            remaining -= len(rounds)
        return np.concatenate(batches)

    def _play_bankrolls(self) -> Array:
        """Play bankroll episodes, and number them in place of the shoes.

        In a loop over a task's env, an episode goes on with the shoe of the last one, which wins a
        counter about 0.3 chips more than a fresh shoe. So for a task, each env plays several in a
        row, as far as that leaves the batch large enough to be fast.
        """
        episodes = self._max_rounds // self._config.max_rounds
        in_a_row = max(episodes // _MIN_BANKROLL_ENVS, 1) if self._config.task else 1
        envs = self._new_envs(math.ceil(episodes / in_a_row))
        start_independent_shoes(envs.tables, self._chunk.keys[0])
        batches, chips = [], []
        for first in range(0, episodes, len(envs.tables)):
            batches.append(self._play_episodes(envs, self._config.max_rounds))
            batches[-1]["result"]["shoe"] += first
            chips += (envs.tables["seats"]["chips"][:, 0] / CHIP).tolist()
        self.final_chips = tuple(chips[:episodes])
        rounds = np.concatenate(batches)
        return rounds[: np.searchsorted(rounds["result"]["shoe"], episodes)]

    def _new_envs(self, num_envs: int) -> EnvCore:
        config, agent = self._config, self._agent
        envs = EnvCore(
            num_envs,
            1,
            rules=agent.rules,
            bets=agent.bets,
            observe=agent.layout.observe,
            episode="shoe" if config.bankroll is None else "bankroll",
            bankroll=config.bankroll,
            count=config.count,
            show_rules=agent.layout.show_rules,
            version=1,
        )
        if self._estimates is not None:
            envs.rule_sets.estimates = self._estimates.copy().view(ESTIMATE_TABLE)
        return envs

    def _play_episodes(self, envs: EnvCore, max_rounds: int) -> Array:
        """Play each env's episode to its end, or for `max_rounds`.

        Returns:
            The `_ENV_ROUND`s, env by env, with the env's index as their `shoe`.
        """
        agent, task, stop = self._agent, self._config.task, self._chunk.stop
        num_envs, episodes = len(envs.tables), envs.episode_states
        # A recurrent policy's state is reset whenever this number changes: with each episode of a
        # task, as in the task's own env, and otherwise with each shoe.
        counter = envs.tables["shoe"]["number"]
        if task:
            counter = episodes["rounds"] if task.episode == "round" else np.zeros(num_envs)
        bet_by_action = dataclasses.replace(self._config, bets=agent.bets).bet_by_action()
        active, state, starts = np.arange(num_envs), None, np.ones(num_envs, bool)
        observations, infos = envs.reset_selected(starts)
        current = np.zeros(num_envs, _ENV_ROUND)
        results, first_moves = current["result"], current["first_move"]
        results["shoe"], results["spots"] = active, 1
        finished = []
        while len(active):
            if stop and stop.is_set():
                raise CancelledError
            # A recurrent policy's state has a row for every env, so it is shown finished ones too.
            shown = np.arange(num_envs) if agent.recurrent else active
            masks = infos["action_mask"].astype(bool)
            chosen, state = agent.predict(
                observations[shown], state, starts[shown], action_masks=masks[shown]
            )
            actions = np.full(num_envs, NO_OP, np.int64)
            actions[active] = chosen[active] if agent.recurrent else chosen

            betting = active[infos["phase"][active] == BETTING]
            is_legal = masks[betting, actions[betting]]
            results["bet"][betting] = bet_by_action[actions[betting] * is_legal]
            results["true_count"][betting] = np.floor(infos["true_count"][betting].clip(-99, 99))
            if self._chunk.regret_share:
                playing = active[infos["phase"][active] == PLAYING]
                record_first_moves(first_moves, envs.tables, playing, actions)

            rounds_before, counter_before = episodes["rounds"].copy(), counter.copy()
            observations, rewards, terminated, _, infos = envs.advance(actions)
            starts = counter != counter_before
            current["illegal_actions"][active] += infos["illegal_action"][active]

            settled = np.flatnonzero(episodes["rounds"] > rounds_before)
            bets = results["bet"][settled]
            results["won"][settled] = np.rint(rewards[settled] * CHIP / np.maximum(bets, 1))
            results["luck"][settled] = np.where(bets, episodes["luck"][settled], 0)
            finished.append(current.take(settled))
            current["illegal_actions"][settled] = first_moves["legal"][settled] = 0
            active = active[~terminated[active] & (episodes["rounds"][active] < max_rounds)]
        rounds = np.concatenate(finished)
        return rounds.take(rounds["result"]["shoe"].argsort(kind="stable"))
