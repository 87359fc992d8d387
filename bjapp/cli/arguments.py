"""The flags of every command, and the parsing of the command line."""

import argparse
import functools
import re
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, NoReturn

from agents.evaluation.systems import PROGRESSIONS
from agents.training.algorithms import (
    ALGORITHMS,
    HYPERPARAMETER_HELP,
    algo_names,
    hyperparameter_examples,
)
from bjapp.cli.options import flag_name
from bjapp.coach.settings import DRILLS, HINTS, LEVELS, MAX_COUNTED_CARDS
from bjapp.game.names import player_name
from bjenv import PRESETS, __version__, checks, parsing
from bjenv.checks import InputError
from bjenv.game.money import MAX_BANKROLL, read_bets
from bjenv.game.rules import RULE_SPECS, BooleanRule
from bjenv.tasks import TASKS, task_name

_BOOLEAN_RULE_FLAGS = {
    flag_name(name) for name, spec in RULE_SPECS.items() if isinstance(spec, BooleanRule)
}
_NEGATED_RULE_FLAGS = {flag.replace("--", "--no-"): flag for flag in _BOOLEAN_RULE_FLAGS}


def parse(argv: Sequence[str]) -> Namespace:
    """Parse a command line. The result has the flags' values, the `command` and the `argv`."""
    if not argv or argv[0] == "help":
        argv = [*argv[1:2], "--help"]
    if argv[0].startswith("-"):
        _top_level_parser().parse_known_args(argv)  # exits after --help or --version
        raise InputError(f"a command comes first: {', '.join(_COMMANDS)}")
    # There are no subparsers, because argparse cannot intermix their positionals with flags.
    command = checks.match_name("command", argv[0], _COMMANDS)
    parser = _command_parser(command, shows_all="--help-all" in argv)
    parser.set_defaults(command=command, argv=list(argv))
    args, unknown = parser.parse_known_intermixed_args(_attach_values(argv[1:]))
    if unknown:
        flags = [*parser._option_string_actions, *_NEGATED_RULE_FLAGS]
        hint = checks.did_you_mean(unknown[0].split("=")[0], flags)
        raise InputError(f"unknown argument {parsing.quoted(unknown[0])}{hint}")
    return args


class _Parser(ArgumentParser):
    """A parser that raises an `InputError` instead of printing its usage and exiting."""

    def __init__(self, prog: str, description: str, shows_all: bool = False) -> None:
        formatter = functools.partial(argparse.RawDescriptionHelpFormatter, max_help_position=26)
        super().__init__(prog, SUPPRESS, description, formatter_class=formatter, allow_abbrev=False)
        self.shows_all = shows_all

    def in_full_help(self, text: str | None) -> str | None:
        """Return the `help` of a flag that only `--help-all` lists."""
        return text if self.shows_all else SUPPRESS

    def error(self, message: str) -> NoReturn:
        raise InputError(message.removeprefix("argument "))


def _attach_values(argv: Sequence[str]) -> list[str]:
    """Join each flag to any value that argparse would not give to it, such as -1/2.

    A rule that is on or off always gets a value: `--no-peek` and `--peek no` become `--peek=no`.
    """
    remaining, words = list(argv), []
    while remaining:
        word = remaining.pop(0)
        following = parsing.normalize(remaining[0]) if remaining else ""
        if word in _BOOLEAN_RULE_FLAGS:
            has_value = following.split(",")[0] in parsing.YES + parsing.NO
            word += f"={remaining.pop(0)}" if has_value else "=yes"
        elif word in _NEGATED_RULE_FLAGS:
            word = f"{_NEGATED_RULE_FLAGS[word]}=no"
        elif re.fullmatch("--[^=]+", word) and re.match(r"-[\d.]", following):
            word += f"={remaining.pop(0)}"
        words.append(word)
    return words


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


def _choice(kind: str, choices: Collection[str]) -> Callable[[str], Any]:
    """Return the `type` of an argument that ignores case and suggests corrections."""
    return _argument_type(lambda text: checks.match_name(kind, text, choices))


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
_yes_or_no = _argument_type(parsing.yes_or_no)
_bets = _argument_type(read_bets)
_name = _argument_type(player_name)


def _top_level_parser() -> ArgumentParser:
    listing = "\n".join(f"  {name:10}{command.summary}" for name, command in _COMMANDS.items())
    examples = _examples_text("bjenv", ["play --beginner", "train", "evaluate --help"])
    summary = "Blackjack: play it, learn it, solve it."
    parser = _Parser("bjenv", f"{summary}\n\n{examples}\n\ncommands:\n{listing}")
    parser.add_argument("--version", action="version", version=f"bjenv {__version__}")
    return parser


