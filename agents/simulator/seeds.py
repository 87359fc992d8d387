"""Work comes in seeded chunks, so that results do not depend on who runs them, or in what order."""

from enum import IntEnum

import numpy as np

from bjenv.engine.jit import Array


class Stream(IntEnum):
    """Separate uses of one seed never share shoes: no agent is judged on its training deals."""

    TRAINING = 1
    EVALUATION = 2
    SAMPLING = 3


def chunk_keys(stream: Stream, seed: int, *place: int) -> Array:
    """Two keys for a chunk: one for its shoes, and one for any other chance."""
    sequence = np.random.SeedSequence(seed, spawn_key=(int(stream), *place))
    return sequence.generate_state(2, np.uint64)
