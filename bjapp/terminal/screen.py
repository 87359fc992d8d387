"""The game's screens as lines of styled text: the table, the coach's advice and the help pages.

They are laid out for a terminal of at least 80 by 24. They are drawn from table views, which hold
only what the players may see.
"""

import textwrap
from decimal import Decimal

from rich.console import RenderableType
from rich.text import Text

from agents.strategy.model import count_text
from bjapp.coach.grading import BetHint, Hint
from bjapp.coach.reasons import true_count_text
from bjapp.coach.settings import KEYS
from bjapp.game import wording
from bjapp.game.game import Game, Seat
from bjapp.game.wording import capitalize, chips_text
from bjapp.reports.charts import level_chart
from bjapp.storage.stats import share_text
from bjapp.terminal import drawing
from bjenv import HandView, TableView
from bjenv.game.rules import describe_rules

ACCENT = "bold yellow"
GOOD = "bold green"
BAD = "bold red"
INFO = "cyan"
DIM = "dim"
_SHOE_BAR_WIDTH = 8
_NAME_WIDTH = 13
_CARD_BACKS_WIDTH = 12
_MAX_HAND_WIDTH = 48
# Whether a hand's cards are shown, and the width of its label. The first layout that fits is used,
# so split hands lose their cards first and then their outcomes.
_SEAT_LAYOUTS = ((True, 30), (False, 18), (False, 6))


def table_lines(game: Game, viewer: Seat | None, width: int, height: int) -> list[Text]:
    """Draw the header and the cards, within `height` lines if possible."""
    people = [seat for _, seat in game.seated() if not seat.bot]
    viewer = viewer or (people or [seat for _, seat in game.seated()])[0]
    beginner = viewer.coaching.beginner
    draw_body = _single_seat_lines if len(game.seats) == 1 else _multi_seat_lines
    body = draw_body(game, game.display_view, width, beginner)
    header = [_title_line(game, viewer, width)]
    if not beginner:
        header.append(_count_line(game, viewer))
    if len(body) + 3 < height:
        header.append(Text())
    return header + body


def hint_lines(hint: Hint) -> list[Text]:
    lines = _suggestion_lines(hint.hint_agent, hint.suggestion, hint.reason, hint.coaching.beginner)
    if opinion := wording.second_opinion(hint):
        lines.append(Text(opinion, ACCENT))
    return lines


def bet_lines(hint: BetHint, beginner: bool) -> list[Text]:
    bet = f"bet {hint.amount:,}" if hint.amount else "sit out (0)"
    return _suggestion_lines(hint.hint_agent, bet, hint.reason, beginner)


def why_lines(hint: Hint, with_move: bool = True) -> list[Text]:
    """Show each move's value and the chances to bust, after the suggested move if `with_move`."""
    shoe = "from a full shoe" if hint.coaching.hide_count else "on average"
    values = Text(f"Chips won {shoe}:", DIM)
    for move, value in sorted(hint.shown_values.items(), key=lambda item: -item[1]):
        values.append(f" {move} {_signed(value * hint.bet)} ", "not dim")
    lines = [*(hint_lines(hint) if with_move else ()), values]
    if odds := wording.bust_text(hint):
        lines.append(Text(odds, DIM))
    return lines


def outcome_lines(game: Game, index: int, show_name: bool) -> list[Text]:
    """Return a line that says what decided a player's last round, until the next deal."""
    view, seat = game.last_round, game.seats[index]
    if game.view.phase != "bet" or not (view and seat and view.players[index].bet):
        return []
    beginner = seat.coaching.beginner
    text = wording.outcome_text(view.players[index], view.dealer, game.rules, beginner)
    return [Text(f"{seat.name}: {text}." if show_name else f"{text}.")] if text else []


def mistake_lines(game: Game, seat: Seat, show_name: bool) -> list[list[Text]]:
    """Return two lines for each mistake of the latest round: the mistake and the reason."""
    label = Text(seat.name if show_name else "Mistake", BAD)
    label.truncate(12, overflow="ellipsis")
    return [
        [Text.assemble(label, f": {mistake}"), Text(reason, INFO)]
        for mistake, reason in map(wording.mistake_lines, game.feedback(seat))
    ]


