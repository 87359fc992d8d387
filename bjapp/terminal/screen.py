"""The table on a terminal of 80 by 24 or more. It draws only what the players may see."""

import textwrap
from decimal import Decimal

from rich.text import Text

from agents.strategies.strategy import count_text
from bjapp.inputs.rules_text import in_full
from bjapp.play import words
from bjapp.play.game import Game
from bjapp.play.seat import Seat
from bjapp.play.words import chips_text
from bjapp.terminal import cards
from bjenv import HandView, PlayerView, TableView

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
    voice = game.coach.voice(viewer.coaching) if viewer else game.coach.agent
    parts = [game.rules.preset or "own rules", f"advice: {voice.name}"]
    if viewer:
        level = f"level: {viewer.coaching.level_name}"
        parts = ["beginner"] if viewer.coaching.beginner else [*parts, level]
    title = "Practice" if game.house.practice else "Blackjack"
    left = Text.assemble((title, "bold"), " · " + " · ".join(parts))
    left.truncate(width - right.cell_len - 2, overflow="ellipsis", pad=True)
    return Text.assemble(left, " ", right)


def _count(game: Game, viewer: Seat | None, hidden: bool) -> Text:
    if not (counting := game.counting(viewer)):
        return Text(words.NO_COUNT, DIM)
    if hidden:
        return Text(f"Keep the count yourself: {words.count_start(counting, game.rules)}.", DIM)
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
        money.append(f"   {words.result_text(player, you=False)}", _tone(player.won))
    elif player.hands:
        money.append("   No bet: a stand-in took the cards", DIM)
    room = min(width // max(len(player.hands), 1), 48)
    hands = [
        [*cards.drawn(hand.cards, room - 1), _label(hand, _is_active(view, 0, place), room, plain)]
        for place, hand in enumerate(player.hands)
    ]
    if not hands:
        return [*_welcome(game, width, plain), money]
    return [*_dealer(view, width, plain), money, *cards.side_by_side(hands, [room] * len(hands))]


def _many_seats(game: Game, view: TableView, width: int, plain: bool) -> list[Text]:
    half = width // 2
    if view.hand and view.turn is not None:
        label = words.hand_label(view.hand, plain, finished=False)
        title = Text.assemble((view.players[view.turn].name, ACCENT), f" has {label}")
        title.append("" if plain else f"   Pot {chips_text(view.pot)}")
        blocks = [_dealer(view, half - 1, plain), [title, *cards.drawn(view.hand.cards, half - 1)]]
        top = cards.side_by_side(blocks, [half, half])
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
                cards.inline(hand.cards) + " " if detail == 2 else "",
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
    rules = textwrap.wrap(words.AIM if plain else f"Rules: {in_full(game.rules)}.", room)
    sign = [*map(Text, rules), Text("Play money only.", DIM)]
    backs = cards.drawn([None] * 2, 10)
    height = max(len(sign), len(backs))
    columns = [[*lines, *[Text()] * (height - len(lines))] for lines in (backs, sign)]
    return [Text(), *cards.side_by_side(columns, [_BACKS, room])]


def _dealer(view: TableView, room: int, plain: bool) -> list[Text]:
    dealer = view.dealer
    title = Text.assemble(("Dealer", "bold"), "  ")
    if len(dealer.cards) == 1:
        title.append(f"shows {'A' if dealer.soft else dealer.label}")
    else:
        title.append(words.hand_label(dealer, plain, finished=True))
    if dealer.total > 21:
        title.append(f" {words.outcome_label(dealer, plain)}", GOOD)
    hole = [None] if view.hole_card else []
    return [title, *cards.drawn([*dealer.cards, *hole], room)]


def _label(hand: HandView, active: bool, room: int, plain: bool) -> Text:
    total = words.hand_label(hand, plain, finished=bool(hand.outcome))
    total += " ×2" if hand.doubled else ""
    text = Text(f"▶ {total}", ACCENT) if active else Text(total)
    outcome = words.outcome_label(hand, plain)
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
    return f"  insurance {chips_text(words.insurance_won(player), signed=True)}"


def _is_active(view: TableView, seat: int, hand: int) -> bool:
    return (view.turn, view.active_hand) == (seat, hand)


def _tone(won: Decimal) -> str:
    return "" if won == 0 else GOOD if won > 0 else BAD
