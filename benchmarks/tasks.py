"""Measure the baselines of docs/tasks.md.

    python benchmarks/tasks.py [TASK...]

The tasks are play, bet, bankroll and transfer. All of them run by default.
"""

import sys
import warnings

import numpy as np

import agents
from bjenv import solver

SEED = 13
AGENTS = ["advisor", "advisor-hilo", "hilo", "ppo", "basic"]
HELD_OUT_TABLES = ["8D H17 6:5 80%", "2D NDAS D10 60%", "4D ENHC ES10 70%", "SD H17 RSA LS 50%"]


def play() -> None:
    """Print the best possible flat-bet return, and each agent's return and regret."""
    print(f"best: {100 * solver.round_value('CSM'):+.4f}")
    for result in agents.evaluate(AGENTS, "CSM", 5_000_000, bets=[1], seed=SEED):
        print(
            f"{result.agent}: {100 * result.flat_mean:+.4f} ± {100 * result.flat_stderr:.4f}, "
            f"regret {100 * (result.regret or 0):.5f}"
        )


def bet() -> None:
    """Print each agent's SCORE at the standard table."""
    for result in agents.evaluate(AGENTS, rounds=10_000_000, seed=SEED, regret_shoes=0):
        print(f"{result.agent}: SCORE {result.score:.1f} ± {result.score_stderr:.1f}")


def bankroll() -> None:
    """Print each agent's mean final chips, and how often it is ruined."""
    results = agents.evaluate(
        AGENTS, rounds=10_000_000, seed=SEED, regret_shoes=0, bankroll=100, max_rounds=1000
    )
    for result in results:
        chips = np.array(result.final_chips)
        print(
            f"{result.agent}: {chips.mean():.1f} ± {chips.std() / np.sqrt(len(chips)):.1f} chips, "
            f"ruin {result.ruin:.1%} ± {result.ruin_stderr:.1%}"
        )


def transfer() -> None:
    """Print each agent's mean regret over the held-out tables.

    `ppo` was trained at the standard table, and does not observe the rules.
    """
    by_table = [
        agents.evaluate(AGENTS, rules, rounds=2, seed=SEED, regret_shoes=200)
        for rules in HELD_OUT_TABLES
    ]
    for name, *results in zip(AGENTS, *by_table, strict=True):
        mean = np.mean([result.regret or 0 for result in results])
        stderr = np.linalg.norm([result.regret_stderr or 0 for result in results]) / len(results)
        print(f"{name}: regret {100 * mean:.4f} ± {100 * stderr:.4f}")


def main(names: list[str]) -> None:
    """Run the named tasks, or all of them if none is named."""
    warnings.simplefilter("ignore", agents.RulesMismatchWarning)
    for task in (play, bet, bankroll, transfer):
        if not names or task.__name__ in names:
            print(f"\n{task.__name__}; percent of a bet, and ± one standard error")
            task()


if __name__ == "__main__":
    main(sys.argv[1:])
