"""The solver as an agent."""

import numpy as np

from agents.baselines.hilo import edges_by_count
from agents.policies.agent import Advice, Agent
from agents.policies.decisions import unseen_in
from bjenv.engine.jit import Array
from bjenv.engine.state import FIRST_BET, INSURE, INSURING
from bjenv.game.actions import MOVES
from bjenv.game.situation import Situation, full_shoe, typical_hand
from bjenv.solver.payouts import insurance_gain
from bjenv.solver.short_shoe import perfect_edge, solve_hand


class ExactAgent(Agent):
    """Where the unseen cards might run out, it answers from those and the discards together."""

    _estimates = True
    _usual_rounds = 100

    def _advise(self, at: Situation) -> Advice:
        values, _ = solve_hand(self.rules, at)
        return Advice(max(values, key=values.__getitem__), values)

    def _scores(self, decisions: Array, observations: Array | None) -> Array:
        scores = np.zeros((len(decisions), FIRST_BET))
        shoes = np.rint(unseen_in(decisions)).astype(np.int64)
        for score, decision, unseen in zip(scores, decisions, shoes, strict=True):
            if decision["phase"] == INSURING:
                score[INSURE] = insurance_gain(unseen if unseen.any() else full_shoe(self.rules))
                continue
            hand = typical_hand(int(decision["row"]))
            up, legal, hands = (int(decision[name]) for name in ("up", "legal", "hands"))
            values, _ = solve_hand(self.rules, Situation(hand, up, unseen, legal, hands))
            for move, value in values.items():
                score[MOVES.index(move)] = value
        return scores

    def _edges(self, unseen: Array) -> Array:
        return np.array([perfect_edge(self.rules, tuple(map(round, shoe))) for shoe in unseen])

    def _edges_to_come(self) -> Array:
        # Solving thousands of shoes would take minutes, and the best rate is a broad optimum.
        return edges_by_count(self.rules)
