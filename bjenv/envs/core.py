"""The state behind every blackjack environment.

`EnvCore` knows no env API. The Gymnasium, Stable-Baselines3 and PettingZoo classes each hold one,
and translate their library's calls into its methods and the kernels of `episode`.
"""

import copy
import functools
import itertools
import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding

from bjenv import checks
from bjenv.checks import InputError
from bjenv.config import EPISODES, GameConfig
from bjenv.engine.jit import Array, specialize
from bjenv.engine.redeal import redraw, sort_unseen
from bjenv.engine.state import CHIP, FIRST_BET, MAX_CARDS, MAX_SEATS
from bjenv.envs.control_variate import ControlVariate
from bjenv.envs.episode import (
    ENV_CONFIG,
    EPISODE_STATE,
    ILLEGAL,
    NO_OP,
    RANDOM_RULE_SET,
    RESET,
    REWARD,
    RULE_SET,
    RUNNING_COUNT,
    SAME_RULE_SET,
    TERMINATED,
    TRUE_COUNT,
    TRUNCATED,
    Outputs,
    advance_all,
    begin_shoes,
)
from bjenv.envs.observation import NAMES, SHOE_SNAPSHOT, ObservationLayout, encode_rules
from bjenv.game.counting import counter_record
from bjenv.game.money import MAX_BANKROLL
from bjenv.game.rules import Rules, rules_record
from bjenv.game.shoes import (
    copy_tables,
    cut_card,
    new_tables,
    python_table,
    stack_shoe,
    stacked_order,
)
from bjenv.game.table import IllegalMoveError
from bjenv.game.view import TableView, table_view

OBSERVATION_NAMES = NAMES  # the name of each entry of the default observation
MAX_NUM_ENVS = 1 << 22  # each takes about 2.5 kB
RENDER_METADATA: dict[str, Any] = {"render_modes": ["ansi", "human", "rgb_array"], "render_fps": 2}
INFO_KEYS = ("action_mask", "phase", "running_count", "true_count", "illegal_action")

_WRAPPER_OPTIONS = ("minari_autoseed",)  # reset options that a wrapper reads and then passes on
# What a redealt copy of an env need not copy: its options, and what it replaces.
_SHARED_ATTRIBUTES = {"game", "all_rules", "bets", "count", "observation_names", "spec", "metadata"}
_SHARED_ATTRIBUTES |= {"_core", "_np_random", "_shoe_rng"}
_IMMUTABLE_TYPES = {bool, int, float, str, type(None)}
_NO_KEYS = np.zeros(0, np.uint64)
_SLICES_PER_THREAD = 4  # with several, a thread that starts late does not hold up the others
# Specializations of `advance_all`, keyed by whether its snapshots, `final` and tallies are None.
_KERNELS: dict[tuple[bool, bool, bool], Callable[..., None]] = {}


class BatchStep(NamedTuple):
    """The result of a step, with one row for each env."""

    observations: Array
    rewards: Array
    terminated: Array
    truncated: Array
    infos: dict[str, Array]


@dataclass(frozen=True)
class ResetOptions:
    rules: Rules | None
    # If cards were given: for each number of decks that a table may have, the shoe's order and the
    # number of cards that are fixed on top of it.
    stacked_shoes: dict[int, tuple[list[int], int]]


