"""A settled round, as saved play keeps it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bjapp.coach.marks import Verdict
from bjapp.history.store import Books, Store
from bjenv import HandView, PlayerView, Rules
from bjenv.game.chips import CHIP


@dataclass(frozen=True)
class Played:
    profile: int
    player: PlayerView
    expected: float
    verdicts: tuple[Verdict, ...]


def save_rounds(
    books: Books, played: Sequence[Played], rules: Rules, dealer: HandView, true_count: float
) -> None:
    """Everybody's, in one step."""
    shared = {"rules": str(rules), "true_count": round(true_count, 2), "dealer": _cards(dealer)}

    def save(store: Store) -> None:
        for each in played:
            store.record(each.profile, shared | _round_row(each), list(map(_row, each.verdicts)))
            for verdict in each.verdicts:
                cost = verdict.cost / each.player.bet if verdict.mistake else None
                store.practised(each.profile, verdict.cell, cost)

    if played:
        books.write(save, {each.profile: int(each.player.won * CHIP) for each in played})


def _cards(hand: HandView) -> str:
    return " ".join(map(str, hand.cards))


def _round_row(played: Played) -> dict[str, Any]:
    player = played.player
    return {
        "bet": player.bet * CHIP,
        "hands": " | ".join(map(_cards, player.hands)),
        "won": int(player.won * CHIP),
        "expected": played.expected * CHIP,
        "decisions": len(played.verdicts),
        "mistakes": sum(verdict.mistake for verdict in played.verdicts),
    }


def _row(verdict: Verdict) -> dict[str, Any]:
    return {
        "cell": verdict.cell,
        "cards": verdict.cards,
        "true_count": round(verdict.true_count, 2),
        "level": verdict.level,
        "move": verdict.move,
        "right_move": verdict.right_move,
        "mistake": verdict.mistake,
        "cost": verdict.cost * CHIP,
    }
