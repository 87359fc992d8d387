"""The flags of every command, and the parsing of the command line."""

import argparse
import re
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn

from agents.training.algorithms import (
    ALGORITHMS,
    HYPERPARAMETER_HELP,
    algo_names,
    hyperparameter_examples,
)
from bjapp.cli.options import flag_name
from bjapp.coach.settings import DRILLS, HINTS, LEVELS
from bjapp.game.names import player_name
from bjenv import PRESETS, __version__, checks, parsing
from bjenv.checks import InputError
from bjenv.game.money import MAX_BANKROLL, read_bets
from bjenv.game.rules import RULE_SPECS, BooleanRule
from bjenv.tasks import TASKS, Task

_BOOLEAN_RULE_FLAGS = {
    flag_name(name) for name, spec in RULE_SPECS.items() if isinstance(spec, BooleanRule)
}


def parse(argv: Sequence[str]) -> Namespace:
    """Parse a command line. The result has the flags' values, the `command` and the `argv`."""
    if not argv or argv[0] == "help":
        argv = [*argv[1:2], "--help"]
    if argv[0].startswith("-"):
        _top_level_parser().parse_known_args(argv)  # exits after --help or --version
        raise InputError(f"a command comes first: {', '.join(_COMMANDS)}")
    # There are no subparsers, because argparse cannot intermix their positionals with flags.
    command = checks.match_name("command", argv[0], _COMMANDS)
    description, add_arguments = _COMMANDS[command]
    parser = _Parser(prog=f"bjenv {command}", description=description, allow_abbrev=False)
    add_arguments(parser)
    _add_shared_arguments(parser)
    parser.set_defaults(command=command, argv=list(argv))
    words = _normalize_flags(argv[1:], allow_sweep=command == "evaluate")
    args, unknown = parser.parse_known_intermixed_args(words)
    if unknown:
        hint = checks.did_you_mean(unknown[0].split("=")[0], parser._option_string_actions)
        raise InputError(f"unknown argument {parsing.quoted(unknown[0])}{hint}")
    return args


class _Parser(ArgumentParser):
    """A parser that raises an `InputError` instead of printing its usage and exiting."""

    def error(self, message: str) -> NoReturn:
        raise InputError(message.removeprefix("argument "))


class _AppendBoolean(BooleanOptionalAction):
    """A `--flag` and `--no-flag` pair that keeps every value in a list, as a sweep needs."""

    def __call__(self, parser: Any, namespace: Namespace, *args: Any, **kwargs: Any) -> None:
        earlier = getattr(namespace, self.dest) or []
        super().__call__(parser, namespace, *args, **kwargs)
        setattr(namespace, self.dest, [*earlier, getattr(namespace, self.dest)])


def _normalize_flags(argv: Sequence[str], allow_sweep: bool) -> list[str]:
    """Rewrite the spellings that argparse does not accept.

    `--Hit_Soft_17` becomes `--hit-soft-17`. `--peek no` and `--peek=no` become `--no-peek`, and in
    a sweep `--peek=yes,no` becomes both flags. A negative value such as -1/2 is joined to its flag.
    """
    remaining, words = list(argv), []
    while remaining:
        word = remaining.pop(0)
        if not word.startswith("--"):
            words.append(word)
            continue
        flag, equals, value = word.partition("=")
        flag = flag.lower().replace("_", "-")
        if not equals and remaining and _is_value(flag, remaining[0]):
            equals, value = "=", remaining.pop(0)
        if equals and flag in _BOOLEAN_RULE_FLAGS:
            answers = value.split(",") if allow_sweep else [value]
            words += [_boolean_flag(flag, answer) for answer in answers]
        else:
            words.append(flag + equals + value)
    return words


def _is_value(flag: str, next_word: str) -> bool:
    """Return whether the next word is this flag's value, in a form that argparse would miss."""
    if flag in _BOOLEAN_RULE_FLAGS:
        return parsing.normalize(next_word) in parsing.YES + parsing.NO
    return bool(re.match(r"-[\d.]", next_word))


def _boolean_flag(flag: str, answer: str) -> str:
    if parsing.normalize(answer) not in parsing.YES + parsing.NO:
        raise InputError(f"{flag}: expected yes or no, not {parsing.quoted(answer)}")
    return flag if parsing.yes_or_no(answer) else flag.replace("--", "--no-")


