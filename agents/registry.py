"""Turning whatever a caller names as an agent into an `Agent`. `load` lists the forms."""

import contextlib
import functools
import importlib
import operator
import os
import re
import runpy
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from agents.baselines import ExactAgent, HiLoAgent, RandomAgent
from agents.policies.agent import Agent, RulesMismatchWarning
from agents.policies.external import ExternalAgent, ExternalPolicy
from agents.policies.language import TextAgent, TextPolicy
from agents.policies.sb3_models import TrainingEnv, training_env
from agents.policies.trained import TrainedAgent, UnknownRuleError, trained_agent
from agents.storage.files import WEIGHTS_SUFFIX, latest_file, shipped_file
from agents.storage.weights import Weights, read_weights
from agents.strategy.agent import StrategyAgent, basic_agent
from agents.strategy.files import StrategyFile, is_strategy_file, read_strategy
from agents.strategy.notes import strategy_notes
from bjenv import checks, parsing
from bjenv.checks import InputError
from bjenv.config import EPISODES, GameConfig, GameOptions
from bjenv.game.money import DEFAULT_BETS
from bjenv.game.rules import Rules, RulesLike, describe_rules
from bjenv.tasks import scored_split, task_name
from bjenv.wrappers import TabularPolicy

# The agents that need no training. Each is built from its name, the rules and the bets.
BASELINES: dict[str, Callable[[str, Rules, tuple[int, ...]], Agent]] = {
    "basic": basic_agent,
    "hilo": HiLoAgent,
    "exact": ExactAgent,
    "random": RandomAgent,
}
TRAINED = ("advisor", "advisor-hilo", "ppo")  # each has a file in agents/weights
NAMES = (*TRAINED, *BASELINES)
LATEST = "latest"  # it is not in NAMES, because it exists only after a training run

_MAX_EPISODE_ROUNDS = 10**6
_DOTTED_NAME = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_OBJECT_REFERENCE = re.compile(rf"(.+\.py|{_DOTTED_NAME}):({_DOTTED_NAME})")


@dataclass(frozen=True)
class AgentSource:
    """An agent that has been found and read, and can be built for any number of games."""

    build: Callable[[GameConfig], Agent]
    options: GameOptions = field(default_factory=GameOptions)  # what it was made for
    default_rules: Rules | None = None  # for one that suits any table, if no agent has its own
    is_external: bool = False
    is_trained: bool = False  # if so, it plays well only at the table of its options
    has_own_bets: bool = False  # whether it keeps its bets beside agents that have others


def load(
    agent: Any = "advisor",
    rules: RulesLike | None = None,
    bets: Iterable[int] | None = None,
    *,
    seed: int | None = None,
) -> Agent:
    """Load an agent for a table.

    Args:
        agent: One of these:
            - a name in `agents.NAMES`, or "latest" for the file that training wrote last;
            - the path of a weights file or a strategy file;
            - a function, a torch module or an object with `predict`;
            - "FILE.py:NAME" or "MODULE:NAME" for such an object, which runs that code;
            - an `Agent`, to get the same agent for other rules or bets.
        rules: The table's rules. The default is the agent's own, or else "standard".
        bets: The amounts that it may bet. The default is a strategy's or a model's own, or else
            1 to 8.
        seed: The seed of the `random` agent. No other agent uses one.

    Returns:
        The agent. For a weights file, it is a `TrainedAgent`.

    Warns:
        RulesMismatchWarning: If the agent was trained on other rules than these.

    Example:
        >>> agents.load("hilo", "vegas").advise([10, 6], 10).action
        'surrender'
    """
    source = open_agent(agent, seed)
    # Only an external policy is told of a bankroll. Weights know their own.
    episode = None if source.is_external else "round"
    return source.build(_resolve_game([source], rules=rules, bets=bets, episode=episode))


def open_agent(
    agent: Any, seed: int | None = None, observe: str | None = None, show_rules: bool | None = None
) -> AgentSource:
    """Find and read anything that `load` takes. The last two are for external policies."""
    if isinstance(agent, AgentSource):
        return agent
    name, agent = _import_if_reference(agent)
    if isinstance(agent, str | os.PathLike):
        return _named_source(agent, seed) if isinstance(agent, str) else _file_source(agent)
    if isinstance(agent, Agent) and type(agent).predict is Agent.predict:
        has_ramp = isinstance(agent, StrategyAgent) and bool(agent.strategy.bets)
        build = functools.partial(_moved_agent, agent)
        return AgentSource(build, agent.game_options(), has_own_bets=has_ramp)
    policy = agent.source if isinstance(agent, ExternalAgent) else external_policy(agent, name)
    if observe is not None:
        policy = replace(policy, observe=observe)
    if show_rules is not None:
        policy = replace(policy, show_rules=checks.boolean("show_rules", show_rules))
    options = GameOptions()
    if isinstance(agent, Agent):
        options = agent.game_options()
    elif policy.trained_in:
        options = policy.trained_in.game.table_options()
    adapter = TextAgent if isinstance(policy.policy, TextPolicy) else ExternalAgent
    return AgentSource(
        functools.partial(adapter, policy),
        options,
        is_external=True,
        is_trained=policy.trained_in is not None,
        has_own_bets="bets" in options,
    )


