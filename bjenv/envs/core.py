"""The options and the compiled state that every environment shares."""

import inspect
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine import controls
from bjenv.engine.jit import Array
from bjenv.engine.state import CHIP, FIRST_BET, MAX_CARDS, MAX_SEATS, TABLE
from bjenv.envs import episode
from bjenv.envs._rendering import render
from bjenv.envs._threads import share_out
from bjenv.envs.episode import (
    ILLEGAL,
    REWARD,
    RUNNING_COUNT,
    SETUP,
    SITTING,
    TERMINATED,
    TRUE_COUNT,
    TRUNCATED,
)
from bjenv.envs.layout import Layout
from bjenv.envs.memory import MEMORY
from bjenv.envs.observe import NAMES
from bjenv.envs.variants import Variants
from bjenv.game.actions import MOVES, PHASES
from bjenv.game.counting import CountingSystem, CountLike, compiled_counter
from bjenv.game.redeal import redeal
from bjenv.game.rules import Rules, RulesLike
from bjenv.game.setup import new_tables, random_key, stack, stacked_order
from bjenv.game.table import IllegalMoveError
from bjenv.game.view import TableView, view_of

OBSERVATION_NAMES = NAMES
EPISODES = ("round", "shoe", "bankroll")
RENDER_MODES = ["ansi", "human", "rgb_array"]
RENDER_FPS = 2
_OTHERS_OPTIONS = ("minari_autoseed",)  # wrappers read these at a reset, and pass them on
_PHASE_NAMES = np.array(PHASES, dtype=object)


class Step(NamedTuple):
    """Of every table."""

    observations: Array
    rewards: Array
    terminated: Array
    truncated: Array
    infos: dict[str, Array]


@dataclass(frozen=True)
class Start:
    """What the options of a reset ask for."""

    rules: Rules | None
    stacks: dict[int, tuple[list[int], int]]  # by decks: a shoe's order, and the cards fixed on top


