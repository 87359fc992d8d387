"""Rounds dealt by the engine itself, which stops at each choice, so that it can be noted."""

from agents.simulator.policy import choose_bet, choose_move, insures
from agents.simulator.rounds import note_shoe
from bjenv.engine import round as engine
from bjenv.engine.hands import value_of
from bjenv.engine.jit import Array, Record, inlined, kernel, widened
from bjenv.engine.state import CHIP, DECLINE, INSURE, INSURING, SETTLED, record

CHOICE = record(  # one that the player met
    round="i4",
    unseen_of=("u2", 11),
    row="u1",
    up="u1",
    legal="u1",  # as bits; 0 marks the end of the list
    move="u1",
)


@kernel
def play_noting(
    tables: Array,  # [1]
    policies: Array,  # the player's, then the others'
    counter: Record,
    others: int,  # who sit in the first seats
    bets: Array,
    spots: Array,
    steps: Array,
    rounds: Array,  # this and the rest are outputs, as in `play_seats`
    shoes: Array,
    choices: Array,  # the first so many
) -> None:
    table, noted = tables[0], 0
    for index in range(len(rounds)):
        engine.open_round(table)
        result = rounds[index]
        note_shoe(table.shoe, counter, result, shoes, index)
        step = choose_bet(policies[0], table.shoe, steps, len(bets))
        result.bet, result.spots = bets[step], spots[step]
        seated = others + (spots[step] if bets[step] else 0)
        for seat in range(seated):
            engine.place_bet(table.seats[seat], CHIP)
        table.seats[0].stand_in = seated == 0
        engine.deal(table, None)
        while table.phase != SETTLED:
            own = table.turn >= others
            row = widened(table.seats[table.turn].hands[table.active_hand].row)
            up = widened(value_of(table.dealer.cards[0]))
            move = _choose(table, policies[0 if own else 1], row, up)
            if own and noted < len(choices):
                _note(choices[noted], table, index, row, up, move)
                noted += 1
            engine.make_move(table, move, None)
        result.won = result.luck = 0
        for seat in range(others, seated):
            result.won += table.seats[seat].won


@inlined
def _choose(table: Record, policy: Record, row: int, up: int) -> int:
    if table.phase == INSURING:
        return INSURE if insures(policy, table.shoe) else DECLINE
    return choose_move(policy, table.shoe, row, up, widened(table.moves))


@inlined
def _note(choice: Record, table: Record, index: int, row: int, up: int, move: int) -> None:
    choice.round, choice.row, choice.up = index, row, up
    choice.legal, choice.move = table.moves, move
    for value in range(11):
        choice.unseen_of[value] = table.shoe.unseen_of[value]
