"""A table's limits, and the chips that it gives a new player.

Who sits at a place: a person with a coach, or an agent.

A sitting at one table: people, agents, the coach and saved play. Every screen drives this.

A settled round, as saved play keeps it.
"""

import dataclasses
import functools
import itertools
import random
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from agents import Agent
from agents.baselines import ExactAgent
from agents.strategy.model import CountingMethod, count_text
from agents.strategy.notes import strategy_notes
from bjapp.coach import reasons
from bjapp.coach.coach import Coach, suggested_move
from bjapp.coach.grading import BetHint, Grade, Hint, Review, grade_bet, grade_move
from bjapp.coach.settings import Coaching
from bjapp.game.names import BOT_PREFIX
from bjapp.game.preferences import save_preferences
from bjapp.storage.store import Store, StoreWriter
from bjenv import PRESETS, HandView, PlayerView, Rules, Table, TableView, checks, parsing
from bjenv.checks import InputError
from bjenv.game.money import CHIP, MAX_BANKROLL, MAX_BET, to_chips


@dataclass(frozen=True)
class TableSettings:
    """What the command line says about a table. Limits that it leaves out follow the rules."""

    bankroll: Decimal = Decimal(10_000)
    min_bet: int | None = None
    max_bet: int | None = None
    seed: int | None = None
    cards: str | None = None
    amounts: tuple[int, ...] = ()  # that strategies at the table bet

    @property
    def practice(self) -> bool:
        return self.seed is not None or self.cards is not None

    @property
    def starting_chips(self) -> int:
        return checks.hundredths("bankroll", self.bankroll, 0, MAX_BANKROLL)

    def limits(self, rules: Rules) -> tuple[int, int]:
        least, most = (1, MAX_BET) if rules == PRESETS["pot"] else (10, 500)
        stakes = [amount for amount in self.amounts if amount]
        least, most = min([least, *stakes]), max([most, *stakes])
        least = self.min_bet or min(least, self.max_bet or least)
        return least, self.max_bet or max(most, least)


@dataclass(eq=False)
class Seat:
    name: str
    profile: int | None = None  # a person's
    bot: Agent | None = None
    coaching: Coaching = field(default_factory=Coaching)
    review: Review = field(default_factory=Review)
    grades: list[Grade] = field(default_factory=list)  # of the latest round
    last_bet: int | None = None
    watching: bool = False  # has chosen to sit the coming round out
    quiz_due: bool = False

    @classmethod
    def for_bot(cls, agent: Agent, taken: Collection[str]) -> "Seat":
        plain = BOT_PREFIX + agent.name
        names = itertools.chain([plain], (f"{plain} {number}" for number in itertools.count(2)))
        return cls(next(name for name in names if name not in taken), bot=agent)

    @property
    def feedback(self) -> list[Grade]:
        """The latest round's mistakes, unless the player wants no hints."""
        return [v for v in self.grades if v.mistake and self.coaching.hints != "off"]


_QUIZ_CHANCE = 0.25


