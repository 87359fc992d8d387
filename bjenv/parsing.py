"""Parsers for what people type: numbers, ratios, yes and no, and the text of their files.

Text that could be read in two ways raises an `InputError` that says how to write it.
"""

import math
import re
import unicodedata
from decimal import Decimal

from bjenv.checks import InputError

YES = ("true", "yes", "y", "on", "1")
NO = ("false", "no", "n", "off", "0")

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]  # likeliest first; the last takes any bytes
_MULTIPLIERS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "bn": 10**9, "g": 10**9}
_NUMBER = re.compile(
    r"(?P<sign>[+-]?)[$€£]? ?"
    r"(?P<integer>[1-9]\d{0,2}(?P<separator>[,_ '])\d{3}(?:(?P=separator)\d{3})*|\d*)"
    r"(?P<decimals>(?:\.\d*)?(?:e[+-]?\d{1,2})?) ?(?P<suffix>k|m|bn?|g|) ?(?:[$€£]|chips?)?",
    re.ASCII,
)
# Control codes other than the newline, codes that reverse the text's direction, and surrogates.
_UNPRINTABLE = re.compile("[\0-\t\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d{1,2}(?!\d))|(?<=^0),")


def number(text: str) -> Decimal:
    """Parse a number such as 25, $25, 1,000, 2.5k, 10M or 1e9."""
    normalized = normalize(text)
    if not normalized:
        raise InputError("a number is needed")
    match = _NUMBER.fullmatch(normalized) if len(normalized) < 60 else None
    if not match or not re.match(r"\.?\d", match["integer"] + match["decimals"]):
        if re.fullmatch(r"\D?\d[\d.]*,[\d,]+", normalized):
            raise InputError(
                f"{quoted(text)} is ambiguous: write decimals with a point, and thousands as 1,000"
            )
        raise InputError(f"{quoted(text)} is not a number")
    digits = re.sub(r"\D", "", match["integer"])
    return Decimal(match["sign"] + digits + match["decimals"]) * _MULTIPLIERS[match["suffix"]]


def amount(text: str) -> Decimal:
    """Parse a number of chips or rounds. "1.000" is refused, because it may mean a thousand."""
    if re.fullmatch(r"\D? ?[1-9]\d{0,2}(\.\d{3})+ ?[$€£]?", normalize(text)):
        raise InputError(f"{quoted(text)} is ambiguous: write thousands as 1,000 or 1000")
    return number(text)


def integer(text: str) -> int:
    """Parse an `amount` that must be a whole number."""
    value = amount(text)
    if value != int(value):
        raise InputError(f"{quoted(text)} is not a whole number")
    return int(value)


def ratio(text: str) -> float:
    """Parse a share or a payout, such as 0.75, 0,75, 75%, 3/4, 3:2 or 3 to 2."""
    normalized = _DECIMAL_COMMA.sub(".", normalize(text))
    if "," in normalized:
        raise InputError(f"{quoted(text)} is ambiguous: write decimals with a point")
    if normalized.endswith("%"):
        return float(number(normalized[:-1]) / 100)
    numerator, *denominator = re.split(r"[:/]|-?to-?", normalized, maxsplit=1)
    try:
        return float(number(numerator) / (number(denominator[0]) if denominator else 1))
    except ArithmeticError:
        raise InputError(f"{quoted(text)} divides by zero") from None


def number_list(text: str) -> list[float]:
    """Parse `ratio`s that are separated by commas, semicolons, spaces or " to ".

    A comma always separates, so "128,256" is two numbers. "0.5 to 0.1" is two numbers too.
    """
    normalized = normalize(text)
    if re.search(r"\d,0\d", normalized):
        raise InputError(
            f"{quoted(text)} is ambiguous: write decimals with a point, and 1024 without a comma"
        )
    return [ratio(word) for word in re.split(r" to |[,; ]+", normalized.strip(",; "))]


def int_if_whole(value: float) -> float:
    """Return a number as a file should show it: 3, and not 3.0."""
    return int(value) if value == int(value) else value


def yes_or_no(text: str) -> bool:
    word = normalize(text)
    if word not in YES + NO:
        raise InputError(f"expected yes or no, not {quoted(text)}" if text else "type y or n")
    return word in YES


def decode_text(content: bytes) -> str:
    """Decode a file in the encodings that editors and spreadsheets use, and unify its line ends."""
    import charset_normalizer  # only the commands that read a file need it

    # The library's own ranking takes a short UTF-8 file with a few symbols for Windows-1252.
    matches = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    text = str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding)))
    if "\0" in text:
        raise InputError("this is not a text file; save it as UTF-8")
    return "\n".join(text.rstrip("\x1a").splitlines())  # \x1a is DOS's end-of-file mark


def normalize(text: str) -> str:
    """Return the text in lower case, with ASCII digits, dashes and slashes, and single spaces."""
    text = unicodedata.normalize("NFKC", text).replace("\ufeff", "").replace("\u200b", "")
    return " ".join(re.sub("[−–—‐‑]", "-", text).replace("⁄", "/").lower().split())


def straighten_quotes(text: str) -> str:
    return re.sub("[‘’]", "'", re.sub("[“”„]", '"', text))


def printable(text: str) -> str:
    """Replace the characters that a terminal would act on, and the bytes that were not UTF-8."""
    return _UNPRINTABLE.sub("\ufffd", text)


def quoted(text: str) -> str:
    """Return the text in quotes, shortened to fit in an error message."""
    text = text.strip()
    return repr(text if len(text) <= 40 else text[:37] + "...")


def as_sentence(error: Exception) -> str:
    """Return an error's message as a sentence for a player. A file's name keeps its case."""
    text = str(error)
    starts_with_file = re.match(r"[^:;]*\.\w+: ", text) and not text.startswith("cannot ")
    return (text if starts_with_file else text[:1].upper() + text[1:]) + (
        "" if text.endswith("?") else "."
    )