def _argument_type(convert: Callable[[str], Any]) -> Callable[[str], Any]:
    """Wrap a converter for `type=`, so that argparse shows the message of its `InputError`."""

    def converted(text: str) -> Any:
        try:
            return convert(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
        except (TypeError, ValueError) as error:  # argparse would report this bug as bad input
            raise RuntimeError(f"converting {text!r} failed") from error

    return converted


def _integer(*limits: int) -> Callable[[str], Any]:
    return _argument_type(lambda text: checks.integer("it", parsing.integer(text), *limits))


def _choices(kind: str, choices: Collection[str]) -> dict[str, Any]:
    """Return the `type` and `choices` of an argument that ignores case and suggests corrections."""
    convert = _argument_type(lambda text: checks.match_name(kind, text, choices))
    return {"type": convert, "choices": choices}


@_argument_type
def _hours(text: str) -> float:
    hours = parsing.ratio(re.sub(r" ?h(ours?|rs?)?$", "", parsing.normalize(text)))
    if ":" in text or hours <= 0:  # 1:30 would be read as a ratio
        raise InputError(
            f"it must be a number above 0, such as 8 or 7.5, not {parsing.quoted(text)}"
        )
    return hours


@_argument_type
def _risk(text: str) -> float:
    risk = parsing.ratio(text)
    if not 0 < risk < 1:
        raise InputError(
            f"it must be a share between 0 and 1, such as 5%, not {parsing.quoted(text)}"
        )
    return risk


_positive = _integer(1)
_bankroll = _integer(1, MAX_BANKROLL)
_amount = _argument_type(parsing.amount)
_numbers = _argument_type(parsing.number_list)
_bets = _argument_type(read_bets)
_name = _argument_type(player_name)


def _top_level_parser() -> ArgumentParser:
    listing = "\n".join(f"  {name:10}{summary}" for name, (summary, _) in _COMMANDS.items())
    parser = _Parser(
        prog="bjenv",
        usage="bjenv COMMAND [options]",
        description=f"Blackjack: play it, learn it, solve it.\n\ncommands:\n{listing}",
        epilog="Each command has its own --help.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"bjenv {__version__}")
    return parser


def _add_shared_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    help_text = "random seed, to make the run repeatable; a seeded game or drill is not saved"
    add("--seed", type=_integer(0), metavar="N", help=help_text)
    add("--count", metavar="NAME|TAGS", help="counting system, or tags, ace first (default: hi-lo)")

    add = parser.add_argument_group("rules", "A rule's own flag overrides --rules.").add_argument
    forms = f'{", ".join(PRESETS)}, shorthand such as "6D H17 DAS LS", or a TOML file'
    add("--rules", metavar="NAME|TABLE|FILE", help=forms)
    for name, spec in RULE_SPECS.items():
        help_text = spec.help.replace("%", "%%")
        if isinstance(spec, BooleanRule):
            add(flag_name(name), action=_AppendBoolean, help=help_text)
        else:
            add(flag_name(name), action="append", metavar="VALUE", help=help_text)


def _add_level(add: Callable[..., Any]) -> None:
    help_text = "the strategy that the coach grades you against (default: as saved, or basic)"
    add("--level", metavar="|".join([*LEVELS, "FILE.toml"]), help=help_text)


def _add_task(add: Callable[..., Any], help_text: str) -> None:
    convert = _argument_type(lambda text: Task.of(text).name)
    add("--task", type=convert, choices=TASKS, help=help_text)


def _add_workers(add: Callable[..., Any]) -> None:
    help_text = "number of threads or local Dask workers (default: one per core)"
    add("--workers", type=_positive, metavar="N", help=help_text)
    add("--cluster", metavar="ADDRESS|local", help="run on a Dask cluster")


def _add_table_conditions(add: Callable[..., Any]) -> None:
    help_text = "other players, who act first and use basic strategy (default: %(default)s)"
    add("--others", type=_integer(0), default=0, metavar="N", help=help_text)
    help_text = "rounds dealt per hour, including those you sit out (default: %(default)s)"
    add("--rounds-per-hour", type=_positive, default=100, metavar="N", help=help_text)


def _add_play_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    help_text = "the agent that gives hints; latest is the last one trained (default: advisor)"
    add("--agent", metavar="NAME|FILE", help=help_text)
    add("--bankroll", type=_amount, metavar="CHIPS", help="chips to start with (default: 10,000)")
    add("--min-bet", type=_positive, metavar="CHIPS", help="the smallest bet (default: 10)")
    add("--max-bet", type=_positive, metavar="CHIPS", help="the largest bet (default: 500)")
    add("--profile", type=_name, metavar="NAME", help="the saved profile to play as")
    add("--players", metavar="NAMES", help="up to seven people and bots, such as Ana,Ben,bot:basic")
    add("--cards", help="deal these cards first; as with --seed, the game is not saved")
    add("--watch", action="store_true", help="watch the agent play")
    add("--rounds", type=_positive, metavar="N", help="stop after this many rounds")
    add("--web", action="store_true", help="play in the browser")
    add("--host", metavar="ADDRESS", help="the web server's address (default: 127.0.0.1)")
    add("--port", type=_integer(0), metavar="N", help="its port, or 0 for any (default: 8021)")
    add("--no-browser", action="store_true", help="print the link without opening a browser")

    description = "These settings are saved in your profile, as are the rules and the count."
    add = parser.add_argument_group("coaching", description).add_argument
    add("--beginner", action=BooleanOptionalAction, help="basic strategy, flat bets and no count")
    _add_level(add)
    help_text = "hint before each move, after a mistake, or never (default: as saved, or before)"
    add("--hints", **_choices("hints", HINTS), help=help_text)
    add("--hide-count", action=BooleanOptionalAction, help="keep the count yourself, with quizzes")


def _add_train_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "--rules any trains one network for all rules. It needs torch."
    add = parser.add_argument
    algorithms = _choices("algo", algo_names())
    add("--algo", **algorithms, help="the learning algorithm (default: rollout)")
    _add_task(add, "train on a benchmark task, which sets the rules, the bets and the observation")
    observations = _choices("observe", ["shoe", "count", "hand"])
    add("--observe", **observations, help="what the agent observes (default: shoe)")
    add("--rounds", type=_positive, metavar="N", help="rounds to train for, such as 20M")
    add("--bets", type=_bets, metavar="LIST", help="the amounts that it may bet (default: 1-8)")
    add("--out", metavar="FILE", help="the weights file to write (default: in your data folder)")
    add("--resume", action="store_true", help="continue a run, or extend it to more --rounds")
    _add_workers(add)

    add = parser.add_argument_group(f"options of {' and '.join(ALGORITHMS)}").add_argument
    help_text = "learn from rewards that are shaped by optimal values (the default)"
    add("--luck-free", action=BooleanOptionalAction, help=help_text)
    for name, example in hyperparameter_examples().items():
        convert = {bool: str, int: _positive}.get(type(example), _numbers)
        add(flag_name(name), type=convert, metavar="VALUE", help=HYPERPARAMETER_HELP.get(name))


def _add_evaluate_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Several values for a rule make a sweep: --decks 1,2,6 --penetration 50%,75%"
    add = parser.add_argument
    help_text = "a name, a weights or strategy file, or FILE.py:NAME (default: advisor hilo basic)"
    add("agents", nargs="*", metavar="AGENT", help=help_text)
    _add_task(add, "score the agents on a benchmark task, by their mean episode return")
    observations = _choices("observe", ["shoe", "count", "hand", "cards"])
    add("--observe", **observations, help="what FILE.py:NAME observes, if it does not tell")
    help_text = "whether the observation of FILE.py:NAME ends with the rules"
    add("--show-rules", action=BooleanOptionalAction, help=help_text)
    # A standard error needs at least two rounds.
    add("--rounds", type=_integer(2), metavar="N", help="rounds for each agent, such as 1e9")
    help_text = "the allowed bets; 1 means flat betting (default: those in the file, or 1-8)"
    add("--bets", type=_bets, metavar="LIST", help=help_text)
    help_text = "the bankroll for the risk of ruin (default: 1,000)"
    add("--bankroll", type=_bankroll, metavar="AMOUNT", help=help_text)
    help_text = "also give the bankroll that has this risk of ruin, such as 5%%"
    add("--risk", type=_risk, metavar="SHARE", help=help_text)
    add("--hours", type=_hours, metavar="N", help="also give the risk of ruin on a trip this long")
    _add_table_conditions(add)
    help_text = "play episodes that start with --bankroll, and end at ruin or after N rounds"
    add("--max-rounds", type=_positive, metavar="N", help=help_text)
    help_text = "number of shoes on which to measure regret; 0 skips it"
    add("--regret-shoes", type=_integer(0), metavar="N", help=help_text)
    add("--raw", action="store_true", help="give raw means, which include the luck of the cards")
    add("--report", metavar="FILE.html", help="write a report with charts")
    add("--json", action="store_true", help="print the results as JSON")
    _add_workers(add)


def _add_plan_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", metavar="FILE.toml", help="the strategy file to write (default: print it)")
    help_text = "number of index plays, counting insurance (default: %(default)s)"
    add("--plays", type=_integer(0), default=20, metavar="N", help=help_text)
    add("--min-bet", type=_positive, metavar="AMOUNT", help="the smallest bet (default: 10)")
    help_text = "the largest bet (default: 8 times the smallest)"
    add("--max-bet", type=_positive, metavar="AMOUNT", help=help_text)
    help_text = "maximise the winnings for this bankroll (default: maximise SCORE)"
    add("--bankroll", type=_bankroll, metavar="AMOUNT", help=help_text)
    help_text = "the acceptable risk of losing the whole bankroll (default: %(default)s)"
    add("--risk", type=_risk, default="13.5%", metavar="SHARE", help=help_text)
    add("--sit-out", action="store_true", help="do not bet while the count is poor")
    _add_table_conditions(add)
    add("--workers", type=_positive, metavar="N", help="number of threads (default: one per core)")


def _add_advise_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    cards: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "CARDS"}
    add("cards", nargs="*", metavar="CARDS", help="your cards and then the dealer's, such as T,6 T")
    add("--hand", **cards, help="your cards, such as A,7")
    add("--up", metavar="CARD", help="the dealer's up card")
    add("--seen", **cards, help="other cards seen since the shuffle")
    add("--hands", type=_positive, default=1, metavar="N", help="hands after a split (default: 1)")
    add("--agent", metavar="NAME|FILE", help="also show this agent's move")
    add("--json", action="store_true", help="print the move and the values as JSON")


def _add_chart_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("agent", nargs="?", default="basic", metavar="AGENT", help="name or file (default: basic)")
    help_text = "show the moves at this true count (default: a strategy's own chart, or 0)"
    add("--true-count", type=_argument_type(parsing.ratio), metavar="N", help=help_text)
    add("--out", metavar="FILE", help="write a one-page card as .pdf or .png, or the chart as .csv")
    add("--json", action="store_true", help="print the chart as JSON")


def _add_drill_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    drills = _choices("drill", DRILLS)
    add("drill", **drills, nargs="?", default="hands", help="what to practise (default: hands)")
    add("--profile", type=_name, metavar="NAME", help="the profile whose weak hands to practise")
    _add_level(add)
    help_text = "number of questions (default: %(default)s)"
    add("--questions", type=_positive, default=20, metavar="N", help=help_text)


def _add_stats_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--profile", type=_name, metavar="NAME", help="show only this profile (default: all)")
    add("--out", metavar="FILE", help="export every round as .csv or .json")
    add("--json", action="store_true", help="print the summary as JSON")


# Each command's description, and the function that adds its arguments.
_COMMANDS: dict[str, tuple[str, Callable[[ArgumentParser], None]]] = {
    "play": ("Play with a coach, in the terminal or the browser.", _add_play_arguments),
    "train": ("Train an agent from scratch.", _add_train_arguments),
    "evaluate": ("Compare agents on the same shoes.", _add_evaluate_arguments),
    "plan": ("Make a strategy file for a table, a count and a bankroll.", _add_plan_arguments),
    "advise": ("Give the best move and the exact value of each choice.", _add_advise_arguments),
    "chart": ("Print or save an agent's chart, index plays and bet ramp.", _add_chart_arguments),
    "drill": ("Practise hands and counting.", _add_drill_arguments),
    "stats": ("Show and export your saved results.", _add_stats_arguments),
}
