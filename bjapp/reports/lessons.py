"""The chart that a player is held to, for the game's two screens."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.strategies.agent import StrategyAgent
from bjapp.coach.advice import Coach
from bjapp.coach.settings import Coaching
from bjapp.reports import charts
from bjapp.reports.charts import Sections
from bjenv.game.situation import full_shoe

_PLAIN_SECTIONS = {"hard": "Total", "soft": "With ace", "pairs": "Pair"}


@dataclass(frozen=True)
class Lesson:
    title: str
    sections: Sections  # by heading
    legend: str
    counting: str = ""
    plays: Sequence[str] = ()
    ramp: Sequence[tuple[str, str]] = ()


def lesson_for(coach: Coach, coaching: Coaching, unseen: Sequence[int]) -> Lesson:
    """Only the chart of perfect play depends on the unseen cards."""
    teacher, rules, legend = coach.teacher(coaching), coach.rules, charts.legend(coach.rules)
    if not isinstance(teacher, StrategyAgent):
        # The advisor fills a chart at once, and the hand in play is always the solver's.
        shown = coaching.shows_count and any(unseen)
        grid = charts.sections_on(coach.advisor, unseen if shown else full_shoe(rules).tolist())
        title = f"Best play on {'the unseen cards' if shown else 'a full shoe'}"
        return Lesson(title, _headed(grid, coaching), f"{legend} {charts.DIFFERS}")
    strategy = teacher.strategy
    grid = _headed(charts.strategy_sections(strategy, rules), coaching)
    title = "Basic strategy"
    if coaching.beginner:
        title = "Your hand at the left, the dealer's card above"
    elif coaching.held_to:
        title = f"Your strategy: {teacher.name}"
    elif strategy.counts:
        title += ", with index plays"
    return Lesson(
        title,
        grid,
        f"{legend} {charts.INDEXED}" if strategy.plays else legend,
        charts.counting_text(strategy.counting, rules) if strategy.counts else "",
        charts.play_lines(strategy),
        charts.ramp_lines(strategy),
    )


def _headed(sections: Sections, coaching: Coaching) -> Sections:
    return {
        _PLAIN_SECTIONS[name] if coaching.beginner else name.capitalize(): lines
        for name, lines in charts.condensed(sections).items()
    }