class Game:
    """A settled round is saved at once and the table cleared; `shown` keeps its cards in sight."""

    def __init__(
        self, coach: Coach, store: StoreWriter, table_settings: TableSettings, places: int
    ) -> None:
        self.coach, self.store, self.table_settings, self.rules = (
            coach,
            store,
            table_settings,
            coach.rules,
        )
        least, most = table_settings.limits(self.rules)
        self.table = Table(
            self.rules,
            [""] * places,
            bankroll=0,
            min_bet=least,
            max_bet=most,
            count=coach.count,
            seed=table_settings.seed,
            cards=table_settings.cards,
        )
        if table_settings.starting_chips < least * CHIP:
            raise InputError(
                f"a bankroll of {table_settings.bankroll} cannot cover the smallest bet, {least}"
            )
        self.seats: list[Seat | None] = [None] * places
        self.dealt_to = list(self.seats)  # who held the cards that are `shown`
        self.last: TableView | None = None
        self.rounds, self.shuffled = 0, False
        self.edge = coach.edge(self.view)  # before the deal
        self._count_at_deal = 0.0
        self._hint: Hint | None = None
        self._noted_stakes: dict[int, int] = {}  # by profile
        self._random = random.Random(table_settings.seed)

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
        self.table.sit(
            place, seat.name if seat else "", self.table_settings.bankroll if seat else 0
        )
        self.seats[place] = seat
        if seat:
            seat.watching = seat.quiz_due = False
        self._read_chips(place)

    def rename(self, place: int, name: str) -> None:
        """A bet that is placed stays."""
        seat, bet = self._seat_at(place), self.view.players[place].bet
        seat.name = name
        if self.view.phase == "bet":
            self.table.bet(0, place)
            self._read_chips(place)
            self.table.bet(bet if bet <= self.chips(place) else 0, place)

    def change_coaching(self, seat: Seat, coaching: Coaching) -> None:
        seat.coaching, self._hint = coaching, None
        seat.quiz_due &= coaching.hide_count
        if seat.profile:
            save_preferences(self.store, seat.profile, coaching=coaching)

    def counting(self, seat: Seat | None) -> CountingMethod | None:
        """None where there is no count to keep."""
        coaching = seat.coaching if seat else Coaching()
        keeps_one = self.coach.counting_helps and not coaching.beginner
        return self.coach.counting(coaching) if keeps_one else None

    def true_count(self, counting: CountingMethod) -> str | None:
        """Before the player's own rounding."""
        if not counting.uses_true_count:
            return None
        exact = dataclasses.replace(counting, true_count="exact")
        return reasons.floored_count_text(exact.of(self.rules.decks, self.view.shoe.unseen))

    def notes_on_strategy(self, seat: Seat) -> list[str]:
        """What of a player's own strategy does not fit this game."""
        if not (file := seat.coaching.strategy_file):
            return []
        notes, least, most = (
            strategy_notes(file, self.rules),
            self.table.min_bet,
            self.table.max_bet,
        )
        if file.strategy.max_spots > 1:
            notes.append("This game has one spot for each player: bet one spot's amount")
        if any(amount and not least <= amount <= most for amount in file.strategy.amounts):
            notes.append(f"Your ramp is held within this table's limits, {least:,} to {most:,}")
        return [f"{note}." for note in notes]

    def chips(self, place: int) -> Decimal:
        """What the player can bet, counting a bet that is not yet dealt to."""
        player = self.view.players[place]
        return (player.chips or Decimal(0)) + (player.staked if self.view.phase == "bet" else 0)

    def is_broke(self, place: int) -> bool:
        return self.view.phase == "bet" and self.chips(place) < self.table.min_bet

    def max_bet_for(self, place: int) -> int:
        return min(self.table.max_bet, int(self.chips(place)))

    def start_again(self, place: int) -> None:
        seat = self.seats[place]
        if not (seat and seat.profile and self.is_broke(place)):
            raise InputError("only a player who is out of chips can start again")
        profile, chips, least = (
            seat.profile,
            self.table_settings.starting_chips,
            self.table.min_bet * CHIP,
        )
        paid = {profile: chips - self.store.chips(profile)}
        self.store.write(lambda store: store.restart(profile, chips, least), paid)
        self._read_chips(place)

    def bet_hint(self, place: int) -> BetHint | None:
        """For a person, unless it is not wanted, or would give a hidden count away."""
        coaching = self._seat_at(place).coaching
        if coaching.hints != "before" or (coaching.hide_count and self.coach.counting_helps):
            return None
        return self._bet_of(self.coach.hint_agent(coaching), place)

    def default_bet(self, place: int) -> int:
        """The player's last, as far as it is still possible."""
        least = self.table.min_bet
        return min(max(self._seat_at(place).last_bet or least, least), self.max_bet_for(place))

    def read_bet(self, place: int, text: str) -> int:
        """As a player types it."""
        least, most = self.table.min_bet, self.max_bet_for(place)
        reply = parsing.normalize(text).removeprefix("bet").strip()
        words = {"min": least, "max": most, "all": most, "all in": most, "sit out": 0, "watch": 0}
        amount = words[reply] if reply in words else parsing.integer(reply)
        if amount and not least <= amount <= most:
            raise InputError(f"the bet must be from {least:,} to {most:,}, or 0 to watch")
        return amount

    def bet(self, place: int, amount: int) -> None:
        """0 sits the round out, and watches it."""
        if not self.view.players[place].staked:
            self._read_chips(place)
        self.table.bet(amount, place)
        seat = self._seat_at(place)
        seat.last_bet, seat.watching = amount or seat.last_bet, not amount

    def take_back(self, place: int) -> None:
        self.table.bet(0, place)
        self._seat_at(place).watching = False

    def deal(self) -> None:
        """The agents bet, and the cards go out: to a stand-in, if everybody watches."""
        for place, seat in self.seated():
            if seat.bot and not self.is_broke(place):
                self.bet(place, self._bet_of(seat.bot, place).amount)
        watcher = next((place for place, seat in self.seated() if seat.watching), 0)
        for place, seat in self.seated():
            seat.grades = self._judge_bet(place, seat)
            seat.watching = seat.quiz_due = False
        self._count_at_deal, self.shuffled = self.view.shoe.true_count, False
        self.dealt_to = list(self.seats)
        if any(player.bet for player in self.view.players):
            self.table.deal()
        else:
            self.table.watch(watcher)
        self._moved()

    def hint(self) -> Hint:
        """For the person whose turn it is."""
        assert self.seat_to_move is not None
        if self._hint is None:
            self._hint = self.coach.hint(self.view, self.seat_to_move.coaching)
        return self._hint

    def play(self, move: str) -> None:
        """A person's own move, which the coach judges."""
        seat, hint = self.seat_to_move, self.hint()
        assert seat is not None
        self.table.play(move)
        seat.grades.append(grade_move(hint, move))
        self._moved()

    def autoplay(self) -> None:
        """An agent's move or, for a person who has left or stalled, stand."""
        seat, view = self.seat_to_move, self.view
        move = "decline" if view.phase == "insurance" else "stand"
        if seat and seat.bot:
            move = suggested_move(seat.bot, view)
        self.table.play(move)
        self._moved()

    def finish_round(self) -> None:
        while self.seat_to_move:
            self.autoplay()

    def answer_quiz(self, seat: Seat, answer: float | None) -> str:
        """None skips it."""
        counting = self.coach.counting(seat.coaching)
        seat.quiz_due, running = False, counting.running(self.rules.decks, self.view.shoe.unseen)
        if answer is None:
            return f"The running count is {count_text(running)}."
        grade = "Right:" if abs(answer - running) < 1e-6 else f"Not {count_text(answer)}:"
        return f"{grade} the running count is {count_text(running)}."

    def solve_ahead(self) -> Callable[[], object] | None:
        """The slow part of the next bets, if an agent solves the shoe. It may run in a thread."""
        players = [self.coach.agent, *(seat.bot for _, seat in self.seated())]
        if self.view.phase == "bet" and any(isinstance(each, ExactAgent) for each in players):
            return functools.partial(self.coach.exact.advise_bet, self.view.shoe.unseen)
        return None

    def _seat_at(self, place: int) -> Seat:
        seat = self.seats[place]
        assert seat is not None
        return seat

    def _bet_of(self, agent: Agent, place: int) -> BetHint:
        limits = self.table.min_bet, self.table.max_bet
        hidden = self._seat_at(place).coaching.hide_count
        return self.coach.bet_hint(agent, self.view, self.chips(place), *limits, hidden)

    def _judge_bet(self, place: int, seat: Seat) -> list[Grade]:
        """Only a player's own strategy says what to bet."""
        bet, file = self.view.players[place].bet, seat.coaching.strategy_file
        if seat.bot or not (file and file.strategy.bets and (bet or seat.watching)):
            return []
        right = self._bet_of(self.coach.reference_agent(seat.coaching), place)
        return [grade_bet(right, bet, self.edge, self.view.shoe.true_count, seat.coaching.level)]

    def _moved(self) -> None:
        self._hint = None
        if self.view.phase != "settled":
            self._note_stakes()
            return
        self.last, self._noted_stakes, played = self.view, {}, []
        for place, seat in self.seated():
            player = self.last.players[place]
            seat.review.add_decisions(seat.grades)
            if player.bet:
                expected = player.bet * self.edge - sum(each.regret for each in seat.grades)
                seat.review.add_round(player.won, expected)
                if seat.profile:
                    played.append(_PlayedRound(seat.profile, player, expected, tuple(seat.grades)))
        _save_rounds(self.store, played, self.rules, self.last.dealer, self._count_at_deal)
        self._clear_table()

    def _note_stakes(self) -> None:
        stakes = {
            seat.profile: int(staked * CHIP)
            for place, seat in self.seated()
            if seat.profile and (staked := self.view.players[place].staked)
        }
        if stakes != self._noted_stakes:
            self._noted_stakes = stakes
            self.store.write(
                lambda store: store.record_open_stakes(stakes), dict.fromkeys(stakes, 0)
            )

    def _clear_table(self) -> None:
        self.rounds += 1
        self.shuffled = self.view.shoe.shuffle_due
        self.table.next_round()
        self.edge = self.coach.edge(self.view)
        for place, seat in self.seated():
            self._read_chips(place)
            asks = self._random.random() < _QUIZ_CHANCE
            seat.quiz_due = asks and seat.coaching.hide_count and not self.shuffled

    def _read_chips(self, place: int) -> None:
        """The store has the last word, as another game may be playing the same profile."""
        seat = self.seats[place]
        if seat and seat.profile:
            chips = min(max(self.store.chips(seat.profile), 0), MAX_BANKROLL * CHIP)
            self.table.sit(place, seat.name, to_chips(chips))


