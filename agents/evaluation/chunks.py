"""A chunk of an evaluation: the job that plays one agent's rounds, in the simulator or the env."""

import dataclasses
import math
import threading
from concurrent.futures import CancelledError
from dataclasses import dataclass

import numpy as np

from agents.evaluation.regret import FIRST_MOVE, move_costs, record_first_moves, sums_by_shoe
from agents.evaluation.statistics import ChunkSums, chunk_sums, combined_sums
from agents.policies.agent import Agent
from agents.policies.decisions import bet_by_action
from agents.policies.language import TextAgent
from agents.simulator.kernel import ROUND_RESULT
from agents.simulator.run import simulate, start_shoes
from agents.strategy.agent import basic_policy
from bjenv.config import GameConfig
from bjenv.engine.count import true_count
from bjenv.engine.jit import Array
from bjenv.engine.state import BETTING, CHIP, PLAYING, record
from bjenv.envs.control_variate import ControlVariate
from bjenv.envs.core import EnvCore
from bjenv.envs.episode import NO_OP
from bjenv.game.counting import CountingSystem
from bjenv.game.shoes import cut_card, rounds_per_shoe

MAX_ENVS = 4096
_SHOE_MARGIN = 1.03  # dealing a few shoes too many costs less than a second, tiny batch
_MIN_CARDS_PER_ROUND = 4

# A round that was played in the env. Its first move is recorded only if that measures the regret.
_ENV_ROUND = record(result=ROUND_RESULT, illegal_actions="i4", first_move=FIRST_MOVE)


def plays_whole_shoes(config: GameConfig) -> bool:
    """Return whether a chunk must be a number of whole shoes, and not an exact number of rounds.

    That is so if an episode is a shoe, or if there are several tables. The env draws a table for
    each shoe, so the tables have equal numbers of shoes, and those with longer shoes weigh more.
    """
    return len(config.tables) > 1 or config.episode == "shoe"


@dataclass(frozen=True)
class Chunk:
    """A job that plays one agent's share of a chunk, and returns its sums.

    It uses the compiled simulator if the agent allows that, and else the vector env. Both deal the
    same shoes, so a policy gets the same results from either.
    """

    agents: tuple[Agent, ...]  # the agent, as it plays at each of the game's tables
    config: GameConfig
    keys: Array  # from `chunk_keys`
    rounds: int
    estimates: tuple[Array | None, ...]  # each table's control variate; None leaves the luck in
    others: int = 0  # the basic-strategy players who act first
    regret_share: float = 0  # the share of the rounds whose first move is solved
    keeps_rounds: bool = False  # whether each round's result is returned too, to draw trips from
    stop: threading.Event | None = None  # set after Ctrl-C, to end a slow chunk in a thread

    @property
    def thread_safe(self) -> bool:
        """Whether `Workers.run` may give this job to another thread."""
        return self.agents[0].thread_safe

    def __call__(self) -> ChunkSums:
        rounds_per_set = sum(rounds_per_shoe(r, self.others + 1) for r in self.config.tables)
        shoes = math.ceil(self.rounds / rounds_per_set) if plays_whole_shoes(self.config) else None
        runs = [
            TableRun(self, agent, estimates, shoes)
            for agent, estimates in zip(self.agents, self.estimates, strict=True)
        ]
        results = [run.play() for run in runs]
        by_table = []
        for run, own in zip(runs, results, strict=True):
            sums = chunk_sums(own, shoes or len(run.final_chips) or len(own) / rounds_per_set)
            by_table.append(
                dataclasses.replace(
                    sums,
                    illegal_actions=run.illegal_actions,
                    final_chips=run.final_chips,
                    results=own if self.keeps_rounds else None,
                    regrets=run.regrets,
                )
            )
        return by_table[0] if len(by_table) == 1 else combined_sums(by_table)