class EnvCore:
    """Tables of one game: many with one seat each, or one with several seats.

    Methods that take an `index` act on that table.
    """

    def __init__(
        self,
        game: GameConfig,
        num_tables: int = 1,
        seats: int = 1,
        *,
        luck_free: bool = False,
        strict: bool = False,
        render_mode: str | None = None,
    ) -> None:
        self.game = game
        self.luck_free = checks.boolean("luck_free", luck_free)
        self.strict = checks.boolean("strict", strict)
        if render_mode is not None:
            checks.one_of("render_mode", render_mode, RENDER_METADATA["render_modes"])
        self.render_mode = render_mode
        self.seats = checks.integer("seats", seats, 1, MAX_SEATS)
        num_tables = checks.integer("num_envs", num_tables, 1, MAX_NUM_ENVS)

        self.layout = ObservationLayout(game.observe, game.show_rules)
        # A table refers to its rules by their index here. Any that resets ask for are appended.
        self.rule_sets = game.tables
        self._rule_records = _rule_set_records(game.tables)
        # An evaluation sets one of its own, to measure the luck and leave the rewards plain.
        self.control_variate = ControlVariate() if self.luck_free else None
        self.observation_size = len(self.layout.names)
        self.num_actions = FIRST_BET + len(game.bets)
        self._starting_chips = 0
        if game.bankroll is not None:
            self._starting_chips = checks.hundredths("bankroll", game.bankroll, 1, MAX_BANKROLL)
        self.tables = new_tables(game.rules, num_tables, self.seats)
        self.tables["seats"]["unlimited"] = game.bankroll is None
        self.tables["seats"]["chips"] = self._starting_chips
        self.episode_states = np.zeros(num_tables * self.seats, EPISODE_STATE)
        # Without snapshots, the kernels are compiled without the code for these three options.
        has_extras = game.observe == "cards" or game.show_rules or len(game.tables) > 1
        self.snapshots = np.zeros(num_tables * self.seats, SHOE_SNAPSHOT) if has_extras else None
        self._bet_amounts = np.array(game.bets, np.int64) * CHIP
        self._configs = self._build_configs()

    @classmethod
    def of(cls, num_tables: int, seats: int, /, version: int = 1, **options: Any) -> Self:
        """Make the tables from the options of an env class, which `BlackjackEnv` describes.

        A caller that has a `GameConfig` already gives it as `game`, in place of its options.
        """
        if version != 1:
            raise InputError(f"the only version of the env is 1, not {checks.short_repr(version)}")
        own_names = options.keys() & {"luck_free", "strict", "render_mode"}
        own = {name: options.pop(name) for name in own_names}
        game = options.get("game")
        if not isinstance(game, GameConfig) or len(options) > 1:
            game = GameConfig.of(**options)
        return cls(game, num_tables, seats, **own)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_owned_arrays(state), tables=copy_tables(state["tables"]))

    def kernel_args(self) -> tuple[Array, Array, Array | None, Array, Array | None, Array]:
        """Return the arguments with which every `advance_*` kernel begins."""
        rule_sets = None if self.snapshots is None else self._rule_records
        return (
            self.tables,
            self.episode_states,
            self.snapshots,
            self._configs,
            rule_sets,
            self._bet_amounts,
        )

    def tallies_for_step(self, threads: int = 1) -> Array | None:
        """Return the control variate's `tallies` for the next step, once it has learned."""
        if self.control_variate is None:
            return None
        if self.luck_free:
            self.control_variate.before_steps(len(self.tables), self._typical_rules, threads)
        return self.control_variate.tallies

    def _typical_rules(self) -> Rules:
        """Return the rules for the estimates. Those of the standard table suit a whole list."""
        return self.rules_at(0) if len(self.game.tables) == 1 else Rules()

    def rules_at(self, index: int) -> Rules:
        return self.rule_sets[int(self.episode_states["rule_set"][index])]

    def parse_reset_options(
        self, options: Mapping[str, Any] | None, *caller_keys: str
    ) -> ResetOptions | None:
        """Check a reset's options, and return None if they ask for no rules and no cards.

        A reset calls this first, so that bad options leave the env unchanged. `caller_keys` are
        further options that the caller reads itself.
        """
        options = options or {}
        known = ["cards", "rules", *caller_keys]
        for key in options.keys() - {*known, *_WRAPPER_OPTIONS}:
            raise InputError(f"reset has no option {key!r}{checks.did_you_mean(key, known)}")
        rules = None if options.get("rules") is None else Rules.of(options["rules"])
        if rules and self.game.task:
            raise InputError(
                f"other rules would change the {self.game.task} task; use bjenv/Blackjack-v1"
            )
        cards = options.get("cards")
        if cards is None:
            return ResetOptions(rules, {}) if rules else None
        if isinstance(cards, Iterator):  # it is read once for each number of decks
            cards = checks.take_bounded(cards, MAX_CARDS)
        in_use = [self.rule_sets[i] for i in np.unique(self.episode_states["rule_set"])]
        possible = [rules] if rules else [*self.game.tables, *in_use]
        deck_counts = {rule_set.decks for rule_set in possible}
        return ResetOptions(rules, {decks: stacked_order(decks, cards) for decks in deck_counts})

    def reseed(self, indices: Any, rng: np.random.Generator, midway: bool = False) -> None:
        """Give tables new sequences of shoes, full bankrolls, and rules from the list.

        If an episode is a round, or with `midway`, each enters its shoe at a random point. An agent
        that is reseeded for every episode would otherwise never have a card to count.
        """
        indices = np.array(indices, np.int64, ndmin=1)
        keys = rng.bit_generator.random_raw(len(indices))
        self._begin_shoes(indices, keys, RANDOM_RULE_SET, midway or self.game.episode == "round")

    def apply_reset_options(self, index: int, options: ResetOptions) -> None:
        """Shuffle a table's next shoe, with the rules and the top cards that the options give."""
        rule_set = RANDOM_RULE_SET if len(self.game.tables) > 1 else SAME_RULE_SET
        if options.rules:
            in_use = np.delete(self.episode_states["rule_set"][:: self.seats], index)
            rule_set = self._find_or_add(options.rules, in_use)
        midway = self.game.episode == "round" and not options.stacked_shoes
        self._begin_shoes(np.array([index], np.int64), _NO_KEYS, rule_set, midway)
        if options.stacked_shoes:
            order, fixed = options.stacked_shoes[self.rules_at(index).decks]
            stack_shoe(self.tables[index]["shoe"], order, fixed)

    def redealt(self, rng: np.random.Generator, copies: int = 1) -> Self:
        """Return a copy with every unseen card reshuffled, and new shoes and rules to come.

        A single table may have many `copies`. The rewards become plain. Luck-free ones also
        subtract the luck of the cards dealt so far, so their mean would not be an action's value.
        """
        core = object.__new__(type(self))
        vars(core).update(vars(self), luck_free=False, control_variate=None)
        core._configs = _repeated(self._configs, 1)
        core._configs["luck_free"] = False
        core.tables = copy_tables(self.tables)
        sort_unseen(core.tables, np.zeros(256, np.int64))
        if copies > 1:
            core.tables = copy_tables(core.tables, copies)
        core.episode_states = _repeated(self.episode_states, copies)
        core.snapshots = None if self.snapshots is None else _repeated(self.snapshots, copies)
        redraw(core.tables, rng.bit_generator.random_raw(len(core.tables)))
        core.episode_states["rng_state"] = rng.bit_generator.random_raw(len(core.episode_states))
        return core

    def checked_action(self, action: Any) -> int:
        """Return an action as an `int`, or raise if it is outside the action space."""
        array = np.asarray(action)
        if array.size != 1 or array.dtype.kind not in "iu" or not 0 <= array < self.num_actions:
            raise InputError(
                f"an action must be a whole number from 0 to {self.num_actions - 1}, "
                f"not {checks.short_repr(action)}"
            )
        return int(array.item())

    def checked_actions(self, actions: Any, masks: Array, ended: Array | None = None) -> Array:
        """Return a new array with an action for each table, or raise if one is invalid.

        In strict mode the actions must also be legal, except where an episode has `ended`.
        """
        array = np.asarray(actions)
        if array.shape != self.tables.shape or array.dtype.kind not in "iu":
            raise InputError(
                f"expected {len(self.tables)} whole numbers as actions, "
                f"not {array.dtype} of shape {array.shape}"
            )
        array = array.astype(np.int64)
        unsigned = array.view(np.uint64)  # a negative action becomes a huge one
        index = unsigned.argmax()
        if unsigned[index] >= self.num_actions:
            self.checked_action(int(array[index]))  # raises
        if self.strict:
            illegal = masks[np.arange(len(masks)), array] == 0
            if ended is not None:
                illegal &= ~ended
            if illegal.any():
                index = illegal.argmax()
                raise self.illegal_move_error(array[index], masks[index])
        return array

    def illegal_move_error(self, action: int, mask: Array) -> IllegalMoveError:
        """Return the error that strict mode raises for an action that the mask forbids."""
        names = self.game.action_names
        legal = ", ".join(names[i] for i in np.flatnonzero(mask))
        return IllegalMoveError(f"illegal action {action} ({names[action]}); legal now: {legal}")

    def advance(self, actions: Array, threads: int = 1, final: Outputs | None = None) -> BatchStep:
        """Apply a checked action, `RESET` or `NO_OP` at each table, and observe them all."""
        assert actions.shape == self.tables.shape
        actions = np.ascontiguousarray(actions, np.int64)  # an entry point does not check types
        outputs, tallies = self.new_outputs(), self.tallies_for_step(threads)
        args = (*self.kernel_args(), actions, outputs, final, tallies)
        key = (self.snapshots is None, final is None, tallies is None)
        if key not in _KERNELS:
            _KERNELS[key] = specialize(advance_all, *args, 0, 0, 0)
        if threads == 1:
            _KERNELS[key](*args, 0, 0, len(actions))
        else:
            _run_in_threads(functools.partial(_KERNELS[key], *args), len(actions), threads)
        observations, _, floats, flags, _ = outputs
        infos = self._infos(outputs)
        return BatchStep(observations, floats[REWARD], flags[TERMINATED], flags[TRUNCATED], infos)

    def advance_and_reset(
        self, actions: Array, threads: int = 1
    ) -> tuple[BatchStep, Array, dict[str, Array]]:
        """Apply an action at each table, and reset at once those whose episodes end.

        Returns:
            The step, in which those tables have the observations and infos of their new episodes.
            Then their observations and infos from before the reset, with zeros for other tables.
        """
        final = self.new_outputs()
        return self.advance(actions, threads, final), final.observations, self._infos(final)

    def new_outputs(self) -> Outputs:
        """Return arrays for a kernel to fill. It clears only the observations itself."""
        rows = len(self.episode_states)
        return Outputs(
            np.empty((rows, self.observation_size), np.float32),
            np.zeros((rows, self.num_actions), np.int8),
            np.zeros((3, rows)),
            np.zeros((3, rows), bool),
            np.zeros(rows, np.int64),
        )

    def limit_episode_steps(self, steps: int) -> None:
        """Truncate every episode after this many steps, even in the middle of a round."""
        self._configs["max_steps"] = steps

    def reset_selected(self, selected: Array, threads: int = 1) -> tuple[Array, dict[str, Array]]:
        """Reset the tables that a boolean array selects. Return all observations and infos."""
        step = self.advance(np.where(selected, RESET, NO_OP).astype(np.int64), threads)
        return step.observations, step.infos

    def view(self, index: int) -> TableView:
        names = ["Player"] if self.seats == 1 else [f"Seat {seat}" for seat in range(self.seats)]
        return table_view(
            python_table(self.tables, index), self.rules_at(index), names, self.game.count
        )

    def render(self, index: int, mode: str | None = None) -> Any:
        """Render a table in the given mode, or else in the env's `render_mode`."""
        from bjenv.envs.rendering import render  # imported here, because Pillow is slow to import

        return render(self.view(index), mode or self.render_mode, "true_count" in self.layout.names)

    def _infos(self, outputs: Outputs) -> dict[str, Array]:
        return {
            "action_mask": outputs.masks,
            "phase": outputs.phases,
            "running_count": outputs.floats[RUNNING_COUNT],
            "true_count": outputs.floats[TRUE_COUNT],
            "illegal_action": outputs.flags[ILLEGAL],
        }

    def _build_configs(self) -> Array:
        game, configs = self.game, np.zeros(1, ENV_CONFIG)
        configs["counter"] = counter_record(game.count)
        configs["risk_aversion"] = game.risk_aversion
        configs["bankroll"] = self._starting_chips
        configs["min_bet"] = self._bet_amounts.min()
        configs["min_nonzero_bet"] = game.min_bet * CHIP
        configs["max_rounds"] = game.max_rounds
        configs["num_listed_rule_sets"] = len(game.tables)
        configs["shared_size"] = self.layout.shared_size
        configs["episode"] = EPISODES.index(game.episode)
        configs["show_cards"] = game.observe == "cards"
        configs["show_rules"] = game.show_rules
        configs["luck_free"] = self.luck_free
        return configs

    def _find_or_add(self, rules: Rules, in_use: Array) -> int:
        """Return the index of a rule set, which is added if it is new.

        A new one replaces an unlisted one whose index is not `in_use`, so memory stays bounded.
        """
        known = self.rule_sets
        if rules in known:
            return known.index(rules)
        index = int(np.setdiff1d(np.arange(len(self.game.tables), len(known) + 1), in_use)[0])
        self.rule_sets = (*known[:index], rules, *known[index + 1 :])
        records, self._rule_records = self._rule_records, np.zeros(len(self.rule_sets), RULE_SET)
        self._rule_records[: len(records)] = records
        self._rule_records[index] = _rule_set_records((rules,))[0]
        return index

    def _begin_shoes(self, indices: Array, keys: Array, rule_set: int, midway: bool) -> None:
        state = (self.tables, self.episode_states, self._configs, self._rule_records)
        begin_shoes(*state, indices, keys, rule_set, midway)


