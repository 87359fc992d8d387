"""Finding an agent by its name or its file.

Seating agents of ours and researchers' own policies at one table.

The user's own Python object, from `FILE.py:NAME` or `MODULE:NAME`. This runs their code.
"""

import contextlib
import dataclasses
import functools
import importlib
import importlib.util
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from agents.baselines import ExactAgent, HiLoAgent, RandomAgent
from agents.policies.agent import Agent, at_table
from agents.policies.config import GameConfig, OwnPlayer, Player, RulesMismatchWarning, agent_terms
from agents.policies.external import ExternalAgent, env_settings
from agents.policies.trained import TrainedAgent, trained_agent
from agents.storage.files import WEIGHTS_SUFFIX, latest_file, shipped_file
from agents.storage.weights import Weights, read_weights
from agents.strategy.agent import StrategyAgent, basic_agent
from agents.strategy.files import StrategyFile, is_strategy_file, read_strategy
from agents.strategy.notes import strategy_notes
from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.state import MAX_SEATS
from bjenv.game.counting import CountLike
from bjenv.game.money import DEFAULT_BETS, checked_bets
from bjenv.game.rules import Rules, RulesLike

BASELINES: dict[str, Callable[[str, Rules, tuple[int, ...]], Agent]] = {
    "basic": basic_agent,
    "hilo": HiLoAgent,
    "exact": ExactAgent,
    "random": RandomAgent,
}
TRAINED = ("advisor", "advisor-hilo", "ppo")
NAMES = (*TRAINED, *BASELINES)
LATEST = "latest"  # not among the NAMES, each of which can always be loaded


def load(
    agent: Any = "advisor",
    rules: RulesLike | None = None,
    bets: Iterable[int] | None = None,
    *,
    seed: int | None = None,
) -> Agent:
    """An agent by name, from a weights or strategy file, or for a policy of the user's own.

    That may be the object itself, "FILE.py:NAME" or "MODULE:NAME". "latest" is the file that
    training wrote last. Given an agent, it moves that to another table. `rules` defaults to the
    file's own, or to "standard", and `bets` to a strategy's own, or to 1 to 8.
    Only `random` uses the `seed`.
    """
    name, agent = import_if_reference(agent)
    if not isinstance(agent, str | os.PathLike | Agent):
        return ExternalAgent(
            agent, GameConfig.agreed([env_settings(agent)], rules, bets, None), name
        )
    wanted = None if rules is None else Rules.of(rules)
    amounts = None if bets is None else checked_bets(bets)
    if isinstance(agent, Agent):
        loaded = at_table(agent, wanted or agent.rules, amounts or agent.bets)
        if loaded is agent:
            return agent
    else:
        loaded = _find(agent, wanted, amounts, seed)
    if learned := mismatched_rules(loaded):
        warnings.warn(
            f"{loaded.name} was trained on other rules ({learned}) than these ({loaded.rules})",
            RulesMismatchWarning,
            stacklevel=2,
        )
    return loaded


def mismatched_rules(agent: Agent) -> Rules | None:
    """The rules that an agent was trained on, if it is now playing by others."""
    learned = Rules.of(agent.metadata["rules"]) if isinstance(agent, TrainedAgent) else None
    return None if learned == agent.rules else learned


def agent_at_rules(agent: Agent, rules: Rules) -> Agent | None:
    """The agent at another table, unless it was not trained for that."""
    there = at_table(agent, rules, agent.bets)
    return None if mismatched_rules(there) else there


def names_for_rules(rules: Rules) -> list[str]:
    """The agents that know these rules."""
    return [name for name in NAMES if name not in TRAINED or agent_at_rules(load(name), rules)]


def import_if_reference(agent: Any) -> tuple[str | None, Any]:
    """For "FILE.py:NAME" or "MODULE:NAME", the name and the object. Anything else is itself."""
    return (
        _import_object(agent)
        if isinstance(agent, str) and is_object_reference(agent)
        else (None, agent)
    )


def file_of(agent: str | os.PathLike[str]) -> Path | None:
    """The file of the user's own that is meant, if any."""
    if not isinstance(agent, str):
        return Path(agent).expanduser()
    if agent not in NAMES and (any(sign in agent for sign in "./\\") or os.path.isfile(agent)):
        return Path(agent).expanduser()
    return latest_file() if _name_of(agent) == LATEST else None


def file_settings(agent: str | os.PathLike[str]) -> dict[str, Any]:
    """The rules, bets and count that a file has of its own."""
    if not (path := file_of(agent)):
        return {}
    return (read_strategy(path) if is_strategy_file(path) else read_weights(path)).terms()


