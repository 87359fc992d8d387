"""Redealing all that the players have not seen, so that a search cannot know the future.

`sort_unseen` first forgets the true order. Any number of copies can then be given `redraw`.
"""

from bjenv.engine import rulebook
from bjenv.engine.hands import card_value, seat_count
from bjenv.engine.jit import Array, Record, as_int64, inlined, row_kernel
from bjenv.engine.round import up_card
from bjenv.engine.shoe import random_below, random_bits
from bjenv.engine.state import PLAYING


@row_kernel
def sort_unseen(tables: Array, counts: Array) -> None:
    """Sort each table's hole card and undealt cards. `counts` is 256 zeros, as scratch space."""
    for index in range(len(tables)):
        table = tables[index]
        shoe, has_hole = table.shoe, _hidden_hole_index(table) > 0
        cards, position = shoe.cards, as_int64(shoe.dealt)
        counts[table.hole] += has_hole
        for i in range(position, shoe.end):
            counts[cards[i]] += 1
        for card in range(len(counts)):
            if has_hole and counts[card]:
                table.hole, has_hole = card, False
                counts[card] -= 1
            for _ in range(counts[card]):
                cards[position] = card
                position += 1
            counts[card] = 0
        shoe.ready = shoe.dealt  # the engine shuffles from here as it deals


@row_kernel
def redraw(tables: Array, keys: Array) -> None:
    """Give each sorted table its own key for all later cards, and draw its hole card again."""
    for index in range(len(tables)):
        table = tables[index]
        shoe = table.shoe
        shoe.rng_state = keys[index]
        shoe.key = random_bits(shoe)
        hole_index = _hidden_hole_index(table)
        if hole_index:
            # A peek has shown that the hole card does not make a natural.
            peeked = rulebook.peeked_card(table.rules, up_card(table))
            _swap_hole_card(table)
            while table.phase == PLAYING and card_value(table.hole) == peeked:
                _swap_hole_card(table)
            shoe.cards[hole_index] = table.hole


@inlined
def _swap_hole_card(table: Record) -> None:
    """Exchange the hole card for any one of the unseen cards, which include itself."""
    shoe, hole = table.shoe, table.hole
    undealt = as_int64(shoe.end) - as_int64(shoe.dealt)
    drawn = as_int64(random_below(random_bits(shoe), undealt + 1))
    if drawn < undealt:
        table.hole = shoe.cards[shoe.dealt + drawn]
        shoe.cards[shoe.dealt + drawn] = hole


@inlined
def _hidden_hole_index(table: Record) -> int:
    """Return where in the shoe the hole card was dealt from, or 0 if there is none to redeal."""
    index = as_int64(table.shoe.round_start) + 1
    for seat in range(seat_count(table)):
        index += 2 * (table.seats[seat].hand_count > 0)
    # If the shoe ran out after the hole card was dealt, it was the only unseen card, so is known.
    is_known = index < table.shoe.size < table.shoe.end
    return index if table.hole and not is_known else 0