class TableRun:
    """The rounds of a chunk at one table: a number of whole `shoes`, or else the chunk's rounds."""

    def __init__(
        self, chunk: Chunk, agent: Agent, estimates: Array | None, shoes: int | None = None
    ) -> None:
        self._chunk, self._config, self._agent = chunk, chunk.config, agent
        self._estimates, self._shoes = estimates, shoes
        self._rng = np.random.default_rng(chunk.keys[1])
        self._max_rounds, self._skipped = chunk.rounds, 0
        if shoes:
            self._max_rounds = shoes * (cut_card(agent.rules) // _MIN_CARDS_PER_ROUND + 1)
        elif chunk.config.bankroll is None:
            # A chunk ends in the middle of a shoe. Unless it begins in the middle of one too, it
            # has too few of the late rounds, from which a counter wins.
            length = rounds_per_shoe(agent.rules, chunk.others + 1)
            self._skipped = int(self._rng.random() * length)
            self._max_rounds += self._skipped
        self.illegal_actions = 0
        self.final_chips: tuple[float, ...] = ()  # of each episode, if there is a bankroll
        self.regrets = sums_by_shoe(np.zeros(0), np.zeros(0, int))  # of the moves that were solved

    def play(self) -> Array:
        """Play the rounds, and return their `ROUND_RESULT`s."""
        policy = self._agent.simulator_policy() if self._config.bankroll is None else None
        return self.play_in_env() if policy is None else self._play_in_simulator(policy)

    def play_in_env(self) -> Array:
        """Play the rounds in the vector env, even if the simulator could."""
        rounds = self._play_shoes() if self._config.bankroll is None else self._play_bankrolls()
        rounds = rounds[self._skipped :]
        self.illegal_actions = int(rounds["illegal_actions"].sum())
        if share := self._chunk.regret_share:
            is_drawn = self._rng.random(len(rounds)) < share
            sample = rounds[is_drawn & (rounds["result"]["bet"] > 0)]
            costs = move_costs(self._agent.rules, sample["first_move"])
            self.regrets = sums_by_shoe(costs, sample["result"]["shoe"])
        return rounds["result"].astype(ROUND_RESULT)

    def _play_in_simulator(self, policy: Array) -> Array:
        others, rules = self._chunk.others, self._agent.rules
        results = simulate(
            rules,
            policy,
            self._chunk.keys,
            self._max_rounds,
            self._agent.bet_ramp(),
            self._config.count,
            self._estimates,
            others=others,
            others_policy=basic_policy(rules) if others else None,
        )
        return results[results["shoe"] < self._shoes] if self._shoes else results[self._skipped :]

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
        """Play a bankroll episode in each env.

        Each begins at the top of a shoe, as a trip does. But a task is scored as a loop over its
        env would be, where an episode goes on with the shoe of the one before.
        """
        envs = self._new_envs(self._max_rounds // self._config.max_rounds)
        envs.reseed(np.arange(len(envs.tables)), self._rng, midway=self._config.task is not None)
        return self._play_episodes(envs, self._config.max_rounds)

    def _new_envs(self, num_envs: int) -> EnvCore:
        agent = self._agent
        game = dataclasses.replace(
            self._config,
            tables=(agent.rules,),
            bets=agent.bets,
            count=agent.observed_count,
            episode="shoe" if self._config.bankroll is None else "bankroll",
            risk_aversion=0,  # the statistics apply it
            **dataclasses.asdict(agent.layout),
        )
        envs = EnvCore(game, num_envs)
        if self._estimates is not None:
            envs.control_variate = ControlVariate()
            envs.control_variate.set_estimates(self._estimates)
        return envs

    def _play_episodes(self, envs: EnvCore, max_rounds: int) -> Array:
        """Play each env's episode to its end, or for `max_rounds`.

        Returns:
            The `_ENV_ROUND`s, env by env, with the env's index as their `shoe`.
        """
        agent, config, stop = self._agent, self._config, self._chunk.stop
        num_envs, episodes = len(envs.tables), envs.episode_states
        shoe_numbers = envs.tables["shoe"]["number"]
        amounts, has_own_count = bet_by_action(agent.bets), agent.observed_count != config.count
        active, state, starts = np.arange(num_envs), None, np.ones(num_envs, bool)
        observations, infos = envs.reset_selected(starts)
        current = np.zeros(num_envs, _ENV_ROUND)
        results, first_moves = current["result"], current["first_move"]
        results["shoe"], results["spots"] = active, 1
        finished, final_chips = [], np.zeros(num_envs)
        while len(active):
            if stop and stop.is_set():
                raise CancelledError
            # A recurrent policy's state has a row for every env. So those that have finished play
            # on, in episodes that are not counted.
            shown = np.arange(num_envs) if agent.recurrent else active
            masks = infos["action_mask"].astype(bool)
            if isinstance(agent, TextAgent):  # it is not asked where it has no choice
                idle = np.setdiff1d(shown, active)
                masks[idle] &= masks[idle].cumsum(axis=1) == 1
            actions = np.full(num_envs, NO_OP, np.int64)
            actions[shown], state = agent.predict(
                observations[shown], state, starts[shown], action_masks=masks[shown]
            )

            betting = active[infos["phase"][active] == BETTING]
            results["bet"][betting] = amounts[actions[betting] * masks[betting, actions[betting]]]
            true_counts = infos["true_count"][betting]
            if has_own_count:
                true_counts = _true_counts(envs.tables["shoe"][betting], config.count)
            results["true_count"][betting] = np.floor(true_counts.clip(-99, 99))
            if self._chunk.regret_share:
                playing = active[infos["phase"][active] == PLAYING]
                record_first_moves(first_moves, envs.tables, playing, actions)

            rounds_before, shoes_before = episodes["rounds"].copy(), shoe_numbers.copy()
            observations, rewards, terminated, truncated, infos = envs.advance(actions)
            current["illegal_actions"][active] += infos["illegal_action"][active]

            has_settled = episodes["rounds"] > rounds_before
            settled = active[has_settled[active]]
            bets = results["bet"][settled]
            results["won"][settled] = np.rint(rewards[settled] * CHIP / np.maximum(bets, 1))
            results["luck"][settled] = np.where(bets, episodes["luck"][settled], 0)
            finished.append(current.take(settled))
            current["illegal_actions"][settled] = first_moves["legal"][settled] = 0

            ended = terminated | truncated
            if (is_over := (ended | (episodes["rounds"] >= max_rounds))[active]).any():
                over, active = active[is_over], active[~is_over]
                final_chips[over] = envs.tables["seats"]["chips"][over, 0] / CHIP
            if agent.recurrent:
                observations, infos = envs.reset_selected(ended)
                # Its state is reset with each episode of a task, and otherwise with each shoe.
                starts = shoe_numbers != shoes_before
                if config.task:
                    starts = has_settled if config.episode == "round" else ended
        if config.bankroll is not None:
            self.final_chips = tuple(final_chips.tolist())
        rounds = np.concatenate(finished)
        return rounds.take(rounds["result"]["shoe"].argsort(kind="stable"))


def _true_counts(shoes: Array, count: CountingSystem) -> Array:
    unseen = shoes["unseen_by_value"][:, 1:]
    cards = unseen.sum(axis=1)
    return np.array(true_count(-(unseen @ count.tags), cards, cards.clip(1), count.deck_sum))
