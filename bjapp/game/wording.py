"""Text that the terminal and the web page share. Beginners get it without jargon."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from agents.strategy.model import CountingMethod, count_text
from bjapp.coach.grading import Grade, Hint
from bjapp.coach.reasons import tags_text
from bjapp.coach.settings import Coaching
from bjenv import HandView, PlayerView, Rules
from bjenv.game import rule_queries
from bjenv.game.actions import move_names
from bjenv.game.rules import describe_rules, sign_lines
from bjenv.game.situation import hand_row

GOAL = (
    "Get nearer to 21 than the dealer, without going over. "
    "J, Q and K count 10, and an ace counts 1 or 11."
)
NO_COUNT = "This table shuffles before every round, so there is no count to keep."
MOVE_DESCRIPTIONS = {
    "hit": "take a card",
    "stand": "take no more cards",
    "double": "double the bet, for one last card",
    "split": "play a pair as two hands, with a bet each",
    "surrender": "give up, and get half the bet back",
    "insure": "bet half as much again that the dealer has blackjack",
    "decline": "no insurance",
}
_BEGINNER_OUTCOMES = {"push": "tie", "bust": "over 21", "surrender": "gave up"}
_LEVEL_TEXTS = {"basic": "basic strategy", "count": "the count", "perfect": "perfect play"}


def chips_text(amount: Decimal | float, signed: bool = False) -> str:
    """Format an amount of chips, with decimals only if it is not whole."""
    return format(amount, "+,.2f" if signed and round(amount, 2) else "z,.2f").removesuffix(".00")


def rules_text(rules: Rules) -> str:
    return rules.preset or describe_rules(rules)


def capitalize(text: str) -> str:
    """Capitalise the first letter. Unlike `str.capitalize`, leave the others unchanged."""
    return text[:1].upper() + text[1:]


def how_to_play(rules: Rules) -> list[str]:
    dealer = "The dealer plays after you, and must take cards up to 17 or more."
    if rule_queries.dealer_hits_soft_17(rules):
        dealer += " On a 17 with an ace as 11, the dealer takes another."
    tie = (
        "A tie gives your bet back." if rule_queries.ties_push(rules) else "The dealer wins a tie."
    )
    return [
        "Get nearer to 21 than the dealer. If you go over 21, you lose at once.",
        "Number cards are worth their number, J, Q and K are 10, and an ace is 1 or 11.",
        f"{dealer} {tie}",
    ]


def available_moves(rules: Rules) -> list[str]:
    """Return the moves that these rules ever allow, in the order of their buttons."""
    possible = move_names(rule_queries.possible_moves(rules))
    insurance = ("insure", "decline") if rule_queries.offers_insurance(rules) else ()
    return [move for move in MOVE_DESCRIPTIONS if move in possible + insurance]


def hand_label(hand: HandView, beginner: bool, finished: bool) -> str:
    """Return a hand's total. A beginner sees an unfinished soft 17 as "7 or 17"."""
    if not (beginner and hand.label.startswith("soft")):
        return hand.label
    return str(hand.total) if finished else f"{hand.total - 10} or {hand.total}"


def outcome_label(hand: HandView, beginner: bool) -> str:
    """Return a hand's outcome, or "" if it is not yet known."""
    outcome = hand.outcome or ("bust" if hand.total > 21 else "")
    return _BEGINNER_OUTCOMES.get(outcome, outcome) if beginner else outcome


def result_text(player: PlayerView, second_person: bool = True) -> str:
    """Describe a result, as in "You win 25" or "Breaks even: the hand -100, insurance +100"."""
    if player.hands[0].outcome == "void":
        return "The cards ran out, so the round is void"
    verb = "break" if not player.won else "win" if player.won > 0 else "lose"
    text = f"You {verb}" if second_person else f"{capitalize(verb)}s"
    text += f" {chips_text(abs(player.won))}" if player.won else " even"
    if player.insurance:
        insurance = insurance_won(player)
        hands_won = player.won - insurance
        hands_text = chips_text(hands_won, signed=True)
        text += f": the hand {hands_text}, insurance {chips_text(insurance, signed=True)}"
    return text


def outcome_text(player: PlayerView, dealer: HandView, rules: Rules, beginner: bool) -> str | None:
    """Say what decided a round, as in "Dealer's 20 beats your 18". A void round gives None."""
    hand = player.hands[0]
    yours, dealers = (each.label.removeprefix("soft ") for each in (hand, dealer))
    if hand.outcome == "void":
        return None
    if len(player.hands) > 1:
        return ". ".join(_split_sentences(player.hands, dealer, rules, beginner))
    if hand.surrendered:
        surrender = f"You {'give up' if beginner else 'surrender'} {yours}"
        if hand.won > -hand.stake:
            return f"{surrender}, and get half the bet back"
        return f"{surrender}, but the dealer then gets a blackjack, which takes the whole bet here"
    if hand.total > 21:
        return f"You {'go over 21' if beginner else 'bust'} with {yours}"
    if hand.outcome == "blackjack":
        _decks, _soft_17, payout, *_ = sign_lines(rules)
        return f"You have blackjack: an ace and a ten as your first two cards. A {payout}"
    if dealer.total > 21:
        return f"Dealer {'goes over 21' if beginner else 'busts'} with {dealers}"
    if yours == dealers or not hand.won:
        return f"You both have {dealers}" + (", and the dealer wins ties" if hand.won else "")
    if hand.won > 0:
        return f"Your {yours} beats the dealer's {dealers}"
    return f"Dealer's {dealers}{', an ace and a ten,' * dealer.natural} beats your {yours}"


