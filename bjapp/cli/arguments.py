"""The command line's commands and flags."""

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from agents.training.hyperparameters import HYPERPARAMETER_HELP, INTEGER_HYPERPARAMETERS
from bjapp.cli.options import flag_of
from bjapp.coach.settings import DRILLS, HINTS, LEVELS
from bjapp.game.names import player_name
from bjenv import PRESETS, __version__, checks, parsing
from bjenv.checks import InputError
from bjenv.game.money import read_bets
from bjenv.game.rules import RULE_SPECS, BooleanRule

_SWITCHES = {name for name, spec in RULE_SPECS.items() if isinstance(spec, BooleanRule)}


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)
        self._groups: dict[str, Any] = {}

    def error(self, message: str) -> NoReturn:
        raise InputError(message.removeprefix("argument "))

    def flag(
        self, name: str, text: str, read: Callable[[str], Any] = str, group: str = "", **more: Any
    ) -> None:
        def checked(value: str) -> Any:
            try:
                return read(value)
            except InputError as error:
                raise argparse.ArgumentTypeError(str(error)) from None
            except (TypeError, ValueError) as error:  # argparse would blame the user for these
                raise RuntimeError(f"reading {name} failed") from error

        name, _, metavar = name.partition(" ")
        if more.get("default") is not None:
            text += f" (default: {more['default']})"
        self._group(group).add_argument(
            name, type=checked, metavar=metavar, help=text.replace("%", "%%"), **more
        )

    def choice(self, name: str, text: str, choices: Sequence[str], **more: Any) -> None:
        def read(value: str) -> str:
            return checks.match_name(name.strip("-"), value, choices)

        self.flag(f"{name} {'|'.join(choices)}", text, read, **more)

    def switch(self, name: str, text: str) -> None:
        self.add_argument(name, action="store_true", help=text)

    def toggle(self, name: str, text: str, group: str) -> None:
        """A switch that is None unless it, or its opposite, is given."""
        opposite, own = f"--no-{name[2:]}", self._group(group)
        own.add_argument(name, action="store_true", default=None, help=f"{text} (or {opposite})")
        dest = name[2:].replace("-", "_")
        own.add_argument(opposite, action="store_false", dest=dest, help=argparse.SUPPRESS)

    def _group(self, title: str) -> Any:
        if title and title not in self._groups:
            self._groups[title] = self.add_argument_group(title)
        return self._groups.get(title, self)


