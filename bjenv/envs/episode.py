"""Episodes: what an action does, and when a seat is done. Every environment runs on this.

Where no option needs `memories` and `variants`, both are None, and their code compiles to nothing.
"""

from typing import Any

from bjenv.engine import round as engine
from bjenv.engine.count import COUNTER
from bjenv.engine.jit import Array, Record, as_int64, inlined, kernel, not_inlined, prefetch
from bjenv.engine.luck import LUCK_UNIT
from bjenv.engine.shoe import random_below, random_bits, shuffle_due
from bjenv.engine.state import (
    BETTING,
    CHIP,
    DECLINE,
    FIRST_BET,
    INSURING,
    RULES,
    SETTLED,
    STAND,
    TABLE,
    offset_of,
    record,
)
from bjenv.envs.observation import (
    AT_RUNNING,
    RULE_NAMES,
    clear_snapshot,
    take_snapshot,
    write_mask,
    write_seat,
    write_seen_cards,
    write_shoe,
)

ONE_ROUND, ONE_SHOE, UNTIL_RUIN = range(3)  # how long an episode lasts
RESET, NO_OP = -1, -2  # in place of an action
RANDOM_RULE_SET = -1  # in place of a variant

ENV_CONFIG = record(
    counter=COUNTER,
    bankroll="i8",
    smallest_bet="i8",  # which may be 0
    smallest_stake="i8",
    max_rounds="i8",
    listed="i8",  # how many variants a shuffle at a reset draws from
    shared_entries="i8",  # with the default observation
    episode="u1",
    refills="?",  # whether every episode starts with the full bankroll
    shows_cards="?",
    shows_rules="?",
    luck_free="?",
)

RULE_SET = record(rules=RULES, size="u2", cut="u2", shown=("f4", len(RULE_NAMES)))

EPISODE_STATE = record(  # what the environment keeps for a seat
    luck="f8",  # of the last round that was settled, in bets
    rounds="i8",  # settled in this episode
    random="u8",  # this and the next: of the table's first seat
    variant="i4",
    terminated="?",
    truncated="?",
    illegal="?",
)

# A step's results are rows of three arrays, which spares Python a copy of each.
REWARD, RUNNING_COUNT, TRUE_COUNT = range(3)
TERMINATED, TRUNCATED, ILLEGAL = range(3)


@inlined
def _is_ruined(seat: Record, setup: Record) -> bool:
    return not engine.can_afford(seat, setup.smallest_stake)


@inlined
def _find_bettor(table: Record, setup: Record) -> bool:
    """Pass the turn over any ruined seats. Returns whether a seat is left to bet."""
    while table.turn < table.seat_count:
        if not _is_ruined(table.seats[table.turn], setup):
            return True
        table.turn += 1
    return False


@inlined
def _begin_episode(seat: Record, sitting: Record, setup: Record) -> None:
    if setup.refills or _is_ruined(seat, setup):
        seat.chips = setup.bankroll
    sitting.rounds = 0
    sitting.terminated = sitting.truncated = sitting.illegal = False


@not_inlined
def _set_rules(table: Record, first: Record, setup: Record, variants: Array, place: int) -> None:
    """A shuffle must follow."""
    if place == RANDOM_RULE_SET:
        place = as_int64(random_below(random_bits(first), setup.listed))
    first.variant, variant = place, variants[place]
    table.rules = variant.rules
    table.shoe.size, table.shoe.cut = variant.size, variant.cut


@inlined
def _draw_rules_if_due(table: Record, first: Record, setup: Record, variants: Array | None) -> None:
    if variants is None:
        return
    if setup.listed > 1 and shuffle_due(table.shoe):
        _set_rules(table, first, setup, variants, RANDOM_RULE_SET)
        table.shoe.dealt = table.shoe.size  # still due, wherever the new cut card is


@inlined
def _remember_at_reset(memory: Record, shoe: Record, has_looked: bool) -> None:
    # With no card dealt, the reset itself may have brought this shoe.
    if has_looked and shoe.dealt:
        take_snapshot(memory, shoe)
    else:
        clear_snapshot(memory)


@inlined
def _record_at(records: Array | None, place: int) -> Record:
    if records is None:
        return None
    return records[place]


