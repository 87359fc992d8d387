"""The environments' render modes. They draw from a view, so they cannot show the hole card.

The table as text, for `ansi` and `human`.

The table as an image, for `rgb_array`.
"""

import functools
import math
import warnings
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bjenv.engine.jit import Array
from bjenv.game.cards import Card
from bjenv.game.view import HandView, PlayerView, TableView


def render(view: TableView, mode: str | None) -> Any:
    if mode == "rgb_array":
        # Pillow is slow to load

        return _render_image(view)
    if mode == "ansi":
        return _render_text(view)
    if mode == "human":
        try:
            print(_render_text(view), flush=True)
        except UnicodeEncodeError:
            print(_render_text(view).translate(str.maketrans("♠♥♦♣", "shdc")), flush=True)
    else:
        warnings.warn("render() needs a render_mode, given to gym.make", stacklevel=4)
    return None


def _count_line(view: TableView) -> str:
    shoe = view.shoe
    return (
        f"Running count {shoe.running_count:+g}   True count {shoe.true_count:+.1f}   "
        f"{shoe.left} cards left"
    )


def _player_line(player: PlayerView, settled: bool) -> str:
    parts = [player.name, f"bet {player.bet:,}" if player.bet else ""]
    parts.append("insured" if player.insurance else "")
    parts.append("" if player.chips is None else f"chips {player.chips:,}")
    parts.append(f"result {player.won:+,}" if settled and player.bet else "")
    return "   ".join(filter(None, parts))


def _render_text(view: TableView) -> str:
    lines = [_count_line(view)]
    if view.dealer.cards:
        lines.append("Dealer   " + _hand_text(view.dealer, " ??" if view.hole_card else ""))
    for seat, player in enumerate(view.players):
        lines.append(_player_line(player, view.phase == "settled"))
        for place, hand in enumerate(player.hands):
            active = (seat, place) == (view.turn, view.active_hand)
            lines.append(f"       {'>' if active else ' '} {_hand_text(hand)}")
    if view.phase != "settled":
        lines.append(f"To do: {', '.join(view.legal_moves) or 'bet'}")
    return "\n".join(lines) + "\n"


def _hand_text(hand: HandView, hole: str = "") -> str:
    notes = ["doubled"] if hand.doubled else []
    notes.append(hand.outcome or "")
    return f"{' '.join(map(str, hand.cards))}{hole}  ({hand.label})  {' '.join(notes)}".rstrip()


WIDTH, HEIGHT = 960, 544  # multiples of 16, as video codecs like
_CARD_SHAPE = 1.4
_SMOOTH = 4  # cards are drawn this much larger, then scaled down
_INK, _DIM, _GOLD, _RED, _BLACK = "#f6f3e8", "#b5d2c0", "#f2c94c", "#c62828", "#1b1b1f"


def _render_image(view: TableView) -> Array:
    image = _felt().copy()
    pen = ImageDraw.Draw(image)
    pen.text((24, 18), _count_line(view), _DIM, _font(20))
    if view.dealer.cards:
        cards: list[Card | None] = list(view.dealer.cards)
        if view.hole_card:
            cards.append(None)
        _fan(image, cards, WIDTH / 2, 62, 92, WIDTH * 0.7)
        pen.text((WIDTH / 2, 200), f"Dealer  {view.dealer.label}", _INK, _font(22), "mt")
    else:
        pen.text((WIDTH / 2, 220), "Place your bet", _GOLD, _font(34), "mt")
    places = sum(max(len(player.hands), 1) for player in view.players)
    room, left = (WIDTH - 24) / places, 12.0
    size = 22 if len(view.players) == 1 else 15
    for seat, player in enumerate(view.players):
        for place, hand in enumerate(player.hands):
            active = (seat, place) == (view.turn, view.active_hand)
            _draw_hand(image, hand, left + room * (place + 0.5), room, active, size)
        span = room * max(len(player.hands), 1)
        line = _player_line(player, view.phase == "settled")
        line = line if len(view.players) == 1 else line.replace("   ", "\n")
        top = 496 if len(view.players) == 1 else 456
        pen.text((left + span / 2, top), line, _INK, _font(size), "ma", align="center")
        left += span
    if view.legal_moves:
        pen.text((WIDTH - 24, 18), "  /  ".join(view.legal_moves), _GOLD, _font(20), "ra")
    return np.array(image)