def help_page(game: Game, seat: Seat) -> list[RenderableType]:
    coaching, counting = seat.coaching, game.counting(seat)
    keys = {}
    for move in wording.available_moves(game.rules):
        if move == "insure":
            keys["y, n"] = f"insurance: {wording.MOVE_DESCRIPTIONS[move]}"
        elif move != "decline":
            keys[KEYS[move]] = f"{move}: {wording.MOVE_DESCRIPTIONS[move]}"
    keys["a number"] = "bet that, or min or max; 0 watches the round"
    keys["Enter"] = "do what the prompt says; auto goes back to the suggested bets"
    keys["why, chart"] = "the odds behind the advice; the right move for every hand"
    if not coaching.beginner:
        keys["level"] = "basic, count, perfect or FILE.toml: what you are graded against"
    keys["hints"] = "before, after or off: each move, mistakes only, or none"
    if counting:
        keys["count"] = "hide the count and be quizzed, or show it"
    keys["beginner, q"] = f"{'the full' if coaching.beginner else 'a simpler'} game; quit"
    glossary = wording.glossary(game.rules, coaching, counting)
    texts = wording.how_to_play(game.rules) if coaching.beginner else [wording.GOAL]
    lines: list[RenderableType] = [*map(Text, texts)]
    for entries, style in ((keys, "bold cyan"), (glossary, "bold")):
        lines += [Text.assemble((f"{word:15}", style), text) for word, text in entries.items()]
    return lines


def chart_page(game: Game, seat: Seat, width: int) -> list[RenderableType]:
    """Draw the chart of the player's level, with the hand in play highlighted."""
    chart = level_chart(game.coach, game.shown_coaching(seat), game.view.shoe.unseen)
    highlight, caveat = None, None
    if game.seat_to_move is seat:
        hint = game.hint()
        moves = game.view.legal_moves if game.hides_count(seat) else [hint.right_move]
        highlight = hint.cell, moves
        caveat = None if moves == [hint.suggestion] else game.coach.chart_caveat(seat.coaching)
    grid = drawing.chart_lines(chart.sections, width, highlight)
    more = "   Type plays for the rest." if chart.plays or chart.ramp else ""
    footer = Text(caveat, INFO) if caveat else Text(chart.legend, DIM)
    return [Text.assemble((chart.title, "bold"), (more, DIM)), *grid, footer]


def plays_page(game: Game, seat: Seat) -> list[RenderableType]:
    lists = drawing.strategy_lists(level_chart(game.coach, seat.coaching, game.view.shoe.unseen))
    return lists or [Text("Your level has no index plays; level count has.")]


def review_lines(seat: Seat, chips: str) -> list[Text]:
    review = seat.review
    rounds = "1 round" if review.rounds == 1 else f"{review.rounds:,} rounds"
    lines = [Text.assemble((seat.name, "bold"), f": {rounds}, leaving with {chips} chips.")]
    if review.rounds:
        result = f"  Result {chips_text(review.result, signed=True)}"
        if not (seat.bot or seat.coaching.beginner):
            result += f" = skill {_signed(review.skill)} and luck {_signed(review.luck)}"
        lines.append(Text(result))
    if review.accuracy is not None:
        correct = f"{review.decisions - review.mistakes:,} of {review.decisions:,} decisions"
        cost = f"; mistakes cost {review.cost:,.2f} on average" if review.mistakes else ""
        lines.append(Text(f"  Accuracy {share_text(review.accuracy)} ({correct}){cost}"))
    if review.quizzes:
        right, share = review.quizzes_right, share_text(review.quizzes_right / review.quizzes)
        lines.append(Text(f"  Count quizzes {share} ({right:,} of {review.quizzes:,} right)"))
    if costliest := review.costliest_for(seat.coaching):
        lines.append(Text("  Costliest mistakes:"))
    for mistake, reason in map(wording.mistake_lines, costliest):
        lines += [Text(f"    {mistake}"), Text(f"      {reason}", DIM)]
    return lines


