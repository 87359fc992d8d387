"""Seating agents of ours and researchers' own policies at one table."""

import dataclasses
import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from agents.catalog import file_of, load, resolved, terms_of
from agents.policies.adopted import AdoptedAgent
from agents.policies.agent import Agent
from agents.policies.foreign import env_terms
from agents.policies.players import OwnPlayer, Player, Terms, agent_terms
from agents.strategies.agent import StrategyAgent
from agents.strategies.files import is_strategy_file
from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.state import MAX_SEATS
from bjenv.game.counting import CountLike
from bjenv.game.rules import RulesLike


def seat_players(
    entrants: Sequence[Any],
    rules: RulesLike | None = None,
    bets: Iterable[int] | None = None,
    count: CountLike | None = None,
    *,
    seed: int | None = None,
    observe: str | None = None,
    show_rules: bool | None = None,
    episode: str | None = None,
    bankroll: float | None = None,
    max_rounds: int | None = None,
    others: int = 0,
) -> tuple[list[Player], Terms]:
    if not entrants:
        raise InputError("there is no agent")
    names, entrants = zip(*map(resolved, entrants), strict=True)
    own = [_own_terms(entrant) for entrant in entrants]
    terms = Terms.agreed(own, rules, bets, count, episode, bankroll, max_rounds)
    terms = dataclasses.replace(terms, others=checks.whole("others", others, 0, MAX_SEATS - 1))
    players: list[Player] = []
    for name, entrant, its in zip(names, entrants, own, strict=True):
        if isinstance(entrant, AdoptedAgent):
            players.append(entrant.under(terms, observe, show_rules).player)
        elif _is_ours(entrant):
            keeps_bets = bets is None and _is_strategy(entrant) and "bets" in its
            mine = dataclasses.replace(terms, bets=its["bets"]) if keeps_bets else terms
            players.append(OwnPlayer(load(entrant, mine.rules, mine.bets, seed=seed), mine))
        else:
            players.append(AdoptedAgent(entrant, terms, name, observe, show_rules).player)
    # The order matters to a policy of the user's own: it numbers the actions.
    if bets is not None and all(map(_is_ours, entrants)) and not _rising(terms.bets):
        warnings.warn(
            "bets are the amounts allowed, not a ramp: their order and repeats are not used, "
            "and each agent picks among them by its own edge",
            stacklevel=3,
        )
    return players, terms


def _rising(bets: tuple[int, ...]) -> bool:
    return list(bets) == sorted(set(bets))


def _is_ours(entrant: Any) -> bool:
    unchanged = isinstance(entrant, Agent) and type(entrant).predict is Agent.predict
    return unchanged or isinstance(entrant, str | os.PathLike)


def _is_strategy(entrant: Any) -> bool:
    """Whether its bets, if it has any, are written down, and not picked from those allowed."""
    if isinstance(entrant, Agent):
        return isinstance(entrant, StrategyAgent) and bool(entrant.strategy.bets)
    return bool((path := file_of(entrant)) and is_strategy_file(path))


def _own_terms(entrant: Any) -> dict[str, Any]:
    if isinstance(entrant, AdoptedAgent):
        terms = vars(entrant.player.terms)
        return {name: value for name, value in terms.items() if value is not None}
    if isinstance(entrant, StrategyAgent) and entrant.strategy.counts:
        return agent_terms(entrant) | {"count": entrant.strategy.counting.system}
    if isinstance(entrant, Agent):
        return agent_terms(entrant)
    if not _is_ours(entrant):
        return env_terms(entrant)
    return terms_of(entrant)