@inlined
def _act(table: Record, setup: Record, bets: Array, action: int, guesses: Record) -> bool:
    """Act for the seat whose turn it is. Returns False if the action had to be replaced."""
    if table.phase == BETTING:
        seat = table.seats[table.turn]
        legal = action >= FIRST_BET and engine.can_afford(seat, bets[action - FIRST_BET])
        engine.place_bet(seat, bets[action - FIRST_BET] if legal else setup.smallest_bet)
        seat.stand_in = seat.bet == 0
        table.turn += 1
        if not _find_bettor(table, setup):
            engine.deal(table, guesses)
    else:
        legal = action < FIRST_BET and bool(table.moves >> action & 1)
        fallback = DECLINE if table.phase == INSURING else STAND
        engine.make_move(table, action if legal else fallback, guesses)
    return legal


@inlined
def _score_round(table: Record, seat: Record, sitting: Record, setup: Record) -> float:
    """Note a seat's part in a settled round. Returns its reward."""
    sitting.luck = seat.luck / LUCK_UNIT
    sitting.rounds += 1
    sitting.terminated = (
        setup.episode == ONE_ROUND
        or (setup.episode == ONE_SHOE and shuffle_due(table.shoe))
        or _is_ruined(seat, setup)
    )
    sitting.truncated = (
        setup.episode == UNTIL_RUIN
        and sitting.rounds >= setup.max_rounds
        and not sitting.terminated
    )
    reward: float = seat.won / CHIP
    return reward - sitting.luck * (seat.bet / CHIP) if setup.luck_free else reward


@inlined
def _advance_alone(
    table: Record,
    sitting: Record,
    memory: Record,
    setup: Record,
    variants: Array | None,
    bets: Array,
    action: int,
    guesses: Array | None,
) -> float:
    """Reset or step a table of one seat. Returns the reward."""
    if action == RESET or table.phase == SETTLED:
        _remember_at_reset(memory, table.shoe, True)
        _draw_rules_if_due(table, sitting, setup, variants)
        engine.open_round(table)
        _begin_episode(table.seats[0], sitting, setup)
        return 0.0
    take_snapshot(memory, table.shoe)
    sitting.illegal = not _act(table, setup, bets, action, _record_at(guesses, sitting.variant))
    if table.phase != SETTLED:
        return 0.0
    reward = _score_round(table, table.seats[0], sitting, setup)
    if not (sitting.terminated or sitting.truncated):
        engine.open_round(table)
    return reward


@inlined
def _observe(
    table: Record, seat: int, setup: Record, bets: Array, out: Array, mask: Array
) -> tuple[float, float]:
    """Returns the counts. Out of turn, the mask allows stand alone. It starts as zeros."""
    for entry in range(AT_RUNNING):  # a fixed length clears fastest, and the rest is written over
        out[entry] = 0
    if seat == table.turn:
        moves = as_int64(table.moves)
        write_mask(mask, table, seat, moves, bets)
    else:
        moves, mask[STAND] = 0, 1
    write_seat(out, table, seat, moves)
    return write_shoe(out, setup.shared_entries, setup.counter, table.shoe.unseen_of)


@inlined
def _observe_extras(
    table: Record, first: Record, memory: Record, setup: Record, variants: Any, out: Array
) -> None:
    if memory is None:
        return
    if setup.shows_cards:
        write_seen_cards(out, memory, table.shoe)
    if setup.shows_rules:
        shown = variants[first.variant].shown
        for entry in range(len(shown)):
            out[len(out) - len(shown) + entry] = shown[entry]


@inlined
def _report(
    sitting: Record, index: int, counts: tuple[float, float], numbers: Array, flags: Array
) -> None:
    numbers[RUNNING_COUNT, index], numbers[TRUE_COUNT, index] = counts
    flags[TERMINATED, index], flags[TRUNCATED, index] = sitting.terminated, sitting.truncated
    flags[ILLEGAL, index] = sitting.illegal


_RULES_AT, _CARDS_AT = offset_of(TABLE, "rules"), offset_of(TABLE["shoe"], "cards")


@inlined
def _fetch_ahead(tables: Array, index: int) -> None:
    """Thousands of tables outgrow the cache, and waiting for memory would double a step's time."""
    later, soon = tables[min(index + 4, len(tables) - 1)], tables[min(index + 2, len(tables) - 1)]
    for offset in (0, _RULES_AT, _RULES_AT + 64):
        prefetch(later, offset)
    prefetch(soon, _CARDS_AT + soon.shoe.dealt)


@kernel
def first_outside(actions: Array, count: int) -> int:
    """The place of the first action that is not from 0 to `count` - 1, or else -1."""
    outside = False
    for index in range(len(actions)):  # with no way out, it runs in SIMD lanes
        outside |= (actions[index] < 0) | (actions[index] >= count)
    for index in range(len(actions) if outside else 0):
        if not 0 <= actions[index] < count:
            return index
    return -1


