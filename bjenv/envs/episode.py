"""The kernels that step every environment: what an action does, and when an episode ends.

A *snapshot* is the shoe as a seat last observed it. `snapshots` and `rule_sets` are None unless
`observe="cards"`, `show_rules` or several rule sets are used, and `tallies` is None unless luck
is measured. Numba leaves out the code for an argument that is None, so an option costs nothing
until it is used. It does so only for the arguments of the function being compiled, so each helper
checks for None itself.
"""

from typing import Any, NamedTuple

from bjenv.engine import round as engine
from bjenv.engine.count import COUNTER
from bjenv.engine.hands import current_seat, seat_count
from bjenv.engine.intrinsics import prefetch
from bjenv.engine.jit import Array, Record, as_int64, inlined, large_kernel, not_inlined, row_kernel
from bjenv.engine.luck import LUCK_UNIT
from bjenv.engine.shoe import draw, random_below, random_bits, reveal, shuffle_due
from bjenv.engine.state import (
    BETTING,
    CACHE_LINE,
    CHIP,
    DECLINE,
    FIRST_BET,
    INSURING,
    MAX_CARDS,
    PLAY_MOVES,
    PLAYING,
    RULES,
    SETTLED,
    SINGLE_SEAT_TABLE,
    STAND,
    field_offset,
    record,
)
from bjenv.envs.control_variate import LEGAL, MADE
from bjenv.envs.observation import (
    RULE_NAMES,
    RUNNING_COUNT_INDEX,
    clear_snapshot,
    take_snapshot,
    write_mask,
    write_seat,
    write_seen_cards,
    write_shoe,
)

# The values of the `episode` option.
_ROUND_EPISODE, _SHOE_EPISODE, _BANKROLL_EPISODE = range(3)
RESET, NO_OP = -1, -2  # special actions: start an episode, or only observe
RANDOM_RULE_SET, SAME_RULE_SET = -1, -2  # special indexes: draw a listed rule set, or keep it
# Rounds begin at the top of the shoe, and then at any depth from `_MIN_DEPTH`, the fewest cards of
# a round. The top is as likely as six of those depths, because a round takes about six cards.
_MIN_DEPTH, _EXTRA_TOP_WEIGHT = 4, 2

# A step's results are the rows of two arrays, so that Python allocates and passes fewer arrays.
REWARD, RUNNING_COUNT, TRUE_COUNT = range(3)  # the rows of `floats`
TERMINATED, TRUNCATED, ILLEGAL = range(3)  # the rows of `flags`

ENV_CONFIG = record(  # the env's options, with money in hundredths of a chip
    counter=COUNTER,
    risk_aversion="f8",
    bankroll="i8",
    min_bet="i8",  # it may be 0
    min_nonzero_bet="i8",
    max_rounds="i8",
    max_steps="i8",  # the steps after which an episode is truncated, or 0 for no limit
    num_listed_rule_sets="i8",  # how many rule sets a shuffle at a reset draws from
    shared_size="i8",  # how many leading entries are those of the default observation
    episode="u1",
    show_cards="?",
    show_rules="?",
    luck_free="?",
)

RULE_SET = record(
    rules=RULES,
    shoe_size="u2",
    cut="u2",
    encoded=("f4", len(RULE_NAMES)),  # the entries that `show_rules` appends
)

EPISODE_STATE = record(  # one for each seat
    luck="f8",  # the luck of the last settled round, in bets
    rounds="i8",  # the rounds settled in this episode
    steps="i8",  # the steps taken in this episode, at a table with one seat
    # The next three belong to the table, so only those of its first seat are used.
    rng_state="u8",  # the state of the generator that draws rule sets and depths
    rule_set="i4",
    has_new_shoe="?",  # whether `begin_shoes` has run since the last reset
    terminated="?",
    truncated="?",
    illegal="?",  # whether the seat's last action was illegal
)

_BLOCK_SIZE = 32  # this many tables and observations stay in the processor's fastest cache
_RULES_OFFSET = field_offset(SINGLE_SEAT_TABLE, "rules")
_CARDS_OFFSET = field_offset(SINGLE_SEAT_TABLE["shoe"], "cards")


