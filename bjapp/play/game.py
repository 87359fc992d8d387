"""A sitting at one table: people, agents, the coach and saved play. Every screen drives this."""

import dataclasses
import functools
import random
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from agents import Advice
from agents.baselines.exact import ExactAgent
from bjapp.coach.advice import Coach, Hint, Verdict, judge, suggested_move
from bjapp.history.store import Store
from bjapp.play.house import House
from bjapp.play.seat import Seat
from bjenv import Table, TableView, checks
from bjenv.checks import InputError
from bjenv.game.chips import CHIP, to_chips

_QUIZ_CHANCE = 0.25


class Game:
    """A settled round is saved at once and the table cleared; `shown` keeps its cards in sight."""

    def __init__(self, coach: Coach, store: Store, house: House, places: int) -> None:
        self.coach, self.store, self.house, self.rules = coach, store, house, coach.rules
        least, most = house.limits(self.rules)
        self.table = Table(
            self.rules,
            [""] * places,
            bankroll=0,
            min_bet=least,
            max_bet=most,
            count=coach.count,
            seed=house.seed,
            cards=house.cards,
        )
        if house.starting_chips < least * CHIP:
            raise InputError(
                f"a bankroll of {house.bankroll} cannot cover the smallest bet, {least}"
            )
        self.seats: list[Seat | None] = [None] * places
        self.last: TableView | None = None
        self.rounds, self.shuffled = 0, False
        self.edge = coach.edge(self.view)  # before the deal
        self._count_at_deal = 0.0
        self._hint: Hint | None = None
        self._random = random.Random(house.seed)

    @property
    def view(self) -> TableView:
        return self.table.view()

    @property
    def shown(self) -> TableView:
        """The round in play, or else the last one with the shoe as it is now."""
        if self.view.phase != "bet" or self.last is None:
            return self.view
        return dataclasses.replace(self.last, shoe=self.view.shoe)

    @property
    def seat_to_move(self) -> Seat | None:
        return None if self.view.turn is None else self.seats[self.view.turn]

    def seated(self) -> list[tuple[int, Seat]]:
        return [(place, seat) for place, seat in enumerate(self.seats) if seat]

    def sit(self, place: int, seat: Seat | None) -> None:
        """Fill a place or empty it. A bet that is not yet dealt to goes back."""
        if self.view.phase == "bet":
            self.table.bet(0, place)
        self.table.sit(place, seat.name if seat else "", self.house.bankroll if seat else 0)
        self.seats[place] = seat
        self._read_chips(place)

    def chips(self, place: int) -> Decimal:
        """What the player can bet, counting a bet that is not yet dealt to."""
        player = self.view.players[place]
        return (player.chips or Decimal(0)) + (player.staked if self.view.phase == "bet" else 0)

    def is_broke(self, place: int) -> bool:
        return self.view.phase == "bet" and self.chips(place) < self.table.min_bet

    def most_bet(self, place: int) -> int:
        return min(self.table.max_bet, int(self.chips(place)))

    def start_again(self, place: int) -> None:
        seat = self.seats[place]
        if not (seat and seat.profile and self.is_broke(place)):
            raise InputError("only a player who is out of chips can start again")
        self.store.restart(seat.profile, self.house.starting_chips, self.table.min_bet * CHIP)
        self._read_chips(place)

    def suggested_bet(self, place: int) -> int:
        return self.bet_advice(place).bet or 0

    def bet_advice(self, place: int) -> Advice:
        seat = self.seats[place]
        agent = (seat and seat.bot) or self.coach.agent
        limits = {"min_bet": self.table.min_bet, "max_bet": self.table.max_bet}
        return agent.advise_bet(self.view.shoe.unseen, self.chips(place), **limits)

    def bet(self, place: int, amount: int) -> None:
        if not self.view.players[place].staked:
            self._read_chips(place)
        self.table.bet(amount, place)
        if seat := self.seats[place]:
            seat.last_bet = amount or seat.last_bet

    def deal(self) -> None:
        """The agents bet, and the cards go out."""
        for place, seat in self.seated():
            if seat.bot and not self.is_broke(place):
                self.bet(place, self.suggested_bet(place))
            seat.verdicts, seat.quiz_due = [], False
        self._count_at_deal, self.shuffled = self.view.shoe.true_count, False
        self.table.deal()
        self._moved()

    def hint(self) -> Hint:
        if self._hint is None:
            self._hint = self.coach.hint(self.view)
        return self._hint

    def play(self, move: str) -> None:
        """A person's own move, which the coach judges."""
        seat, hint = self.seat_to_move, self.hint()
        assert seat is not None
        self.table.play(move)
        seat.verdicts.append(judge(hint, move, seat.coaching))
        self._moved()

    def play_for_seat(self) -> None:
        """An agent's move or, for a person who has left or stalled, stand."""
        seat, view = self.seat_to_move, self.view
        move = "decline" if view.phase == "insurance" else "stand"
        if seat and seat.bot:
            move = suggested_move(seat.bot, view)
        self.table.play(move)
        self._moved()

    def finish_round(self) -> None:
        while self.seat_to_move:
            self.play_for_seat()

    def answer_quiz(self, seat: Seat, answer: float) -> str:
        seat.quiz_due, running = False, self.view.shoe.running_count
        verdict = "Right:" if abs(answer - running) < 1e-6 else f"Not {answer:+g}:"
        return f"{verdict} the running count is {running:+g}."

    def solve_ahead(self) -> Callable[[], object] | None:
        """The slow part of the next bets, if an agent solves the shoe. It may run in a thread."""
        players = [self.coach.agent, *(seat.bot for _, seat in self.seated())]
        if self.view.phase == "bet" and any(isinstance(each, ExactAgent) for each in players):
            return functools.partial(self.coach.exact.advise_bet, self.view.shoe.unseen)
        return None

    def _moved(self) -> None:
        self._hint = None
        if self.view.phase != "settled":
            return
        self.last = self.view
        try:
            with self.store.transaction():
                for place, seat in self.seated():
                    if self.last.players[place].bet:
                        self._record(seat, self.last, place)
        finally:  # a round that could not be saved does not count, and play can go on
            self._clear_table()

    def _clear_table(self) -> None:
        self.rounds += 1
        self.shuffled = self.view.shoe.shuffle_due
        self.table.next_round()
        self.edge = self.coach.edge(self.view)
        for place, seat in self.seated():
            self._read_chips(place)
            asks = self._random.random() < _QUIZ_CHANCE
            seat.quiz_due = asks and seat.coaching.hide_count and not self.shuffled

    def _record(self, seat: Seat, view: TableView, place: int) -> None:
        player = view.players[place]
        expected = player.bet * self.edge - sum(verdict.regret for verdict in seat.verdicts)
        seat.review.add(player.won, expected, seat.verdicts)
        if seat.profile is None:
            return
        row = {
            "rules": str(self.rules),
            "true_count": round(self._count_at_deal, 2),
            "bet": player.bet * CHIP,
            "hands": " | ".join(" ".join(map(str, hand.cards)) for hand in player.hands),
            "dealer": " ".join(map(str, view.dealer.cards)),
            "won": int(player.won * CHIP),
            "expected": expected * CHIP,
            "decisions": len(seat.verdicts),
            "mistakes": sum(verdict.mistake for verdict in seat.verdicts),
        }
        self.store.record(seat.profile, row, [_decision_row(each) for each in seat.verdicts])
        for each in seat.verdicts:
            cost = each.cost / player.bet if each.mistake else None
            self.store.practised(seat.profile, each.hint.cell, cost)

    def _read_chips(self, place: int) -> None:
        """The store has the last word, as another game may be playing the same profile."""
        seat = self.seats[place]
        if seat and seat.profile:
            chips = min(max(self.store.chips(seat.profile), 0), checks.MAX_BANKROLL * CHIP)
            self.table.sit(place, seat.name, to_chips(chips))


def _decision_row(verdict: Verdict) -> dict[str, Any]:
    return {
        "cell": verdict.hint.cell,
        "cards": verdict.hint.cards,
        "true_count": round(verdict.hint.true_count, 2),
        "level": verdict.level,
        "move": verdict.move,
        "right_move": verdict.right_move,
        "mistake": verdict.mistake,
        "cost": verdict.cost * CHIP,
    }


def warm_up(coach: Coach) -> None:
    """Play a made-up hand, so that compiling and loading come before the first prompt."""
    table = Table(coach.rules, seed=0, cards="8 6 8 10")
    table.bet(1)
    table.deal()
    table.play(coach.hint(table.view()).right["basic"])


def chips_text(amount: Decimal | float, signed: bool = False) -> str:
    """Whole amounts without decimals."""
    return format(amount, "+,.2f" if signed else ",.2f").removesuffix(".00")
