"""Seating agents of ours and researchers' own policies at one table."""

import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from agents.catalog import file_of, load
from agents.policies.agent import Agent
from agents.policies.foreign import ForeignPolicy, env_terms
from agents.policies.players import OwnPlayer, Player, Terms, agent_terms
from agents.storage.weights import ANY_TABLE, read_weights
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
) -> tuple[list[Player], Terms]:
    if not entrants:
        raise InputError("there is no agent")
    terms = Terms.agreed([_own_terms(entrant) for entrant in entrants], rules, bets, count)
    players: list[Player] = []
    for entrant in entrants:
        if _is_ours(entrant):
            players.append(OwnPlayer(load(entrant, terms.rules, terms.bets, seed=seed), terms))
        else:
            players.append(ForeignPolicy(entrant, terms, observe))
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
    if isinstance(entrant, Agent):
        return agent_terms(entrant)
    if not _is_ours(entrant):
        return env_terms(entrant)
    if not (path := file_of(entrant)):
        return {}
    weights = read_weights(path)
    own = {"bets": weights.bets, "count": weights.count}
    return own if weights.model == ANY_TABLE else own | {"rules": weights.rules}