class EnvOptionsMixin:
    """Exposes the options as attributes of an env. `BlackjackEnv` describes them."""

    def _attach_core(self, core: EnvCore) -> None:
        self._core = core
        self.game = game = core.game
        self.all_rules = game.tables
        self.bets = game.bets
        self.count = game.count
        self.episode = game.episode
        self.bankroll = game.bankroll
        self.max_rounds = game.max_rounds
        self.risk_aversion = game.risk_aversion
        self.observation_names = core.layout.names
        self.render_mode = core.render_mode
        self._shoe_rng: np.random.Generator | None = None  # the generator that seeded the shoes

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_owned_arrays(state))

    @property
    def rules(self) -> Rules:
        """The rules in force. In a vector env, they are those of the first table."""
        return self._core.rules_at(0)

    @property
    def luck_free(self) -> bool:
        """Whether the luck of the cards is subtracted from the rewards."""
        return self._core.luck_free

    def _redealt_copy(self, seed: int | None) -> Self:
        """Return a copy with a redealt core. It shares only what never changes."""
        rng, seed = seeding.np_random(seed)
        env = object.__new__(type(self))
        for name, value in vars(self).items():
            is_shared = name in _SHARED_ATTRIBUTES or type(value) in _IMMUTABLE_TYPES
            vars(env)[name] = value if is_shared else _own_copy(value, rng)
        vars(env).update(_core=self._core.redealt(rng), _np_random=rng, _np_random_seed=seed)
        if self._shoe_rng is not None:
            env._shoe_rng = rng
        return env