def warm_up(coach: Coach) -> None:
    """Play a made-up hand, so that compiling and loading come before the first prompt."""
    table = Table(coach.rules, seed=0, cards="8 6 8 10")
    table.bet(1)
    table.deal()
    table.play(coach.hint(table.view(), Coaching()).right)


@dataclass(frozen=True)
class _PlayedRound:
    profile: int
    player: PlayerView
    expected: float
    grades: tuple[Grade, ...]


def _save_rounds(
    store: StoreWriter,
    played: Sequence[_PlayedRound],
    rules: Rules,
    dealer: HandView,
    true_count: float,
) -> None:
    """Everybody's, in one step."""
    shared = {"rules": str(rules), "true_count": round(true_count, 2), "dealer": _cards(dealer)}

    def save(store: Store) -> None:
        for each in played:
            store.record(each.profile, shared | _round_row(each), list(map(_row, each.grades)))
            for grade in each.grades:
                cost = grade.cost / each.player.bet if grade.mistake else None
                store.update_priority(each.profile, grade.cell, cost)

    if played:
        store.write(save, {each.profile: int(each.player.won * CHIP) for each in played})


def _cards(hand: HandView) -> str:
    return " ".join(map(str, hand.cards))


def _round_row(played: _PlayedRound) -> dict[str, Any]:
    player = played.player
    return {
        "bet": player.bet * CHIP,
        "hands": " | ".join(map(_cards, player.hands)),
        "won": int(player.won * CHIP),
        "expected": played.expected * CHIP,
        "decisions": len(played.grades),
        "mistakes": sum(grade.mistake for grade in played.grades),
    }


def _row(grade: Grade) -> dict[str, Any]:
    return {
        "cell": grade.cell,
        "cards": grade.cards,
        "true_count": round(grade.true_count, 2),
        "level": grade.level,
        "move": grade.move,
        "right_move": grade.right_move,
        "mistake": grade.mistake,
        "cost": grade.cost * CHIP,
    }
