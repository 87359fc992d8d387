"""The environments' render modes: the table as text, or as an image.

Everything is drawn from a `TableView`, so the hole card cannot be shown.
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

_WIDTH, _HEIGHT = 960, 544  # multiples of 16, which video codecs prefer
_CARD_WIDTH = 92  # cards are narrower where the hands would not fit otherwise
_CARD_ASPECT = 1.4  # a card's height over its width
_SUPERSAMPLING = 4  # cards are drawn this many times larger and scaled down, to smooth their edges
_WHITE, _PALE_GREEN, _GOLD, _RED, _BLACK = "#f6f3e8", "#b5d2c0", "#f2c94c", "#c62828", "#1b1b1f"


def render(view: TableView, mode: str | None, shows_count: bool) -> Any:
    """Return an image for "rgb_array" or text for "ansi". Print the text for "human"."""
    count = _count_line(view) if shows_count else ""
    if mode == "rgb_array":
        return _render_image(view, count)
    return _show_text(_render_text(view, count), mode)


def render_textbook(hand: str, up: int, result: float | None, mode: str | None) -> Any:
    """Render a state of the textbook's game, as `render` does. `result` is None during play."""
    rank = "A" if up == 1 else str(up)
    status = "To do: stick, hit" if result is None else f"Result {result:+g}"
    if mode != "rgb_array":
        return _show_text(f"Dealer   {rank} ??\nPlayer   {hand}\n{status}\n", mode)
    image = _felt().copy()
    _draw_cards(image, [Card(rank, "♠"), None], _WIDTH / 2, 62, _CARD_WIDTH, _WIDTH)
    draw = ImageDraw.Draw(image)
    draw.text((_WIDTH / 2, 200), "Dealer", _WHITE, _font(22), "mt")
    draw.text((_WIDTH / 2, 320), f"Player  {hand}", _WHITE, _font(44), "mt")
    draw.text((_WIDTH / 2, 420), status, _GOLD, _font(26), "mt")
    return np.array(image)


def _show_text(text: str, mode: str | None) -> str | None:
    if mode == "ansi":
        return text
    if mode == "human":
        try:
            print(text, flush=True)
        except UnicodeEncodeError:
            print(text.translate(str.maketrans("♠♥♦♣", "shdc")), flush=True)
    else:
        warnings.warn("render() needs a render_mode, given to gym.make", stacklevel=5)
    return None


def _render_text(view: TableView, count: str) -> str:
    lines = [count] if count else []
    if view.dealer.cards:
        lines.append("Dealer   " + _hand_text(view.dealer, " ??" if view.hole_card else ""))
    for seat, player in enumerate(view.players):
        lines.append("   ".join(_player_details(player, view.phase == "settled")))
        for index, hand in enumerate(player.hands):
            active = (seat, index) == (view.turn, view.active_hand)
            lines.append(f"       {'>' if active else ' '} {_hand_text(hand)}")
    if view.phase != "settled":
        lines.append(f"To do: {', '.join(view.legal_moves) or 'bet'}")
    return "\n".join(lines) + "\n"


def _count_line(view: TableView) -> str:
    shoe = view.shoe
    return (
        f"Running count {shoe.running_count:+g}   True count {shoe.true_count:+.1f}   "
        f"{shoe.left} cards left"
    )


def _player_details(player: PlayerView, settled: bool) -> list[str]:
    details = [player.name]
    if player.bet:
        details.append(f"bet {player.bet:,}")
    if player.insurance:
        details.append("insured")
    if player.chips is not None:
        details.append(f"chips {player.chips:,}")
    if settled and player.bet:
        details.append(f"result {player.won:+,}")
    return details


def _hand_text(hand: HandView, hole: str = "") -> str:
    notes = ["doubled"] if hand.doubled else []
    notes.append(hand.outcome or "")
    return f"{' '.join(map(str, hand.cards))}{hole}  ({hand.label})  {' '.join(notes)}".rstrip()


def _render_image(view: TableView, count: str) -> Array:
    image = _felt().copy()
    draw = ImageDraw.Draw(image)
    draw.text((24, 18), count, _PALE_GREEN, _font(20))
    if view.dealer.cards:
        cards: list[Card | None] = list(view.dealer.cards)
        if view.hole_card:
            cards.append(None)
        _draw_cards(image, cards, _WIDTH / 2, 62, _CARD_WIDTH, _WIDTH * 0.7)
        draw.text((_WIDTH / 2, 200), f"Dealer  {view.dealer.label}", _WHITE, _font(22), "mt")
    else:
        draw.text((_WIDTH / 2, 220), "Place your bet", _GOLD, _font(34), "mt")
    _draw_players(image, view)
    if view.legal_moves:
        draw.text((_WIDTH - 24, 18), "  /  ".join(view.legal_moves), _GOLD, _font(20), "ra")
    return np.array(image)