def _split_sentences(
    hands: Sequence[HandView], dealer: HandView, rules: Rules, beginner: bool
) -> Iterator[str]:
    bust, busts = ("go over 21", "goes over 21") if beginner else ("bust", "busts")
    standing = [str(hand.total) for hand in hands if hand.total <= 21]
    lost = len(hands) - len(standing)
    if hands[0].cards[0].value == 1:
        moves = rule_queries.opening_moves(rules, hand_row((1, 5)), 10, hands=2, split_aces=True)
        if "hit" not in move_names(moves):
            yield "Split aces get only one card each"
        if any(hand.total == 21 and len(hand.cards) == 2 for hand in hands):
            yield "After a split, 21 is not a blackjack"
    if not standing:
        yield f"All of your hands {bust}"
        return
    if lost == 1:
        yield f"One hand {busts} first, and loses"
    elif lost:
        yield f"{'Two' if lost == 2 else 'Three'} hands {bust} first, and lose"
    dealers = dealer.label.removeprefix("soft ")
    verb = f"{busts} with" if dealer.total > 21 else "has"
    yours = " and ".join(filter(None, [", ".join(standing[:-1]), standing[-1]]))
    yield f"Dealer {verb} {dealers}, against your {yours}"
    if any(hand.outcome == "returned" for hand in hands):
        yield "Only your first bet is lost"


def insurance_won(player: PlayerView) -> Decimal:
    return player.won - sum(hand.won for hand in player.hands)


def insurance_question(bet: int) -> str:
    return f"Insurance for {chips_text(bet / 2)}? It wins {bet:,} if the dealer has blackjack."


def second_opinion(hint: Hint) -> str | None:
    """Return the reference agent's advice, if the suggestion would be graded as a mistake."""
    if not hint.overruled:
        return None
    level = _LEVEL_TEXTS.get(hint.coaching.level, "your strategy")
    return f"But {level} says {hint.right_move}: {hint.reasons[hint.right_move]}."


def mistake_lines(grade: Grade) -> tuple[str, str]:
    """Return a sentence that names a mistake, and one that explains the right move."""
    if grade.decision.cell == "bet":
        mistake = f"Your strategy says to {grade.right_move}, not to {grade.move}."
    elif grade.decision.cell == "insurance":
        verb = "take" if grade.right_move == "insure" else "decline"
        mistake = f"The right move was to {verb} insurance."
    else:
        moves = f"to {grade.right_move}, not to {grade.move}"
        mistake = f"With {grade.decision.situation}, the right move was {moves}."
    if grade.cost >= 0.005:
        mistake += f" That cost {grade.cost:,.2f} chips on average."
    return mistake, f"{capitalize(grade.reason)}."


def bust_text(hint: Hint) -> str | None:
    """Describe the player's and the dealer's chances to bust, or return None for insurance."""
    if hint.analysis is None:
        return None
    bust = "go over 21" if hint.coaching.beginner else "bust"
    yours, dealers = hint.analysis.bust, hint.analysis.dealer["bust"]
    return f"Chance to {bust}: {yours:.0%} on a hit, {dealers:.0%} for the dealer."


def count_start_text(counting: CountingMethod, rules: Rules, as_title: bool = False) -> str:
    """Say where the running count starts. With `as_title`, "ko" is KO, as books print it."""
    first = count_text(counting.initial_count(rules.decks))
    name = counting.system.name
    if as_title:
        name = re.sub(r"\b(Ko|Ii)\b", lambda match: match[0].upper(), name.title())
    return f"{name} starts at {first} after a shuffle"


def glossary(rules: Rules, coaching: Coaching, counting: CountingMethod | None) -> dict[str, str]:
    """Define the terms on this player's screen. `counting` is None if no count is kept."""
    terms = {}
    if rule_queries.has_naturals(rules):
        terms["blackjack"] = "an ace and a ten as the first two cards"
    if coaching.beginner:
        return terms | {"7 or 17": "the ace can count as 1 or as 11, whichever is better"}
    terms |= {
        "soft, hard": "with an ace that counts 11, and without",
        "bust, push": "over 21, and a tie",
        "pot, shoe": "all stakes with the dealer's match, and the cards to come",
        "edge, favours": "who wins on average, and what share of the bet",
    }
    if counting:
        start = count_text(counting.initial_count(rules.decks))
        terms["running count"] = f"from {start}, add {tags_text(counting.system.tags)}"
        if counting.uses_true_count:
            terms["true count"] = "the running count for each deck left"
    return terms