def _title_line(game: Game, viewer: Seat, width: int) -> Text:
    shoe = game.view.shoe
    filled = round(_SHOE_BAR_WIDTH * shoe.left / shoe.size)
    right = Text.assemble(("█" * filled, "cyan"), ("░" * (_SHOE_BAR_WIDTH - filled), DIM))
    right.append(f" {shoe.left} cards")
    adviser, level = game.coach.hint_agent(viewer.coaching).name, viewer.coaching.level_name
    parts = [game.rules.preset or "own rules", f"advice: {adviser}", f"level: {level}"]
    if viewer.coaching.beginner:
        parts = ["beginner"]
    title = "Practice" if game.table_settings.practice else "Blackjack"
    left = Text.assemble((title, "bold"), " · " + " · ".join(parts))
    left.truncate(width - right.cell_len - 2, overflow="ellipsis", pad=True)
    return Text.assemble(left, " ", right)


def _count_line(game: Game, viewer: Seat) -> Text:
    counting = game.counting(viewer)
    if not counting:
        return Text(wording.NO_COUNT, DIM)
    if game.hides_count(viewer):
        return Text(
            f"Keep the count yourself: {wording.count_start_text(counting, game.rules)}.", DIM
        )
    running = counting.running_count(game.rules.decks, game.view.shoe.unseen)
    line = Text.assemble("Running count ", (count_text(running), "bold"))
    if true_count := true_count_text(counting, game.rules.decks, game.view.shoe.unseen):
        line.append_text(Text.assemble("   True count ", (true_count, "bold")))
    else:
        line.append(f" (from {count_text(counting.initial_count(game.rules.decks))})")
    side, style = ("player", GOOD) if game.edge > 0 else ("house", "red")
    return Text.assemble(line, "   The shoe favours the ", (f"{side} ({game.edge:+.2%})", style))


