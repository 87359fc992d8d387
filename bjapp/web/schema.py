"""The shape of the state that the server sends to the page.

mypy checks `state.py` against these types. Run as a script, this module prints their JSON schema,
from which `npm run check` generates the types that the page's JavaScript is checked against.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import TypeAdapter
from typing_extensions import TypedDict  # pydantic rejects typing's before Python 3.12

from bjapp.coach.drills import AnswerResult
from bjapp.coach.grading import BetHint

Phase = Literal["bet", "insurance", "play"]  # a settled round is cleared before any state is sent
RuleValues = Mapping[str, bool | int | float | str]
MistakeLines = Sequence[str]  # two sentences: the mistake, and the reason for the correct move


class MenuJson(TypedDict):
    """The options and texts that are the same at every table."""

    presets: Mapping[str, RuleValues]
    help: Mapping[str, str]  # the label of each field in the rules form, in order
    choices: Mapping[str, Sequence[str]]  # the values of each multiple-choice rule
    drills: Mapping[str, str]  # the title of each kind of drill
    keys: Mapping[str, str]  # the keyboard shortcut of each move
    meanings: Mapping[str, str]  # a short explanation of each move


class RulesJson(TypedDict):
    rules: RuleValues
    preset: str | None
    sign: Sequence[str]  # the phrases for the felt: the decks, soft 17, the payout, and any others
    in_full: str  # a description of all the rules
    moves: Sequence[str]  # every move that the rules allow for some hand
    how_to_play: Sequence[str]  # the aim, the card values and the dealer's rule
    bots: Sequence[str]  # the agents that can play these rules


class ProfileLinkJson(TypedDict):
    name: str
    link: str


class SetupJson(RulesJson):
    code: str
    invitation: str
    practice: bool
    owner: bool  # whether this player may change the rules and the agents
    host: bool
    own_link: str  # it opens this player's profile in any browser
    links: Sequence[ProfileLinkJson]  # every profile's, once the host has asked for them
    min_bet: int
    max_bet: int
    most_upload: int  # the maximum size of a strategy upload, in bytes


class HandJson(TypedDict):
    cards: Sequence[str]
    label: str  # the total, such as "soft 18"
    bust: bool
    stake: float
    doubled: bool
    outcome: str
    won: float


class SeatJson(TypedDict):
    """An occupied seat. Between rounds it has the hands and the result of the last round."""

    place: int  # the seat's index
    name: str
    bot: bool
    offline: bool  # whether the player has no tab open
    awaited: bool  # whether the table is waiting for this player
    watching: bool  # whether the player is sitting out
    stand_in: bool  # whether the hands were dealt without a bet, because everybody watched
    chips: str  # formatted by the server, because a float could round a large balance
    bet: int
    insurance: float
    insurance_won: float | None
    hands: Sequence[HandJson]
    won: float | None
    result: str | None  # what was won, as in "You win 25"
    outcome: str | None  # what decided the round


class ShoeJson(TypedDict):
    size: int
    cut: int  # a shuffle follows the round in which this many cards have been dealt
    left: int
    discards: int


class TableJson(TypedDict):
    step: int  # a sequence number that each bet or move sends back, so stale ones are refused
    round: int
    phase: Phase
    turn: int | None  # the index of the seat that must move
    active_hand: int
    dealer: HandJson
    hole_card: bool  # whether the dealer has a card face down
    pot: float | None
    seats: Sequence[SeatJson]
    shuffled: bool
    shoe: ShoeJson


class PlayerJson(TypedDict):
    place: int  # the index of the player's seat
    name: str
    is_new: bool  # whether to offer the beginner's game
    away: bool  # whether the player sits out until they ask to be dealt in
    way_back: bool  # whether the player can go back to another table
    legal: Sequence[str]
    insurance_question: str | None
    broke: bool
    most_bet: int | None  # the maximum bet, or None if the player cannot bet now
    usual_bet: int | None  # the default bet
    suggested_bet: BetHint | None
    cell: str | None  # the chart cell of the hand in play, such as "hard 16 v 10"
    cell_move: str | None  # the letter of its correct move, unless the count is hidden
    quiz: bool  # whether the coach is asking for the running count
    feedback: Sequence[MistakeLines]
    notices: Sequence[str]


class CoachingJson(TypedDict):
    level: str  # the strategy that moves are graded against, such as "basic"
    hints: str  # when advice is shown: "before" a move, "after" a mistake, or "off"
    hide_count: bool
    beginner: bool
    own: str | None  # the name of the player's custom strategy
    own_rules: RuleValues | None  # the rules of the strategy in use, if this table does not fit it
    chart_caveat: str | None  # why the suggestions may differ from the chart
    hint_agent: str
    count_start: str | None  # a phrase that gives the running count after a shuffle
    no_count: str | None  # why this table has no count to keep
    glossary: Mapping[str, str]
    drills: Sequence[str]  # the kinds of drill on offer


class CountJson(TypedDict):
    """The count, for a player who has not hidden it."""

    running: float
    true: str | None  # None for a system that uses only the running count
    edge: float
    unseen: Sequence[int]  # the number of unseen cards of each value, ace first


class AdviceJson(TypedDict):
    suggestion: str
    default: str  # the move that Enter plays
    situation: str
    reason: str
    second_opinion: str | None  # the reference agent's move, if the suggestion would be a mistake
    values: Mapping[str, float]  # the expected value of each move, in chips
    off_the_top: bool  # whether the values are those of a full shoe, as the count is hidden
    bet: int
    odds: str | None  # a sentence with the chances of busting


class ChartRowJson(TypedDict):
    label: str
    hands: Sequence[str]  # such as "hard 16"
    cells: Sequence[str]


class ChartJson(TypedDict):
    title: str
    ups: Sequence[str]  # the dealer's up card in each column
    sections: Mapping[str, Sequence[ChartRowJson]]
    legend: str
    counting: str  # a description of the counting method
    plays: Sequence[str]  # the index plays
    ramp: Sequence[Sequence[str]]  # pairs of a range of counts and its bet


class TotalsJson(TypedDict):
    rounds: int
    decisions: int
    accuracy: float | None
    won: float
    skill: float | None  # the expected winnings in chips, or None while they are hidden


class ReviewJson(TotalsJson):
    quizzes: int
    quizzes_right: int
    costliest: Sequence[MistakeLines]


class SittingJson(TotalsJson):
    until: str


class WeakHandJson(TypedDict):
    hand: str
    right_move: str
    mistakes: int
    cost: float


class DrillScoreJson(TypedDict):
    drill: str
    asked: int
    right: int
    latest_asked: int
    latest_right: int


class DrillSittingJson(TypedDict):
    until: str
    drill: str
    asked: int
    right: int


class HistoryJson(TotalsJson):
    """The statistics of all of a profile's saved play."""

    sittings: Sequence[SittingJson]
    path: Sequence[Sequence[float]]  # cumulative [rounds, won, expected winnings unless hidden]
    weakest: Sequence[WeakHandJson]
    drills: Sequence[DrillScoreJson]
    drill_sittings: Sequence[DrillSittingJson]


class DrillJson(TypedDict):
    kind: str
    asked: int
    correct: int
    help: str | None
    prompt: str
    cards: Sequence[str]
    up: str | None
    choices: Sequence[str]  # empty if the answer is a number
    seconds: float | None  # the time limit
    flash_times: Sequence[float]  # when each card comes and the last goes, if they are flashed
    coverage: str | None  # a sentence on how much of the chart has been asked
    missed: Sequence[str]
    marking: AnswerResult | None  # None until the player has answered


class PageState(TypedDict):
    """Everything that one tab shows. After the first message, only changed parts are sent."""

    menu: MenuJson
    setup: SetupJson
    unsaved: str | None  # why saving fails, such as "is locked by another program"
    table: TableJson
    countdown: float | None  # the seconds left to bet or move
    you: PlayerJson
    coaching: CoachingJson
    count: CountJson | None
    advice: AdviceJson | None
    chart: ChartJson
    review: ReviewJson
    history: HistoryJson | None
    drill: DrillJson | None
    drill_clock: float | None  # the seconds left to answer
    handled: str | None  # the id of this tab's last message that was carried out


if __name__ == "__main__":
    print(json.dumps(TypeAdapter(PageState).json_schema()))