def external_policy(policy: Any, name: str | None = None) -> ExternalPolicy:
    """Return a policy of the user's own, with its name and any env that it was trained in."""
    name = name or str(getattr(policy, "__name__", type(policy).__name__))
    if isinstance(policy, TextPolicy):
        return ExternalPolicy(policy, name, observe=policy.observe)
    if isinstance(policy, TabularPolicy):
        return ExternalPolicy(policy, name, TrainingEnv(policy.game))
    return ExternalPolicy(policy, name, training_env(policy, name))


def open_agents(
    policies: Sequence[Any],
    seed: int | None = None,
    observe: str | None = None,
    show_rules: bool | None = None,
    task: str | None = None,
) -> list[AgentSource]:
    if task is not None:
        GameConfig.of(task, observe=observe, show_rules=show_rules)  # they may not change it
    if not policies:
        raise InputError("there is no agent")
    sources = [open_agent(policy, seed, observe, show_rules) for policy in policies]
    if (observe, show_rules) != (None, None) and not any(each.is_external for each in sources):
        raise InputError("observe and show_rules are for a policy of your own, and there is none")
    return sources


def load_agents(policies: Sequence[Any], **requested: Any) -> tuple[list[Agent], GameConfig]:
    """Load several agents for one game, whose `GameOptions` or `task` the caller may give.

    A model or a strategy with a bet ramp keeps its own bets unless the caller gives `bets`, so an
    agent's bets may differ from the game's.
    """
    sources = open_agents(policies, seed=0)
    game = _resolve_game(sources, **requested)
    has_given_rules = requested.get("rules") is not None or game.task is not None
    has_given_bets = requested.get("bets") is not None or game.task is not None
    is_ramp = has_given_bets and len(set(game.bets)) < len(game.bets)
    if is_ramp and not any(source.is_external for source in sources):
        raise InputError(
            "bets lists the amounts that are allowed, so it has no use for one twice; "
            "a bet for each count goes in a strategy file"
        )
    agents = []
    for source in sources:
        table = source.options.get("rules", game.rules)
        if source.is_trained and table != game.rules and not has_given_rules:
            raise InputError(
                f"the agents were made for different tables, {game.rules} and {table}; "
                "give the rules at which to compare them, or evaluate each alone"
            )
        own_bets: Any = source.options["bets"] if source.has_own_bets else game.bets
        agent = source.build(game if has_given_bets else replace(game, bets=own_bets))
        has_other_count = agent.keeps_count and agent.observed_count.tags != game.count.tags
        if has_other_count and requested.get("count") is not None:
            raise InputError(
                f"{agent.name} plays and bets by {agent.observed_count}, so it would ignore the "
                f"count {game.count}; leave that out, or make a strategy for it with bjenv plan"
            )
        agents.append(agent)
    return agents, game


def own_rules(policies: Sequence[Any]) -> Rules:
    """Return the rules of the first policy or file that has its own, or else the standard ones."""
    return _resolve_game(open_agents(policies), episode="round").rules


def mismatched_rules(agent: Agent) -> Rules | None:
    """Return the rules that an agent was trained on, if it is now playing by different ones."""
    trained_on = Rules.of(agent.metadata["rules"]) if isinstance(agent, TrainedAgent) else None
    return None if trained_on == agent.rules else trained_on


def agent_at_rules(agent: Agent, rules: Rules) -> Agent | None:
    """Return the agent for other rules, or None if it was not trained for them."""
    try:
        moved = agent.at_table(rules, agent.bets)
    except UnknownRuleError:
        return None
    return None if mismatched_rules(moved) else moved


def names_for_rules(rules: Rules) -> list[str]:
    """Return the names of the built-in agents that are suited to these rules."""
    return [name for name in NAMES if name not in TRAINED or agent_at_rules(load(name), rules)]


def strategy_agent(
    file: StrategyFile, rules: Rules, bets: tuple[int, ...] | None = None
) -> StrategyAgent:
    """Build the agent that follows a strategy file. `bets` defaults to the file's own amounts."""
    bets = bets or file.strategy.amounts or DEFAULT_BETS
    return StrategyAgent(file.name, rules, bets, file.strategy)


def is_object_reference(text: str) -> bool:
    """Return whether the text has the form `FILE.py:NAME` or `MODULE:NAME`."""
    if text.endswith(".py"):
        raise InputError(f"say which object in {text} is the agent, as in {text}:policy")
    is_file = os.path.isfile(text) or text.endswith(WEIGHTS_SUFFIX)
    return not is_file and bool(_OBJECT_REFERENCE.fullmatch(text))


