"""The coach's words, as lines for a terminal."""

from rich.console import RenderableType
from rich.text import Text

from bjapp.coach.marks import BetHint, Hint
from bjapp.coach.settings import KEYS
from bjapp.play import words
from bjapp.play.game import Game
from bjapp.play.seat import Seat
from bjapp.play.words import capital, chips_text
from bjapp.reports.lessons import lesson_for
from bjapp.terminal import charting
from bjapp.terminal.screen import ACCENT, BAD, DIM, GOOD

_REASON = "cyan"


def hint_lines(hint: Hint) -> list[Text]:
    lines = _suggestion(
        hint.voice, hint.suggestion, hint.reasons[hint.suggestion], hint.coaching.beginner
    )
    if opinion := words.second_opinion(hint):
        lines.append(Text(opinion, ACCENT))
    return lines


def bet_lines(hint: BetHint, beginner: bool) -> list[Text]:
    bet = f"bet {hint.amount:,}" if hint.amount else "sit out (0)"
    return _suggestion(hint.voice, bet, hint.reason, beginner)


def _suggestion(voice: str, what: str, reason: str, beginner: bool) -> list[Text]:
    first = Text.assemble(f"{'The coach' if beginner else voice} suggests: ", (what, GOOD))
    return [first, Text(f"{capital(reason)}.", _REASON)]


def why_lines(hint: Hint) -> list[Text]:
    """With the advice itself, as it may be asked for while hints are off."""
    values = Text("On average: ", DIM)
    for move, value in sorted(hint.values.items(), key=lambda item: -item[1]):
        values.append(f" {move} {value * hint.bet:+,.2f} ", "not dim")
    return [
        *hint_lines(hint),
        values,
        *([Text(odds, DIM)] if (odds := words.bust_text(hint)) else []),
    ]


def mistake_lines(seat: Seat, named: bool) -> list[list[Text]]:
    """Each with its reason."""
    who = Text(seat.name if named else "Mistake", BAD)
    who.truncate(12, overflow="ellipsis")
    lines = map(words.mistake_lines, seat.feedback)
    return [[Text.assemble(who, f": {what}"), Text(why, _REASON)] for what, why in lines]


def help_page(game: Game, seat: Seat) -> list[RenderableType]:
    coaching, counting = seat.coaching, game.counting(seat)
    keys = {KEYS[move]: f"{move}: {words.MEANINGS[move]}" for move in words.moves_at(game.rules)}
    if keys.pop(KEYS["decline"], None):
        keys["y, n"] = keys.pop(KEYS["insure"]).replace("insure", "insurance")
    keys["a number"] = "bet that, or min or max; 0 watches the round"
    keys["Enter"] = "do what the prompt says; auto goes back to the suggested bets"
    keys["why, chart"] = "the odds behind the advice; the right move for every hand"
    if not coaching.beginner:
        keys["level"] = "basic, count, perfect or FILE.toml: what you are held to"
    keys["hints"] = "before, after or off: each move, mistakes only, or none"
    if counting:
        keys["count"] = "hide the count and be quizzed, or show it"
    keys["beginner, q"] = f"{'the full' if coaching.beginner else 'a simpler'} game; quit"
    lines: list[RenderableType] = [Text(words.AIM)]
    for entries, style in (
        (keys, "bold cyan"),
        (words.glossary(game.rules, coaching, counting), "bold"),
    ):
        lines += [Text.assemble((f"{word:15}", style), text) for word, text in entries.items()]
    return lines


def chart_page(game: Game, seat: Seat, width: int) -> list[RenderableType]:
    lesson = lesson_for(game.coach, seat.coaching, game.view.shoe.unseen)
    hint = game.hint() if game.seat_to_move is seat else None
    grid = charting.grid_lines(lesson.sections, width, (hint.cell, hint.right) if hint else None)
    more = "   Type plays for the rest." if lesson.plays or lesson.ramp else ""
    return [Text.assemble((lesson.title, "bold"), (more, DIM)), *grid, Text(lesson.legend, DIM)]


def plays_page(game: Game, seat: Seat) -> list[RenderableType]:
    lesson = lesson_for(game.coach, seat.coaching, game.view.shoe.unseen)
    lists = charting.play_lists(lesson.counting, lesson.plays, lesson.ramp)
    return lists or [Text("Your level has no index plays; level count has.")]


def review_lines(seat: Seat, chips: str) -> list[Text]:
    review, plain = seat.review, bool(seat.bot) or seat.coaching.beginner
    played = "1 round" if review.rounds == 1 else f"{review.rounds:,} rounds"
    lines = [Text.assemble((seat.name, "bold"), f": {played}, leaving with {chips} chips.")]
    if review.rounds:
        split = "" if plain else f" = skill {review.skill:+,.2f} and luck {review.luck:+,.2f}"
        lines.append(Text(f"  Result {chips_text(review.result, signed=True)}{split}"))
    if review.accuracy is not None:
        right = f"{review.decisions - review.mistakes:,} of {review.decisions:,} decisions"
        cost = f"; mistakes cost {review.cost:,.2f}" if review.mistakes else ""
        lines.append(Text(f"  Accuracy {review.accuracy:.0%} ({right}){cost}"))
    if review.costliest:
        lines.append(Text("  Costliest mistakes:"))
    for what, why in map(words.mistake_lines, review.costliest):
        lines += [Text(f"    {what}"), Text(f"      {why}", DIM)]
    return lines
