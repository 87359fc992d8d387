"""Observations for decisions that no table dealt: advice, charts and regret."""

from bjenv.engine.jit import Array, Record, kernel
from bjenv.engine.state import BETTING, CHIP, MAX_HANDS, record
from bjenv.envs import observe

DECISION = record(
    unseen_of=("f8", 11),  # [value]; a chart's typical shoe has fractions of cards
    phase="u1",
    row="u1",
    up="u1",
    size="u1",  # of the hand: 2, or 3 for any more
    legal="u1",  # as bits
    hands="u1",
    split_aces="?",
)


@kernel
def describe(decisions: Array, counter: Record, bet: int, observations: Array) -> None:
    """Fill in zeroed observations, for a seat with this bet and unlimited chips."""
    for index in range(len(decisions)):
        decision, out = decisions[index], observations[index]
        out[observe.AT_PHASE + decision.phase] = out[observe.AT_UNLIMITED] = 1
        observe.write_shoe(out, len(out), counter, decision.unseen_of)
        if decision.phase != BETTING:
            observe.write_hand(out, decision.row, decision.size, decision.up, decision.legal)
            out[observe.AT_SPLIT_ACES] = decision.split_aces
            out[observe.AT_HANDS] = decision.hands / MAX_HANDS
            out[observe.AT_BET] = observe.scaled_money(bet * CHIP)