def strategy_agent(
    file: StrategyFile, rules: Rules, bets: tuple[int, ...] | None = None
) -> StrategyAgent:
    bets = bets or file.strategy.amounts or DEFAULT_BETS
    return StrategyAgent(file.name, rules, bets, file.strategy)


def _name_of(text: str) -> str:
    return checks.match_name("agent", text, [*NAMES, LATEST])


def _find(
    agent: str | os.PathLike[str],
    rules: Rules | None,
    bets: tuple[int, ...] | None,
    seed: int | None,
) -> Agent:
    if (path := file_of(agent)) and is_strategy_file(path):
        file = read_strategy(path)
        player = strategy_agent(file, rules or file.rules or Rules(), bets)
        for note in strategy_notes(file, player.rules):
            warnings.warn(note, stacklevel=3)
        return player
    bets = bets or DEFAULT_BETS
    if path:
        weights = read_weights(path)
        return trained_agent(
            path.name.removesuffix(WEIGHTS_SUFFIX), rules or weights.rules, bets, weights
        )
    name, rules = _name_of(os.fspath(agent)), rules or Rules()
    if name == "random":
        return RandomAgent(name, rules, bets, seed)
    if name in BASELINES:
        return BASELINES[name](name, rules, bets)
    return trained_agent(name, rules, bets, _shipped(name))


@functools.cache
def _shipped(name: str) -> Weights:
    return read_weights(shipped_file(name))


def resolve_policies(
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
) -> tuple[list[Player], GameConfig]:
    if not entrants:
        raise InputError("there is no agent")
    names, entrants = zip(*map(import_if_reference, entrants), strict=True)
    own = [_own_terms(entrant) for entrant in entrants]
    terms = GameConfig.agreed(own, rules, bets, count, episode, bankroll, max_rounds)
    terms = dataclasses.replace(terms, others=checks.integer("others", others, 0, MAX_SEATS - 1))
    players: list[Player] = []
    for name, entrant, its in zip(names, entrants, own, strict=True):
        if isinstance(entrant, ExternalAgent):
            players.append(entrant.under(terms, observe, show_rules).player)
        elif _is_ours(entrant):
            keeps_bets = bets is None and _is_strategy(entrant) and "bets" in its
            mine = dataclasses.replace(terms, bets=its["bets"]) if keeps_bets else terms
            players.append(OwnPlayer(load(entrant, mine.rules, mine.bets, seed=seed), mine))
        else:
            players.append(ExternalAgent(entrant, terms, name, observe, show_rules).player)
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
    if isinstance(entrant, ExternalAgent):
        terms = vars(entrant.player.terms)
        return {name: value for name, value in terms.items() if value is not None}
    if isinstance(entrant, StrategyAgent) and entrant.strategy.counts:
        return agent_terms(entrant) | {"count": entrant.strategy.counting.system}
    if isinstance(entrant, Agent):
        return agent_terms(entrant)
    if not _is_ours(entrant):
        return env_settings(entrant)
    return file_settings(entrant)


_DOTTED = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_REFERENCE = re.compile(rf"(.+\.py|{_DOTTED}):({_DOTTED})")


def is_object_reference(text: str) -> bool:
    if text.endswith(".py"):
        raise InputError(f"say which object in {text} is the agent, as in {text}:policy")
    plain_file = os.path.isfile(text) or text.endswith(".safetensors")
    return not plain_file and bool(_REFERENCE.fullmatch(text))


def _import_object(reference: str) -> tuple[str, Any]:
    """The object's name, and the object."""
    source, _, name = reference.rpartition(":")
    try:
        if source.endswith(".py"):
            path = Path(source).expanduser().resolve()
            if not path.is_file():
                raise InputError(f"no such file: {source}")
            found: Any = _run_file(path, path.read_bytes())
        else:
            with _looking_in(Path.cwd()):
                found = importlib.import_module(source)
    except ImportError as error:
        raise InputError(f"cannot import {source}: {error}") from error
    except SyntaxError as error:
        raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}") from error
    for part in name.split("."):
        if not hasattr(found, part):
            raise InputError(f"{source} has no {name!r}{checks.did_you_mean(part, dir(found))}")
        found = getattr(found, part)
    return name, found


@functools.lru_cache(maxsize=32)
def _run_file(path: Path, content: bytes) -> ModuleType:
    """Once for each content, as the file may load a large model."""
    module = ModuleType(f"{path.stem}_as_agent")
    module.__file__ = str(path)
    # Dataclasses look their module up. Once it is gone again, Dask sends its functions whole.
    sys.modules[module.__name__] = module
    try:
        with _looking_in(path.parent):
            exec(compile(content, path, "exec"), vars(module))
    finally:
        del sys.modules[module.__name__]
    return module


@contextlib.contextmanager
def _looking_in(folder: Path) -> Iterator[None]:
    """As Python does for a script's neighbours."""
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
