"""The options and the compiled state that every environment shares."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine import controls
from bjenv.engine.jit import Array, Record
from bjenv.engine.state import CHIP, FIRST_BET, MAX_SEATS, TABLE
from bjenv.envs import episode
from bjenv.envs import observe as layout
from bjenv.envs._rendering import render
from bjenv.game.actions import MOVES, PHASES
from bjenv.game.counting import CountingSystem, CountLike, compiled_counter
from bjenv.game.rules import Rules, RulesLike
from bjenv.game.setup import new_tables, random_key, stack, stacked_order
from bjenv.game.table import IllegalMoveError
from bjenv.game.view import TableView, view_of

OBSERVATION_NAMES = layout.NAMES
EPISODES = ("round", "shoe", "bankroll")
RENDER_MODES = ["ansi", "human", "rgb_array"]
RENDER_FPS = 2
_OPTIONS = ("rules", "bets", "observe", "episode", "bankroll", "max_rounds", "count", "strict")
_PHASE_NAMES = np.array(PHASES, dtype=object)


class Core:
    """Tables under one set of options: `size` with one seat each, or one with several `seats`."""

    def __init__(
        self,
        size: int,
        seats: int,
        /,
        rules: RulesLike = "standard",
        bets: Iterable[int] = checks.DEFAULT_BETS,
        observe: str = "shoe",
        episode: str = "round",
        bankroll: float | None = None,
        max_rounds: int = 1000,
        count: CountLike = "hi-lo",
        strict: bool = False,
        render_mode: str | None = None,
        **unknown: Any,
    ) -> None:
        for name in unknown:
            raise TypeError(f"there is no option {name!r}{checks.did_you_mean(name, _OPTIONS)}")
        self.rules = Rules.of(rules)
        self.bets = checks.checked_bets(bets)
        self.count = CountingSystem.of(count)
        self.entries = layout.SIZES[checks.one_of("observe", observe, layout.SIZES)]
        self.names = layout.NAMES[: self.entries]
        self.actions = FIRST_BET + len(self.bets)
        self.episode = checks.one_of("episode", episode, EPISODES)
        self.max_rounds = checks.whole("max_rounds", max_rounds, 1)
        self.strict = bool(strict)
        if render_mode is not None:
            checks.one_of("render_mode", render_mode, RENDER_MODES)
        self.render_mode = render_mode
        self.bankroll = 0
        if bankroll is not None:
            least = min(self.bets)
            self.bankroll = checks.hundredths("bankroll", bankroll, least, checks.MAX_BANKROLL)
        self.stakes = np.array(self.bets, np.int64) * CHIP
        self.seats = checks.whole("seats", seats, 1, MAX_SEATS)
        self.tables = new_tables(self.rules, checks.whole("num_envs", size, 1), self.seats)
        self.tables["seats"]["unlimited"] = bankroll is None
        self.guesses: Record = None  # given some, `advance` notes each round's luck
        self._build_records()

    def _build_records(self) -> None:
        self.outcomes = np.zeros(len(self.tables) * self.seats, episode.OUTCOME)
        self.setups = np.zeros(1, episode.SETUP)
        self.setups["counter"] = compiled_counter(self.count)
        self.setups["bankroll"] = self.bankroll
        self.setups["smallest_bet"] = self.stakes.min()
        self.setups["max_rounds"] = self.max_rounds
        self.setups["episode"] = EPISODES.index(self.episode)

    def observation_space(self) -> spaces.Box:
        signed = np.isin(self.names, ["running_count", "true_count"])
        wide = signed | np.isin(self.names, ["bet", "chips", "total"])
        low, high = np.where(signed, -layout.LIMIT, 0), np.where(wide, layout.LIMIT, 1)
        return spaces.Box(low.astype(np.float32), high.astype(np.float32))

    def stacked(self, options: Mapping[str, Any] | None) -> tuple[list[int], int] | None:
        """The shoe that `reset`'s options ask for. Called first, as it may refuse them."""
        for key in options or ():
            if key != "cards" and (hint := checks.did_you_mean(key, ["cards"])):
                warnings.warn(f"reset ignores the option {key!r}{hint}", stacklevel=3)
        if not options or options.get("cards") is None:
            return None
        return stacked_order(self.rules.decks, options["cards"])

    def rebuild(self, index: int, generator: np.random.Generator) -> None:
        """Give a table new shoes and full bankrolls."""
        table = self.tables[index]
        table["shoe"]["key"] = random_key(generator)
        table["shoe"]["number"] = table["shoe"]["dealt"] = 0
        table["seats"]["chips"] = self.bankroll
        controls.shuffle(self.tables, index)

    def stack(self, index: int, order: list[int], fixed: int) -> None:
        controls.shuffle(self.tables, index)
        stack(self.tables[index]["shoe"], order, fixed)

    def checked_action(self, action: Any) -> int:
        number = np.asarray(action)
        if number.size != 1 or number.dtype.kind not in "iu" or not 0 <= number < self.actions:
            raise InputError(
                f"an action must be a whole number from 0 to {self.actions - 1}, "
                f"not {checks.shown(action)}"
            )
        return int(number.item())

    def checked_actions(self, actions: Any, masks: Array, live: Array | bool = True) -> Array:
        """Actions for every table. In strict mode, those of `live` tables must be legal."""
        numbers = np.asarray(actions)
        if numbers.shape != self.tables.shape or numbers.dtype.kind not in "iu":
            raise InputError(
                f"expected {len(self.tables)} whole numbers as actions, "
                f"not {numbers.dtype} of shape {numbers.shape}"
            )
        numbers = numbers.astype(np.int64)
        worst = int(numbers[numbers.view(np.uint64).argmax()])  # a negative one is the largest
        if not 0 <= worst < self.actions:
            self.checked_action(worst)
        if self.strict:
            for index in np.flatnonzero((masks[np.arange(len(masks)), numbers] == 0) & live):
                raise self.refusal(numbers[index], masks[index])
        return numbers

    def refusal(self, action: int, mask: Array) -> IllegalMoveError:
        names = [*MOVES, *(f"bet {bet}" for bet in self.bets)]
        legal = ", ".join(names[number] for number in np.flatnonzero(mask))
        return IllegalMoveError(f"illegal action {action} ({names[action]}); legal now: {legal}")

    def advance(self, actions: Array) -> tuple[Array, dict[str, Array]]:
        """Step, reset or look at every table. Returns new observations and infos."""
        outcomes = self.outcomes
        assert actions.shape == outcomes.shape
        observations = np.empty((len(outcomes), self.entries), np.float32)
        masks = np.zeros((len(outcomes), self.actions), np.int8)
        episode.advance_all(
            self.tables,
            outcomes,
            self.setups,
            self.stakes,
            actions,
            observations,
            masks,
            self.guesses,
        )
        return observations, {
            "action_mask": masks,
            "phase": _PHASE_NAMES.take(outcomes["phase"]),
            "running_count": outcomes["running_count"].copy(),
            "true_count": outcomes["true_count"].copy(),
            "illegal_action": outcomes["illegal"].copy(),
        }

    def reset_some(self, chosen: Array) -> tuple[Array, dict[str, Array]]:
        return self.advance(np.where(chosen, episode.RESET, episode.LOOK).astype(np.int64))

    def results(self) -> tuple[Array, Array, Array]:
        """The last step's rewards, terminations and truncations."""
        outcomes = self.outcomes
        return (
            outcomes["reward"].copy(),
            outcomes["terminated"].copy(),
            outcomes["truncated"].copy(),
        )

    def view(self, index: int) -> TableView:
        names = ["Player"] if self.seats == 1 else [f"Seat {seat}" for seat in range(self.seats)]
        return view_of(self.tables[index], self.rules, names, self.count)

    def render(self, index: int, mode: str | None = None) -> Any:
        return render(self.view(index), mode or self.render_mode)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Numba recognises the original dtypes at a glance, but compares copies field by field.
        vars(self).update(
            state,
            tables=state["tables"].view(TABLE),
            outcomes=state["outcomes"].view(episode.OUTCOME),
            setups=state["setups"].view(episode.SETUP),
        )
