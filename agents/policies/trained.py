"""Agents that are linear in the shoe's features: the advisors.

Agents that run trained weights, in NumPy.
"""

import dataclasses
from pathlib import Path
from typing import Any, Self

import numpy as np

from agents.multi_rule_network import encode_inputs, linear_policy_for
from agents.policies.agent import Agent, edge_quantiles
from agents.policies.decisions import to_observations, unseen_in
from agents.simulator.policy import LINEAR_SHAPES, LinearPolicy, quadratic_edge, shoe_features
from agents.storage.archive import CurvePoint
from agents.storage.weights import (
    ACTIVATIONS,
    MULTI_RULE_MODEL,
    NETWORK_INPUTS,
    Weights,
    activations_in,
)
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import FIRST_BET, HIT, INSURE, PLAY_MOVES, STAND
from bjenv.envs import observation as obs
from bjenv.envs.observation import append_rules
from bjenv.game.money import smallest_nonzero_bet
from bjenv.game.rules import Rules
from bjenv.game.situation import random_shoes


class LinearAgent(Agent):
    _policy: LinearPolicy

    def move_scores(self, decisions: Array, observations: Array | None = None) -> Array:
        policy, features = self._policy, shoe_features(unseen_in(decisions))
        weights = policy.play[decisions["row"], decisions["up"]]
        scores = np.zeros((len(decisions), FIRST_BET))
        scores[:, :PLAY_MOVES] = np.einsum("dmf,df->dm", weights, features)
        scores[:, HIT:PLAY_MOVES] += scores[:, STAND, None]
        scores[:, INSURE] = features @ policy.insurance
        scores[scores[:, INSURE] == 0, INSURE] = -1e-300  # in doubt, decline, as the kernel does
        return scores

    def edges(self, unseen: Array) -> Array:
        return quadratic_edge(self._policy.edge, unseen)

    def compiled(self) -> Array:
        return self._policy.compiled()


_RAMP_SHOES = 30_000  # the best ramp is a broad optimum


class UnknownRuleError(InputError):
    """The table sets a rule that did not exist when the weights were trained."""


class TrainedAgent(Agent):
    """An agent from a weights file."""

    def __init__(self, name: str, rules: Rules, bets: tuple[int, ...], weights: Weights) -> None:
        super().__init__(name, rules, bets)
        if unknown := weights.unknown_rules(rules):
            raise UnknownRuleError(
                f"{name} was trained before {unknown[0]} existed, so it cannot play at a table "
                "that sets it; train an agent for this table"
            )
        if "rules" not in weights.game_settings():  # it learned them all
            weights = dataclasses.replace(weights, rules=rules)
        self._weights, self.min_observe, self.observed_count = (
            weights,
            weights.observe,
            weights.count,
        )

    @property
    def metadata(self) -> dict[str, Any]:
        """What the file records: rules, algorithm, seed, rounds, command, commit and more."""
        return self._weights.header()

    @property
    def curve(self) -> tuple[CurvePoint, ...]:
        """The learning curve of the run that made it, if the file has one."""
        return self._weights.curve

    @property
    def path(self) -> Path | None:
        """The file that it came from."""
        return self._weights.path

    def game_settings(self) -> dict[str, Any]:
        return self._weights.game_settings() | super().game_settings()

    def _copy_for(self, rules: Rules, bets: tuple[int, ...]) -> Self:
        return type(self)(self.name, rules, bets, self._weights)

    def edge_sample(self) -> Array | None:
        return self._weights.arrays.get("edge_quantiles")


class Advisor(LinearAgent, TrainedAgent):
    scores_are_values = True

    def __init__(self, name: str, rules: Rules, bets: tuple[int, ...], weights: Weights) -> None:
        super().__init__(name, rules, bets, weights)
        self._policy = LinearPolicy(
            *(weights.arrays[part].astype(np.float64) for part in LINEAR_SHAPES)
        )


class MultiRuleAdvisor(LinearAgent, TrainedAgent):
    """Its network runs once, for the rules, and gives the weights that it then plays by."""

    scores_are_values = True

    def __init__(self, name: str, rules: Rules, bets: tuple[int, ...], weights: Weights) -> None:
        super().__init__(name, rules, bets, weights)
        self._policy = linear_policy_for(
            weights.arrays, encode_inputs(rules, weights.details["inputs"])
        )

    def edge_sample(self) -> Array:
        return edge_quantiles(self.edges(random_shoes(self.rules, _RAMP_SHOES)))


class NetworkAgent(TrainedAgent):
    """A multilayer perceptron from observations to a score for each action."""

    default_rounds = 300_000

    def __init__(self, name: str, rules: Rules, bets: tuple[int, ...], weights: Weights) -> None:
        super().__init__(name, rules, bets, weights)
        self.scores_are_values = weights.algorithm == "dqn"
        self._unit = self._min_bet / smallest_nonzero_bet(weights.bets)
        self._inputs = [NETWORK_INPUTS.index(name) for name in weights.observation_names]
        self._activations = activations_in(weights.details, len(weights.layers()))

    def _outputs(self, decisions: Array, observations: Array | None = None) -> Array:
        weights = self._weights
        # The count is worked out anew, as the env may report another system than it learned on.
        bet, chips = smallest_nonzero_bet(weights.bets), weights.details.get("bankroll")
        signal = to_observations(decisions, weights.count, bet, chips)
        if observations is not None:
            signal[:, : obs.AT_RUNNING] = observations[:, : obs.AT_RUNNING]
            if self._unit != 1:  # it sees money in its own units
                money = [obs.AT_BET, obs.AT_CHIPS]
                amounts = np.exp2(signal[:, money] * obs.MONEY_SCALE) - 1
                signal[:, money] = np.log2(1 + amounts / self._unit) / obs.MONEY_SCALE
        if max(self._inputs) >= signal.shape[1]:
            signal = append_rules(signal, self.rules)
        signal = signal.take(self._inputs, axis=1)
        for (weight, bias), (name, setting) in zip(
            weights.layers(), self._activations, strict=True
        ):
            signal = ACTIVATIONS[name](signal @ weight.T + bias, setting)
        return signal

    def move_scores(self, decisions: Array, observations: Array | None = None) -> Array:
        return self._outputs(decisions, observations)[:, :FIRST_BET]

    def edges(self, unseen: Array) -> Array | None:
        edge = self._weights.arrays.get("edge")
        return None if edge is None else quadratic_edge(edge, unseen)

    def preferred_bets(self, decisions: Array, observations: Array | None = None) -> Array:
        if "edge" in self._weights.arrays:
            return super().preferred_bets(decisions, observations)
        choices = self._outputs(decisions, observations)[:, FIRST_BET:].argmax(axis=1)
        return np.array(np.array(self._weights.bets)[choices] * self._unit)


def trained_agent(name: str, rules: Rules, bets: tuple[int, ...], weights: Weights) -> TrainedAgent:
    kinds: dict[str, type[TrainedAgent]] = {
        "linear": Advisor,
        MULTI_RULE_MODEL: MultiRuleAdvisor,
        "network": NetworkAgent,
    }
    return kinds[weights.model](name, rules, bets, weights)
