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
    rule_set="i4",
    terminated="?",
    truncated="?",
    illegal="?",
)

# A step's results are rows of three arrays, which spares Python a copy of each.
REWARD, RUNNING_COUNT, TRUE_COUNT = range(3)
TERMINATED, TRUNCATED, ILLEGAL = range(3)


@inlined
def _is_ruined(seat: Record, config: Record) -> bool:
    return not engine.can_afford(seat, config.smallest_stake)


@inlined
def _find_bettor(table: Record, config: Record) -> bool:
    """Pass the turn over any ruined seats. Returns whether a seat is left to bet."""
    while table.turn < table.seat_count:
        if not _is_ruined(table.seats[table.turn], config):
            return True
        table.turn += 1
    return False


@inlined
def _begin_episode(seat: Record, episode_state: Record, config: Record) -> None:
    if config.refills or _is_ruined(seat, config):
        seat.chips = config.bankroll
    episode_state.rounds = 0
    episode_state.terminated = episode_state.truncated = episode_state.illegal = False


@not_inlined
def _set_rules(table: Record, first: Record, config: Record, rule_sets: Array, place: int) -> None:
    """A shuffle must follow."""
    if place == RANDOM_RULE_SET:
        place = as_int64(random_below(random_bits(first), config.listed))
    first.rule_set, rule_set = place, rule_sets[place]
    table.rules = rule_set.rules
    table.shoe.size, table.shoe.cut = rule_set.size, rule_set.cut


@inlined
def _draw_rules_if_due(
    table: Record, first: Record, config: Record, rule_sets: Array | None
) -> None:
    if rule_sets is None:
        return
    if config.listed > 1 and shuffle_due(table.shoe):
        _set_rules(table, first, config, rule_sets, RANDOM_RULE_SET)
        table.shoe.dealt = table.shoe.size  # still due, wherever the new cut card is


@inlined
def _remember_at_reset(snapshot: Record, shoe: Record, has_looked: bool) -> None:
    # With no card dealt, the reset itself may have brought this shoe.
    if has_looked and shoe.dealt:
        take_snapshot(snapshot, shoe)
    else:
        clear_snapshot(snapshot)


@inlined
def _record_at(records: Array | None, place: int) -> Record:
    if records is None:
        return None
    return records[place]


@inlined
def _act(table: Record, config: Record, bets: Array, action: int, estimates: Record) -> bool:
    """Act for the seat whose turn it is. Returns False if the action had to be replaced."""
    if table.phase == BETTING:
        seat = table.seats[table.turn]
        legal = action >= FIRST_BET and engine.can_afford(seat, bets[action - FIRST_BET])
        engine.place_bet(seat, bets[action - FIRST_BET] if legal else config.smallest_bet)
        seat.stand_in = seat.bet == 0
        table.turn += 1
        if not _find_bettor(table, config):
            engine.deal(table, estimates)
    else:
        legal = action < FIRST_BET and bool(table.moves >> action & 1)
        fallback = DECLINE if table.phase == INSURING else STAND
        engine.make_move(table, action if legal else fallback, estimates)
    return legal


@inlined
def _score_round(table: Record, seat: Record, episode_state: Record, config: Record) -> float:
    """Note a seat's part in a settled round. Returns its reward."""
    episode_state.luck = seat.luck / LUCK_UNIT
    episode_state.rounds += 1
    episode_state.terminated = (
        config.episode == ONE_ROUND
        or (config.episode == ONE_SHOE and shuffle_due(table.shoe))
        or _is_ruined(seat, config)
    )
    episode_state.truncated = (
        config.episode == UNTIL_RUIN
        and episode_state.rounds >= config.max_rounds
        and not episode_state.terminated
    )
    reward: float = seat.won / CHIP
    return reward - episode_state.luck * (seat.bet / CHIP) if config.luck_free else reward


@inlined
def _advance_alone(
    table: Record,
    episode_state: Record,
    snapshot: Record,
    config: Record,
    rule_sets: Array | None,
    bets: Array,
    action: int,
    estimates: Array | None,
) -> float:
    """Reset or step a table of one seat. Returns the reward."""
    if action == RESET or table.phase == SETTLED:
        _remember_at_reset(snapshot, table.shoe, True)
        _draw_rules_if_due(table, episode_state, config, rule_sets)
        engine.open_round(table)
        _begin_episode(table.seats[0], episode_state, config)
        return 0.0
    take_snapshot(snapshot, table.shoe)
    episode_state.illegal = not _act(
        table, config, bets, action, _record_at(estimates, episode_state.rule_set)
    )
    if table.phase != SETTLED:
        return 0.0
    reward = _score_round(table, table.seats[0], episode_state, config)
    if not (episode_state.terminated or episode_state.truncated):
        engine.open_round(table)
    return reward


