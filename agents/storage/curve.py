"""A run's learning curve, which its checkpoint and its weights keep."""

import math
from dataclasses import dataclass
from typing import Any

from bjenv import checks
from bjenv.checks import InputError


@dataclass(frozen=True)
class CurvePoint:
    """The flat-bet return of the policy as it was during one stage of training."""

    rounds: int  # played by the end of the stage
    mean: float
    stderr: float


def curve_to_json(curve: tuple[CurvePoint, ...]) -> list[list[float]]:
    return [[point.rounds, point.mean, point.stderr] for point in curve]


def curve_from_json(points: Any) -> tuple[CurvePoint, ...]:
    return tuple(_point(*point) for point in points)


def _point(rounds: Any, mean: Any, stderr: Any) -> CurvePoint:
    if not (checks.is_number(mean) and checks.is_number(stderr) and 0 <= stderr < math.inf):
        raise InputError("its curve must hold numbers")
    return CurvePoint(checks.whole("each stage's rounds", rounds, 1), mean, stderr)
