"""Measure the gap between the advisor and perfect play and bets.

    python benchmarks/perfect.py [SHOES] [ROUNDS]

Simulating perfect play would need a solve for each of a billion rounds. Instead the advisor is
simulated, and the solver measures the gap on a sample of shoes: the exact value of each shoe,
and the exact cost of each of the advisor's decisions in rounds dealt from it. Both players get
the same shoes, so the small effect of their play on which shoes arise is left out. Both are also
assumed to have the advisor's variance per squared unit bet.
"""

import functools
import sys

import numpy as np

import agents
from agents.policies.agent import best_bet_scale, ramp_thresholds
from agents.strategy.agent import typical_shoes
from agents.workers import open_workers
from bjenv import Rules, Table
from bjenv.engine.jit import Array
from bjenv.solver.values import perfect_edge

RULES = Rules()
BETS = np.arange(1, 9)
SEED = 1
ROUNDS_PER_SHOE = 20
ROUNDS_BETWEEN_SHOES = 101  # so that no two samples come from the same shuffle
BOOTSTRAP_SAMPLES = 200


@functools.cache
def load_agents() -> tuple[agents.Agent, agents.Agent]:
    """Return the advisor and the exact agent."""
    return agents.load("advisor"), agents.load("exact")


def solve_shoe(unseen: Array, index: int) -> tuple[float, float]:
    """Return a shoe's exact value, and the advisor's mean regret in a round dealt from it."""
    advisor, exact = load_agents()
    rng = np.random.default_rng([SEED, index])
    regret = 0.0
    for _ in range(ROUNDS_PER_SHOE):
        cards = rng.permutation(np.repeat(np.arange(1, 11), unseen))[:30].tolist()
        table = Table(RULES, seed=0, cards=cards)
        # The table has a full shoe, so the cards that the sampled shoe lacks are subtracted.
        already_dealt = np.array(table.shoe.unseen) - unseen
        table.bet(1)
        table.deal()
        while hand := table.view().hand:
            remaining = np.array(table.shoe.unseen) - already_dealt
            if table.phase == "insurance":
                advice = advisor.advise_insurance(remaining)
                best = exact.advise_insurance(remaining)
            else:
                up = table.dealer.cards[0]
                hands = len(table.players[0].hands)
                advice = advisor.advise(hand.cards, up, remaining, hands=hands)
                best = exact.advise(hand.cards, up, remaining, hands=hands)
            regret += best.values[best.action] - best.values[advice.action]
            table.play(advice.action)
    return perfect_edge(RULES, tuple(unseen.tolist())), regret / ROUNDS_PER_SHOE


def gaps(edges: Array, regrets: Array, bets: Array, result: agents.Evaluation) -> Array:
    """Return a perfect player's gain over the advisor, in the flat-bet mean and in SCORE.

    The perfect bet ramp is fitted to the sample, which can only overstate the gap.

    Args:
        edges: The exact value of each shoe.
        regrets: The advisor's regret in each shoe.
        bets: The advisor's bet in each shoe.
        result: The advisor's simulated results.
    """
    thresholds = ramp_thresholds(BETS, best_bet_scale(BETS, edges))
    perfect_bets = BETS[np.searchsorted(thresholds, edges, side="right")]
    mean = result.mean + np.mean(perfect_bets * edges - bets * (edges - regrets))
    variance = result.stdev**2 * np.mean(perfect_bets**2) / np.mean(bets**2)
    return np.array([regrets.mean(), 1e6 * mean**2 / variance - result.score])


def main(n_shoes: int = 10_000, rounds: int = 10**9) -> None:
    """Run the benchmark with the command line's arguments."""
    advisor, _ = load_agents()
    result = agents.evaluate(advisor, rounds=rounds, seed=SEED, regret_shoes=0)
    shoes = typical_shoes(RULES, n_shoes, SEED, ROUNDS_BETWEEN_SHOES)
    with open_workers() as pool:
        jobs = (functools.partial(solve_shoe, shoe, index) for index, shoe in enumerate(shoes))
        edges, regrets = np.transpose(list(pool.run(jobs)))
    bet_advice = [advisor.advise_bet(shoe) for shoe in shoes]
    bets = np.array([advice.bet for advice in bet_advice])

    flat_gap, score_gap = gaps(edges, regrets, bets, result)
    resamples = np.random.default_rng(SEED).integers(n_shoes, size=(BOOTSTRAP_SAMPLES, n_shoes))
    bootstrap = [gaps(edges[rows], regrets[rows], bets[rows], result) for rows in resamples]
    flat_gap_stderr, score_gap_stderr = np.std(bootstrap, axis=0)
    edge_errors = np.array([advice.edge for advice in bet_advice]) - edges
    rms_error = np.sqrt(np.mean(edge_errors**2))

    print(f"{rounds:,} simulated rounds and {n_shoes:,} solved shoes; ± is one standard error")
    print(
        f"advisor: flat {result.flat_mean:+.4%} ± {100 * result.flat_stderr:.4f}, "
        f"SCORE {result.score:.2f} ± {result.score_stderr:.2f}"
    )
    flat_stderr = np.hypot(result.flat_stderr, flat_gap_stderr)
    score_stderr = np.hypot(result.score_stderr, score_gap_stderr)
    print(
        f"perfect: flat {result.flat_mean + flat_gap:+.4%} ± {100 * flat_stderr:.4f}, "
        f"SCORE {result.score + score_gap:.2f} ± {score_stderr:.2f}"
    )
    print(
        f"gap:     flat {flat_gap:.5%} ± {100 * flat_gap_stderr:.5f}, "
        f"SCORE {score_gap:.2f} ± {score_gap_stderr:.2f}"
    )
    print(f"the advisor's estimate of the edge is off by {rms_error:.4%} (rms)")


if __name__ == "__main__":
    main(*(int(float(argument)) for argument in sys.argv[1:]))