@kernel
def set_rules(
    tables: Array, sittings: Array, setups: Array, variants: Array, index: int, place: int
) -> None:
    """Give a table other rules, or with ANY_LISTED draw them. A shuffle must follow."""
    _set_rules(tables[index], sittings[index], setups[0], variants, place)


@kernel
def advance_all(
    tables: Array,  # [env]
    sittings: Array,  # [env]
    memories: Array | None,  # [env]
    setups: Array,  # [1]
    variants: Array | None,
    bets: Array,
    actions: Array,  # [env]; a settled table resets, whatever its action, unless that is LOOK
    observations: Array,  # [env, entry]
    masks: Array,  # [env, action], zeros
    numbers: Array,  # [3, env]
    flags: Array,  # [3, env]
    phases: Array,  # [env]
    start: int,  # this and the next: which of the envs
    stop: int,
    guesses: Array | None,  # [variant]; None leaves the luck out
) -> None:
    """Step many tables of one seat."""
    setup = setups[0]
    for index in range(start, stop):
        _fetch_ahead(tables, index)
        table, sitting, memory, reward = (
            tables[index],
            sittings[index],
            _record_at(memories, index),
            0.0,
        )
        action = actions[index]
        if action != NO_OP:
            reward = _advance_alone(table, sitting, memory, setup, variants, bets, action, guesses)
        counts = _observe(table, 0, setup, bets, observations[index], masks[index])
        _observe_extras(table, sitting, memory, setup, variants, observations[index])
        _report(sitting, index, counts, numbers, flags)
        numbers[REWARD, index], phases[index] = reward, table.phase


@kernel
def advance_one(
    tables: Array,
    sittings: Array,
    memories: Array | None,
    setups: Array,
    variants: Array | None,
    bets: Array,
    action: int,
    out: Array,
    mask: Array,
    guesses: Array | None,
) -> tuple[float, bool, bool, int, float, float, bool]:
    """As `advance_all` for one table. It returns the results: Python reads arrays slowly."""
    table, sitting, memory, setup, reward = (
        tables[0],
        sittings[0],
        _record_at(memories, 0),
        setups[0],
        0.0,
    )
    if action != NO_OP:
        reward = _advance_alone(table, sitting, memory, setup, variants, bets, action, guesses)
    running, true = _observe(table, 0, setup, bets, out, mask)
    _observe_extras(table, sitting, memory, setup, variants, out)
    return (
        reward,
        sitting.terminated,
        sitting.truncated,
        table.phase,
        running,
        true,
        sitting.illegal,
    )


@kernel
def advance_seats(
    tables: Array,  # [1]
    sittings: Array,  # [seat]
    memories: Array | None,  # [seat]
    setups: Array,  # [1]
    variants: Array | None,
    bets: Array,
    action: int,  # of the seat whose turn it is, or RESET
    observations: Array,  # [seat, entry]
    masks: Array,  # [seat, action], zeros
    numbers: Array,  # [3, seat], zeros
    flags: Array,  # [3, seat]
    guesses: Array | None,
) -> None:
    """Step one table of several seats."""
    table, setup, first = tables[0], setups[0], sittings[0]
    if action == RESET:
        for seat in range(table.seat_count):
            settled = table.phase == SETTLED
            has_looked = table.seats[seat].hand_count > 0 if settled else seat == table.turn
            _remember_at_reset(_record_at(memories, seat), table.shoe, has_looked)
        _draw_rules_if_due(table, first, setup, variants)
        engine.open_round(table)
        for seat in range(table.seat_count):
            _begin_episode(table.seats[seat], sittings[seat], setup)
    else:
        mover = sittings[table.turn]
        take_snapshot(_record_at(memories, table.turn), table.shoe)
        mover.illegal = not _act(table, setup, bets, action, _record_at(guesses, first.variant))
        goes_on = False
        for seat in range(table.seat_count):
            if table.phase == SETTLED and table.seats[seat].hand_count:
                sitting = sittings[seat]
                numbers[REWARD, seat] = _score_round(table, table.seats[seat], sitting, setup)
                goes_on |= not (sitting.terminated or sitting.truncated)
        if goes_on:
            engine.open_round(table)
            _find_bettor(table, setup)
    for seat in range(table.seat_count):
        counts = _observe(table, seat, setup, bets, observations[seat], masks[seat])
        _observe_extras(
            table, first, _record_at(memories, seat), setup, variants, observations[seat]
        )
        _report(sittings[seat], seat, counts, numbers, flags)
