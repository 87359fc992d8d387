"""Sutton and Barto's blackjack: an endless deck, stick or hit, and a model of its transitions."""

import functools
import itertools
import warnings
from collections import defaultdict
from typing import Any

import gymnasium as gym
from gymnasium import spaces

from bjenv import checks
from bjenv.checks import InputError

State = tuple[int, int, int]  # the total, the dealer's card, and one of the next three
HARD, SOFT, NATURAL = range(3)
STICK, HIT = range(2)
Transition = tuple[float, State, float, bool]  # its chance, the next state, reward, terminated

_CHANCES = {value: (4 if value == 10 else 1) / 13 for value in range(1, 11)}


class TextbookEnv(gym.Env[Any, Any]):
    """Equal in law and in spaces to Gymnasium's `Blackjack-v1`. See docs/environment.md.

    `P[state][action]` lists the transitions, and `starts` gives each first state's chance. A state
    is its observation, but a natural is `(21, up, 2)`, and is observed as `(21, up, 1)`.
    """

    def __init__(self, natural: bool = False, sab: bool = True, render_mode: None = None) -> None:
        if render_mode is not None:
            raise TypeError("Textbook-v0 has no render_mode: its observation says it all")
        self.natural, self.sab = bool(natural), bool(sab)
        self.observation_space = spaces.Tuple(map(spaces.Discrete, (32, 11, 2)))
        self.action_space = spaces.Discrete(2)
        hands = [(total, HARD) for total in range(4, 32)]
        hands += [*((total, SOFT) for total in range(12, 22)), (21, NATURAL)]
        states = [(total, up, kind) for total, kind in hands for up in _CHANCES]
        self.P = {state: {STICK: self._stick(state), HIT: _hit(state)} for state in states}
        self.starts = _starts()
        self._state: State | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[State, dict[str, Any]]:
        options = options or {}
        for key in options.keys() - {"state"}:
            warnings.warn(f"reset ignores the option {key!r}; it knows 'state'", stacklevel=2)
        wanted = None if options.get("state") is None else self._checked(options["state"])
        super().reset(seed=seed)
        self._state = wanted or self._dealt()
        return _observed(self._state), {}

    def step(self, action: int) -> tuple[State, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise InputError(
                f"an action must be 0 (stick) or 1 (hit), not {checks.short_repr(action)}"
            )
        if self._state is None:
            raise gym.error.ResetNeeded("call reset() to begin an episode before step()")
        transitions, left = self.P[self._state][int(action)], self.np_random.random()
        for transition in transitions:
            if (left := left - transition[0]) < 0:
                break
        _, state, reward, terminated = transition
        self._state = None if terminated else state
        return _observed(state), reward, terminated, False, {}

    def _dealt(self) -> State:
        first, up, second = (min(int(self.np_random.random() * 13) + 1, 10) for _ in range(3))
        return _first_state(first, up, second)

    def _checked(self, given: Any) -> State:
        for state in self.P:
            if state[0] <= 21 and hasattr(given, "__iter__") and tuple(given) == state:
                return state
        raise InputError(
            "a state is (total, dealer's card, usable ace): 4 to 21, or 12 to 21 with a usable "
            f"ace; 1 to 10; and 0 or 1, or 2 for a natural; not {checks.short_repr(given)}"
        )

    def _stick(self, state: State) -> list[Transition]:
        total, up, kind = state
        if total > 21:
            return [(1.0, state, 0.0, True)]
        chances: dict[float, float] = defaultdict(float)
        for hole, first in _CHANCES.items():
            dealer, _, dealers_kind = _first_state(up, up, hole)
            for final, chance in _dealers_totals(dealer, dealers_kind != HARD).items():
                reward = 1.0 if final > 21 else float((total > final) - (total < final))
                if kind == NATURAL and self.sab and dealers_kind != NATURAL:
                    reward = 1.0
                elif kind == NATURAL and self.natural and not self.sab and reward == 1:
                    reward = 1.5
                chances[reward] += first * chance
        return [(chance, state, reward, True) for reward, chance in sorted(chances.items())]


def _hit(state: State) -> list[Transition]:
    total, up, kind = state
    if total > 21:
        return [(1.0, state, 0.0, True)]
    transitions = []
    for value, chance in _CHANCES.items():
        after, soft = _with_card(total, kind != HARD, value)
        transitions.append(
            (chance, (after, up, int(soft)), -1.0 if after > 21 else 0.0, after > 21)
        )
    return transitions


def _with_card(total: int, soft: bool, value: int) -> tuple[int, bool]:
    hard = total - 10 * soft + value
    return (hard + 10, True) if (soft or value == 1) and hard <= 11 else (hard, False)


@functools.cache
def _dealers_totals(total: int, soft: bool) -> dict[int, float]:
    if total >= 17:
        return {total: 1.0}
    totals: dict[int, float] = defaultdict(float)
    for value, first in _CHANCES.items():
        for final, chance in _dealers_totals(*_with_card(total, soft, value)).items():
            totals[final] += first * chance
    return totals


def _first_state(first: int, up: int, second: int) -> State:
    total, soft = _with_card(*_with_card(0, False, first), second)
    return total, up, NATURAL if total == 21 else int(soft)


def _starts() -> dict[State, float]:
    starts: dict[State, float] = defaultdict(float)
    for first, up, second in itertools.product(_CHANCES, repeat=3):
        starts[_first_state(first, up, second)] += _CHANCES[first] * _CHANCES[up] * _CHANCES[second]
    return dict(starts)


def _observed(state: State) -> State:
    return state[0], state[1], min(state[2], SOFT)
