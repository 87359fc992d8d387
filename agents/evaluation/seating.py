"""Seating agents of ours and researchers' own policies at one table."""

import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from agents.catalog import file_of, load, resolved
from agents.policies.adopted import AdoptedAgent
from agents.policies.agent import Agent
from agents.policies.foreign import env_terms
from agents.policies.players import OwnPlayer, Player, Terms, agent_terms
from agents.storage.weights import read_weights
from bjenv.checks import InputError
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
) -> tuple[list[Player], Terms]:
    if not entrants:
        raise InputError("there is no agent")
    names, entrants = zip(*map(resolved, entrants), strict=True)
    own = [_own_terms(entrant) for entrant in entrants]
    terms = Terms.agreed(own, rules, bets, count, episode, bankroll, max_rounds)
    players: list[Player] = []
    for name, entrant in zip(names, entrants, strict=True):
        if isinstance(entrant, AdoptedAgent):
            players.append(entrant.under(terms, observe, show_rules).player)
        elif _is_ours(entrant):
            players.append(OwnPlayer(load(entrant, terms.rules, terms.bets, seed=seed), terms))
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


def _own_terms(entrant: Any) -> dict[str, Any]:
    if isinstance(entrant, AdoptedAgent):
        terms = vars(entrant.player.terms)
        return {name: value for name, value in terms.items() if value is not None}
    if isinstance(entrant, Agent):
        return agent_terms(entrant)
    if not _is_ours(entrant):
        return env_terms(entrant)
    return read_weights(path).terms() if (path := file_of(entrant)) else {}