def _draw_hand(
    image: Image.Image, hand: HandView, x: float, room: float, on: bool, size: int
) -> None:
    width = int(min(92, room * 0.5))
    _fan(image, list(hand.cards), x, 392 - int(width * _CARD_SHAPE), width, room - 12)
    total = f"{hand.label} x2" if hand.doubled else hand.label
    notes = [total, hand.outcome if hand.outcome != hand.label else ""]
    text, pen = "\n".join(filter(None, notes)), ImageDraw.Draw(image)
    if on:
        x0, y0, x1, y1 = pen.textbbox((x, 404), text, _font(size), "ma")
        pen.rounded_rectangle((x0 - 10, y0 - 6, x1 + 10, y1 + 6), 12, _GOLD)
    colour = _BLACK if on else _GOLD if hand.won > 0 else _INK
    pen.text((x, 404), text, colour, _font(size), "ma", align="center")


def _fan(
    image: Image.Image, cards: list[Card | None], x: float, top: int, width: int, room: float
) -> None:
    step = min(width + 8, (room - width) / max(len(cards) - 1, 1))
    for place, card in enumerate(cards):
        face = _card(card, width)
        image.paste(face, (int(x - width / 2 + step * (place - (len(cards) - 1) / 2)), top), face)


@functools.lru_cache(maxsize=512)
def _card(card: Card | None, width: int) -> Image.Image:
    w, h = width * _SMOOTH, int(width * _CARD_SHAPE) * _SMOOTH
    image = Image.new("RGBA", (w, h))
    pen = ImageDraw.Draw(image)
    pen.rounded_rectangle((0, 0, w - 1, h - 1), w / 11, "#fffdf7", "#77756c", _SMOOTH)
    if card is None:
        pen.rounded_rectangle((w * 0.07, w * 0.07, w * 0.93, h - w * 0.07), w / 18, "#8e1f2f")
        _suit(pen, "♦", w / 2, h / 2, w * 0.24, _GOLD)
    else:
        colour = _RED if card.suit in "♥♦" else _BLACK
        font = _font(int(w * 0.28))
        pen.text((w * 0.21, w * 0.05), card.rank, colour, font, "ma", stroke_width=w // 130)
        _suit(pen, card.suit, w * 0.21, w * 0.49, w * 0.1, colour)
        _suit(pen, card.suit, w * 0.6, h * 0.68, w * 0.27, colour)
    return image.resize((w // _SMOOTH, h // _SMOOTH), Image.Resampling.LANCZOS)


def _suit(pen: ImageDraw.ImageDraw, suit: str, x: float, y: float, size: float, ink: str) -> None:
    """Pillow's own font has no suits, and no other is sure to be installed."""

    def shape(points: list[tuple[float, float]]) -> None:
        pen.polygon([(x + across * size, y + down * size) for across, down in points], ink)

    turns = np.linspace(0, 2 * math.pi, 60)
    dips = np.cos(np.outer(turns, [1, 2, 3, 4])) @ [13, -5, -2, -1] / 15
    heart = list(zip(np.sin(turns) ** 3 * 0.95, -dips - 0.15, strict=True))
    if suit == "♦":
        shape([(0, -1.05), (0.8, 0), (0, 1.05), (-0.8, 0)])
    elif suit == "♥":
        shape(heart)
    else:
        shape([(0, -0.1), (0.12, 0.7), (0.35, 1), (-0.35, 1), (-0.12, 0.7)])
        if suit == "♠":
            shape([(across * 0.92, -down * 0.85 - 0.2) for across, down in heart])
        else:
            for across, down in ((0, -0.52), (-0.48, 0.2), (0.48, 0.2)):
                shape([(across + 0.48 * math.cos(t), down + 0.48 * math.sin(t)) for t in turns])


@functools.cache
def _felt() -> Image.Image:
    down, across = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
    light = 1 - 0.25 * (across**2 + down**2)
    return Image.fromarray((light[..., None] * [20, 108, 70]).astype(np.uint8))


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
