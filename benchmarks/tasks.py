"""The baselines of docs/tasks.md: `python benchmarks/tasks.py [TASK...]`."""

import sys
import warnings

import numpy as np

import agents
from agents import Evaluation
from bjenv import solver

SEED = 13
PLAYERS = ["advisor", "advisor-hilo", "hilo", "ppo", "basic"]
UNSEEN_TABLES = ["8D H17 6:5 80%", "2D NDAS D10 60%", "4D ENHC ES10 70%", "SD H17 RSA LS 50%"]


def flat(result: Evaluation) -> str:
    return f"{100 * result.flat_mean:+.4f} ± {100 * result.flat_stderr:.4f}"


def play() -> None:
    print(f"best: {100 * solver.round_value('CSM'):+.4f}")
    for result in agents.evaluate(PLAYERS, "CSM", 5_000_000, bets=[1], seed=SEED):
        print(f"{result.agent}: {flat(result)}, regret {100 * (result.regret or 0):.5f}")


def bet() -> None:
    for result in agents.evaluate(PLAYERS, rounds=10_000_000, seed=SEED, regret_shoes=0):
        print(f"{result.agent}: SCORE {result.score:.1f} ± {result.score_stderr:.1f}")


def bankroll() -> None:
    results = agents.evaluate(
        PLAYERS, rounds=10_000_000, seed=SEED, regret_shoes=0, bankroll=100, max_rounds=1000
    )
    for result in results:
        chips = np.array(result.final_chips)
        print(
            f"{result.agent}: {chips.mean():.1f} ± {chips.std() / np.sqrt(len(chips)):.1f} chips, "
            f"ruin {result.ruin:.1%} ± {result.ruin_stderr:.1%}"
        )


def transfer() -> None:
    """`ppo` learned at the standard table, and is not told that this is another."""
    regrets = []
    for table in UNSEEN_TABLES:
        results = agents.evaluate(PLAYERS, table, 2, seed=SEED, regret_shoes=200)
        regrets.append([(result.regret or 0, result.regret_stderr or 0) for result in results])
    means, errors = 100 * np.moveaxis(np.array(regrets), -1, 0)
    for name, mean, error in zip(PLAYERS, means.mean(axis=0), np.hypot.reduce(errors), strict=True):
        print(f"{name}: regret {mean:.4f} ± {error / len(UNSEEN_TABLES):.4f}")


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore", agents.RulesMismatchWarning)
    for task in (play, bet, bankroll, transfer):
        if not names or task.__name__ in names:
            print(f"\n{task.__name__}; percent of a bet, and ± one standard error")
            task()


if __name__ == "__main__":
    main(sys.argv[1:])