class Outputs(NamedTuple):
    """The arrays that a kernel writes a step's results to. An `env` may also be a seat."""

    observations: Array  # [env, entry]
    masks: Array  # [env, action]
    floats: Array  # [3, env]
    flags: Array  # [3, env]
    phases: Array  # [env]


@large_kernel
def advance_all(
    tables: Array,  # [env]
    states: Array,  # [env]
    snapshots: Array | None,  # [env]
    configs: Array,  # [1]
    rule_sets: Array | None,  # [rule set]
    bets: Array,
    actions: Array,  # [env]
    outputs: Outputs,
    final_outputs: Outputs | None,
    tallies: Array | None,  # [thread]; with None, luck is not measured
    thread: int,
    start: int,
    stop: int,
) -> None:
    """Step the one-seat tables from `start` to `stop`.

    A table resets if its action is `RESET`, or if its episode ended on the previous step, which is
    next-step autoreset. With `NO_OP`, a table is only observed.

    With `final_outputs`, a table resets in the step that ends its episode. They get the observation
    and the info from before that reset, and zeros for the other tables.
    """
    config, tally = configs[0], _record_at(tallies, thread)
    # `max` tells the compiler that no index is negative.
    for block_start in range(max(start, 0), stop, _BLOCK_SIZE):
        block_stop = min(block_start + _BLOCK_SIZE, stop)
        for index in range(max(block_start, 0), block_stop):
            _prefetch_tables(tables, index)
            table, state = tables[index], states[index]
            snapshot = _record_at(snapshots, index)
            action = actions[index]
            reward = 0.0
            if action != NO_OP:
                reward = _step_table(table, state, snapshot, config, rule_sets, bets, action, tally)
            outputs.floats[REWARD, index] = reward
            outputs.flags[TERMINATED, index] = state.terminated
            outputs.flags[TRUNCATED, index] = state.truncated
            if final_outputs is not None:
                if state.terminated or state.truncated:
                    _observe(table, state, snapshot, config, rule_sets, bets, final_outputs, index)
                    _observe_shoe(table, config, final_outputs, index)
                    _reset_table(table, state, snapshot, config, rule_sets)
                else:
                    for entry in range(final_outputs.observations.shape[1]):
                        final_outputs.observations[index, entry] = 0
            _observe(table, state, snapshot, config, rule_sets, bets, outputs, index)
        # The counts take a long chain of arithmetic. In a loop of their own, with no branch to
        # mispredict, the processor works on several tables at once.
        for index in range(max(block_start, 0), block_stop):
            _observe_shoe(tables[index], config, outputs, index)


@large_kernel
def advance_one(
    tables: Array,  # [1], as are the next three
    states: Array,
    snapshots: Array | None,
    configs: Array,
    rule_sets: Array | None,  # [rule set]
    bets: Array,
    action: int,
    observation: Array,  # [entry]; this and the next are outputs
    mask: Array,  # [action], zeroed by the caller
    tallies: Array | None,  # [1]
) -> tuple[float, bool, bool, int, float, float, bool]:
    """Step a single table, as `advance_all` does.

    Returns:
        The reward, terminated, truncated, the phase, the running count, the true count and whether
        the action was illegal. Python unpacks a tuple faster than it reads scalars from arrays.
    """
    table, state, config = tables[0], states[0], configs[0]
    snapshot, tally = _record_at(snapshots, 0), _record_at(tallies, 0)
    reward = 0.0
    if action != NO_OP:
        reward = _step_table(table, state, snapshot, config, rule_sets, bets, action, tally)
    _observe_seat(table, 0, bets, observation, mask)
    unseen = table.shoe.unseen_by_value
    running, true = write_shoe(observation, config.shared_size, config.counter, unseen)
    _observe_extras(table, state, snapshot, config, rule_sets, observation)
    return reward, state.terminated, state.truncated, table.phase, running, true, state.illegal


