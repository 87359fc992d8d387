"""The advisor beside perfect play and bets: `python benchmarks/perfect.py [SHOES] [ROUNDS]`.

Simulating perfect play would need a solve for each of a billion rounds. Instead the advisor is
simulated, and the solver measures the gap on a sample of shoes: the exact value of each shoe,
and the exact cost of each of the advisor's decisions in rounds dealt from it. Both players meet
the same shoes, so the small effect of their play on which shoes arise is left out, and both are
given the advisor's variance for each squared unit bet.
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

RULES, BETS, SEED = Rules(), np.arange(1, 9), 1
ROUNDS_A_SHOE, RESAMPLES = 20, 200


def judge(unseen: Array, index: int) -> tuple[float, float]:
    """The shoe's exact value, and what the advisor's decisions lose in a round from it."""
    advisor, exact, lost = *players(), 0.0
    generator = np.random.default_rng([SEED, index])
    for _ in range(ROUNDS_A_SHOE):
        cards = generator.permutation(np.repeat(np.arange(1, 11), unseen))[:30].tolist()
        table = Table(RULES, seed=0, cards=cards)
        missing = np.array(table.shoe.unseen) - unseen
        table.bet(1)
        table.deal()
        while hand := table.view().hand:
            left, hands = np.array(table.shoe.unseen) - missing, len(table.players[0].hands)
            ours, best = (
                agent.advise_insurance(left)
                if table.phase == "insurance"
                else agent.advise(hand.cards, table.dealer.cards[0], left, hands=hands)
                for agent in (advisor, exact)
            )
            lost += best.values[best.action] - best.values[ours.action]
            table.play(ours.action)
    return perfect_edge(RULES, tuple(unseen.tolist())), lost / ROUNDS_A_SHOE


@functools.cache
def players() -> tuple[agents.Agent, agents.Agent]:
    return agents.load("advisor"), agents.load("exact")


def gaps(values: Array, losses: Array, placed: Array) -> tuple[float, float, float]:
    """Perfect play's gain with flat bets, and with its best ramp; and its ratio of variances.

    The perfect bets are fitted to the sample, which can only flatter them.
    """
    steps = ramp_thresholds(BETS, best_bet_scale(BETS, values))
    perfect = BETS[np.searchsorted(steps, values, side="right")]
    gain = np.mean(perfect * values - placed * (values - losses))
    return float(losses.mean()), float(gain), float(np.mean(perfect**2) / np.mean(placed**2))


def main(count: int = 10_000, rounds: int = 10**9) -> None:
    advisor = players()[0]
    played = agents.evaluate(advisor, rounds=rounds, seed=SEED, regret_shoes=0)
    shoes = typical_shoes(RULES, count, SEED, apart=101)
    with open_workers() as pool:
        jobs = (functools.partial(judge, shoe, index) for index, shoe in enumerate(shoes))
        values, losses = np.transpose(list(pool.run(jobs)))
    advice = [advisor.advise_bet(shoe) for shoe in shoes]
    placed = np.array([each.bet for each in advice])
    picks = np.random.default_rng(SEED).integers(count, size=(RESAMPLES, count))
    figures = np.array([gaps(values[p], losses[p], placed[p]) for p in [np.arange(count), *picks]])
    flat, (_, gain, spread) = figures[:, 0], figures.T
    more = 1e6 * (played.mean + gain) ** 2 / (played.stdev**2 * spread) - played.score
    print(f"{rounds:,} simulated rounds and {count:,} solved shoes; ± is one standard error")
    for name, extra_flat, extra in (("advisor", 0 * flat, 0 * more), ("perfect", flat, more)):
        flat_error = np.hypot(played.flat_stderr, extra_flat[1:].std())
        score_error = np.hypot(played.score_stderr, extra[1:].std())
        print(
            f"{name}: flat {played.flat_mean + extra_flat[0]:+.4%} ± {100 * flat_error:.4f}, "
            f"SCORE {played.score + extra[0]:.2f} ± {score_error:.2f}"
        )
    print(
        f"gap:     flat {flat[0]:.5%} ± {100 * flat[1:].std():.5f}, "
        f"SCORE {more[0]:.2f} ± {more[1:].std():.2f}"
    )
    error = np.array([each.edge for each in advice]) - values
    print(f"the advisor's estimate of the edge is off by {np.sqrt(np.mean(error**2)):.4%} (rms)")


if __name__ == "__main__":
    main(*(int(float(word)) for word in sys.argv[1:]))
