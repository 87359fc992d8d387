"""A game session at one table, which the terminal and the web page both drive.

`Game` wraps a `bjenv.Table`. It seats people and agents, has the coach grade the people, and saves
each settled round to their profiles.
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
from agents.policies.seated import SeatedAgent
from agents.strategy.model import CountingMethod, count_text
from agents.strategy.notes import strategy_notes
from bjapp.coach.coach import Coach, suggested_move
from bjapp.coach.grading import BetHint, Grade, Hint, Review, grade_bet, grade_move
from bjapp.coach.settings import QUIZ, Coaching
from bjapp.game.names import BOT_PREFIX
from bjapp.game.preferences import save_preferences
from bjapp.storage.store import Store, StoreWriter
from bjenv import PRESETS, HandView, PlayerView, Rules, Table, TableView, checks, parsing
from bjenv.checks import InputError
from bjenv.game.money import CHIP, MAX_BANKROLL, MAX_BET, to_chips

_DEFAULT_LIMITS = (10, 500)
_QUIZ_PROBABILITY = 0.25  # per round, while the count is hidden


@dataclass(frozen=True)
class TableSettings:
    bankroll: Decimal = Decimal(10_000)
    min_bet: int | None = None
    max_bet: int | None = None
    seed: int | None = None
    cards: str | None = None
    strategy_bets: tuple[int, ...] = ()  # the bets of the written strategies in use at the table

    @property
    def practice(self) -> bool:
        return self.seed is not None or self.cards is not None

    @property
    def starting_chips(self) -> int:
        """The bankroll in hundredths of a chip, as the store keeps it."""
        return checks.hundredths("bankroll", self.bankroll, 0, MAX_BANKROLL)

    def limits(self, rules: Rules) -> tuple[int, int]:
        """Return the smallest and largest bet. The defaults widen to fit the strategies' bets."""
        defaults = (1, MAX_BET) if rules == PRESETS["pot"] else _DEFAULT_LIMITS
        bets = [*defaults, *(amount for amount in self.strategy_bets if amount)]
        low, high = min(bets), max(bets)
        min_bet = self.min_bet or min(low, self.max_bet or low)
        return min_bet, self.max_bet or max(high, min_bet)


@dataclass(eq=False)
class Seat:
    """A player at the table: either a person, who has a `profile`, or a `bot`."""

    name: str
    profile: int | None = None
    bot: Agent | None = None
    coaching: Coaching = field(default_factory=Coaching)
    saved_chips: int = 0  # a person's balance in hundredths, without the open round
    review: Review = field(default_factory=Review)
    grades: list[Grade] = field(default_factory=list)  # from the latest round
    last_bet: int | None = None
    watching: bool = False  # whether the player has chosen to sit out the next round
    quiz_due: bool = False  # whether the coach is asking for the running count

    @classmethod
    def for_bot(cls, agent: Agent, taken: Collection[str]) -> "Seat":
        """Return a seat for an agent, with a number after its name if that name is taken."""
        base = BOT_PREFIX + agent.name
        names = itertools.chain([base], (f"{base} {number}" for number in itertools.count(2)))
        return cls(next(name for name in names if name not in taken), bot=agent)


