"""The coach's words, as lines for a terminal."""

from rich.text import Text

from bjapp.coach.advice import Hint
from bjapp.play.game import chips_text
from bjapp.play.seat import Seat
from bjapp.terminal.screen import ACCENT, BAD, DIM, GOOD

HELP = """\
Get nearer to 21 than the dealer, without going over. An ace counts 1 or 11.

  Enter  take the suggestion          a number  bet that (min, max; 0 sits out)
  h      hit: take a card             d         double the bet, for one card
  s      stand                        p         split a pair into two hands
  y, n   insurance: yes or no         r         surrender half the bet
  ?      this help                    q         quit; open hands stand

At any prompt:
  level basic|count|perfect   what the coach holds you to
  hints before|after|off      before each move, after a mistake, or never
  count                       hide or show the count

Values are exact averages in chips, for the cards not yet seen."""


def hint_lines(hint: Hint, agent: str, hide_count: bool) -> list[Text]:
    first = Text.assemble(f"{agent} suggests: ", (hint.suggestion, GOOD))
    if hint.solver_disagrees:
        first.append_text(Text.assemble("   The solver prefers: ", (hint.best, ACCENT)))
    if hint.suggestion != hint.right["basic"]:
        first.append(f"   (basic strategy: {hint.right['basic']})", DIM)
    values = Text("Worth", DIM)
    for move, value in sorted(hint.values.items(), key=lambda item: -item[1]):
        values.append(
            f"  {move} {value * hint.bet:+,.2f}", "not dim bold" if move == hint.best else ""
        )
    lines = [first, values]
    if reason := hint.reason(hide_count):
        lines.insert(1, Text(reason + ".", "cyan"))
    if hint.bust is not None:
        odds = f"Chance to bust: {hint.bust:.0%} on a hit, {hint.dealer_bust:.0%} for the dealer"
        lines.append(Text(odds, DIM))
    return lines


def mistake_lines(seat: Seat, named: bool) -> list[Text]:
    who = Text(seat.name if named else "Mistake", BAD)
    who.truncate(12, overflow="ellipsis")
    return [Text.assemble(who, f": {text}.") for text in seat.feedback]


def review_lines(seat: Seat, chips: str) -> list[Text]:
    review = seat.review
    played = "1 round" if review.rounds == 1 else f"{review.rounds:,} rounds"
    lines = [Text.assemble((seat.name, "bold"), f": {played}, leaving with {chips} chips.")]
    if review.rounds:
        split = "" if seat.bot else f" = skill {review.skill:+,.2f} and luck {review.luck:+,.2f}"
        lines.append(Text(f"  Result {chips_text(review.result, signed=True)}{split}"))
    if review.accuracy is not None:
        right = f"{review.decisions - review.mistakes:,} of {review.decisions:,} decisions"
        cost = f"; mistakes cost {review.cost:,.2f}" if review.mistakes else ""
        lines.append(Text(f"  Accuracy {review.accuracy:.0%} ({right}){cost}"))
    if review.costliest:
        lines.append(Text("  Costliest mistakes:"))
    return lines + [Text(f"    {verdict}") for verdict in review.costliest]