def _resolve_game(
    sources: Sequence[AgentSource], task: str | None = None, **requested: Any
) -> GameConfig:
    """Take each option from the task, or else the caller, or else the first agent that has it."""
    if requested.get("rules") is not None:
        requested["rules"] = Rules.of(requested["rules"])  # only a task may have several tables
    if task is not None:
        return GameConfig.of(task, scored_split(task_name(task)), **requested)
    options: dict[str, Any] = {}
    defaults = ({"rules": source.default_rules} for source in sources)
    for layer in (requested, *(source.options for source in sources), *defaults):
        options = {name: value for name, value in layer.items() if value is not None} | options
    episode = requested.get("episode")
    if episode is not None and checks.one_of("episode", episode, EPISODES) != "bankroll":
        if requested.get("bankroll") is not None or requested.get("max_rounds") is not None:
            raise InputError(f"bankroll and max_rounds need episode='bankroll', not {episode!r}")
        return GameConfig.of(**options | {"episode": None, "bankroll": None, "max_rounds": None})
    if "bankroll" not in options:
        if episode or "max_rounds" in options:
            raise InputError("episodes of a bankroll need its size: pass bankroll=")
        return GameConfig.of(**options)
    game = GameConfig.of(**options | {"episode": "bankroll"})
    checks.integer("max_rounds", game.max_rounds, 1, _MAX_EPISODE_ROUNDS)
    return game


def _named_source(text: str, seed: int | None) -> AgentSource:
    """Open the file or the built-in agent that the text names."""
    if text not in NAMES and (any(sign in text for sign in "./\\") or os.path.isfile(text)):
        return _file_source(text)
    name = checks.match_name("agent", text, [*NAMES, LATEST])
    if name == LATEST:
        return _file_source(latest_file())
    if name in TRAINED:
        return AgentSource(functools.partial(_trained_agent, name, _shipped_weights(name)))
    make = functools.partial(RandomAgent, seed=seed) if name == "random" else BASELINES[name]
    return AgentSource(lambda game: make(name, game.rules, game.bets))


def _file_source(given: str | os.PathLike[str]) -> AgentSource:
    path = Path(os.path.expanduser(given))
    if not is_strategy_file(path):
        weights = read_weights(path)
        name = parsing.printable(path.name.removesuffix(WEIGHTS_SUFFIX))
        build = functools.partial(_trained_agent, name, weights)
        return AgentSource(build, weights.game_options(), weights.game.rules, is_trained=True)
    file = read_strategy(path)

    def build_strategy(game: GameConfig) -> Agent:
        agent = strategy_agent(file, game.rules, game.bets)
        for note in strategy_notes(file, game.rules):
            warnings.warn(note, stacklevel=3)
        return agent

    amounts, count = file.strategy.amounts, file.strategy.counting.system
    options = GameOptions(rules=file.rules, bets=amounts or None, count=count)
    return AgentSource(build_strategy, options, has_own_bets=bool(amounts))


def _trained_agent(name: str, weights: Weights, game: GameConfig) -> Agent:
    return _with_mismatch_warning(trained_agent(name, game.rules, game.bets, weights))


def _moved_agent(agent: Agent, game: GameConfig) -> Agent:
    moved = agent.at_table(game.rules, game.bets)
    return agent if moved is agent else _with_mismatch_warning(moved)


def _with_mismatch_warning(agent: Agent) -> Agent:
    if trained_on := mismatched_rules(agent):
        warnings.warn(
            f"{agent.name} was trained on other rules: {describe_rules(trained_on)}",
            RulesMismatchWarning,
            stacklevel=4,
        )
    return agent


@functools.cache
def _shipped_weights(name: str) -> Weights:
    return read_weights(shipped_file(name))


def _import_if_reference(agent: Any) -> tuple[str | None, Any]:
    """Return the name and the object for a reference, and None and the agent for anything else."""
    if not (isinstance(agent, str) and is_object_reference(agent)):
        return None, agent
    source, _, name = agent.rpartition(":")
    module = _import_source(source)
    try:
        return name, operator.attrgetter(name)(module)
    except AttributeError as error:
        hint = checks.did_you_mean(error.name, dir(error.obj))
        raise InputError(f"{source} has no {name!r}{hint}") from None


def _import_source(source: str) -> object:
    try:
        if not source.endswith(".py"):
            with _on_import_path(Path.cwd()):
                return importlib.import_module(source)
        path = Path(os.path.expanduser(source)).resolve()
        if not path.is_file():
            raise InputError(f"no such file: {source}")
        return _run_file(path, path.read_bytes())
    except ImportError as error:
        raise InputError(f"cannot import {source}: {error}") from error
    except SyntaxError as error:
        raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}") from error


@functools.lru_cache(maxsize=32)
def _run_file(path: Path, content: bytes) -> SimpleNamespace:
    """Run a file once for each `content` that it has, because it may load a large model."""
    with _on_import_path(path.parent):
        return SimpleNamespace(**runpy.run_path(str(path), run_name=f"{path.stem}_as_agent"))


@contextlib.contextmanager
def _on_import_path(folder: Path) -> Iterator[None]:
    """Let the user's code import the modules beside it, as a script can."""
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
