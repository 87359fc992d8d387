"""`GameConfig`: the options of a game, for the envs, tasks, evaluation, training and weights."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypedDict

from bjenv import checks, tasks
from bjenv.checks import InputError
from bjenv.game.actions import MOVES
from bjenv.game.counting import HI_LO, CountingSystem, CountLike
from bjenv.game.money import DEFAULT_BETS, MAX_BANKROLL, checked_bets, smallest_nonzero_bet
from bjenv.game.rules import Rules, RulesLike

OBSERVE = ("hand", "count", "shoe", "cards")
EPISODES = ("round", "shoe", "bankroll")  # in the order of the constants in `envs.episode`
_MAX_TABLES = 10_000
_MAX_RISK_AVERSION = 1000


class GameOptions(TypedDict, total=False):
    """The options as a caller gives them. `BlackjackEnv` describes each. None means not given."""

    rules: RulesLike | Sequence[RulesLike] | None
    bets: Iterable[int] | None
    observe: str | None
    show_rules: bool | None
    count: CountLike | None
    episode: str | None
    bankroll: float | None
    max_rounds: int | None
    risk_aversion: float | None


@dataclass(frozen=True)
class GameConfig:
    """A game whose options have all been checked. `GameConfig.of` makes one from a caller's."""

    tables: tuple[Rules, ...] = (Rules(),)  # the option `rules`
    bets: tuple[int, ...] = DEFAULT_BETS
    observe: str = "shoe"
    show_rules: bool = False
    count: CountingSystem = HI_LO
    episode: str = "round"
    bankroll: float | None = None
    max_rounds: int = 1000
    risk_aversion: float = 0.0
    task: str | None = None  # the name of the benchmark task that this game is

    @classmethod
    def of(cls, task: str | None = None, split: str | None = None, **options: Any) -> Self:
        """Check `GameOptions`, and fill in the defaults or, given a task, that task's options."""
        fields = _checked_fields(options)
        if task is not None:
            name = tasks.task_name(task)
            config = replace(cls.of(**tasks.task_options(name, split)), task=name)
            config._check_unchanged(fields)
            return config
        if split is not None:
            raise InputError(
                "split is an option of the transfer task; pass task='transfer' with it"
            )
        config = cls(**fields)
        if "max_rounds" in fields and config.episode != "bankroll":
            raise InputError(f"max_rounds needs episode='bankroll', not {config.episode!r}")
        if config.bankroll is not None and config.bankroll < config.min_bet:
            raise InputError(
                f"a bankroll of {config.bankroll:g} cannot cover a bet of {config.min_bet:,}"
            )
        return config

    @property
    def rules(self) -> Rules:
        """The first table's rules. Most games have no other."""
        return self.tables[0]

    @property
    def min_bet(self) -> int:
        """The smallest bet that plays a round."""
        return smallest_nonzero_bet(self.bets)

    @property
    def action_names(self) -> tuple[str, ...]:
        return (*MOVES, *(f"bet {bet}" for bet in self.bets))

    def table_options(self) -> GameOptions:
        """Return the options that agents share when they are compared: all but the observation."""
        options = GameOptions(bets=self.bets, count=self.count)
        if len(self.tables) == 1:
            options["rules"] = self.rules
        if self.bankroll is not None:
            options["bankroll"] = self.bankroll
            if self.episode == "bankroll":
                options["max_rounds"] = self.max_rounds
        return options

    def _check_unchanged(self, fields: dict[str, Any]) -> None:
        for field, value in fields.items():
            if value != getattr(self, field):
                option = "rules" if field == "tables" else field
                own = self.rules if field == "tables" else getattr(self, field)
                has = f"no {option}" if own is None else f"{option}={own}"
                if field == "tables" and len(self.tables) > 1:
                    has = "its own list of tables"
                raise InputError(
                    f"this value of {option} would change the {self.task} task, which has {has}; "
                    f"leave out either {option} or the task"
                )


def _checked_tables(rules: Any) -> tuple[Rules, ...]:
    if not isinstance(rules, Iterable) or isinstance(rules, str | Mapping):
        return (Rules.of(rules),)
    listed = checks.take_bounded(rules, _MAX_TABLES)
    if not 1 <= len(listed) <= _MAX_TABLES:
        raise InputError(f"a list of rules must hold 1 to {_MAX_TABLES:,} tables")
    return tuple(map(Rules.of, listed))


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "rules": _checked_tables,
    "bets": checked_bets,
    "observe": lambda value: checks.one_of("observe", value, OBSERVE),
    "show_rules": lambda value: checks.boolean("show_rules", value),
    "count": CountingSystem.of,
    "episode": lambda value: checks.one_of("episode", value, EPISODES),
    "bankroll": lambda value: checks.hundredths("bankroll", value, 1, MAX_BANKROLL) / 100,
    "max_rounds": lambda value: checks.integer("max_rounds", value, 1),
    "risk_aversion": lambda value: checks.number("risk_aversion", value, 0, _MAX_RISK_AVERSION),
}


def _checked_fields(options: Mapping[str, Any]) -> dict[str, Any]:
    for name in options.keys() - _CHECKS.keys():
        raise TypeError(f"there is no option {name!r}{checks.did_you_mean(name, _CHECKS)}")
    fields = {name: _CHECKS[name](value) for name, value in options.items() if value is not None}
    if "rules" in fields:
        fields["tables"] = fields.pop("rules")
    return fields