def _command_parser(name: str, shows_all: bool) -> ArgumentParser:
    command, prog = _COMMANDS[name], f"bjenv {name}"
    description = f"{command.summary}\n\n{_examples_text(prog, command.examples)}"
    parser = _Parser(prog, description, shows_all)
    parser.add_argument("--help-all", action="help", help="show every flag, such as each rule's")
    command.add_arguments(parser)

    description = "A rule's own flag, such as --decks 2 or --no-peek, overrides --rules."
    add = parser.add_argument_group("rules", description).add_argument
    forms = f'{", ".join(PRESETS)}, shorthand such as "6D H17 DAS LS", or a TOML file'
    add("--rules", metavar="RULES", help=forms)
    for rule, spec in RULE_SPECS.items():
        help_text = parser.in_full_help(spec.help.replace("%", "%%"))
        metavar = "[yes|no]" if isinstance(spec, BooleanRule) else "VALUE"
        add(flag_name(rule), action="append", metavar=metavar, help=help_text)
    return parser


def _examples_text(prog: str, examples: Sequence[str]) -> str:
    return "\n".join(["examples:", *(f"  {prog} {words}".rstrip() for words in examples)])


def _add_count_and_seed(add: Callable[..., Any], seed_help: str) -> None:
    help_text = "a counting system such as ko, or its tags with the ace first (default: hi-lo)"
    add("--count", metavar="NAME|TAGS", help=help_text)
    add("--seed", type=_integer(0), metavar="N", help=seed_help)


def _add_level(add: Callable[..., Any]) -> None:
    help_text = f"what you are graded against: {', '.join(LEVELS)} or a strategy file"
    add("--level", metavar="NAME|FILE", help=f"{help_text} (default: as saved, or basic)")


def _add_task(add: Callable[..., Any], help_text: str) -> None:
    convert = _argument_type(task_name)
    add("--task", type=convert, metavar="NAME", help=f"{help_text}: {', '.join(TASKS)}")


def _add_workers(add: Callable[..., Any]) -> None:
    add("--workers", type=_positive, metavar="N", help="threads or workers (default: one per core)")
    add("--cluster", metavar="ADDRESS", help="run on a Dask cluster; local starts one here")


def _add_table_conditions(add: Callable[..., Any]) -> None:
    help_text = "other players, who use basic strategy (default: %(default)s)"
    add("--others", type=_integer(0), default=0, metavar="N", help=help_text)
    help_text = "rounds dealt, played or sat out (default: %(default)s)"
    add("--rounds-per-hour", type=_positive, default=100, metavar="N", help=help_text)


def _add_play_arguments(parser: _Parser) -> None:
    add = parser.add_argument
    help_text = "who gives the hints (default: advisor); latest is the agent that you trained last"
    add("--agent", metavar="NAME|FILE", help=help_text)
    help_text = "the chips of a new profile (default: 10,000)"
    add("--bankroll", type=_amount, metavar="CHIPS", help=help_text)
    add("--min-bet", type=_positive, metavar="CHIPS", help="the smallest bet (default: 10)")
    add("--max-bet", type=_positive, metavar="CHIPS", help="the largest bet (default: 500)")
    add("--profile", type=_name, metavar="NAME", help="the profile to play as (default: Player)")
    add("--players", metavar="NAMES", help="up to seven people and bots, at one keyboard")
    add("--watch", action="store_true", help="watch the agent play")
    add("--rounds", type=_positive, metavar="N", help="stop after this many rounds")
    add("--cards", help="deal these cards first; the game is not saved")
    _add_count_and_seed(add, "deal repeatable cards; the game is not saved")

    description = "Your profile saves these settings, and the rules and the count."
    add = parser.add_argument_group("coaching", description).add_argument
    add("--beginner", action=BooleanOptionalAction, help="basic strategy, flat bets and no count")
    _add_level(add)
    help_text = "before (default) each move, after a mistake, or off"
    add("--hints", type=_choice("hints", HINTS), metavar="WHEN", help=help_text)
    add("--hide-count", action=BooleanOptionalAction, help="keep the count yourself, with quizzes")

    add = parser.add_argument_group("in the browser").add_argument
    add("--web", action="store_true", help="play in the browser")
    add("--host", metavar="ADDRESS", help="0.0.0.0 lets friends join (default: 127.0.0.1)")
    add("--port", type=_integer(0), metavar="N", help="the port, or 0 for any (default: 8021)")
    add("--no-browser", action="store_true", help="print the link without opening a browser")


