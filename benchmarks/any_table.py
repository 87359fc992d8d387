"""The advisor at tables that it never met: `python benchmarks/any_table.py [SHOES] [PLOT.png]`.

The solver judges it and basic strategy on the same shoes of each table. Then its bets are set
beside those of agents that were each trained for one table.
"""

import os
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from matplotlib.figure import Figure

import agents
from agents.training.multi_rule import uniform_rules
from bjenv import Rules
from bjenv.game.shoes import cut_card

SEED = 12  # training draws its tables from other seeds, and no two have the same penetration
TABLES, DEEP_TABLES, UNDEALT = 40, 8, 18
NOTHING = 0.001  # percent of a bet; a smaller regret is not set beside basic strategy's
SPECIAL = ("2D H17 NDAS ENHC ES10 70%", "8D LS RSA 85%", "SD H17 D10 SP2 55%")
SPECIAL_ROUNDS = 100_000_000


@dataclass(frozen=True)
class Judged:
    rules: Rules
    regret: float  # all in percent of a bet
    regret_error: float
    basic_regret: float
    edge: float  # of a fresh shoe, by the solver
    edge_miss: float
    gain: float  # over basic strategy with flat bets, in play
    gain_error: float

    @property
    def share(self) -> float:
        """In percent. With hardly a card dealt, basic strategy may have no regret at all."""
        return 100 * self.regret / max(self.basic_regret, 1e-9)


def random_tables(deep: bool) -> Iterator[Rules]:
    generator = np.random.default_rng([SEED, deep])
    while True:
        rules = Rules(**uniform_rules(generator))
        if (52 * rules.decks - cut_card(rules) < UNDEALT) == deep:
            yield rules


def judge(rules: Rules, shoes: int) -> Judged:
    advisor = agents.load("advisor", rules, bets=[1])
    basic, ours = agents.evaluate(
        ["basic", advisor], rounds=2_000_000, seed=SEED, regret_shoes=shoes
    )
    assert ours.difference
    figures = (
        ours.regret,
        ours.regret_stderr,
        basic.regret,
        ours.edge_off_the_top,
        (advisor.advise_bet().edge or 0) - ours.edge_off_the_top,
        ours.difference.flat_mean,
        ours.difference.flat_stderr,
    )
    table = Judged(rules, *(100 * (figure or 0) for figure in figures))
    print(
        f"{rules.decks}D {rules.penetration:4.0%}  regret {table.regret:.5f} ± "
        f"{table.regret_error:.5f}, basic's {table.basic_regret:.4f}  "
        f"edge {table.edge:+7.3f}, off by {table.edge_miss:+.3f}  "
        f"gain {table.gain:+.3f} ± {table.gain_error:.3f}",
        flush=True,
    )
    return table


def summarise(tables: list[Judged]) -> None:
    shares, misses = [t.share for t in tables], [abs(t.edge_miss) for t in tables]
    resampled = np.random.default_rng(SEED).choice(shares, (1000, len(shares)))
    worst = max((t for t in tables if t.regret >= NOTHING), key=lambda t: t.share, default=None)
    error = np.median(resampled, axis=1).std()
    print(f"regret, % of basic's: median {statistics.median(shares):.2f} ± {error:.2f}")
    if worst:
        error = worst.share * worst.regret_error / worst.regret
        print(f"worst, if over {NOTHING}: {worst.share:.2f} ± {error:.2f}, at {worst.rules}")
    print(f"edge off by: median {statistics.median(misses):.3f}, worst {max(misses):.3f}\n")


def beside_a_specialist(table: str) -> None:
    special = agents.train(table).agent
    theirs, ours = agents.evaluate(
        [special, "advisor"], rounds=SPECIAL_ROUNDS, seed=SEED, regret_shoes=0
    )
    assert ours.difference
    print(
        f"{table}: SCORE {ours.score:.1f} ± {ours.score_stderr:.1f}, which is "
        f"{ours.difference.score:+.2f} ± {ours.difference.score_stderr:.2f} "
        f"({ours.difference.score / abs(theirs.score):+.1%}) against its own agent"
    )


def plot(usual: list[Judged], deep: list[Judged], path: str) -> None:
    figure = Figure((10, 3.8), layout="constrained")
    regret, edge = figure.subplots(1, 2)
    for tables, label, marker in ((usual, f"{UNDEALT} cards or more", "o"), (deep, "fewer", "^")):
        regrets = np.maximum([(t.basic_regret, t.regret) for t in tables], (1e-3, 1e-6))
        regret.scatter(*regrets.T, marker=marker)
        misses = [t.edge_miss for t in tables]
        edge.scatter([t.edge for t in tables], misses, marker=marker, label=label)
    for share, style in ((2, "-"), (0.2, ":")):
        regret.plot([1e-3, 3], [share * 1e-5, share * 0.03], style, color="grey", linewidth=0.8)
        regret.annotate(f"{share}% of it", (3, share * 0.03), color="grey", va="center")
    regret.set(xscale="log", yscale="log", xlim=(7e-4, 15), title="Regret, % of a bet")
    regret.set(xlabel="Basic strategy's (at least 0.001)", ylabel="The advisor's")
    regret.xaxis.set_major_formatter("{x:g}")
    edge.set(xlabel="Exact edge, %", ylabel="The advisor's error, points", title="A fresh shoe")
    edge.axhline(0, color="grey", linewidth=0.8)
    figure.legend(title="Left undealt", loc="outside right upper", frameon=False)
    for axes in (regret, edge):
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main(shoes: str = "120", picture: str = "") -> None:
    print(f"Percent of a bet, on {shoes} shoes of each table; ± is one standard error")
    groups = []
    for deep, count in ((False, TABLES), (True, DEEP_TABLES)):
        print(f"{count} tables that leave {'under' if deep else 'at least'} {UNDEALT} cards:")
        groups.append([judge(rules, int(shoes)) for rules in islice(random_tables(deep), count)])
        summarise(groups[-1])
    if picture:
        plot(groups[0], groups[1], picture)
    with tempfile.TemporaryDirectory() as home:
        os.environ["BJENV_HOME"] = home  # so that the user's `latest` stays what it was
        for table in SPECIAL:
            beside_a_specialist(table)


if __name__ == "__main__":
    main(*sys.argv[1:])