@inlined
def _observe(
    table: Record, seat: int, config: Record, bets: Array, out: Array, mask: Array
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
    return write_shoe(out, config.shared_entries, config.counter, table.shoe.unseen_by_value)


@inlined
def _observe_extras(
    table: Record, first: Record, snapshot: Record, config: Record, rule_sets: Any, out: Array
) -> None:
    if snapshot is None:
        return
    if config.shows_cards:
        write_seen_cards(out, snapshot, table.shoe)
    if config.shows_rules:
        shown = rule_sets[first.rule_set].shown
        for entry in range(len(shown)):
            out[len(out) - len(shown) + entry] = shown[entry]


@inlined
def _report(
    episode_state: Record, index: int, counts: tuple[float, float], numbers: Array, flags: Array
) -> None:
    numbers[RUNNING_COUNT, index], numbers[TRUE_COUNT, index] = counts
    flags[TERMINATED, index], flags[TRUNCATED, index] = (
        episode_state.terminated,
        episode_state.truncated,
    )
    flags[ILLEGAL, index] = episode_state.illegal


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
    tables: Array, episode_states: Array, configs: Array, rule_sets: Array, index: int, place: int
) -> None:
    """Give a table other rules, or with ANY_LISTED draw them. A shuffle must follow."""
    _set_rules(tables[index], episode_states[index], configs[0], rule_sets, place)


@kernel
def advance_all(
    tables: Array,  # [env]
    episode_states: Array,  # [env]
    snapshots: Array | None,  # [env]
    configs: Array,  # [1]
    rule_sets: Array | None,
    bets: Array,
    actions: Array,  # [env]; a settled table resets, whatever its action, unless that is LOOK
    observations: Array,  # [env, entry]
    masks: Array,  # [env, action], zeros
    numbers: Array,  # [3, env]
    flags: Array,  # [3, env]
    phases: Array,  # [env]
    start: int,  # this and the next: which of the envs
    stop: int,
    estimates: Array | None,  # [variant]; None leaves the luck out
) -> None:
    """Step many tables of one seat."""
    config = configs[0]
    for index in range(start, stop):
        _fetch_ahead(tables, index)
        table, episode_state, snapshot, reward = (
            tables[index],
            episode_states[index],
            _record_at(snapshots, index),
            0.0,
        )
        action = actions[index]
        if action != NO_OP:
            reward = _advance_alone(
                table, episode_state, snapshot, config, rule_sets, bets, action, estimates
            )
        counts = _observe(table, 0, config, bets, observations[index], masks[index])
        _observe_extras(table, episode_state, snapshot, config, rule_sets, observations[index])
        _report(episode_state, index, counts, numbers, flags)
        numbers[REWARD, index], phases[index] = reward, table.phase


@kernel
def advance_one(
    tables: Array,
    episode_states: Array,
    snapshots: Array | None,
    configs: Array,
    rule_sets: Array | None,
    bets: Array,
    action: int,
    out: Array,
    mask: Array,
    estimates: Array | None,
) -> tuple[float, bool, bool, int, float, float, bool]:
    """As `advance_all` for one table. It returns the results: Python reads arrays slowly."""
    table, episode_state, snapshot, config, reward = (
        tables[0],
        episode_states[0],
        _record_at(snapshots, 0),
        configs[0],
        0.0,
    )
    if action != NO_OP:
        reward = _advance_alone(
            table, episode_state, snapshot, config, rule_sets, bets, action, estimates
        )
    running, true = _observe(table, 0, config, bets, out, mask)
    _observe_extras(table, episode_state, snapshot, config, rule_sets, out)
    return (
        reward,
        episode_state.terminated,
        episode_state.truncated,
        table.phase,
        running,
        true,
        episode_state.illegal,
    )


@kernel
def advance_seats(
    tables: Array,  # [1]
    episode_states: Array,  # [seat]
    snapshots: Array | None,  # [seat]
    configs: Array,  # [1]
    rule_sets: Array | None,
    bets: Array,
    action: int,  # of the seat whose turn it is, or RESET
    observations: Array,  # [seat, entry]
    masks: Array,  # [seat, action], zeros
    numbers: Array,  # [3, seat], zeros
    flags: Array,  # [3, seat]
    estimates: Array | None,
) -> None:
    """Step one table of several seats."""
    table, config, first = tables[0], configs[0], episode_states[0]
    if action == RESET:
        for seat in range(table.seat_count):
            settled = table.phase == SETTLED
            has_looked = table.seats[seat].hand_count > 0 if settled else seat == table.turn
            _remember_at_reset(_record_at(snapshots, seat), table.shoe, has_looked)
        _draw_rules_if_due(table, first, config, rule_sets)
        engine.open_round(table)
        for seat in range(table.seat_count):
            _begin_episode(table.seats[seat], episode_states[seat], config)
    else:
        mover = episode_states[table.turn]
        take_snapshot(_record_at(snapshots, table.turn), table.shoe)
        mover.illegal = not _act(table, config, bets, action, _record_at(estimates, first.rule_set))
        goes_on = False
        for seat in range(table.seat_count):
            if table.phase == SETTLED and table.seats[seat].hand_count:
                episode_state = episode_states[seat]
                numbers[REWARD, seat] = _score_round(
                    table, table.seats[seat], episode_state, config
                )
                goes_on |= not (episode_state.terminated or episode_state.truncated)
        if goes_on:
            engine.open_round(table)
            _find_bettor(table, config)
    for seat in range(table.seat_count):
        counts = _observe(table, seat, config, bets, observations[seat], masks[seat])
        _observe_extras(
            table, first, _record_at(snapshots, seat), config, rule_sets, observations[seat]
        )
        _report(episode_states[seat], seat, counts, numbers, flags)
