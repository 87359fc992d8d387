"""Seating agents of ours and researchers' own policies at one table."""

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from agents import _decisions
from agents._agent import Agent
from agents._catalog import RulesMismatchWarning, is_file, load
from agents._foreign import ForeignPolicy, env_option
from bjenv import _checks
from bjenv._counting import CountingSystem, CountLike
from bjenv._kernels import observe as layout
from bjenv._kernels.jit import Array
from bjenv._kernels.state import STAND
from bjenv._rules import Rules, RulesLike

Player: TypeAlias = Agent | ForeignPolicy


@dataclass(frozen=True)
class Terms:
    """What all the players at a table share."""

    rules: Rules
    bets: tuple[int, ...]
    count: CountingSystem

    def decide(self, player: Player, decisions: Array) -> Array:
        """The player's moves. An illegal one counts as standing, as in the environment."""
        masks = _decisions.to_masks(decisions, len(self.bets))
        if isinstance(player, Agent):
            return player._act(decisions, masks)
        seen = _decisions.to_observations(decisions, self.count, min(self.bets))
        moves = player(seen[:, : layout.SIZES[player.observe]].copy(), masks.copy())
        return np.where(masks[np.arange(len(moves)), moves], moves, STAND)


def seat_players(
    entrants: Sequence[Any],
    rules: RulesLike | None = None,
    bets: Iterable[int] | None = None,
    count: CountLike | None = None,
    *,
    seed: int | None = None,
    observe: str | None = None,
) -> tuple[list[Player], Terms]:
    """What is not given comes from the first entrant that has its own, and else is the usual."""
    if not entrants:
        raise ValueError("there is no agent")
    own = [_own_terms(entrant) for entrant in entrants]

    def first(name: str, given: Any, usual: Any) -> Any:
        found = (terms[name] for terms in own if terms.get(name) is not None)
        return next(found, usual) if given is None else given

    terms = Terms(
        Rules.of(first("rules", rules, "standard")),
        _checks.checked_bets(first("bets", bets, _checks.DEFAULT_BETS)),
        CountingSystem.of(first("count", count, "hi-lo")),
    )
    players: list[Player] = []
    for entrant, its in zip(entrants, own, strict=True):
        if _is_ours(entrant):
            players.append(load(entrant, terms.rules, terms.bets, seed=seed))
            continue
        players.append(policy := ForeignPolicy(entrant, terms.bets, observe))
        for name, value in its.items():
            if value not in (None, getattr(terms, name)):
                message = f"{policy.name} was trained with other {name} ({value}) than these"
                warnings.warn(message, RulesMismatchWarning, stacklevel=3)
    return players, terms


def _is_ours(entrant: Any) -> bool:
    unchanged = isinstance(entrant, Agent) and type(entrant).predict is Agent.predict
    return unchanged or isinstance(entrant, str | os.PathLike)


def _own_terms(entrant: Any) -> dict[str, Any]:
    if isinstance(entrant, Agent):
        return {"rules": entrant.rules, "bets": entrant.bets}
    if _is_ours(entrant):
        return {"rules": load(entrant).rules} if is_file(entrant) else {}
    return {name: env_option(entrant, name) for name in ("rules", "bets", "count")}
