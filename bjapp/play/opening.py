"""How a server's tables begin."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bjapp.coach.advice import Coach
from bjapp.play.house import House
from bjapp.play.memory import Wishes
from bjapp.play.seat import Seat


@dataclass(frozen=True)
class Opening:
    coach: Coach
    house: House
    seats: Sequence[Seat]  # the host's, and any agents'
    wishes: Wishes = field(default_factory=Wishes)
    names_the_host: bool = False  # then the host takes that profile, even from another browser

    @property
    def host_name(self) -> str:
        return next(seat.name for seat in self.seats if not seat.bot)

    @property
    def bots(self) -> list[Seat]:
        return [seat for seat in self.seats if seat.bot]
