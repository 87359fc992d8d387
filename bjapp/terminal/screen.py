"""The table on a terminal of 80 by 24 or more. It draws only what the players may see.

The coach's words, as lines for a terminal.
"""

import textwrap
from decimal import Decimal

from rich.console import RenderableType
from rich.text import Text

from agents.strategy.model import count_text
from bjapp.coach.grading import BetHint, Hint
from bjapp.coach.settings import KEYS
from bjapp.game import wording
from bjapp.game.game import Game, Seat
from bjapp.game.wording import capitalize, chips_text
from bjapp.reports.charts import level_chart
from bjapp.terminal import drawing
from bjenv import HandView, PlayerView, TableView
from bjenv.game.rules import describe_rules

ACCENT, GOOD, BAD, DIM = "bold yellow", "bold green", "bold red", "dim"
_SHOE_BAR, _NAME, _BACKS = 8, 13, 12


def table_lines(game: Game, viewer: Seat | None, width: int, room: int) -> list[Text]:
    """The header and the cards, in `room` lines if that can be done."""
    view, people = game.shown, [seat for _, seat in game.seated() if not seat.bot]
    viewer = viewer or next(iter(people), None)
    plain = bool(viewer and viewer.coaching.beginner)
    draw = _one_seat if len(game.seats) == 1 else _many_seats
    body, header = draw(game, view, width, plain), [_title(game, viewer, width)]
    if not plain:
        header.append(_count(game, viewer, any(seat.coaching.hide_count for seat in people)))
    if len(body) + 3 < room:
        header.append(Text())
    return header + body


def _title(game: Game, viewer: Seat | None, width: int) -> Text:
    shoe = game.view.shoe
    filled = round(_SHOE_BAR * shoe.left / shoe.size)
    right = Text.assemble(("█" * filled, "cyan"), ("░" * (_SHOE_BAR - filled), DIM))
    right.append(f" {shoe.left} cards")
    hint_agent = game.coach.hint_agent(viewer.coaching) if viewer else game.coach.agent
    parts = [game.rules.preset or "own rules", f"advice: {hint_agent.name}"]
    if viewer:
        level = f"level: {viewer.coaching.level_name}"
        parts = ["beginner"] if viewer.coaching.beginner else [*parts, level]
    title = "Practice" if game.table_settings.practice else "Blackjack"
    left = Text.assemble((title, "bold"), " · " + " · ".join(parts))
    left.truncate(width - right.cell_len - 2, overflow="ellipsis", pad=True)
    return Text.assemble(left, " ", right)


def _count(game: Game, viewer: Seat | None, hidden: bool) -> Text:
    if not (counting := game.counting(viewer)):
        return Text(wording.NO_COUNT, DIM)
    if hidden:
        return Text(f"Keep the count yourself: {wording.count_start(counting, game.rules)}.", DIM)
    decks, unseen, edge = game.rules.decks, game.view.shoe.unseen, game.edge
    line = Text.assemble("Running count ", (count_text(counting.running(decks, unseen)), "bold"))
    if true := game.true_count(counting):
        line.append_text(Text.assemble("   True count ", (true, "bold")))
    else:
        line.append(f" (from {count_text(counting.first(decks))})")
    side = f"{'player' if edge > 0 else 'house'} ({edge:+.2%})"
    return Text.assemble(line, "   The shoe favours the ", (side, GOOD if edge > 0 else "red"))


