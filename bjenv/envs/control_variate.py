"""The control variate behind `luck_free=True`, whose values are learned from the env's own rounds.

The state values start at 0. After each batch of steps, a state's value becomes the mean of its
one-step backups, and the value estimates are rebuilt for the moves that the agent made most. No
maximum is taken over values, so they evaluate the agent's policy and never improve on it.

Luck has a mean of zero under any estimates that were fixed before the card was drawn, so the
learning changes the rewards' variance and never their mean.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from bjenv.engine.hands import ROWS
from bjenv.engine.jit import Array
from bjenv.engine.luck import ESTIMATE, ESTIMATE_TABLE
from bjenv.engine.state import PLAY_MOVES, record
from bjenv.game.rules import Rules
from bjenv.game.value_estimates import (
    ESTIMATE_COUNT,
    estimates_from_values,
    updated_means,
    value_sums,
)

TALLY = record(  # what a kernel reads the estimates from, and adds a batch's counts to
    estimates=ESTIMATE_TABLE,
    moves=("u4", (ROWS, 11, 2, PLAY_MOVES)),  # [row, up, LEGAL or MADE, move]
)
LEGAL, MADE = range(2)

# Each update carries the payouts back by one card, so the first batches are short. Later ones grow
# with the steps so far, until updating takes little of the time.
_MIN_BATCH_STEPS, _MAX_BATCH_STEPS, _BATCH_GROWTH = 1 << 11, 1 << 18, 1 / 16


class ControlVariate:
    """The value estimates that all the tables of an env share.

    Each thread counts in its own one of `tallies`. The counts are integers, so their sum is the
    same however the tables are shared out.
    """

    def __init__(self) -> None:
        self.tallies = np.zeros(1, TALLY)
        self._state_values = np.zeros(ESTIMATE_COUNT)
        self._move_shares = np.zeros((ROWS, 11, PLAY_MOVES))  # of the times that a move was legal
        self._steps = self._next_update = 0

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An unpickled array may be read-only, and has a dtype object that Numba is slow to match.
        vars(self).update(state, tallies=state["tallies"].copy().view(TALLY))

    def set_estimates(self, estimates: Array, threads: int = 1) -> None:
        """Begin a batch with these estimates."""
        self.tallies = np.zeros(threads, TALLY)
        self._estimates()[:] = estimates.view(np.uint8)

    def before_steps(self, steps: int, rules: Callable[[], Rules], threads: int) -> None:
        """Count the steps about to be taken, and first learn from the batch if it is complete."""
        if self._steps >= self._next_update or threads > len(self.tallies):
            counts = self.tallies["moves"].sum(axis=0)
            sums = value_sums(self._estimates().view(ESTIMATE)).sum(axis=1)
            self._state_values = updated_means(self._state_values, *sums)
            self._move_shares = updated_means(
                self._move_shares, counts[:, :, LEGAL], counts[:, :, MADE]
            )
            estimates = estimates_from_values(rules(), self._move_shares, self._state_values)
            self.set_estimates(estimates, threads)
            batch = int(self._steps * _BATCH_GROWTH)
            self._next_update = self._steps + min(max(batch, _MIN_BATCH_STEPS), _MAX_BATCH_STEPS)
        self._steps += steps

    def state_dict(self) -> dict[str, Array]:
        """Return what has been learned, without the batch under way."""
        steps = np.array([self._steps])
        return {"values": self._state_values, "move_shares": self._move_shares, "steps": steps}

    def load_state_dict(self, state: dict[str, Array]) -> None:
        """Make a new control variate go on from a `state_dict`."""
        self._state_values = state["values"].reshape(self._state_values.shape)
        self._move_shares = state["move_shares"].reshape(self._move_shares.shape)
        self._steps = int(state["steps"][0])

    def _estimates(self) -> Array:
        """Return a view of each thread's estimates, as [thread, byte]."""
        as_bytes = self.tallies.view(np.uint8).reshape(len(self.tallies), -1)
        return as_bytes[:, : ESTIMATE_TABLE.itemsize]
