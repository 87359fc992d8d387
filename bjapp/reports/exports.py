"""Tables as files that spreadsheets open safely."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_bytes(headings: Sequence[str], lines: Iterable[Sequence[Any]]) -> bytes:
    """Text that looks like a formula gets an apostrophe. The BOM makes Excel read UTF-8."""
    writer = csv.writer(content := io.StringIO())
    writer.writerow(headings)
    writer.writerows(
        ["'" + c if isinstance(c, str) and c.startswith(_FORMULA_STARTS) else c for c in line]
        for line in lines
    )
    text = content.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig")