def _one_seat(game: Game, view: TableView, width: int, plain: bool) -> list[Text]:
    player = view.players[0]
    money = Text.assemble((player.name, "bold"), "   Chips ", (chips_text(game.chips(0)), ACCENT))
    if player.staked:
        money.append(f"   Bet {player.bet:,}" + ("" if plain else f"   Pot {chips_text(view.pot)}"))
        if player.insurance:
            money.append(f"   Insurance {chips_text(player.insurance)}")
    elif player.bet:
        money.append(f"   {wording.result_text(player, you=False)}", _tone(player.won))
    elif player.hands:
        money.append("   No bet: a stand-in took the cards", DIM)
    room = min(width // max(len(player.hands), 1), 48)
    hands = [
        [
            *drawing.draw_cards(hand.cards, room - 1),
            _label(hand, _is_active(view, 0, place), room, plain),
        ]
        for place, hand in enumerate(player.hands)
    ]
    if not hands:
        return [*_welcome(game, width, plain), money]
    return [*_dealer(view, width, plain), money, *drawing.side_by_side(hands, [room] * len(hands))]


def _many_seats(game: Game, view: TableView, width: int, plain: bool) -> list[Text]:
    half = width // 2
    if view.hand and view.turn is not None:
        label = wording.hand_label(view.hand, plain, finished=False)
        title = Text.assemble((view.players[view.turn].name, ACCENT), f" has {label}")
        title.append("" if plain else f"   Pot {chips_text(view.pot)}")
        blocks = [
            _dealer(view, half - 1, plain),
            [title, *drawing.draw_cards(view.hand.cards, half - 1)],
        ]
        top = drawing.side_by_side(blocks, [half, half])
    else:
        top = _dealer(view, width, plain) if view.dealer.cards else _welcome(game, width, plain)
    return [*top, *(_seat_line(game, view, place, width, plain) for place, _ in game.seated())]


def _seat_line(game: Game, view: TableView, place: int, width: int, plain: bool) -> Text:
    player, turn = view.players[place], view.turn == place
    name = Text(player.name, ACCENT if turn else "bold")
    name.truncate(_NAME, overflow="ellipsis", pad=True)
    if player.staked or not player.bet:
        stake = Text(f"bet {chips_text(player.staked)}" if player.bet else "")
    else:
        stake = Text(chips_text(player.won, signed=True), _tone(player.won))
    stake.align("right", max(stake.cell_len + 1, 10))
    start = Text.assemble(("▶ " if turn else "  ", ACCENT), name)
    start.append_text(Text.assemble(f" {chips_text(game.chips(place)):>8}", stake, "  "))
    line = start
    for detail in (2, 1, 0):  # split hands give up their cards, then their outcomes, to fit
        hands = [
            Text.assemble(
                drawing.inline_cards(hand.cards) + " " if detail == 2 else "",
                _label(
                    hand,
                    len(player.hands) > 1 and _is_active(view, place, n),
                    12 * detail + 6,
                    plain,
                ),
            )
            for n, hand in enumerate(player.hands)
        ]
        line = Text.assemble(start, Text(" | ").join(hands), (_insurance(player), DIM))
        if line.cell_len <= width:
            break
    return line


def _welcome(game: Game, width: int, plain: bool) -> list[Text]:
    room = width - _BACKS - 1
    rules = textwrap.wrap(wording.AIM if plain else f"Rules: {describe_rules(game.rules)}.", room)
    sign = [*map(Text, rules), Text("Play money only.", DIM)]
    backs = drawing.draw_cards([None] * 2, 10)
    height = max(len(sign), len(backs))
    columns = [[*lines, *[Text()] * (height - len(lines))] for lines in (backs, sign)]
    return [Text(), *drawing.side_by_side(columns, [_BACKS, room])]


def _dealer(view: TableView, room: int, plain: bool) -> list[Text]:
    dealer = view.dealer
    title = Text.assemble(("Dealer", "bold"), "  ")
    if len(dealer.cards) == 1:
        title.append(f"shows {'A' if dealer.soft else dealer.label}")
    else:
        title.append(wording.hand_label(dealer, plain, finished=True))
    if dealer.total > 21:
        title.append(f" {wording.outcome_label(dealer, plain)}", GOOD)
    hole = [None] if view.hole_card else []
    return [title, *drawing.draw_cards([*dealer.cards, *hole], room)]


def _label(hand: HandView, active: bool, room: int, plain: bool) -> Text:
    total = wording.hand_label(hand, plain, finished=bool(hand.outcome))
    total += " ×2" if hand.doubled else ""
    text = Text(f"▶ {total}", ACCENT) if active else Text(total)
    outcome = wording.outcome_label(hand, plain)
    won = f" {chips_text(hand.won, signed=True)}" if hand.won else ""
    outcome = "" if outcome in ("", hand.label) else f" {outcome}"
    for ending in (outcome + won, outcome):
        if text.cell_len + len(ending) < room:
            return Text.assemble(text, (ending, _tone(hand.won)))
    return text


def _insurance(player: PlayerView) -> str:
    if not player.insurance:
        return ""
    if player.staked:
        return f"  insured {chips_text(player.insurance)}"
    return f"  insurance {chips_text(wording.insurance_won(player), signed=True)}"


def _is_active(view: TableView, seat: int, hand: int) -> bool:
    return (view.turn, view.active_hand) == (seat, hand)


def _tone(won: Decimal) -> str:
    return "" if won == 0 else GOOD if won > 0 else BAD


_REASON = "cyan"


def hint_lines(hint: Hint) -> list[Text]:
    lines = _suggestion(
        hint.hint_agent, hint.suggestion, hint.reasons[hint.suggestion], hint.coaching.beginner
    )
    if opinion := wording.second_opinion(hint):
        lines.append(Text(opinion, ACCENT))
    return lines


def bet_lines(hint: BetHint, beginner: bool) -> list[Text]:
    bet = f"bet {hint.amount:,}" if hint.amount else "sit out (0)"
    return _suggestion(hint.hint_agent, bet, hint.reason, beginner)


def _suggestion(hint_agent: str, what: str, reason: str, beginner: bool) -> list[Text]:
    first = Text.assemble(f"{'The coach' if beginner else hint_agent} suggests: ", (what, GOOD))
    return [first, Text(f"{capitalize(reason)}.", _REASON)]


def why_lines(hint: Hint) -> list[Text]:
    """With the advice itself, as it may be asked for while hints are off."""
    values = Text("On average: ", DIM)
    for move, value in sorted(hint.values.items(), key=lambda item: -item[1]):
        values.append(f" {move} {value * hint.bet:+,.2f} ", "not dim")
    return [
        *hint_lines(hint),
        values,
        *([Text(odds, DIM)] if (odds := wording.bust_text(hint)) else []),
    ]


def mistake_lines(seat: Seat, named: bool) -> list[list[Text]]:
    """Each with its reason."""
    who = Text(seat.name if named else "Mistake", BAD)
    who.truncate(12, overflow="ellipsis")
    lines = map(wording.mistake_lines, seat.feedback)
    return [[Text.assemble(who, f": {what}"), Text(why, _REASON)] for what, why in lines]


def help_page(game: Game, seat: Seat) -> list[RenderableType]:
    coaching, counting = seat.coaching, game.counting(seat)
    keys = {
        KEYS[move]: f"{move}: {wording.MEANINGS[move]}" for move in wording.moves_at(game.rules)
    }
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
    lines: list[RenderableType] = [Text(wording.AIM)]
    for entries, style in (
        (keys, "bold cyan"),
        (wording.glossary(game.rules, coaching, counting), "bold"),
    ):
        lines += [Text.assemble((f"{word:15}", style), text) for word, text in entries.items()]
    return lines


def chart_page(game: Game, seat: Seat, width: int) -> list[RenderableType]:
    lesson = level_chart(game.coach, seat.coaching, game.view.shoe.unseen)
    hint = game.hint() if game.seat_to_move is seat else None
    grid = drawing.grid_lines(lesson.sections, width, (hint.cell, hint.right) if hint else None)
    more = "   Type plays for the rest." if lesson.plays or lesson.ramp else ""
    return [Text.assemble((lesson.title, "bold"), (more, DIM)), *grid, Text(lesson.legend, DIM)]


def plays_page(game: Game, seat: Seat) -> list[RenderableType]:
    lesson = level_chart(game.coach, seat.coaching, game.view.shoe.unseen)
    lists = drawing.play_lists(lesson.counting, lesson.plays, lesson.ramp)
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
    for what, why in map(wording.mistake_lines, review.costliest):
        lines += [Text(f"    {what}"), Text(f"      {why}", DIM)]
    return lines