@large_kernel
def advance_seats(
    tables: Array,  # [1]
    states: Array,  # [seat]
    snapshots: Array | None,  # [seat]
    configs: Array,  # [1]
    rule_sets: Array | None,  # [rule set]
    bets: Array,
    action: int,  # the action of the seat whose turn it is, or RESET
    outputs: Outputs,
    tallies: Array | None,  # [1]
) -> None:
    """Step one table with several seats, and observe it from each of them."""
    table, config = tables[0], configs[0]
    table_state = states[0]
    if action == RESET:
        for seat in range(seat_count(table)):
            settled = table.phase == SETTLED
            has_observed = table.seats[seat].hand_count > 0 if settled else seat == table.turn
            _snapshot_at_reset(_record_at(snapshots, seat), table.shoe, table_state, has_observed)
        _draw_rules_if_due(table, table_state, config, rule_sets)
        engine.open_round(table)
        for seat in range(seat_count(table)):
            _begin_episode(table.seats[seat], states[seat], config)
    else:
        actor_state = states[table.turn]
        take_snapshot(_record_at(snapshots, table.turn), table.shoe)
        actor_state.illegal = not _act(table, config, bets, action, _record_at(tallies, 0))
        continues = False
        for seat in range(seat_count(table)):
            if table.phase == SETTLED and table.seats[seat].hand_count:
                state = states[seat]
                outputs.floats[REWARD, seat] = _score_round(table, table.seats[seat], state, config)
                continues |= not (state.terminated or state.truncated)
        if continues:
            engine.open_round(table)
            _advance_to_next_bettor(table, config)
    for seat in range(seat_count(table)):
        snapshot = _record_at(snapshots, seat)
        observation = outputs.observations[seat]
        _observe_seat(table, seat, bets, observation, outputs.masks[seat])
        _observe_extras(table, table_state, snapshot, config, rule_sets, observation)
        _observe_shoe(table, config, outputs, seat)
        outputs.flags[TERMINATED, seat] = states[seat].terminated
        outputs.flags[TRUNCATED, seat] = states[seat].truncated
        outputs.flags[ILLEGAL, seat] = states[seat].illegal


@row_kernel
def begin_shoes(
    tables: Array,
    states: Array,
    configs: Array,
    rule_sets: Array,
    indices: Array,  # the tables to act on
    keys: Array,  # for each of those, the key of a new sequence of shoes; or else empty
    rule_set: int,  # an index, `RANDOM_RULE_SET` or `SAME_RULE_SET`
    midway: bool,  # whether to enter the shoe where a typical round begins, and not at its top
) -> None:
    """Clear some tables and begin their next shoes. A new key also restores the bankrolls."""
    config = configs[0]
    for position in range(len(indices)):
        table, state = tables[indices[position]], states[indices[position]]
        if len(keys):
            table.shoe.key, state.rng_state = keys[position], ~keys[position]
            table.shoe.number = table.shoe.dealt = 0
            for seat in range(seat_count(table)):
                table.seats[seat].chips = config.bankroll
        if rule_set != SAME_RULE_SET:
            _set_rules(table, state, config, rule_sets, rule_set)
        # A table with longer shoes has more of the rounds, so this is rejection sampling.
        while midway and rule_set == RANDOM_RULE_SET and config.num_listed_rule_sets > 1:
            bound = MAX_CARDS + _EXTRA_TOP_WEIGHT
            if random_below(random_bits(state), bound) < _depth_choices(table.shoe):
                break
            _set_rules(table, state, config, rule_sets, rule_set)
        engine.change_shoe(table)
        state.has_new_shoe = True
        if midway:
            drawn = as_int64(random_below(random_bits(state), _depth_choices(table.shoe)))
            depth = drawn - _EXTRA_TOP_WEIGHT
            for _ in range(depth if depth >= _MIN_DEPTH else 0):
                reveal(table.shoe, draw(table.shoe))


@inlined
def _depth_choices(shoe: Record) -> int:
    return max(as_int64(shoe.cut), _MIN_DEPTH) + _EXTRA_TOP_WEIGHT


