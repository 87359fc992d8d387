"""The table as text, for `ansi` and `human`."""

from bjenv.game.view import HandView, PlayerView, TableView


def count_line(view: TableView) -> str:
    shoe = view.shoe
    return (
        f"Running count {shoe.running_count:+g}   True count {shoe.true_count:+.1f}   "
        f"{shoe.left} cards left"
    )


def player_line(player: PlayerView, settled: bool) -> str:
    parts = [player.name, f"bet {player.bet:,}" if player.bet else ""]
    parts.append("insured" if player.insurance else "")
    parts.append("" if player.chips is None else f"chips {player.chips:,}")
    parts.append(f"result {player.won:+,}" if settled and player.bet else "")
    return "   ".join(filter(None, parts))


def text(view: TableView) -> str:
    lines = [count_line(view)]
    if view.dealer.cards:
        lines.append("Dealer   " + _hand(view.dealer, " ??" if view.hole_card else ""))
    for seat, player in enumerate(view.players):
        lines.append(player_line(player, view.phase == "settled"))
        for place, hand in enumerate(player.hands):
            active = (seat, place) == (view.turn, view.active_hand)
            lines.append(f"       {'>' if active else ' '} {_hand(hand)}")
    if view.phase != "settled":
        lines.append(f"To do: {', '.join(view.legal_moves) or 'bet'}")
    return "\n".join(lines) + "\n"


def _hand(hand: HandView, hole: str = "") -> str:
    notes = ["doubled"] if hand.doubled else []
    notes.append(hand.outcome or "")
    return f"{' '.join(map(str, hand.cards))}{hole}  ({hand.label})  {' '.join(notes)}".rstrip()
