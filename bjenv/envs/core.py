"""The options and the compiled state that every environment shares.

The rules that an environment's tables may have: one set, a list, or those that a reset names.

Stepping parts of a vector environment at once. Kernels release the GIL.
"""

import functools
import inspect
import itertools
import os
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine import round as engine
from bjenv.engine.jit import Array
from bjenv.engine.luck import ESTIMATE_TABLE
from bjenv.engine.state import CHIP, FIRST_BET, MAX_CARDS, MAX_SEATS, TABLE
from bjenv.envs import episode
from bjenv.envs.episode import (
    ENV_CONFIG,
    EPISODE_STATE,
    ILLEGAL,
    REWARD,
    RULE_SET,
    RUNNING_COUNT,
    TERMINATED,
    TRUE_COUNT,
    TRUNCATED,
)
from bjenv.envs.observation import NAMES, SHOE_SNAPSHOT, ObservationLayout, encode_rules
from bjenv.game.actions import MOVES, PHASES
from bjenv.game.counting import CountingSystem, CountLike, counter_record
from bjenv.game.money import DEFAULT_BETS, MAX_BANKROLL, checked_bets, smallest_nonzero_bet
from bjenv.game.rules import Rules, RulesLike, rules_record
from bjenv.game.shoes import cut_card, new_tables, random_key, redeal, stack_shoe, stacked_order
from bjenv.game.table import IllegalMoveError
from bjenv.game.value_estimates import infinite_deck_estimates
from bjenv.game.view import TableView, view_of

OBSERVATION_NAMES = NAMES
EPISODES = ("round", "shoe", "bankroll")
RENDER_MODES = ["ansi", "human", "rgb_array"]
RENDER_FPS = 2
_OTHERS_OPTIONS = ("minari_autoseed",)  # wrappers read these at a reset, and pass them on
_PHASE_NAMES = np.array(PHASES, dtype=object)


class BatchStep(NamedTuple):
    """Of every table."""

    observations: Array
    rewards: Array
    terminated: Array
    truncated: Array
    infos: dict[str, Array]


@dataclass(frozen=True)
class ResetOptions:
    """What the options of a reset ask for."""

    rules: Rules | None
    stacks: dict[int, tuple[list[int], int]]  # by decks: a shoe's order, and the cards fixed on top


