"""Money is kept in hundredths of a chip, so that it is exact."""

from decimal import Context, Decimal

from bjenv.engine.state import CHIP

__all__ = ["CHIP", "to_chips"]

_EXACT = Context(prec=40)  # the caller's own context may round


def to_chips(hundredths: int) -> Decimal:
    return _EXACT.divide(int(hundredths), CHIP)
