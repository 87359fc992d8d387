"""Agents that run trained weights in NumPy: the linear advisors, and neural networks."""

import dataclasses
from pathlib import Path
from typing import Any, Self

import numpy as np

from agents.multi_rule_network import encode_inputs, generate_policy
from agents.policies.agent import Agent, edge_quantiles, needs_history_error
from agents.policies.decisions import (
    bet_by_action,
    observed_rules,
    to_masks,
    to_observations,
    unseen_in,
)
from agents.simulator.policy import LINEAR_SHAPES, LinearPolicy, quadratic_edge, shoe_features
from agents.storage.schema import CurvePoint
from agents.storage.weights import MULTI_RULE_MODEL, NETWORK_INPUTS, Weights, network_outputs
from bjenv.checks import InputError
from bjenv.config import GameOptions
from bjenv.engine.jit import Array
from bjenv.engine.state import DECLINE, FIRST_BET, HIT, INSURE, PLAY_MOVES, STAND
from bjenv.envs import observation as obs
from bjenv.envs.observation import ObservationLayout
from bjenv.game.rules import Rules
from bjenv.game.situation import random_shoes

_EDGE_SAMPLE_SHOES = 30_000  # few are needed, because SCORE changes little around the best ramp


class UnknownRuleError(InputError):
    """The table sets a rule that did not exist when the weights were trained."""


class TrainedAgent(Agent):
    """An `Agent` that plays by a weights file. Get one from `agents.load` or `agents.train`."""

    def __init__(self, name: str, rules: Rules, bets: tuple[int, ...], weights: Weights) -> None:
        super().__init__(name, rules, bets)
        if unknown := weights.unknown_rules(rules):
            raise UnknownRuleError(
                f"{name} was trained before {unknown[0]} existed, so it cannot play at a table "
                "that sets it; train an agent for this table"
            )
        if weights.suits_any_table:
            game = dataclasses.replace(weights.game, tables=(rules,))
            weights = dataclasses.replace(weights, game=game)
        self.adapts_to_rules = weights.model == MULTI_RULE_MODEL
        self._weights, self.training_rewards = weights, weights.training_rewards
        self.min_observe = "hand" if weights.game.observe == "cards" else weights.game.observe
        self.observed_count = weights.game.count

    @property
    def metadata(self) -> dict[str, Any]:
        """The file's header: the rules, algorithm, seed, rounds, command, commit and more.

        docs/formats.md lists the keys. For weights that were trained on many rule sets, "rules"
        holds those that the agent now plays by.
        """
        return self._weights.header()

    @property
    def curve(self) -> tuple[CurvePoint, ...]:
        """The learning curve of the training run. It is empty if the file has none."""
        return self._weights.curve

    @property
    def path(self) -> Path | None:
        """The weights file, or None if the weights did not come from a file."""
        return self._weights.path

    def edge_sample(self) -> Array | None:
        return self._weights.arrays.get("edge_quantiles")

    def game_options(self) -> GameOptions:
        return self._weights.game_options() | super().game_options()

    def _copy_for(self, rules: Rules, bets: tuple[int, ...]) -> Self:
        return type(self)(self.name, rules, bets, self._weights)


class Advisor(TrainedAgent):
    """A linear policy: one for a single table, or the multi-rule network's for these rules."""

    scores_are_values = True

    def __init__(self, name: str, rules: Rules, bets: tuple[int, ...], weights: Weights) -> None:
        super().__init__(name, rules, bets, weights)
        if weights.model == MULTI_RULE_MODEL:
            inputs = encode_inputs(rules, weights.details["inputs"])
            self._policy = generate_policy(weights.arrays, inputs)
        else:
            parts = (weights.arrays[part].astype(np.float64) for part in LINEAR_SHAPES)
            self._policy = LinearPolicy(*parts)

    def move_scores(self, decisions: Array, observations: Array | None = None) -> Array:
        features = shoe_features(unseen_in(decisions))
        weights = self._policy.play[decisions["row"], decisions["up"]]  # [decision, move, feature]
        scores = np.zeros((len(decisions), FIRST_BET))
        scores[:, :PLAY_MOVES] = np.einsum("dmf,df->dm", weights, features)
        # The weights of the other moves give their advantage over standing.
        scores[:, HIT:PLAY_MOVES] += scores[:, STAND, None]
        scores[:, INSURE] = features @ self._policy.insurance
        scores[scores[:, INSURE] == 0, INSURE] = -1e-300  # a tie declines, as in the simulator
        return scores

    def edges(self, unseen: Array) -> Array:
        return quadratic_edge(self._policy.edge, unseen)

    def simulator_policy(self) -> Array:
        return self._policy.simulator_policy()

    def edge_sample(self) -> Array | None:
        if self._weights.model != MULTI_RULE_MODEL:
            return super().edge_sample()
        return edge_quantiles(self.edges(random_shoes(self.rules, _EDGE_SAMPLE_SHOES)))


