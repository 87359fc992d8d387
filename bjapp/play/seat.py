"""Who sits at a place: a person with a coach, or an agent."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass, field

from agents import Agent
from bjapp.coach.marks import Verdict
from bjapp.coach.review import Review
from bjapp.coach.settings import Coaching
from bjapp.inputs.names import BOT_PREFIX


@dataclass(eq=False)
class Seat:
    name: str
    profile: int | None = None  # a person's
    bot: Agent | None = None
    coaching: Coaching = field(default_factory=Coaching)
    review: Review = field(default_factory=Review)
    verdicts: list[Verdict] = field(default_factory=list)  # of the latest round
    last_bet: int | None = None
    watching: bool = False  # has chosen to sit the coming round out
    quiz_due: bool = False

    @classmethod
    def for_bot(cls, agent: Agent, taken: Collection[str]) -> "Seat":
        plain = BOT_PREFIX + agent.name
        names = itertools.chain([plain], (f"{plain} {number}" for number in itertools.count(2)))
        return cls(next(name for name in names if name not in taken), bot=agent)

    @property
    def feedback(self) -> list[Verdict]:
        """The latest round's mistakes, unless the player wants no hints."""
        return [v for v in self.verdicts if v.mistake and self.coaching.hints != "off"]