class Game:
    """A session at one table. An `index` argument is a position in `seats`.

    A round is saved and the table is cleared as soon as the round is settled. `display_view` keeps
    its cards on the screen until the next deal.
    """

    def __init__(
        self, coach: Coach, store: StoreWriter, table_settings: TableSettings, n_seats: int
    ) -> None:
        self.coach, self.store, self.table_settings = coach, store, table_settings
        self.rules = coach.rules
        min_bet, max_bet = table_settings.limits(self.rules)
        self.table = Table(
            self.rules,
            [""] * n_seats,
            bankroll=0,
            min_bet=min_bet,
            max_bet=max_bet,
            count=coach.count,
            seed=table_settings.seed,
            cards=table_settings.cards,
        )
        if table_settings.starting_chips < min_bet * CHIP:
            raise InputError(
                f"a bankroll of {table_settings.bankroll} cannot cover the smallest bet, {min_bet}"
            )
        self.seats: list[Seat | None] = [None] * n_seats
        self.dealt_to = list(self.seats)  # the seats at the latest deal
        self.last_round: TableView | None = None  # the latest that was settled
        self.rounds = 0  # settled ones
        self.shuffled = False  # since the latest round
        self.edge = coach.edge(self.view)  # the player's, as estimated before the deal
        self.shares_screen = False  # if so, a count that one player hides is hidden from all
        self._count_at_deal = 0.0
        self._hint: Hint | None = None
        # An agent may choose at random, so it is asked once for the bet that it suggests or places.
        self._bet_hints: dict[tuple[Agent, Decimal, bool], BetHint] = {}
        self._memories: dict[int, SeatedAgent] = {}  # by seat, where the agent needs the history
        self._saved_stakes: dict[int, int] = {}  # by profile
        self._rng = random.Random(table_settings.seed)

    @property
    def view(self) -> TableView:
        return self.table.view()

    @property
    def display_view(self) -> TableView:
        """The view to display: the round in play, or else the last one with the current shoe."""
        if self.view.phase != "bet" or self.last_round is None:
            return self.view
        return dataclasses.replace(self.last_round, shoe=self.view.shoe)

    @property
    def seat_to_move(self) -> Seat | None:
        return None if self.view.turn is None else self.seats[self.view.turn]

    def seated(self) -> list[tuple[int, Seat]]:
        return [(index, seat) for index, seat in enumerate(self.seats) if seat]

    def sit(self, index: int, seat: Seat | None) -> None:
        """Seat a player, or empty the seat. A bet that awaits the deal is returned."""
        if self.view.phase == "bet":
            self.table.bet(0, index)
        if seat:
            seat.watching = seat.quiz_due = False
            seat.grades = []
            saved = to_chips(min(max(seat.saved_chips, 0), MAX_BANKROLL * CHIP))
            self.table.sit(index, seat.name, self.table_settings.bankroll if seat.bot else saved)
        else:
            self.table.sit(index, "", 0)
        if seat is not self.seats[index]:
            self._memories.pop(index, None)
            if seat and (agent := seat.bot or self.coach.default_hint_agent).needs_history():
                self._memories[index] = SeatedAgent(agent, self.table, index)
                if self.view.phase == "bet":
                    self._memories[index].observe()
        self.seats[index] = seat

    def change_coaching(self, seat: Seat, coaching: Coaching) -> None:
        seat.coaching = coaching
        seat.quiz_due &= coaching.hide_count
        self._hint = None
        if seat.profile:
            save_preferences(self.store, seat.profile, coaching=coaching)

    def counting(self, seat: Seat | None) -> CountingMethod | None:
        """Return the player's counting method, or None if there is no count to keep."""
        coaching = seat.coaching if seat else Coaching()
        keeps_count = self.coach.counting_helps and not coaching.beginner
        return self.coach.counting_method(coaching) if keeps_count else None

    def hides_count(self, seat: Seat) -> bool:
        """Return whether there is a count, and nothing that this player sees may reveal it."""
        viewers = [each for _, each in self.seated()] if self.shares_screen else [seat]
        return self.coach.counting_helps and any(each.coaching.hide_count for each in viewers)

    def shown_coaching(self, seat: Seat) -> Coaching:
        return dataclasses.replace(seat.coaching, hide_count=self.hides_count(seat))

    def feedback(self, seat: Seat) -> list[Grade]:
        """Return the mistakes to show a player. A hidden count holds them until the round ends."""
        if seat.coaching.hints == "off" or (self.view.phase != "bet" and self.hides_count(seat)):
            return []
        return [grade for grade in seat.grades if grade.mistake]

    def notes_on_strategy(self, seat: Seat) -> list[str]:
        """Return notes on the parts of a player's strategy file that do not fit this table."""
        file = seat.coaching.strategy_file
        if not file:
            return []
        notes = strategy_notes(file, self.rules, brief=True)
        low, high = self.table.min_bet, self.table.max_bet
        if file.strategy.max_spots > 1:
            notes.append("This game has one spot for each player: bet one spot's amount")
        if any(amount and not low <= amount <= high for amount in file.strategy.amounts):
            notes.append(f"Your ramp is held within this table's limits, {low:,} to {high:,}")
        return [f"{note}." for note in notes]

    def chips(self, index: int) -> Decimal:
        """Return the player's chips, including a bet that awaits the deal."""
        player = self.view.players[index]
        return (player.chips or Decimal(0)) + (player.staked if self.view.phase == "bet" else 0)

    def is_broke(self, index: int) -> bool:
        return self.view.phase == "bet" and self.chips(index) < self.table.min_bet

    def max_bet_for(self, index: int) -> int:
        return min(self.table.max_bet, int(self.chips(index)))

    def start_again(self, index: int) -> None:
        seat = self.seats[index]
        if not (seat and seat.profile and self.is_broke(index)):
            raise InputError("only a player who is out of chips can start again")
        profile, chips = seat.profile, self.table_settings.starting_chips
        self.store.write(lambda store: store.restart(profile, chips), [profile])
        seat.saved_chips, seat.last_bet = chips, None
        self.sit(index, seat)

    def bet_hint(self, index: int) -> BetHint | None:
        """Suggest a bet, unless the player wants no suggestions or it would reveal the count."""
        seat = self._seat_at(index)
        if seat.coaching.hints != "before" or self.hides_count(seat):
            return None
        return self._agent_bet(self._adviser(index), index)

    def default_bet(self, index: int) -> int:
        """Return the player's previous bet, clipped to what the table and their ramp allow."""
        seat = self._seat_at(index)
        file = seat.coaching.strategy_file
        smallest = min(filter(None, file.strategy.amounts), default=0) if file else 0
        return min(max(seat.last_bet or 0, smallest, self.table.min_bet), self.max_bet_for(index))

    def parse_bet(self, index: int, text: str) -> int:
        """Parse and check a typed bet, such as "25", "max" or "sit out"."""
        low, high = self.table.min_bet, self.max_bet_for(index)
        reply = parsing.normalize(text).removeprefix("bet").strip()
        words = {"min": low, "max": high, "all": high, "all in": high, "sit out": 0, "watch": 0}
        amount = words[reply] if reply in words else parsing.integer(reply)
        if amount and not low <= amount <= high:
            raise InputError(f"the bet must be from {low:,} to {high:,}, or 0 to watch")
        return amount

    def bet(self, index: int, amount: int) -> None:
        """Place a bet. With 0, the player watches the round."""
        self.table.bet(amount, index)
        seat = self._seat_at(index)
        seat.last_bet = amount or seat.last_bet
        seat.watching = not amount

    def withdraw_bet(self, index: int) -> None:
        self.table.bet(0, index)
        self._seat_at(index).watching = False

    def deal(self) -> None:
        """Place the agents' bets and deal. If nobody bets, a stand-in takes the cards."""
        for index, seat in self.seated():
            if seat.bot and not self.is_broke(index):
                self.bet(index, self._agent_bet(self._adviser(index), index).amount)
        watcher = next((index for index, seat in self.seated() if seat.watching), 0)
        for index, seat in self.seated():
            seat.grades = self._grade_bet(index, seat)
            seat.watching = seat.quiz_due = False
        self._count_at_deal = self.view.shoe.true_count
        self.shuffled = False
        self.dealt_to = list(self.seats)
        if any(player.bet for player in self.view.players):
            self.table.deal()
        else:
            self.table.watch(watcher)
        self._after_step()

    def hint(self) -> Hint:
        """Return the hint for the player whose turn it is. An agent's is its own move."""
        index = self.view.turn
        assert index is not None
        if self._hint is None:
            coaching = self.shown_coaching(self._seat_at(index))
            self._hint = self.coach.hint(self.view, coaching, self._adviser(index))
        return self._hint

    def play(self, move: str) -> None:
        seat = self.seat_to_move
        assert seat is not None
        hint = self.hint()
        self.table.play(move)
        seat.grades.append(grade_move(hint, move))
        self._after_step()

    def autoplay(self) -> None:
        """Make an agent's move. For a person who has left or timed out, stand or decline."""
        seat, index = self.seat_to_move, self.view.turn
        if seat and seat.bot and index is not None:
            move = suggested_move(self._adviser(index), self.view)
        else:
            move = "decline" if self.view.phase == "insurance" else "stand"
        self.table.play(move)
        self._after_step()

    def finish_round(self) -> None:
        while self.seat_to_move:
            self.autoplay()

    def answer_quiz(self, seat: Seat, answer: float | None) -> str:
        """Score and save a player's running count, and return the feedback. None skips it."""
        seat.quiz_due = False
        counting = self.coach.counting_method(seat.coaching)
        running = counting.running_count(self.rules.decks, self.view.shoe.unseen)
        if answer is None:
            return f"The running count is {count_text(running)}."
        correct = abs(answer - running) < 1e-6
        seat.review.quizzes += 1
        seat.review.quizzes_right += correct
        if profile := seat.profile:
            row = {"drill": QUIZ, "item": "running count", "correct": correct}
            self.store.write(lambda store: store.record_answer(profile, **row))
        outcome = "Right" if correct else f"Not {count_text(answer)}"
        return f"{outcome}: the running count is {count_text(running)}."

    def prefetch_job(self) -> Callable[[], object] | None:
        """Return a job that solves the shoe ahead of the bets, if an agent will need that.

        The job is slow, and may run in another thread.
        """
        agents = [self.coach.default_hint_agent, *(seat.bot for _, seat in self.seated())]
        if self.view.phase == "bet" and any(isinstance(agent, ExactAgent) for agent in agents):
            return functools.partial(self.coach.exact.advise_bet, self.view.shoe.unseen)
        return None

    def _seat_at(self, index: int) -> Seat:
        seat = self.seats[index]
        assert seat is not None
        return seat

    def _adviser(self, index: int) -> Agent:
        """Return the agent that plays a seat, or that gives its player's hints."""
        seat = self._seat_at(index)
        agent = seat.bot or self.coach.hint_agent(seat.coaching)
        is_followed = agent is (seat.bot or self.coach.default_hint_agent)
        return self._memories.get(index, agent) if is_followed else agent

    def _agent_bet(self, agent: Agent, index: int) -> BetHint:
        limits = self.table.min_bet, self.table.max_bet
        hide_count = self.hides_count(self._seat_at(index))
        chips = self.chips(index)
        key = agent, chips, hide_count
        if key not in self._bet_hints:
            self._bet_hints[key] = self.coach.bet_hint(agent, self.view, chips, *limits, hide_count)
        return self._bet_hints[key]

    def _grade_bet(self, index: int, seat: Seat) -> list[Grade]:
        """Grade a person's bet if their strategy file has a bet ramp. No other level has one."""
        bet = self.view.players[index].bet
        file = seat.coaching.strategy_file
        if seat.bot or not (file and file.strategy.bets and (bet or seat.watching)):
            return []
        reference = self._agent_bet(self.coach.reference_agent(seat.coaching), index)
        true_count = self.view.shoe.true_count
        return [grade_bet(reference, bet, self.edge, true_count, seat.coaching)]

    def _after_step(self) -> None:
        """Save what a deal or a move has changed, and start the next round if this one is over."""
        self._hint = None
        if self.view.phase == "settled":
            self._record_round()
            self._start_next_round()
        else:
            self._save_open_stakes()
        # An agent with a memory is shown every decision of its seat, even if no hint is wanted.
        for index, memory in self._memories.items():
            if self.view.phase == "bet" or self.view.turn == index:
                memory.observe()

    def _save_open_stakes(self) -> None:
        stakes = {}
        for index, seat in self.seated():
            staked = self.view.players[index].staked
            if seat.profile and staked:
                stakes[seat.profile] = int(staked * CHIP)
        if stakes != self._saved_stakes:
            self._saved_stakes = stakes
            self.store.write(lambda store: store.record_open_stakes(stakes), stakes)

    def _record_round(self) -> None:
        """Add the settled round to each player's review, and to each person's profile."""
        self.last_round = self.view
        self._saved_stakes = {}
        for index, seat in self.seated():
            player = self.last_round.players[index]
            seat.saved_chips += int(player.won * CHIP)
            seat.review.add_decisions(seat.grades)
            expected = player.bet * self.edge - sum(grade.regret for grade in seat.grades)
            if player.bet:
                seat.review.add_round(player.won, expected)
            # A round that is sat out is saved only if that choice was graded.
            if seat.profile and (player.bet or seat.grades):
                self._save_round(seat.profile, player, expected, tuple(seat.grades))

    def _save_round(
        self, profile: int, player: PlayerView, expected: float, grades: Sequence[Grade]
    ) -> None:
        row = {
            "rules": str(self.rules),
            "true_count": round(self._count_at_deal, 2),
            "bet": player.bet * CHIP,
            "hands": " | ".join(map(_cards_text, player.hands if player.bet else ())),
            "dealer": _cards_text(self.view.dealer),
            "won": int(player.won * CHIP),
            "expected": expected * CHIP,
            "decisions": len(grades),
            "mistakes": sum(grade.mistake for grade in grades),
        }

        def save(store: Store) -> None:
            store.record_round(profile, row, [_decision_row(grade) for grade in grades])
            for grade in grades:
                if item := grade.decision.item:
                    cost = grade.cost / player.bet if grade.mistake else None
                    store.update_priority(profile, item, cost)

        self.store.write(save, [profile])

    def _start_next_round(self) -> None:
        self.rounds += 1
        self.shuffled = self.view.shoe.shuffle_due
        self.table.next_round()
        self._bet_hints = {}
        self.edge = self.coach.edge(self.view)
        for _, seat in self.seated():
            is_drawn = self._rng.random() < _QUIZ_PROBABILITY
            seat.quiz_due = is_drawn and seat.coaching.hide_count and not self.shuffled


def _cards_text(hand: HandView) -> str:
    return " ".join(map(str, hand.cards))


def warm_up(coach: Coach) -> None:
    """Play a dummy hand, so that compiling and loading happen before the first prompt."""
    table = Table(coach.rules, seed=0, cards="8 6 8 10")
    table.bet(1)
    table.deal()
    agent = coach.advisor if coach.default_hint_agent.needs_history() else None
    table.play(coach.hint(table.view(), Coaching(), agent).right_move)


def _decision_row(grade: Grade) -> dict[str, Any]:
    return {
        "cell": grade.decision.cell,
        "cards": grade.decision.cards,
        "true_count": round(grade.decision.true_count, 2),
        "level": grade.decision.coaching.level,
        "move": grade.move,
        "right_move": grade.right_move,
        "mistake": grade.mistake,
        "cost": grade.cost * CHIP,
    }