def core_of(env: EnvOptionsMixin) -> EnvCore:
    """Return the state behind an env, hidden cards included. For internal use."""
    return env._core


@functools.lru_cache(maxsize=8)
def _rule_set_records(rule_sets: tuple[Rules, ...]) -> Array:
    """Return a `RULE_SET` for each. Envs share the array, so it must not be changed."""
    records = np.zeros(len(rule_sets), RULE_SET)
    for record, rules in zip(records, rule_sets, strict=True):
        record["rules"] = rules_record(rules)
        record["shoe_size"] = 52 * rules.decks
        record["cut"] = cut_card(rules)
        record["encoded"] = encode_rules(rules)
    return records


def _owned_arrays(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of an unpickled object, with a copy of each array.

    Pickle protocol 5 can give arrays that are read-only or shared, and a kernel would write to them
    regardless. Each copy also gets the original dtype object, which Numba recognizes at once. It
    would compare an equal one field by field on every call.
    """
    originals = (EPISODE_STATE, SHOE_SNAPSHOT, ENV_CONFIG, RULE_SET)
    owned = dict(state)
    for name, value in state.items():
        if isinstance(value, np.ndarray) and name != "tables":
            dtype = next((each for each in originals if each == value.dtype), value.dtype)
            owned[name] = value.copy().view(dtype)
        elif type(value) is dict:
            owned[name] = _owned_arrays(value)
    return owned


def _repeated(records: Array, copies: int) -> Array:
    """Return a new array of these records, repeated. NumPy would copy one field at a time."""
    return np.frombuffer(bytearray(records.tobytes()) * copies, records.dtype)


def _own_copy(value: Any, rng: np.random.Generator) -> Any:
    """Return a deep copy. A `Box` or a `Discrete` shares its bounds, and samples by `rng`."""
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return value.copy()
    if type(value) not in (spaces.Box, spaces.Discrete):
        return copy.deepcopy(value)
    space = object.__new__(type(value))
    vars(space).update(vars(value), _np_random=rng)
    return space


def _run_in_threads(work: Callable[[int, int, int], None], size: int, threads: int) -> None:
    """Call `work(thread, start, stop)` on slices of `range(size)`. This thread is number 0.

    The slices run in parallel because kernels release the GIL.
    """
    num_slices = _SLICES_PER_THREAD * threads
    slices = deque(itertools.pairwise(size * i // num_slices for i in range(num_slices + 1)))

    def run_slices(thread: int) -> None:
        while True:
            try:
                start, stop = slices.popleft()
            except IndexError:
                return
            work(thread, start, stop)

    pool = _thread_pool(threads - 1, os.getpid())
    futures = [pool.submit(run_slices, thread) for thread in range(1, threads)]
    try:
        run_slices(0)
    finally:
        wait(futures)
    for future in futures:
        future.result()


@functools.cache
def _thread_pool(threads: int, pid: int) -> ThreadPoolExecutor:
    """Return a shared pool. An env that held its own could not be copied.

    `pid` is part of the cache's key, because a forked process has none of its parent's threads.
    """
    return ThreadPoolExecutor(threads, "bjenv")