def _add_train_arguments(parser: _Parser) -> None:
    parser.epilog = "--rules any trains one network for all rules. It needs torch."
    add = parser.add_argument
    help_text = f"the algorithm: {', '.join(algo_names())} (default: rollout)"
    add("--algo", type=_choice("algo", algo_names()), metavar="NAME", help=help_text)
    _add_task(add, "train on a benchmark task, which sets the rules, the bets and the observation")
    observation = _choice("observe", ["shoe", "count", "hand"])
    help_text = "what the agent sees: shoe (the default), count or hand"
    add("--observe", type=observation, metavar="WHAT", help=help_text)
    add("--rounds", type=_positive, metavar="N", help="rounds to train for, such as 20M")
    add("--bets", type=_bets, metavar="LIST", help="the amounts that it may bet (default: 1-8)")
    add("--out", metavar="FILE", help="the weights file (default: in your data folder)")
    add("--resume", action="store_true", help="continue a run, or extend it to more --rounds")
    _add_count_and_seed(add, "make the run repeatable")
    _add_workers(add)

    title = f"options of {' and '.join(ALGORITHMS)}"
    description = "Each hyperparameter also has a flag, such as --learning-rate 1e-3."
    add = parser.add_argument_group(title, description).add_argument
    help_text = "take the luck of the cards out of the rewards (the default)"
    add("--luck-free", action=BooleanOptionalAction, help=help_text)
    for name, example in hyperparameter_examples().items():
        convert = {bool: _yes_or_no, int: _positive}.get(type(example), _numbers)
        full_help = parser.in_full_help(HYPERPARAMETER_HELP.get(name))
        add(flag_name(name), type=convert, metavar="VALUE", help=full_help)


def _add_evaluate_arguments(parser: _Parser) -> None:
    add = parser.add_argument
    help_text = "a name, a weights or strategy file, or FILE.py:NAME (default: advisor hilo basic)"
    add("agents", nargs="*", metavar="AGENT", help=help_text)
    # A standard error needs at least two rounds.
    add("--rounds", type=_integer(2), metavar="N", help="rounds for each agent, such as 1e9")
    add("--bets", type=_bets, metavar="LIST", help="the allowed bets (default: the file's, or 1-8)")
    help_text = "the bankroll for the risk of ruin (default: 1,000)"
    add("--bankroll", type=_bankroll, metavar="AMOUNT", help=help_text)
    add("--risk", type=_risk, metavar="SHARE", help="also give the bankroll for this risk of ruin")
    add("--hours", type=_hours, metavar="N", help="also show how a trip this long ends")
    help_text = "play each --bankroll out, to ruin or for N rounds"
    add("--max-rounds", type=_positive, metavar="N", help=help_text)
    _add_table_conditions(add)
    _add_task(add, "score the agents on a benchmark task")
    observation = _choice("observe", ["shoe", "count", "hand", "cards"])
    help_text = "what FILE.py:NAME sees: shoe, count, hand or cards"
    add("--observe", type=observation, metavar="WHAT", help=help_text)
    add("--show-rules", action=BooleanOptionalAction, help="whether FILE.py:NAME sees the rules")
    help_text = "shoes on which to measure regret; 0 skips it"
    add("--regret-shoes", type=_integer(0), metavar="N", help=help_text)
    add("--raw", action="store_true", help="give raw means, which include the cards' luck")
    add("--report", metavar="FILE.html", help="write a report with charts")
    add("--json", action="store_true", help="print the results as JSON")
    _add_count_and_seed(add, "the seed of the shoes (default: 0)")
    _add_workers(add)

    add = parser.add_argument_group("a betting system, for the trip of --hours").add_argument
    add("--stop-loss", type=_bankroll, metavar="AMOUNT", help="leave when this far behind")
    add("--win-goal", type=_bankroll, metavar="AMOUNT", help="leave when this far ahead")
    progression = _choice("progression", PROGRESSIONS)
    add("--progression", type=progression, metavar="NAME", help=", ".join(PROGRESSIONS))
    add("--max-bet", type=_positive, metavar="AMOUNT", help="the progression's largest bet")


def _add_plan_arguments(parser: _Parser) -> None:
    add = parser.add_argument
    add("--out", metavar="FILE.toml", help="the strategy file to write (default: print it)")
    help_text = "index plays, counting insurance (default: %(default)s)"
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
    _add_count_and_seed(add, "the seed of the simulations (default: 0)")
    add("--workers", type=_positive, metavar="N", help="threads (default: one per core)")