class EnvCore:
    """Tables under one set of options: `size` with one seat each, or one with several `seats`."""

    def __init__(
        self,
        size: int,
        seats: int,
        /,
        rules: RulesLike | Sequence[RulesLike] = "standard",
        bets: Iterable[int] = DEFAULT_BETS,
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
            known = list(inspect.signature(EnvCore).parameters)[2:-1]
            raise TypeError(f"there is no option {name!r}{checks.did_you_mean(name, known)}")
        self.luck_free = checks.boolean("luck_free", luck_free)
        self.rule_sets = RuleSets(rules, self.luck_free)
        self.bets = checked_bets(bets)
        self.count = CountingSystem.of(count)
        self.layout = ObservationLayout(observe, checks.boolean("show_rules", show_rules))
        self.entries, self.actions = len(self.layout.names), FIRST_BET + len(self.bets)
        self.episode = checks.one_of("episode", episode, EPISODES)
        self.max_rounds = checks.integer("max_rounds", max_rounds, 1)
        self.strict, self.version = bool(strict), checks.integer("version", version, 0, 1)
        if render_mode is not None:
            checks.one_of("render_mode", render_mode, RENDER_MODES)
        self.render_mode = render_mode
        self.bankroll, self._chips = bankroll, 0
        if bankroll is not None:
            least = smallest_nonzero_bet(self.bets)
            self._chips = checks.hundredths("bankroll", bankroll, least, MAX_BANKROLL)
        self.stakes = np.array(self.bets, np.int64) * CHIP
        self.seats = checks.integer("seats", seats, 1, MAX_SEATS)
        size = checks.integer("num_envs", size, 1)
        self.tables = new_tables(self.rule_sets.listed[0], size, self.seats)
        self.tables["seats"]["unlimited"] = bankroll is None
        self.tables["seats"]["chips"] = self._chips
        self.episode_states = np.zeros(size * self.seats, EPISODE_STATE)
        extras = observe == "cards" or show_rules or len(self.rule_sets.listed) > 1
        self.snapshots = np.zeros(size * self.seats, SHOE_SNAPSHOT) if extras else None
        self.configs = self._setups()

    def _setups(self) -> Array:
        configs = np.zeros(1, ENV_CONFIG)
        configs["counter"] = counter_record(self.count)
        configs["bankroll"], configs["max_rounds"] = self._chips, self.max_rounds
        configs["smallest_bet"] = self.stakes.min()
        configs["smallest_stake"] = smallest_nonzero_bet(self.bets) * CHIP
        configs["listed"] = len(self.rule_sets.listed)
        configs["shared_entries"] = self.layout.shared
        configs["episode"] = EPISODES.index(self.episode)
        configs["refills"] = self.version > 0 and self.episode == "bankroll"
        configs["shows_cards"] = self.layout.view == "cards"
        configs["shows_rules"], configs["luck_free"] = self.layout.show_rules, self.luck_free
        return configs

    def arrays(self) -> tuple[Array, Array, Array | None, Array, Array | None, Array]:
        """The first arguments of each kernel that advances."""
        records = None if self.snapshots is None else self.rule_sets.records
        return self.tables, self.episode_states, self.snapshots, self.configs, records, self.stakes

    def rules_at(self, index: int) -> Rules:
        return self.rule_sets.rules[int(self.episode_states["rule_set"][index])]

    def start_for(self, options: Mapping[str, Any] | None, *own: str) -> ResetOptions | None:
        """Called first, as it may refuse them. `own` are the options that the caller reads."""
        options, known = options or {}, ["cards", "rules", *own, *_OTHERS_OPTIONS]
        for key in options:
            if key not in known and ((hint := checks.did_you_mean(key, known)) or self.version):
                warnings.warn(f"reset ignores the option {key!r}{hint}", stacklevel=3)
        rules = None if options.get("rules") is None else Rules.of(options["rules"])
        if (cards := options.get("cards")) is None:
            return ResetOptions(rules, {}) if rules else None
        if isinstance(cards, Iterator):
            cards = checks.take_bounded(cards, MAX_CARDS)
        in_use = [
            self.rule_sets.rules[place] for place in np.unique(self.episode_states["rule_set"])
        ]
        decks = {each.decks for each in ([rules] if rules else [*self.rule_sets.listed, *in_use])}
        return ResetOptions(rules, {count: stacked_order(count, cards) for count in decks})

    def rebuild(self, index: int, generator: np.random.Generator) -> None:
        """Give a table new shoes, full bankrolls, and rules from the list."""
        table = self.tables[index]
        table["shoe"]["key"] = random_key(generator)
        table["shoe"]["number"] = table["shoe"]["dealt"] = 0
        table["seats"]["chips"] = self._chips
        if len(self.rule_sets.rules) > 1:
            self.episode_states["random"][index] = ~table["shoe"]["key"]
            self._take_variant(index, episode.RANDOM_RULE_SET)
        engine.shuffle_at(self.tables, index)

    def begin(self, index: int, start: ResetOptions) -> None:
        """Shuffle a table's next shoe as a reset's options ask."""
        if start.rules:
            in_use = np.delete(self.episode_states["rule_set"][:: self.seats], index)
            self._take_variant(index, self.rule_sets.place_of(start.rules, in_use))
        elif len(self.rule_sets.listed) > 1:
            self._take_variant(index, episode.RANDOM_RULE_SET)
        engine.shuffle_at(self.tables, index)
        if start.stacks:
            stack_shoe(self.tables[index]["shoe"], *start.stacks[self.rules_at(index).decks])

    def _take_variant(self, index: int, place: int) -> None:
        records = self.rule_sets.records
        episode.set_rules(self.tables, self.episode_states, self.configs, records, index, place)

    def redeal(self, generator: np.random.Generator) -> None:
        for index, table in enumerate(self.tables):
            redeal(table, self.rules_at(index), generator)
            self.episode_states["random"][index] = random_key(generator)

    def checked_action(self, action: Any) -> int:
        number = np.asarray(action)
        if number.size != 1 or number.dtype.kind not in "iu" or not 0 <= number < self.actions:
            raise InputError(
                f"an action must be a whole number from 0 to {self.actions - 1}, "
                f"not {checks.short_repr(action)}"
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

    def advance(self, actions: Array, threads: int = 1) -> BatchStep:
        """Step, reset or look at every table."""
        size = len(self.tables)
        assert actions.shape == (size,)
        observations = np.empty((size, self.entries), np.float32)
        masks = np.zeros((size, self.actions), np.int8)
        numbers, flags = np.empty((3, size)), np.empty((3, size), bool)
        phases = np.empty(size, np.int64)
        given = (*self.arrays(), actions, observations, masks, numbers, flags, phases)

        def advance_part(start: int, stop: int) -> None:
            episode.advance_all(*given, start, stop, self.rule_sets.estimates)

        if threads == 1:
            advance_part(0, size)
        else:
            _run_in_threads(advance_part, size, threads)
        infos = {
            "action_mask": masks,
            "phase": phases if self.version else _PHASE_NAMES.take(phases),
            "running_count": numbers[RUNNING_COUNT],
            "true_count": numbers[TRUE_COUNT],
            "illegal_action": flags[ILLEGAL],
        }
        return BatchStep(observations, numbers[REWARD], flags[TERMINATED], flags[TRUNCATED], infos)

    def reset_some(self, chosen: Array, threads: int = 1) -> tuple[Array, dict[str, Array]]:
        step = self.advance(
            np.where(chosen, episode.RESET, episode.NO_OP).astype(np.int64), threads
        )
        return step.observations, step.infos

    def view(self, index: int) -> TableView:
        names = ["Player"] if self.seats == 1 else [f"Seat {seat}" for seat in range(self.seats)]
        return view_of(self.tables[index], self.rules_at(index), names, self.count)

    def render(self, index: int, mode: str | None = None) -> Any:
        from bjenv.envs.rendering import render  # Pillow is slow to import

        return render(self.view(index), mode or self.render_mode)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Numba recognises the original dtypes at a glance, but compares copies field by field.
        vars(self).update(
            state,
            tables=state["tables"].view(TABLE),
            episode_states=state["episode_states"].view(EPISODE_STATE),
            snapshots=None
            if state["snapshots"] is None
            else state["snapshots"].view(SHOE_SNAPSHOT),
            configs=state["configs"].view(ENV_CONFIG),
        )


class EnvOptionsMixin:
    """The options that every kind of environment has as attributes."""

    def _take(self, core: EnvCore) -> None:
        self._core = core
        self.all_rules, self.bets, self.count = core.rule_sets.listed, core.bets, core.count
        self.episode, self.bankroll, self.max_rounds = core.episode, core.bankroll, core.max_rounds
        self.observation_names = core.layout.names

    @property
    def rules(self) -> Rules:
        """Those in force; of several tables, at the first."""
        return self._core.rules_at(0)


MAX_RULE_SETS = 10_000


class RuleSets:
    """Each set of rules has a place in `records` and, if luck is taken out, in `guesses`.

    The `listed` ones come first.
    """

    def __init__(self, rules: RulesLike | Sequence[RulesLike], luck_free: bool) -> None:
        given: list[Any] = [rules]
        if isinstance(rules, Iterable) and not isinstance(rules, str | Mapping):
            given = checks.take_bounded(rules, MAX_RULE_SETS)
        if not 1 <= len(given) <= MAX_RULE_SETS:
            raise InputError(f"a list of rules must hold 1 to {MAX_RULE_SETS:,} tables")
        self.listed = tuple(map(Rules.of, given))
        self.rules = list(self.listed)
        self.records = np.zeros(len(given), RULE_SET)
        self.estimates = np.zeros(len(given), ESTIMATE_TABLE) if luck_free else None
        for place in range(len(given)):
            self._compile(place)

    def place_of(self, rules: Rules, in_use: Array) -> int:
        """New rules take a place that no table uses, so that memory stays bounded."""
        if rules in self.rules:
            return self.rules.index(rules)
        place = int(np.setdiff1d(np.arange(len(self.listed), len(self.rules) + 1), in_use)[0])
        if place == len(self.rules):
            self.rules.append(rules)
            self.records = _longer(self.records)
            self.estimates = None if self.estimates is None else _longer(self.estimates)
        self.rules[place] = rules
        self._compile(place)
        return place

    def _compile(self, place: int) -> None:
        rules, rule_set = self.rules[place], self.records[place]
        rule_set["rules"], rule_set["shown"] = rules_record(rules), encode_rules(rules)
        rule_set["size"], rule_set["cut"] = 52 * rules.decks, cut_card(rules)
        if self.estimates is not None:
            self.estimates[place] = infinite_deck_estimates(rules).view(ESTIMATE_TABLE)[0]

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Numba recognises the original dtypes at a glance, but compares copies field by field.
        vars(self).update(state, records=state["records"].view(RULE_SET))
        if self.estimates is not None:
            self.estimates = self.estimates.view(ESTIMATE_TABLE)


def _longer(records: Array) -> Array:
    longer = np.zeros(len(records) + 1, records.dtype)
    longer[:-1] = records
    return longer


_PARTS_A_THREAD = 4  # so that a thread which starts late, or runs slowly, holds nobody up


def _run_in_threads(work: Callable[[int, int], None], size: int, threads: int) -> None:
    """Call `work(start, stop)` on parts of a range. This thread is one of the `threads`."""
    count = _PARTS_A_THREAD * threads
    parts = deque(itertools.pairwise(size * place // count for place in range(count + 1)))

    def take_parts() -> None:
        while True:
            try:
                part = parts.popleft()
            except IndexError:
                return
            work(*part)

    others = [_helpers(threads - 1, os.getpid()).submit(take_parts) for _ in range(threads - 1)]
    try:
        take_parts()
    finally:
        wait(others)
    for future in others:
        future.result()


@functools.cache
def _helpers(count: int, process: int) -> ThreadPoolExecutor:
    """Kept here so that envs can be copied, and by process as a fork loses its threads."""
    return ThreadPoolExecutor(count, "bjenv")