def _single_seat_lines(game: Game, view: TableView, width: int, beginner: bool) -> list[Text]:
    player = view.players[0]
    status = Text.assemble((player.name, "bold"), "   Chips ", (chips_text(game.chips(0)), ACCENT))
    if player.staked:
        status.append(f"   Bet {player.bet:,}")
        if not beginner:
            status.append(f"   Pot {chips_text(view.pot)}")
        if player.insurance:
            status.append(f"   Insurance {chips_text(player.insurance)}")
    elif player.bet:
        result = wording.result_text(player, second_person=False)
        status.append(f"   {result}", _result_style(player.won))
    elif player.hands:
        status.append("   No bet: a stand-in took the cards", DIM)
    if not player.hands:
        return [*_welcome_lines(game, width, beginner), status]
    hand_width = min(width // len(player.hands), _MAX_HAND_WIDTH)
    blocks = []
    for i, hand in enumerate(player.hands):
        label = _hand_label(hand, view.turn == 0 and view.active_hand == i, hand_width, beginner)
        blocks.append([*drawing.draw_cards(hand.cards, hand_width - 1), label])
    hands = drawing.side_by_side(blocks, [hand_width] * len(blocks))
    return [*_dealer_lines(view, width, beginner), status, *hands]


def _multi_seat_lines(game: Game, view: TableView, width: int, beginner: bool) -> list[Text]:
    """Draw the dealer's cards beside the hand in play, and then one line for each seat."""
    if view.hand and view.turn is not None:
        half = width // 2
        label = wording.hand_label(view.hand, beginner, finished=False)
        title = Text.assemble((view.players[view.turn].name, ACCENT), f" has {label}")
        if not beginner:
            title.append(f"   Pot {chips_text(view.pot)}")
        hand = [title, *drawing.draw_cards(view.hand.cards, half - 1)]
        top = drawing.side_by_side([_dealer_lines(view, half - 1, beginner), hand], [half, half])
    elif view.dealer.cards:
        top = _dealer_lines(view, width, beginner)
    else:
        top = _welcome_lines(game, width, beginner)
    return top + [_seat_line(game, view, index, width, beginner) for index, _ in game.seated()]


def _seat_line(game: Game, view: TableView, index: int, width: int, beginner: bool) -> Text:
    player = view.players[index]
    has_turn = view.turn == index
    name = Text(player.name, ACCENT if has_turn else "bold")
    name.truncate(_NAME_WIDTH, overflow="ellipsis", pad=True)
    if player.staked or not player.bet:
        stake = Text(f"bet {chips_text(player.staked)}" if player.bet else "")
    else:
        stake = Text(chips_text(player.won, signed=True), _result_style(player.won))
    stake.align("right", max(stake.cell_len + 1, 10))
    chips = f" {chips_text(game.chips(index)):>8}"
    prefix = Text.assemble(("▶ " if has_turn else "  ", ACCENT), name, chips, stake, "  ")
    insurance = f"  insured {chips_text(player.insurance)}" if player.insurance else ""
    if insurance and not player.staked:
        insurance = f"  insurance {chips_text(wording.insurance_won(player), signed=True)}"
    for show_cards, label_width in _SEAT_LAYOUTS:
        hands = []
        for i, hand in enumerate(player.hands):
            cards = drawing.inline_cards(hand.cards) + " " if show_cards else ""
            is_active = len(player.hands) > 1 and has_turn and view.active_hand == i
            hands.append(Text.assemble(cards, _hand_label(hand, is_active, label_width, beginner)))
        line = Text.assemble(prefix, Text(" | ").join(hands), (insurance, DIM))
        if line.cell_len <= width:
            break
    return line


def _welcome_lines(game: Game, width: int, beginner: bool) -> list[Text]:
    text_width = width - _CARD_BACKS_WIDTH - 1
    texts = (
        wording.how_to_play(game.rules) if beginner else [f"Rules: {describe_rules(game.rules)}."]
    )
    lines = [Text(line) for text in texts for line in textwrap.wrap(text, text_width)]
    lines.append(Text("Play money only.", DIM))
    card_backs = drawing.draw_cards([None, None], _CARD_BACKS_WIDTH - 2)
    return [Text(), *drawing.side_by_side([card_backs, lines], [_CARD_BACKS_WIDTH, text_width])]


def _dealer_lines(view: TableView, width: int, beginner: bool) -> list[Text]:
    dealer = view.dealer
    title = Text.assemble(("Dealer", "bold"), "  ")
    if len(dealer.cards) == 1:
        title.append(f"shows {'A' if dealer.soft else dealer.label}")
    else:
        title.append(wording.hand_label(dealer, beginner, finished=True))
    if dealer.total > 21:
        title.append(f" {wording.outcome_label(dealer, beginner)}", GOOD)
    hole_card = [None] if view.hole_card else []
    return [title, *drawing.draw_cards([*dealer.cards, *hole_card], width)]


def _hand_label(hand: HandView, is_active: bool, width: int, beginner: bool) -> Text:
    """Return a hand's total, followed by as much of its outcome and its result as fits."""
    total = wording.hand_label(hand, beginner, finished=bool(hand.outcome))
    if hand.doubled:
        total += " ×2"
    text = Text(f"▶ {total}", ACCENT) if is_active else Text(total)
    outcome = wording.outcome_label(hand, beginner)
    outcome = "" if outcome in ("", hand.label) else f" {outcome}"
    won = f" {chips_text(hand.won, signed=True)}" if hand.won else ""
    for suffix in (outcome + won, outcome):
        if text.cell_len + len(suffix) < width:
            return Text.assemble(text, (suffix, _result_style(hand.won)))
    return text


def _suggestion_lines(agent_name: str, action: str, reason: str, beginner: bool) -> list[Text]:
    name = "The coach" if beginner else agent_name
    suggestion = Text.assemble(f"{name} suggests: ", (action, GOOD))
    return [suggestion, Text(f"{capitalize(reason)}.", INFO)]


def _signed(chips: float) -> str:
    return f"{chips:+,.2f}" if round(chips, 2) else "0.00"


def _result_style(won: Decimal) -> str:
    if won == 0:
        return ""
    return GOOD if won > 0 else BAD