def _add_advise_arguments(parser: _Parser) -> None:
    add = parser.add_argument
    cards: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "CARDS"}
    add("cards", nargs="*", metavar="CARDS", help="your cards and then the dealer's; T is a ten")
    add("--hand", **cards, help="your cards")
    add("--up", metavar="CARD", help="the dealer's up card")
    add("--seen", **cards, help="other cards seen since the shuffle")
    add("--hands", type=_positive, default=1, metavar="N", help="hands after a split (default: 1)")
    add("--live", action="store_true", help="follow a game with real cards, line by line")
    add("--agent", metavar="NAME|FILE", help="whose advice to show (for --live or a bet: advisor)")
    add("--bankroll", type=_amount, metavar="CHIPS", help="your chips, for Kelly bets")
    add("--min-bet", type=_positive, metavar="CHIPS", help="the smallest bet (default: 1)")
    add("--max-bet", type=_positive, metavar="CHIPS", help="the largest (default: 8 times that)")
    add("--json", action="store_true", help="print the move and the values as JSON")
    _add_count_and_seed(add, "the seed of the random agent")


def _add_chart_arguments(parser: _Parser) -> None:
    add = parser.add_argument
    help_text = "a name such as advisor, or a weights or strategy file (default: basic)"
    add("agent", nargs="?", default="basic", metavar="AGENT", help=help_text)
    help_text = "show the moves at this true count (default: a strategy's own chart, or 0)"
    add("--true-count", type=_argument_type(parsing.ratio), metavar="N", help=help_text)
    add("--out", metavar="FILE", help="write a one-page card as .pdf or .png, or the chart as .csv")
    add("--json", action="store_true", help="print the chart as JSON")
    _add_count_and_seed(add, "the seed of the random agent")


def _add_drill_arguments(parser: _Parser) -> None:
    add = parser.add_argument
    kind = _choice("drill", DRILLS)
    help_text = f"{', '.join(DRILLS)} (default: hands)"
    add("drill", type=kind, nargs="?", default="hands", metavar="DRILL", help=help_text)
    add("--profile", type=_name, metavar="NAME", help="the profile whose weak hands to practise")
    _add_level(add)
    help_text = "number of questions (default: %(default)s)"
    add("--questions", type=_positive, default=20, metavar="N", help=help_text)
    help_text = f"cards in a question of the count drill, up to {MAX_COUNTED_CARDS} (default: 10)"
    add("--cards", type=_positive, metavar="N", help=help_text)
    help_text = "flash those cards one at a time, this many a second"
    add("--speed", type=_argument_type(parsing.ratio), metavar="N", help=help_text)
    _add_count_and_seed(add, "ask repeatable questions; the drill is not saved")


def _add_stats_arguments(parser: _Parser) -> None:
    parser.epilog = "With rules, only the rounds that were played under them are counted."
    add = parser.add_argument
    add("--profile", type=_name, metavar="NAME", help="show this profile in full (default: all)")
    add("--out", metavar="FILE", help="export every round as .csv or .json")
    add("--json", action="store_true", help="print the summary as JSON")


class _Command(NamedTuple):
    summary: str
    add_arguments: Callable[[_Parser], None]
    examples: Sequence[str]  # the words that follow the command's name


_COMMANDS = {
    "play": _Command(
        "Play with a coach, in the terminal or the browser.",
        _add_play_arguments,
        ["--beginner", "--web", "--rules vegas --level count", "--players Ana,Ben,bot:basic"],
    ),
    "train": _Command(
        "Train an agent from scratch.",
        _add_train_arguments,
        ["", "--rules vegas --rounds 5M", "--algo ppo --task bet", "--resume --rounds 100M"],
    ),
    "evaluate": _Command(
        "Compare agents on the same shoes.",
        _add_evaluate_arguments,
        [
            "advisor basic --report report.html",
            "hilo --bets 1-12 --risk 5% --hours 20",
            "hilo --decks 1,2,6    # several values of a rule make a sweep",
        ],
    ),
    "plan": _Command(
        "Make a strategy file for a table, a count and a bankroll.",
        _add_plan_arguments,
        ["--rules vegas --out mine.toml", "--min-bet 15 --max-bet 200 --bankroll 20000 --sit-out"],
    ),
    "advise": _Command(
        "Give the best move or bet, for one hand or through a shoe.",
        _add_advise_arguments,
        ["T6 9", "A7 9 --seen K55 --rules vegas", "--seen 234K5    # the next bet", "--live"],
    ),
    "chart": _Command(
        "Print or save an agent's chart, index plays and bet ramp.",
        _add_chart_arguments,
        ["--rules vegas", "advisor --true-count 3", "hilo --out card.pdf"],
    ),
    "drill": _Command(
        "Practise hands and counting.",
        _add_drill_arguments,
        ["", "soft --questions 30", "count --cards 52 --speed 2", "true-count"],
    ),
    "stats": _Command(
        "Show and export your saved results.",
        _add_stats_arguments,
        ["", "--profile Ana", "--out play.csv"],
    ),
}