class NetworkAgent(TrainedAgent):
    """A multilayer perceptron from observations to a score for each action."""

    default_rounds = 300_000

    def __init__(self, name: str, rules: Rules, bets: tuple[int, ...], weights: Weights) -> None:
        super().__init__(name, rules, bets, weights)
        # Luck-free Q-values are not expected wins: they leave out the luck of the cards so far.
        self.scores_are_values = weights.algorithm == "dqn" and not weights.details.get("luck_free")
        # A model that was trained without masks may choose an illegal action, and has learned what
        # the env does in its place.
        self._is_masked = weights.details.get("masked", True)
        # The chips at this table that stand for one chip of the training table.
        self._money_scale = self._min_bet / weights.game.min_bet
        # A network from `agents.train` uses all of a wider bet spread, as the advisors do: each
        # raise above the smallest bet is multiplied by this. An exported model keeps its amounts.
        own_range = max(weights.game.bets) * self._money_scale - self._min_bet
        fills_spread = "hyperparameters" in weights.details and own_range > 0
        self._raise_scale = max((max(bets) - self._min_bet) / own_range, 1) if fills_spread else 1
        if weights.game.observe == "cards":
            self.layout = ObservationLayout("cards", weights.game.show_rules)
        self._input_columns = [NETWORK_INPUTS.index(name) for name in weights.observation_names]

    def move_scores(self, decisions: Array, observations: Array | None = None) -> Array:
        scores = self._forward(decisions, observations)
        if not self._is_masked:
            best = scores.argmax(axis=1)
            legal = to_masks(decisions, len(self._weights.game.bets))
            fallback = np.where(legal[:, DECLINE], DECLINE, STAND)
            rows = np.flatnonzero(~legal[np.arange(len(best)), best])
            scores[rows, fallback[rows]] = np.nextafter(scores[rows, best[rows]], np.inf)
        return scores[:, :FIRST_BET]

    def preferred_bets(self, decisions: Array, observations: Array | None = None) -> Array:
        if "edge" in self._weights.arrays:
            return super().preferred_bets(decisions, observations)
        scores = self._forward(decisions, observations)
        amounts = bet_by_action(self._weights.game.bets) * self._money_scale
        if self._is_masked:
            scores[:, :FIRST_BET] = -np.inf
        actions: Array = scores.argmax(axis=1)
        return self._with_scaled_raises(amounts, self._raise_scale)[actions]

    def edges(self, unseen: Array) -> Array | None:
        edge = self._weights.arrays.get("edge")
        return None if edge is None else quadratic_edge(edge, unseen)

    def _choose_bets(self, decisions: Array, observations: Array | None, allowed: Array) -> Array:
        """A file with the key "masked" replaces an unaffordable bet as its model did."""
        if "masked" not in self._weights.details or self.bets != self._weights.game.bets:
            return super()._choose_bets(decisions, observations, allowed)
        scores = self._forward(decisions, observations)
        if self._is_masked:
            return np.array(np.where(allowed, scores[:, FIRST_BET:], -np.inf).argmax(axis=1))
        best = scores.argmax(axis=1) - FIRST_BET
        is_legal = (best >= 0) & allowed[np.arange(len(best)), best.clip(0)]
        return np.where(is_legal, best, np.argmin(self.bets))

    def _with_scaled_raises(self, amounts: Array, scale: float) -> Array:
        return np.array(amounts + np.maximum(amounts - self._min_bet, 0) * (scale - 1))

    def _forward(self, decisions: Array, observations: Array | None) -> Array:
        """Return the network's scores, for the observations as it saw them in training."""
        game = self._weights.game
        # The counts are recomputed, as the env may report another system than the network's.
        inputs = to_observations(decisions, game.count, game.min_bet, game.bankroll)
        if observations is not None:
            inputs[:, : obs.RUNNING_COUNT_INDEX] = observations[:, : obs.RUNNING_COUNT_INDEX]
            if self._money_scale != 1 or self._raise_scale != 1:
                money = [obs.BET_INDEX, obs.CHIPS_INDEX]
                amounts = np.exp2(inputs[:, money] * obs.MONEY_SCALE) - 1
                amounts[:, 0] = self._with_scaled_raises(amounts[:, 0], 1 / self._raise_scale)
                inputs[:, money] = np.log2(1 + amounts / self._money_scale) / obs.MONEY_SCALE
        if max(self._input_columns) >= inputs.shape[1]:
            inputs = np.hstack([inputs, observed_rules(observations, self.rules, len(inputs))])
        if game.observe == "cards":
            if observations is None:
                raise needs_history_error(self)
            inputs = np.hstack([inputs, observations[:, obs.SIZES["hand"] :]])
        inputs = inputs.take(self._input_columns, axis=1)
        return network_outputs(self._weights.arrays, self._weights.details, inputs)


def trained_agent(name: str, rules: Rules, bets: tuple[int, ...], weights: Weights) -> TrainedAgent:
    """Build the kind of agent that runs these weights."""
    kind = NetworkAgent if weights.model == "network" else Advisor
    return kind(name, rules, bets, weights)
