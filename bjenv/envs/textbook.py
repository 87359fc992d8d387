"""Sutton and Barto's blackjack: an infinite deck, stick or hit, and a known transition model."""

import functools
import itertools
from collections import defaultdict
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from bjenv import checks
from bjenv.checks import InputError

HARD, SOFT, NATURAL = range(3)  # the kinds of hand
STICK, HIT = range(2)
State = tuple[int, int, int]  # the player's total, the dealer's up card, the kind of hand
Transition = tuple[float, State, float, bool]  # probability, next state, reward, terminated

_OBSERVATION_SIZES = (32, 11, 2)
FLAT_OBSERVATION_SIZE = sum(_OBSERVATION_SIZES)
_CARD_PROBABILITIES = {value: (4 if value == 10 else 1) / 13 for value in range(1, 11)}


class TextbookEnv(gym.Env[Any, Any]):
    """The blackjack of Sutton and Barto's textbook, registered as `bjenv/Textbook-v0`.

    It has the same spaces and the same distribution of episodes as Gymnasium's `Blackjack-v1`. It
    adds a transition model for dynamic programming, and a choice of starting state.

    Action 0 sticks and 1 hits. An observation is (total, dealer's card, usable ace). A state is the
    same, except that a natural is `(21, up, 2)`. See "Tabular methods" in docs/environment.md.

    Args:
        natural: Whether a win with a natural pays 1.5. It has no effect if `sab` is set.
        sab: Whether to follow Sutton and Barto, whose natural wins unless the dealer has one too.
        render_mode: None, "ansi", "human" or "rgb_array". See `render`.

    Attributes:
        P: The model. `P[state][action]` lists `(probability, next state, reward, terminated)`, as
            in FrozenLake. Sticking ends the episode in the same state, so check `terminated`.
        starts: The probability of each starting state.

    Example:
        >>> import gymnasium as gym
        >>> import bjenv
        >>> env = gym.make("bjenv/Textbook-v0")
        >>> env.reset(seed=0, options={"state": (13, 2, 1)})
        ((13, 2, 1), {})
        >>> [(round(p, 2), reward) for p, _, reward, _ in env.unwrapped.P[13, 2, 1][0]]
        [(0.65, -1.0), (0.35, 1.0)]
    """

    metadata = {"render_modes": ["ansi", "human", "rgb_array"], "render_fps": 2}  # noqa: RUF012

    def __init__(
        self, natural: bool = False, sab: bool = True, render_mode: str | None = None
    ) -> None:
        if render_mode is not None:
            checks.one_of("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self.natural = checks.boolean("natural", natural)
        self.sab = checks.boolean("sab", sab)
        self.observation_space = spaces.Tuple(map(spaces.Discrete, _OBSERVATION_SIZES))
        self.action_space = spaces.Discrete(2)
        self._state: State | None = None
        self._result: float | None = None  # the last reward, once the episode has ended

    @functools.cached_property
    def P(self) -> dict[State, dict[int, list[Transition]]]:
        """This env's own copy of the model."""
        return {
            state: {action: list(each) for action, each in actions.items()}
            for state, actions in _model(self.natural, self.sab).items()
        }

    @functools.cached_property
    def starts(self) -> dict[State, float]:
        """The probability of each starting state."""
        p = _CARD_PROBABILITIES
        starts: dict[State, float] = defaultdict(float)
        for first, up, second in itertools.product(p, repeat=3):
            starts[_start_state(first, up, second)] += p[first] * p[up] * p[second]
        return dict(starts)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[State, dict[str, Any]]:
        """Deal a new hand from `seed`, or start in the state that `options` gives as "state".

        An unknown option, or a state that is impossible or bust, raises `ValueError`.
        """
        start = self.start_state(options)
        super().reset(seed=seed)
        self._state, self._result = start or self._deal(), None
        if self.render_mode == "human":
            self.render()
        return _observe(self._state), {}

    def step(self, action: int) -> tuple[State, float, bool, bool, dict[str, Any]]:
        """Stick if `action` is 0, or hit if it is 1. Any other raises `ValueError`."""
        if not self.action_space.contains(action):
            raise InputError(
                f"an action must be 0 (stick) or 1 (hit), not {checks.short_repr(action)}"
            )
        if self._state is None or self._result is not None:
            raise gym.error.ResetNeeded("call reset() to begin an episode before step()")
        _, state, reward, terminated = self._sample(self.P[self._state][int(action)])
        self._state, self._result = state, reward if terminated else None
        if self.render_mode == "human":
            self.render()
        return _observe(state), reward, terminated, False, {}

    def render(self) -> Any:
        """Render the dealer's card, the player's total and any result, as `BlackjackEnv` would."""
        from bjenv.envs.rendering import render_textbook  # Pillow is slow to import

        if self._state is None:
            raise gym.error.ResetNeeded("call reset() before render()")
        total, up, kind = self._state
        hand = {HARD: str(total), SOFT: f"soft {total}", NATURAL: "blackjack"}[kind]
        return render_textbook(hand, up, self._result, self.render_mode)

    def _deal(self) -> State:
        first, up, second = (min(int(self.np_random.random() * 13) + 1, 10) for _ in range(3))
        return _start_state(first, up, second)

    def _sample(self, transitions: list[Transition]) -> Transition:
        remaining = self.np_random.random()
        for transition in transitions:
            remaining -= transition[0]
            if remaining < 0:
                return transition
        return transitions[-1]  # the probabilities may add up to just under 1

    def start_state(self, options: dict[str, Any] | None) -> State | None:
        """Check the `options` of a reset, and return the state that they give, if any."""
        for key in options or {}:
            checks.one_of("an option of reset", key, ["state"])
        if (given := (options or {}).get("state")) is None:
            return None
        for state in self.P:
            if state[0] <= 21 and hasattr(given, "__iter__") and tuple(given) == state:
                return state
        raise InputError(
            "a state is (total, dealer's card, usable ace): 4 to 21, or 12 to 21 with a usable "
            f"ace; 1 to 10; and 0 or 1, or 2 for a natural; not {checks.short_repr(given)}"
        )


def flat_observations(*entries: NDArray[Any]) -> NDArray[np.float32]:
    """Return what `FlattenObservation` makes of arrays of totals, up cards and usable aces."""
    pairs = zip(_OBSERVATION_SIZES, entries, strict=True)
    return np.hstack([np.eye(size, dtype=np.float32)[entry] for size, entry in pairs])


@functools.cache
def _model(natural: bool, sab: bool) -> dict[State, dict[int, list[Transition]]]:
    hands = [
        *((total, HARD) for total in range(4, 32)),
        *((total, SOFT) for total in range(12, 22)),
        (21, NATURAL),
    ]
    states = [(total, up, kind) for total, kind in hands for up in _CARD_PROBABILITIES]
    return {
        state: {STICK: _stick_transitions(state, natural, sab), HIT: _hit_transitions(state)}
        for state in states
    }


def _stick_transitions(state: State, natural: bool, sab: bool) -> list[Transition]:
    total, up, kind = state
    if total > 21:
        return [(1.0, state, 0.0, True)]
    p_by_reward: dict[float, float] = defaultdict(float)
    for hole, p_hole in _CARD_PROBABILITIES.items():
        dealer_total, dealer_kind = _two_card_hand(up, hole)
        for final, p_final in _dealer_final_totals(dealer_total, dealer_kind != HARD).items():
            reward = 1.0 if final > 21 else float((total > final) - (total < final))
            if kind == NATURAL and sab and dealer_kind != NATURAL:
                reward = 1.0
            elif kind == NATURAL and natural and not sab and reward == 1:
                reward = 1.5
            p_by_reward[reward] += p_hole * p_final
    return [(p, state, reward, True) for reward, p in sorted(p_by_reward.items())]


def _hit_transitions(state: State) -> list[Transition]:
    total, up, kind = state
    if total > 21:
        return [(1.0, state, 0.0, True)]
    transitions = []
    for value, p in _CARD_PROBABILITIES.items():
        new_total, soft = _add_card(total, kind != HARD, value)
        bust = new_total > 21
        transitions.append((p, (new_total, up, int(soft)), -1.0 if bust else 0.0, bust))
    return transitions


@functools.cache
def _dealer_final_totals(total: int, soft: bool) -> dict[int, float]:
    if total >= 17:
        return {total: 1.0}
    p_by_total: dict[int, float] = defaultdict(float)
    for value, p_card in _CARD_PROBABILITIES.items():
        for final, p_final in _dealer_final_totals(*_add_card(total, soft, value)).items():
            p_by_total[final] += p_card * p_final
    return p_by_total


def _start_state(first: int, up: int, second: int) -> State:
    total, kind = _two_card_hand(first, second)
    return total, up, kind


def _two_card_hand(first: int, second: int) -> tuple[int, int]:
    total, soft = _add_card(0, False, first)
    total, soft = _add_card(total, soft, second)
    return total, NATURAL if total == 21 else int(soft)


def _add_card(total: int, soft: bool, value: int) -> tuple[int, bool]:
    """Return a hand's total with one more card, and whether it is then soft."""
    hard = total - 10 * soft + value
    return (hard + 10, True) if (soft or value == 1) and hard <= 11 else (hard, False)


def _observe(state: State) -> State:
    total, up, kind = state
    return total, up, min(kind, SOFT)