@inlined
def _step_table(
    table: Record,
    state: Record,
    snapshot: Record,
    config: Record,
    rule_sets: Array | None,
    bets: Array,
    action: int,
    tally: Record,
) -> float:
    """Reset or step a table with one seat, and return the reward."""
    if action == RESET or state.terminated or state.truncated:
        _reset_table(table, state, snapshot, config, rule_sets)
        return 0.0
    take_snapshot(snapshot, table.shoe)
    state.illegal = not _act(table, config, bets, action, tally)
    reward = 0.0
    if table.phase == SETTLED:
        reward = _score_round(table, table.seats[0], state, config)
        if not (state.terminated or state.truncated):
            engine.open_round(table)
    state.steps += 1
    state.truncated |= state.steps == config.max_steps
    return reward


@inlined
def _reset_table(
    table: Record, state: Record, snapshot: Record, config: Record, rule_sets: Array | None
) -> None:
    _snapshot_at_reset(snapshot, table.shoe, state, True)
    _draw_rules_if_due(table, state, config, rule_sets)
    engine.open_round(table)
    _begin_episode(table.seats[0], state, config)


@inlined
def _begin_episode(seat: Record, state: Record, config: Record) -> None:
    if config.episode == _BANKROLL_EPISODE or _is_ruined(seat, config):
        seat.chips = config.bankroll
    state.rounds = state.steps = 0
    state.terminated = state.truncated = state.illegal = state.has_new_shoe = False


@inlined
def _act(table: Record, config: Record, bets: Array, action: int, tally: Record) -> bool:
    """Act for the seat whose turn it is, and return whether the action was legal.

    An illegal action is replaced by the smallest bet, decline or stand.
    """
    if table.phase == BETTING:
        seat = current_seat(table)
        legal = action >= FIRST_BET and engine.can_afford(seat, bets[action - FIRST_BET])
        engine.place_bet(seat, bets[action - FIRST_BET] if legal else config.min_bet)
        seat.stand_in = seat.bet == 0  # a seat that sits out is still dealt a hand
        table.turn += 1
        if not _advance_to_next_bettor(table, config):
            engine.deal(table, _estimates(tally))
    else:
        legal = action < FIRST_BET and bool(table.moves >> action & 1)
        fallback = DECLINE if table.phase == INSURING else STAND
        move = action if legal else fallback
        _count_move(table, move, tally)
        engine.make_move(table, move, _estimates(tally))
    return legal


@inlined
def _estimates(tally: Record) -> Record:
    if tally is None:
        return None
    return tally.estimates


@inlined
def _count_move(table: Record, move: int, tally: Record) -> None:
    """Count a move that is about to be made, and the moves that were legal."""
    if tally is not None and table.phase == PLAYING:
        row, up = current_seat(table).hands[table.active_hand].row, engine.up_card(table)
        legal = as_int64(table.moves)
        for each in range(PLAY_MOVES):
            tally.moves[row, up, LEGAL, each] += legal >> each & 1
        tally.moves[row, up, MADE, move] += 1


@inlined
def _score_round(table: Record, seat: Record, state: Record, config: Record) -> float:
    """Update a seat's episode state after a settled round, and return its reward."""
    state.luck = seat.luck / LUCK_UNIT
    state.rounds += 1
    state.terminated = (
        config.episode == _ROUND_EPISODE
        or (config.episode == _SHOE_EPISODE and shuffle_due(table.shoe))
        or _is_ruined(seat, config)
    )
    state.truncated = (
        config.episode == _BANKROLL_EPISODE
        and state.rounds >= config.max_rounds
        and not state.terminated
    )
    won: float = seat.won / CHIP
    luck = state.luck * (seat.bet / CHIP) if config.luck_free else 0.0
    return float(won - luck - config.risk_aversion * won * won / 2)


@inlined
def _advance_to_next_bettor(table: Record, config: Record) -> bool:
    """Move the turn past any ruined seats, and return whether a seat has yet to bet."""
    while table.turn < seat_count(table):
        if not _is_ruined(current_seat(table), config):
            return True
        table.turn += 1
    return False


@inlined
def _is_ruined(seat: Record, config: Record) -> bool:
    return not engine.can_afford(seat, config.min_nonzero_bet)


@inlined
def _draw_rules_if_due(
    table: Record, table_state: Record, config: Record, rule_sets: Array | None
) -> None:
    """Draw one of the listed rule sets, if there are several and a shuffle is due."""
    if rule_sets is None:
        return
    if config.num_listed_rule_sets > 1 and shuffle_due(table.shoe):
        _set_rules(table, table_state, config, rule_sets, RANDOM_RULE_SET)
        table.shoe.dealt = table.shoe.size  # the shuffle stays due, wherever the new cut card is


