"""Measure the multi-rule advisor on rule sets that it was not trained on.

    python benchmarks/any_table.py [SHOES] [PLOT.png]

The solver measures the regret of the advisor and of basic strategy on the same shoes of each table.
Then the advisor's SCORE is compared with that of agents that were each trained for one table.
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

# Training draws its rules from other seeds, and no two draws have the same penetration.
SEED = 12
NORMAL_TABLES = 40
DEEP_TABLES = 8
MIN_UNDEALT = 18  # A table is deep if its cut card leaves fewer cards than this.
NEGLIGIBLE_REGRET = 0.001  # in percent of a bet; smaller regrets are left out of the worst case
SPECIALIST_TABLES = ("2D H17 NDAS ENHC ES10 70%", "8D LS RSA 85%", "SD H17 D10 SP2 55%")
SPECIALIST_ROUNDS = 100_000_000


@dataclass(frozen=True)
class TableResult:
    """The advisor's results at one table, all in percent of a bet."""

    rules: Rules
    regret: float
    regret_stderr: float
    basic_regret: float
    edge: float  # the solver's value of a fresh shoe
    edge_error: float  # the advisor's estimate of that value, less the value
    gain: float  # over basic strategy, in simulated play with flat bets
    gain_stderr: float

    @property
    def relative_regret(self) -> float:
        """The regret in percent of basic strategy's, which can be 0 if few cards are dealt."""
        return 100 * self.regret / max(self.basic_regret, 1e-9)


def random_rules(deep: bool) -> Iterator[Rules]:
    """Yield random rule sets, either only deep ones or only the others."""
    rng = np.random.default_rng([SEED, deep])
    while True:
        rules = Rules(**uniform_rules(rng))
        undealt = 52 * rules.decks - cut_card(rules)
        if (undealt < MIN_UNDEALT) == deep:
            yield rules


def measure_table(rules: Rules, shoes: int) -> TableResult:
    """Evaluate the advisor and basic strategy at one table, and print a line of results."""
    agent = agents.load("advisor", rules, bets=[1])
    basic, advisor = agents.evaluate(
        ["basic", agent], rounds=2_000_000, seed=SEED, regret_shoes=shoes
    )
    assert advisor.difference
    edge = percent(advisor.edge_off_the_top)
    result = TableResult(
        rules,
        regret=percent(advisor.regret),
        regret_stderr=percent(advisor.regret_stderr),
        basic_regret=percent(basic.regret),
        edge=edge,
        edge_error=percent(agent.advise_bet().edge) - edge,
        gain=percent(advisor.difference.flat_mean),
        gain_stderr=percent(advisor.difference.flat_stderr),
    )
    print(
        f"{rules.decks}D {rules.penetration:4.0%}  regret {result.regret:.5f} ± "
        f"{result.regret_stderr:.5f}, basic's {result.basic_regret:.4f}  "
        f"edge {result.edge:+7.3f}, off by {result.edge_error:+.3f}  "
        f"gain {result.gain:+.3f} ± {result.gain_stderr:.3f}",
        flush=True,
    )
    return result


def percent(fraction: float | None) -> float:
    """Convert a fraction to percent. A figure that was not measured counts as 0."""
    return 100 * (fraction or 0)


def print_summary(results: list[TableResult]) -> None:
    """Print the median and the worst case of the relative regret and of the edge's error."""
    regrets = [result.relative_regret for result in results]
    bootstrap = np.random.default_rng(SEED).choice(regrets, (1000, len(regrets)))
    stderr = np.median(bootstrap, axis=1).std()
    print(f"regret, % of basic's: median {statistics.median(regrets):.2f} ± {stderr:.2f}")
    candidates = [result for result in results if result.regret >= NEGLIGIBLE_REGRET]
    if candidates:
        worst = max(candidates, key=lambda result: result.relative_regret)
        stderr = worst.relative_regret * worst.regret_stderr / worst.regret
        print(
            f"worst, if over {NEGLIGIBLE_REGRET}: {worst.relative_regret:.2f} ± {stderr:.2f}, "
            f"at {worst.rules}"
        )
    errors = [abs(result.edge_error) for result in results]
    print(f"edge off by: median {statistics.median(errors):.3f}, worst {max(errors):.3f}\n")


def compare_with_specialist(rules: str) -> None:
    """Train an agent for one table, and print how the advisor's SCORE compares with its SCORE."""
    agent = agents.train(rules).agent
    specialist, advisor = agents.evaluate(
        [agent, "advisor"], rounds=SPECIALIST_ROUNDS, seed=SEED, regret_shoes=0
    )
    difference = advisor.difference
    assert difference
    print(
        f"{rules}: SCORE {advisor.score:.1f} ± {advisor.score_stderr:.1f}, which is "
        f"{difference.score:+.2f} ± {difference.score_stderr:.2f} "
        f"({difference.score / abs(specialist.score):+.1%}) against an agent trained for this table"
    )


def plot(normal: list[TableResult], deep: list[TableResult], path: str) -> None:
    """Save scatter plots of the advisor's regret and of the error in its edge."""
    figure = Figure((10, 3.8), layout="constrained")
    regret_axes, edge_axes = figure.subplots(1, 2)
    groups = ((normal, f"{MIN_UNDEALT} cards or more", "o"), (deep, "fewer", "^"))
    for results, label, marker in groups:
        regrets = [(result.basic_regret, result.regret) for result in results]
        regret_axes.scatter(*np.maximum(regrets, (1e-3, 1e-6)).T, marker=marker)
        edges = [result.edge for result in results]
        errors = [result.edge_error for result in results]
        edge_axes.scatter(edges, errors, marker=marker, label=label)
    ends = np.array([1e-3, 3])
    for share, style in ((2, "-"), (0.2, ":")):
        line = ends * share / 100
        regret_axes.plot(ends, line, style, color="grey", linewidth=0.8)
        regret_axes.annotate(f"{share}% of it", (ends[1], line[1]), color="grey", va="center")
    regret_axes.set(xscale="log", yscale="log", xlim=(7e-4, 15), title="Regret, % of a bet")
    regret_axes.set(xlabel="Basic strategy's (at least 0.001)", ylabel="The advisor's")
    regret_axes.xaxis.set_major_formatter("{x:g}")
    edge_axes.set(xlabel="Exact edge, %", ylabel="The advisor's error, points")
    edge_axes.set_title("A fresh shoe")
    edge_axes.axhline(0, color="grey", linewidth=0.8)
    figure.legend(title="Left undealt", loc="outside right upper", frameon=False)
    for axes in (regret_axes, edge_axes):
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def measure_group(count: int, shoes: int, deep: bool) -> list[TableResult]:
    """Measure `count` random tables, and print their results and a summary."""
    print(f"{count} tables that leave {'under' if deep else 'at least'} {MIN_UNDEALT} cards:")
    results = [measure_table(rules, shoes) for rules in islice(random_rules(deep), count)]
    print_summary(results)
    return results


def main(shoes: str = "120", plot_path: str = "") -> None:
    """Run the benchmark with the command line's arguments."""
    print(f"Percent of a bet, on {shoes} shoes of each table; ± is one standard error")
    normal = measure_group(NORMAL_TABLES, int(shoes), deep=False)
    deep = measure_group(DEEP_TABLES, int(shoes), deep=True)
    if plot_path:
        plot(normal, deep, plot_path)
    with tempfile.TemporaryDirectory() as home:
        os.environ["BJENV_HOME"] = home  # Training must not replace the user's `latest` agent.
        for rules in SPECIALIST_TABLES:
            compare_with_specialist(rules)


if __name__ == "__main__":
    main(*sys.argv[1:])