def parse(argv: Sequence[str]) -> argparse.Namespace:
    if not argv or argv[0] == "help":
        argv = [*argv[1:2], "--help"]
    if argv[0].startswith("-"):
        listing = "\n".join(f"  {name:10}{text}" for name, (text, _) in _COMMANDS.items())
        top = Parser(
            prog="bjenv",
            usage="bjenv COMMAND [options]",
            description=f"Blackjack: play it, learn it, solve it.\n\ncommands:\n{listing}",
            epilog="Each command has its own --help.",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        top.add_argument("--version", action="version", version=f"bjenv {__version__}")
        top.parse_known_args(argv)
        raise InputError(f"a command comes first: {', '.join(_COMMANDS)}")
    command = checks.match_name("command", argv[0], _COMMANDS)
    parser = Parser(prog=f"bjenv {command}", description=_COMMANDS[command][0])
    _COMMANDS[command][1](parser)
    _shared(parser)
    arguments, unknown = parser.parse_known_intermixed_args(_regular(argv[1:]))
    if unknown:
        hint = checks.did_you_mean(unknown[0].split("=")[0], parser._option_string_actions)
        raise InputError(f"unknown argument {parsing.quoted(unknown[0])}{hint}")
    arguments.command, arguments.argv = command, list(argv)
    return arguments


def _regular(argv: Sequence[str]) -> list[str]:
    """Spell flags one way, and join each to a value that argparse would not see as its own."""
    words, regular = list(argv), []
    while words:
        word = words.pop(0)
        name, equals, value = word.partition("=")
        if name.startswith("--"):
            name = name.lower().replace("_", "-")
            word = name + equals + value
            if not equals and name[2:].replace("-", "_") in _SWITCHES:
                given = words and parsing.normalize(words[0]) in parsing.YES + parsing.NO
                word += "=" + (words.pop(0) if given else "yes")
            elif not equals and words and re.match(r"-[\d.]", words[0]):
                word += "=" + words.pop(0)
        regular.append(word)
    return regular


def _shared(parser: Parser) -> None:
    parser.flag("--seed N", "makes the run repeatable", _natural_number)
    parser.flag("--count NAME|TAGS", "counting system, or ten tags, ace first (default: hi-lo)")
    rules = parser.add_argument_group("rules", "Flags change the table of --rules.")
    forms = f'{", ".join(PRESETS)}, a table such as "6D H17 DAS LS", or a TOML file'
    rules.add_argument("--rules", metavar="NAME|TABLE|FILE", help=forms)
    for name, spec in RULE_SPECS.items():
        text, switch = spec.help, name in _SWITCHES
        if switch:
            text += f" (or --no-{flag_of(name)[2:]})"
        value = "[yes|no]" if switch else "VALUE"
        rules.add_argument(
            flag_of(name), action="append", metavar=value, help=text.replace("%", "%%")
        )
        if switch:
            opposite: dict[str, Any] = {"dest": name, "const": "no", "help": argparse.SUPPRESS}
            rules.add_argument(f"--no-{flag_of(name)[2:]}", action="append_const", **opposite)


def _natural_number(text: str) -> int:
    return checks.integer("it", parsing.integer(text), 0)


def _positive(text: str) -> int:
    return checks.integer("it", parsing.integer(text), 1)


def _enough_for_an_error_bar(text: str) -> int:
    return checks.integer("it", parsing.integer(text), 2)


def _level(parser: Parser, **more: Any) -> None:
    text = "what the coach holds you to: basic strategy at first, or your own strategy file"
    parser.flag(f"--level {'|'.join(LEVELS)}|FILE.toml", text, **more)


def _play(parser: Parser) -> None:
    parser.flag(
        "--agent NAME|FILE", "who advises; latest is the last one trained (default: advisor)"
    )
    parser.flag("--bankroll CHIPS", "chips to start with (default: 10,000)", parsing.amount)
    parser.flag("--min-bet CHIPS", "the smallest bet (default: 10)", _positive)
    parser.flag("--max-bet CHIPS", "the largest bet (default: 500)", _positive)
    parser.flag("--profile NAME", "whose saved chips to play with", player_name)
    parser.flag("--players NAMES", "up to seven people and agents, such as Ana,Ben,bot:basic")
    parser.flag("--cards CARDS", "put these on top of the shoe; like --seed, it is practice")
    kept = "kept with your profile, as the rules and the count are"
    parser.toggle("--beginner", "basic strategy only: flat bets, no count and no jargon", kept)
    _level(parser, group=kept)
    parser.choice(
        "--hints", "before each move (at first), after a mistake or never", HINTS, group=kept
    )
    parser.toggle("--hide-count", "keep the count yourself; the coach asks now and then", kept)
    parser.switch("--watch", "let the agent play")
    parser.flag("--rounds N", "leave after this many rounds", _positive)
    parser.switch("--web", "play in the browser")
    parser.flag("--host ADDRESS", "where the web table listens (default: 127.0.0.1)")
    parser.flag("--port N", "its port; 0 takes a free one (default: 8021)", _natural_number)
    parser.switch("--no-browser", "only print the web table's link")


def _parallel(parser: Parser) -> None:
    parser.flag("--workers N", "threads, or local Dask workers (default: every core)", _positive)
    parser.flag("--cluster ADDRESS|local", "run on Dask")


def _train(parser: Parser) -> None:
    parser.epilog = "--rules any trains one network for every table. It needs torch."
    parser.choice("--algo", "the learner (default: rollout)", ["rollout", "ppo", "dqn"])
    parser.choice("--observe", "what it sees (default: shoe)", ["shoe", "count", "hand"])
    parser.flag("--rounds N", "rounds to learn from, such as 20M", _positive)
    parser.flag("--out FILE", "the weights file (default: in your data folder)")
    parser.switch("--resume", "go on with an interrupted run, or with more --rounds extend any")
    _parallel(parser)
    for name, text in HYPERPARAMETER_HELP.items():
        read = _positive if name in INTEGER_HYPERPARAMETERS else parsing.numbers
        parser.flag(f"{flag_of(name)} VALUE", text, read, group="settings of ppo and dqn")


def _hours(text: str) -> float:
    hours = parsing.ratio(re.sub(r" ?h(ours?|rs?)?$", "", parsing.normalize(text)))
    if ":" in text or hours <= 0:
        raise InputError(
            f"it must be a number above 0, such as 8 or 7.5, not {parsing.quoted(text)}"
        )
    return hours


def _risk(text: str) -> float:
    risk = parsing.ratio(text)
    if not 0 < risk < 1:
        raise InputError(
            f"it must be a share between 0 and 1, such as 5%, not {parsing.quoted(text)}"
        )
    return risk


def _casino(parser: Parser) -> None:
    parser.flag("--others N", "basic-strategy players, who act first", _natural_number, default=0)
    parser.flag("--rounds-per-hour N", "with those sat out", _positive, default=100)


def _plan(parser: Parser) -> None:
    parser.flag("--out FILE.toml", "the strategy file to write (default: print it)")
    parser.flag("--plays N", "index plays to learn, with insurance", _natural_number, default=20)
    parser.flag("--min-bet AMOUNT", "the smallest bet (default: 10)", _positive)
    parser.flag("--max-bet AMOUNT", "the largest bet (default: 8 times that)", _positive)
    parser.flag("--bankroll AMOUNT", "to win most with (default: plan the best SCORE)", _positive)
    parser.flag("--risk SHARE", "of ever losing it all", _risk, default="13.5%")
    parser.switch("--sit-out", "watch, and do not bet, while the count is poor")
    _casino(parser)
    parser.flag("--workers N", "threads (default: every core)", _positive)


def _evaluate(parser: Parser) -> None:
    parser.epilog = "Several values for a rule make a sweep: --decks 1,2,6 --penetration 50%,75%"
    parser.flag(
        "agents AGENT",
        "names, weights or strategy files, or FILE.py:NAME (default: advisor hilo basic)",
        nargs="*",
    )
    parser.flag("--rounds N", "rounds for each agent, such as 1e9", _enough_for_an_error_bar)
    parser.flag(
        "--bets LIST", "amounts allowed; 1 is flat (default: a file's own, or 1-8)", read_bets
    )
    parser.flag("--bankroll AMOUNT", "for the risk of ruin (default: 1,000)", _positive)
    parser.flag("--hours N", "also give the risk of going broke on a trip this long", _hours)
    _casino(parser)
    parser.flag("--max-rounds N", "measure ruin: play each bankroll for so many rounds", _positive)
    parser.flag("--regret-shoes N", "shoes to solve for the regret; 0 skips it", _natural_number)
    parser.switch("--raw", "give the plain tally, with the luck of the cards left in")
    parser.flag("--report FILE.html", "write a page with charts")
    parser.switch("--json", "print the figures as JSON")
    _parallel(parser)


def _advise(parser: Parser) -> None:
    cards: dict[str, Any] = {"nargs": "+", "action": "extend"}
    parser.flag("--hand CARDS", "your cards, such as A,7", required=True, **cards)
    parser.flag("--up CARD", "the dealer's up card", required=True)
    parser.flag("--seen CARDS", "other cards seen since the shuffle", **cards)
    parser.flag("--hands N", "your hands, after a split", _positive, default=1)
    parser.flag("--agent NAME|FILE", "also ask this agent")
    parser.switch("--json", "print the move and the values as JSON")


def _chart(parser: Parser) -> None:
    parser.flag("agent AGENT", "a name or a file", nargs="?", default="basic")
    parser.flag(
        "--true-count N",
        "the chart at this true count (default: a strategy's own, or 0)",
        parsing.ratio,
    )
    parser.flag("--out FILE", "a card of one page as .pdf or .png, or the chart as .csv")
    parser.switch("--json", "print the chart as JSON")


def _drill(parser: Parser) -> None:
    parser.choice("drill", "what to practise", list(DRILLS), nargs="?", default="hands")
    parser.flag("--profile NAME", "whose weak hands to bring back", player_name)
    _level(parser)
    parser.flag("--questions N", "how many", _positive, default=20)


def _stats(parser: Parser) -> None:
    parser.flag("--profile NAME", "one player (default: all)", player_name)
    parser.flag("--out FILE", "export every round as .csv or .json")
    parser.switch("--json", "print the summary as JSON")


_COMMANDS: dict[str, tuple[str, Callable[[Parser], None]]] = {
    "play": ("Play with a coach, in the terminal or the browser.", _play),
    "train": ("Train an agent from nothing.", _train),
    "evaluate": ("Measure agents on the same shoes.", _evaluate),
    "plan": ("Make a strategy file for a table, a count and a bankroll.", _plan),
    "advise": ("Give the best move and the exact value of each choice.", _advise),
    "chart": ("Print an agent's chart, index plays and ramp, or save them as a card.", _chart),
    "drill": ("Practise hands and counting.", _drill),
    "stats": ("Show and export saved play.", _stats),
}