@not_inlined
def _set_rules(
    table: Record, table_state: Record, config: Record, rule_sets: Array, index: int
) -> None:
    if index == RANDOM_RULE_SET:
        index = as_int64(random_below(random_bits(table_state), config.num_listed_rule_sets))
    rule_set = rule_sets[index]
    table_state.rule_set = index
    table.rules = rule_set.rules
    table.shoe.size = rule_set.shoe_size
    table.shoe.cut = rule_set.cut


@inlined
def _snapshot_at_reset(
    snapshot: Record, shoe: Record, table_state: Record, has_observed: bool
) -> None:
    """Choose which cards an episode's first observation reports.

    If the seat had the previous observation, they are only the new cards. Otherwise the observation
    reports a shuffle, and every card since.
    """
    # If no card has been dealt, this reset may have shuffled the shoe, which must be reported.
    if has_observed and shoe.dealt and not table_state.has_new_shoe:
        take_snapshot(snapshot, shoe)
    else:
        clear_snapshot(snapshot)


@inlined
def _observe(
    table: Record,
    state: Record,
    snapshot: Record,
    config: Record,
    rule_sets: Array | None,
    bets: Array,
    outputs: Outputs,
    index: int,
) -> None:
    """Write the observation and the info of a one-seat table, except for `_observe_shoe`'s part."""
    observation = outputs.observations[index]
    _observe_seat(table, 0, bets, observation, outputs.masks[index])
    _observe_extras(table, state, snapshot, config, rule_sets, observation)
    outputs.flags[ILLEGAL, index] = state.illegal
    outputs.phases[index] = table.phase


@inlined
def _observe_seat(table: Record, seat: int, bets: Array, out: Array, mask: Array) -> None:
    """Write a seat's mask, and the entries of its observation that are not about the shoe.

    `mask` must start as zeros. When it is another seat's turn, only stand is legal.
    """
    # A constant length is the fastest to clear, and the later entries are all overwritten.
    for entry in range(RUNNING_COUNT_INDEX):
        out[entry] = 0
    if seat == table.turn:
        moves = as_int64(table.moves)
        write_mask(mask, table, seat, moves, bets)
    else:
        moves = 0
        mask[STAND] = 1
    write_seat(out, table, seat, moves)


@inlined
def _observe_shoe(table: Record, config: Record, outputs: Outputs, index: int) -> None:
    """Write the shoe's entries of an observation, and the two counts of the info."""
    observation, unseen = outputs.observations[index], table.shoe.unseen_by_value
    counts = write_shoe(observation, config.shared_size, config.counter, unseen)
    outputs.floats[RUNNING_COUNT, index], outputs.floats[TRUE_COUNT, index] = counts


@inlined
def _observe_extras(
    table: Record, table_state: Record, snapshot: Record, config: Record, rule_sets: Any, out: Array
) -> None:
    """Write the entries of `observe="cards"` and of `show_rules`."""
    if snapshot is None:
        return
    if config.show_cards:
        write_seen_cards(out, snapshot, table.shoe)
    if config.show_rules:
        encoded = rule_sets[table_state.rule_set].encoded
        for entry in range(len(encoded)):
            out[len(out) - len(encoded) + entry] = encoded[entry]


@inlined
def _record_at(records: Array | None, index: int) -> Record:
    if records is None:
        return None
    return records[index]


@inlined
def _prefetch_tables(tables: Array, index: int) -> None:
    """Load the tables that come next into the CPU's cache.

    Thousands of tables do not fit in it, and waiting for memory would double a step's time. The
    next card is fetched later than the rest of its table, because its address depends on `dealt`.
    """
    last = len(tables) - 1
    far, near = tables[min(index + 4, last)], tables[min(index + 2, last)]
    for offset in (0, _RULES_OFFSET, _RULES_OFFSET + CACHE_LINE):
        prefetch(far, offset)
    prefetch(near, _CARDS_OFFSET + near.shoe.dealt)
