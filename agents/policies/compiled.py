"""`predict` for the agents that the compiled simulator can follow, by the simulator's own code."""

import threading

import numpy as np

from agents.simulator.policy import choose_bet, choose_move, takes_insurance
from agents.simulator.run import Ramp
from bjenv.engine.jit import Array, as_int64, inlined, row_kernel
from bjenv.engine.state import BETTING, DECLINE, FIRST_BET, INSURE, INSURING

_LOCK = threading.Lock()  # a policy's record has scratch space, and the kernel releases the GIL


class CompiledPolicy:
    """One `POLICY` record, with the amount of each bet action and the ramp that chooses one."""

    def __init__(self, policy: Array, bets: tuple[int, ...], ramp: Ramp) -> None:
        amounts = np.array(bets, np.int64), np.array(ramp.bets, np.int64)
        self._arguments = policy, *amounts, np.array(ramp.thresholds, np.float64)

    def best_actions(self, decisions: Array, masks: Array) -> Array:
        """Return the actions for what `read_observations` gave."""
        actions = np.empty(len(decisions), np.int64)
        with _LOCK:
            _choose(decisions, masks, *self._arguments, actions)
        return actions


@row_kernel
def _choose(
    decisions: Array,
    masks: Array,
    policies: Array,  # [1]
    bets: Array,
    ramp_bets: Array,
    thresholds: Array,
    actions: Array,  # the output
) -> None:
    policy = policies[0]
    for index in range(len(decisions)):
        decision, mask = decisions[index], masks[index]
        legal, action = as_int64(decision.legal), 0
        if decision.phase == BETTING:
            amount = ramp_bets[choose_bet(policy, decision, thresholds, len(ramp_bets))]
            action = _nearest_bet(bets, amount, mask)
        elif decision.phase == INSURING:
            action = INSURE if takes_insurance(policy, decision) else DECLINE
        elif legal & (legal - 1):  # there is a choice
            action = choose_move(policy, decision, decision.row, decision.up, legal)
        if not mask[action]:
            action = 0
            while not mask[action]:
                action += 1
        actions[index] = action


@inlined
def _nearest_bet(bets: Array, amount: int, mask: Array) -> int:
    action, least = 0, 2**62
    for index in range(len(bets)):
        distance = abs(bets[index] - amount) if mask[FIRST_BET + index] else least
        action, least = (FIRST_BET + index, distance) if distance < least else (action, least)
    return action