class Core:
    """Tables under one set of options: `size` with one seat each, or one with several `seats`."""

    def __init__(
        self,
        size: int,
        seats: int,
        /,
        rules: RulesLike | Sequence[RulesLike] = "standard",
        bets: Iterable[int] = checks.DEFAULT_BETS,
        observe: str = "shoe",
        episode: str = "round",
        bankroll: float | None = None,
        max_rounds: int = 1000,
        count: CountLike = "hi-lo",
        strict: bool = False,
        render_mode: str | None = None,
        show_rules: bool = False,
        luck_free: bool = False,
        version: int = 0,
        **unknown: Any,
    ) -> None:
        for name in unknown:
            known = list(inspect.signature(Core).parameters)[2:-1]
            raise TypeError(f"there is no option {name!r}{checks.did_you_mean(name, known)}")
        self.luck_free = checks.switch("luck_free", luck_free)
        self.variants = Variants(rules, self.luck_free)
        self.bets = checks.checked_bets(bets)
        self.count = CountingSystem.of(count)
        self.layout = Layout(observe, checks.switch("show_rules", show_rules))
        self.entries, self.actions = len(self.layout.names), FIRST_BET + len(self.bets)
        self.episode = checks.one_of("episode", episode, EPISODES)
        self.max_rounds = checks.whole("max_rounds", max_rounds, 1)
        self.strict, self.version = bool(strict), checks.whole("version", version, 0, 1)
        if render_mode is not None:
            checks.one_of("render_mode", render_mode, RENDER_MODES)
        self.render_mode = render_mode
        self.bankroll, self._chips = bankroll, 0
        if bankroll is not None:
            least = checks.smallest_stake(self.bets)
            self._chips = checks.hundredths("bankroll", bankroll, least, checks.MAX_BANKROLL)
        self.stakes = np.array(self.bets, np.int64) * CHIP
        self.seats = checks.whole("seats", seats, 1, MAX_SEATS)
        size = checks.whole("num_envs", size, 1)
        self.tables = new_tables(self.variants.listed[0], size, self.seats)
        self.tables["seats"]["unlimited"] = bankroll is None
        self.tables["seats"]["chips"] = self._chips
        self.sittings = np.zeros(size * self.seats, SITTING)
        extras = observe == "cards" or show_rules or len(self.variants.listed) > 1
        self.memories = np.zeros(size * self.seats, MEMORY) if extras else None
        self.setups = self._setups()

    def _setups(self) -> Array:
        setups = np.zeros(1, SETUP)
        setups["counter"] = compiled_counter(self.count)
        setups["bankroll"], setups["max_rounds"] = self._chips, self.max_rounds
        setups["smallest_bet"] = self.stakes.min()
        setups["smallest_stake"] = checks.smallest_stake(self.bets) * CHIP
        setups["listed"] = len(self.variants.listed)
        setups["shared_entries"] = self.layout.shared
        setups["episode"] = EPISODES.index(self.episode)
        setups["refills"] = self.version > 0 and self.episode == "bankroll"
        setups["shows_cards"] = self.layout.view == "cards"
        setups["shows_rules"], setups["luck_free"] = self.layout.show_rules, self.luck_free
        return setups

    def arrays(self) -> tuple[Array, Array, Array | None, Array, Array | None, Array]:
        """The first arguments of each kernel that advances."""
        records = None if self.memories is None else self.variants.records
        return self.tables, self.sittings, self.memories, self.setups, records, self.stakes

    def rules_at(self, index: int) -> Rules:
        return self.variants.rules[int(self.sittings["variant"][index])]

    def start_for(self, options: Mapping[str, Any] | None, *own: str) -> Start | None:
        """Called first, as it may refuse them. `own` are the options that the caller reads."""
        options, known = options or {}, ["cards", "rules", *own, *_OTHERS_OPTIONS]
        for key in options:
            if key not in known and ((hint := checks.did_you_mean(key, known)) or self.version):
                warnings.warn(f"reset ignores the option {key!r}{hint}", stacklevel=3)
        rules = None if options.get("rules") is None else Rules.of(options["rules"])
        if (cards := options.get("cards")) is None:
            return Start(rules, {}) if rules else None
        if isinstance(cards, Iterator):
            cards = checks.first_few(cards, MAX_CARDS)
        in_use = [self.variants.rules[place] for place in np.unique(self.sittings["variant"])]
        decks = {each.decks for each in ([rules] if rules else [*self.variants.listed, *in_use])}
        return Start(rules, {count: stacked_order(count, cards) for count in decks})

    def rebuild(self, index: int, generator: np.random.Generator) -> None:
        """Give a table new shoes, full bankrolls, and rules from the list."""
        table = self.tables[index]
        table["shoe"]["key"] = random_key(generator)
        table["shoe"]["number"] = table["shoe"]["dealt"] = 0
        table["seats"]["chips"] = self._chips
        if len(self.variants.rules) > 1:
            self.sittings["random"][index] = ~table["shoe"]["key"]
            self._take_variant(index, episode.ANY_LISTED)
        controls.shuffle(self.tables, index)

    def begin(self, index: int, start: Start) -> None:
        """Shuffle a table's next shoe as a reset's options ask."""
        if start.rules:
            in_use = np.delete(self.sittings["variant"][:: self.seats], index)
            self._take_variant(index, self.variants.place_of(start.rules, in_use))
        elif len(self.variants.listed) > 1:
            self._take_variant(index, episode.ANY_LISTED)
        controls.shuffle(self.tables, index)
        if start.stacks:
            stack(self.tables[index]["shoe"], *start.stacks[self.rules_at(index).decks])

    def _take_variant(self, index: int, place: int) -> None:
        records = self.variants.records
        episode.take_variant(self.tables, self.sittings, self.setups, records, index, place)

    def redeal(self, generator: np.random.Generator) -> None:
        for index, table in enumerate(self.tables):
            redeal(table, self.rules_at(index), generator)
            self.sittings["random"][index] = random_key(generator)

    def checked_action(self, action: Any) -> int:
        number = np.asarray(action)
        if number.size != 1 or number.dtype.kind not in "iu" or not 0 <= number < self.actions:
            raise InputError(
                f"an action must be a whole number from 0 to {self.actions - 1}, "
                f"not {checks.shown(action)}"
            )
        return int(number.item())

    def checked_actions(self, actions: Any, masks: Array, ended: Array | None = None) -> Array:
        """Actions for every table. In strict mode they must be legal, but where it has `ended`."""
        numbers = np.asarray(actions)
        if numbers.shape != self.tables.shape or numbers.dtype.kind not in "iu":
            raise InputError(
                f"expected {len(self.tables)} whole numbers as actions, "
                f"not {numbers.dtype} of shape {numbers.shape}"
            )
        numbers = numbers.astype(np.int64)
        if (place := episode.first_outside(numbers, self.actions)) >= 0:
            self.checked_action(int(numbers[place]))
        if self.strict:
            illegal = masks[np.arange(len(masks)), numbers] == 0
            for index in np.flatnonzero(illegal if ended is None else illegal & ~ended):
                raise self.refusal(numbers[index], masks[index])
        return numbers

    def refusal(self, action: int, mask: Array) -> IllegalMoveError:
        names = [*MOVES, *(f"bet {bet}" for bet in self.bets)]
        legal = ", ".join(names[number] for number in np.flatnonzero(mask))
        return IllegalMoveError(f"illegal action {action} ({names[action]}); legal now: {legal}")

    def advance(self, actions: Array, threads: int = 1) -> Step:
        """Step, reset or look at every table."""
        size = len(self.tables)
        assert actions.shape == (size,)
        observations = np.empty((size, self.entries), np.float32)
        masks = np.zeros((size, self.actions), np.int8)
        numbers, flags = np.empty((3, size)), np.empty((3, size), bool)
        phases = np.empty(size, np.int64)
        given = (*self.arrays(), actions, observations, masks, numbers, flags, phases)

        def advance_part(start: int, stop: int) -> None:
            episode.advance_all(*given, start, stop, self.variants.guesses)

        if threads == 1:
            advance_part(0, size)
        else:
            share_out(advance_part, size, threads)
        infos = {
            "action_mask": masks,
            "phase": phases if self.version else _PHASE_NAMES.take(phases),
            "running_count": numbers[RUNNING_COUNT],
            "true_count": numbers[TRUE_COUNT],
            "illegal_action": flags[ILLEGAL],
        }
        return Step(observations, numbers[REWARD], flags[TERMINATED], flags[TRUNCATED], infos)

    def reset_some(self, chosen: Array, threads: int = 1) -> tuple[Array, dict[str, Array]]:
        step = self.advance(np.where(chosen, episode.RESET, episode.LOOK).astype(np.int64), threads)
        return step.observations, step.infos

    def view(self, index: int) -> TableView:
        names = ["Player"] if self.seats == 1 else [f"Seat {seat}" for seat in range(self.seats)]
        return view_of(self.tables[index], self.rules_at(index), names, self.count)

    def render(self, index: int, mode: str | None = None) -> Any:
        return render(self.view(index), mode or self.render_mode)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Numba recognises the original dtypes at a glance, but compares copies field by field.
        vars(self).update(
            state,
            tables=state["tables"].view(TABLE),
            sittings=state["sittings"].view(SITTING),
            memories=None if state["memories"] is None else state["memories"].view(MEMORY),
            setups=state["setups"].view(SETUP),
        )


class ShowsOptions:
    """The options that every kind of environment has as attributes."""

    def _take(self, core: Core) -> None:
        self._core = core
        self.all_rules, self.bets, self.count = core.variants.listed, core.bets, core.count
        self.episode, self.bankroll, self.max_rounds = core.episode, core.bankroll, core.max_rounds
        self.observation_names = core.layout.names

    @property
    def rules(self) -> Rules:
        """Those in force; of several tables, at the first."""
        return self._core.rules_at(0)
