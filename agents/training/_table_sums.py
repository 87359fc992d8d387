"""Playing at one table with the network's policy. It needs no torch, and so neither do workers."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from agents.simulator.any_table import by_head
from agents.simulator.linear import LinearPolicy
from agents.storage.curve import CurvePoint
from agents.training._replays import EXPERIENCE
from agents.training._rollout import collect, curve_point, own_guesses
from bjenv.engine.jit import Array
from bjenv.game.rules import Rules


@dataclass(frozen=True)
class TableSums:
    """A table's least-squares sums, which are a complete loss for any weights there."""

    grams: dict[str, Array]  # by part: [head, cell, direction, direction]
    moments: dict[str, Array]  # by part: [head, cell, direction]
    replays: int
    returned: CurvePoint


def table_sums(
    rules: Rules,
    policy: LinearPolicy,
    worths: Array,
    bases: Mapping[str, Array],
    keys: Array,
    rounds: int,
) -> TableSums:
    experience, (met, averages) = collect(
        rules, policy, own_guesses(rules, policy, worths), keys, rounds
    )
    sums = experience.view(EXPERIENCE)[0]
    parts = {
        "play": (by_head(sums["play_gram"]), by_head(sums["play_moment"])),
        "insurance": (sums["insurance_gram"][None, None], sums["insurance_moment"][None, None]),
        "edge": (sums["edge_gram"][None, None], sums["edge_moment"][None, None]),
        "worths": (met[None, :, None, None], averages[None, :, None]),
    }
    grams, moments = {}, {}
    for name, (gram, moment) in parts.items():
        grams[name] = (bases[name].T @ gram @ bases[name]).astype(np.float32)
        moments[name] = (moment @ bases[name]).astype(np.float32)
    return TableSums(grams, moments, int(sums["replays"]), curve_point(rounds, sums))