def _draw_players(image: Image.Image, view: TableView) -> None:
    """Draw the players side by side, with a column of equal width for each hand."""
    draw = ImageDraw.Draw(image)
    alone = len(view.players) == 1
    font_size = 22 if alone else 15
    text_top = 496 if alone else 456
    separator = "   " if alone else "\n"
    column_width = (_WIDTH - 24) / sum(max(len(player.hands), 1) for player in view.players)
    left = 12.0
    for seat, player in enumerate(view.players):
        for index, hand in enumerate(player.hands):
            x = left + column_width * (index + 0.5)
            active = (seat, index) == (view.turn, view.active_hand)
            _draw_hand(image, hand, x, column_width, active, font_size)
        width = column_width * max(len(player.hands), 1)
        text = separator.join(_player_details(player, view.phase == "settled"))
        position = (left + width / 2, text_top)
        draw.text(position, text, _WHITE, _font(font_size), "ma", align="center")
        left += width


def _draw_hand(
    image: Image.Image, hand: HandView, x: float, column_width: float, active: bool, font_size: int
) -> None:
    card_width = int(min(_CARD_WIDTH, column_width * 0.5))
    top = 392 - int(card_width * _CARD_ASPECT)
    _draw_cards(image, list(hand.cards), x, top, card_width, column_width - 12)
    text = f"{hand.label} x2" if hand.doubled else hand.label
    if hand.outcome and hand.outcome != hand.label:
        text += f"\n{hand.outcome}"
    draw = ImageDraw.Draw(image)
    colour = _GOLD if hand.won > 0 else _WHITE
    if active:
        x0, y0, x1, y1 = draw.textbbox((x, 404), text, _font(font_size), "ma")
        draw.rounded_rectangle((x0 - 10, y0 - 6, x1 + 10, y1 + 6), 12, _GOLD)
        colour = _BLACK
    draw.text((x, 404), text, colour, _font(font_size), "ma", align="center")


def _draw_cards(
    image: Image.Image, cards: list[Card | None], x: float, top: int, width: int, max_span: float
) -> None:
    """Draw a row of cards centred on `x`. They overlap if they would not fit in `max_span`."""
    step = min(width + 8, (max_span - width) / max(len(cards) - 1, 1))
    for index, card in enumerate(cards):
        face = _card_image(card, width)
        left = int(x - width / 2 + step * (index - (len(cards) - 1) / 2))
        image.paste(face, (left, top), face)


@functools.lru_cache(maxsize=512)
def _card_image(card: Card | None, width: int) -> Image.Image:
    """Return a card's face, or a card's back for None."""
    height = int(width * _CARD_ASPECT)
    w, h = width * _SUPERSAMPLING, height * _SUPERSAMPLING
    image = Image.new("RGBA", (w, h))
    draw = ImageDraw.Draw(image)
    draw.rounded_rectangle((0, 0, w - 1, h - 1), w / 11, "#fffdf7", "#77756c", _SUPERSAMPLING)
    if card is None:
        draw.rounded_rectangle((w * 0.07, w * 0.07, w * 0.93, h - w * 0.07), w / 18, "#8e1f2f")
        _draw_suit(draw, "♦", w / 2, h / 2, w * 0.24, _GOLD)
    else:
        colour = _RED if card.suit in "♥♦" else _BLACK
        font = _font(int(w * 0.28))
        draw.text((w * 0.21, w * 0.05), card.rank, colour, font, "ma", stroke_width=w // 130)
        _draw_suit(draw, card.suit, w * 0.21, w * 0.49, w * 0.1, colour)
        _draw_suit(draw, card.suit, w * 0.6, h * 0.68, w * 0.27, colour)
    return image.resize((width, height), Image.Resampling.LANCZOS)


def _draw_suit(
    draw: ImageDraw.ImageDraw, suit: str, x: float, y: float, size: float, colour: str
) -> None:
    """Draw a suit from polygons. Pillow's font has no suits, and no other is sure to be there."""

    def polygon(points: list[tuple[float, float]]) -> None:
        draw.polygon([(x + dx * size, y + dy * size) for dx, dy in points], colour)

    # This is the usual parametric heart curve. A spade is an upside-down heart on a stem.
    angles = np.linspace(0, 2 * math.pi, 60)
    heights = np.cos(np.outer(angles, [1, 2, 3, 4])) @ [13, -5, -2, -1] / 15
    heart = list(zip(np.sin(angles) ** 3 * 0.95, -heights - 0.15, strict=True))
    stem = [(0, -0.1), (0.12, 0.7), (0.35, 1), (-0.35, 1), (-0.12, 0.7)]
    if suit == "♦":
        polygon([(0, -1.05), (0.8, 0), (0, 1.05), (-0.8, 0)])
    elif suit == "♥":
        polygon(heart)
    elif suit == "♠":
        polygon(stem)
        polygon([(dx * 0.92, -dy * 0.85 - 0.2) for dx, dy in heart])
    else:
        polygon(stem)
        for dx, dy in ((0, -0.52), (-0.48, 0.2), (0.48, 0.2)):
            polygon([(dx + 0.48 * math.cos(t), dy + 0.48 * math.sin(t)) for t in angles])


@functools.cache
def _felt() -> Image.Image:
    """Return the green background, which darkens towards the corners."""
    y, x = np.mgrid[-1 : 1 : _HEIGHT * 1j, -1 : 1 : _WIDTH * 1j]
    brightness = 1 - 0.25 * (x**2 + y**2)
    return Image.fromarray((brightness[..., None] * [20, 108, 70]).astype(np.uint8))


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
