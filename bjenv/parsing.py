"""Reading what people type: amounts, shares, yes and no, and the text of their files."""

import codecs
import re
import unicodedata
from decimal import Decimal

from bjenv.checks import InputError

_SCALES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "bn": 10**9, "g": 10**9}
_NUMBER = re.compile(
    r"(?P<sign>[+-]?)[$€£]? ?"
    r"(?P<whole>[1-9]\d{0,2}(?P<mark>[,_ '])\d{3}(?:(?P=mark)\d{3})*|\d*)"
    r"(?P<rest>(?:\.\d*)?(?:e[+-]?\d{1,2})?) ?(?P<scale>k|m|bn?|g|) ?(?:[$€£]|chips?)?",
    re.ASCII,
)
YES, NO = ("true", "yes", "y", "on", "1"), ("false", "no", "n", "off", "0")


def normalize(text: str) -> str:
    """Lower case, with plain digits, dashes and single spaces."""
    plain = unicodedata.normalize("NFKC", text).replace("\ufeff", "").replace("\u200b", "")
    return " ".join(re.sub("[−–—‐‑]", "-", plain).replace("⁄", "/").lower().split())


def quoted(text: str) -> str:
    text = text.strip()
    return repr(text if len(text) <= 40 else text[:37] + "...")


def as_sentence(error: Exception) -> str:
    """An error as a line for a player."""
    text = str(error)
    return text[:1].upper() + text[1:] + ("" if text.endswith("?") else ".")


def number(text: str) -> Decimal:
    """Such as 25, $25, 1,000, 2.5k, 10M or 1e9."""
    if not (plain := normalize(text)):
        raise InputError("a number is needed")
    match = _NUMBER.fullmatch(plain) if len(plain) < 60 else None
    if not match or not re.match(r"\.?\d", match["whole"] + match["rest"]):
        if re.fullmatch(r"\D?\d[\d.]*,[\d,]+", plain):
            raise InputError(
                f"{quoted(text)} is ambiguous: write decimals with a point, and thousands as 1,000"
            )
        raise InputError(f"{quoted(text)} is not a number")
    digits = re.sub(r"\D", "", match["whole"])
    return Decimal(match["sign"] + digits + match["rest"]) * _SCALES[match["scale"]]


def amount(text: str) -> Decimal:
    """A number of chips or rounds, where three decimals could as well be thousands."""
    if re.fullmatch(r"\D? ?[1-9]\d{0,2}(\.\d{3})+ ?[$€£]?", normalize(text)):
        raise InputError(f"{quoted(text)} is ambiguous: write thousands as 1,000 or 1000")
    return number(text)


def integer(text: str) -> int:
    value = amount(text)
    if value != int(value):
        raise InputError(f"{quoted(text)} is not a whole number")
    return int(value)


def ratio(text: str) -> float:
    """Such as 0.75, 0,75, 75%, 3/4, 3:2 or 3 to 2."""
    plain = re.sub(r"(?<=\d),(?=\d{1,2}(?!\d))|(?<=^0),", ".", normalize(text))
    if "," in plain:
        raise InputError(f"{quoted(text)} is ambiguous: write decimals with a point")
    if plain.endswith("%"):
        return float(number(plain[:-1]) / 100)
    top, *bottom = re.split(r"[:/]|-?to-?", plain, maxsplit=1)
    try:
        return float(number(top) / (number(bottom[0]) if bottom else 1))
    except ArithmeticError:
        raise InputError(f"{quoted(text)} divides by zero") from None


def numbers(text: str) -> list[float]:
    """Such as "128,64", "3e-3 0" or "0.5 to 0.1"."""
    if re.search(r"\d,0\d", normalize(text)):
        raise InputError(
            f"{quoted(text)} is ambiguous: write decimals with a point, and 1024 plain"
        )
    return [ratio(word) for word in re.split(r" to |[,; ]+", normalize(text).strip(",; "))]


def yes_or_no(text: str) -> bool:
    if normalize(text) not in YES + NO:
        raise InputError(f"expected yes or no, not {quoted(text)}" if text else "type y or n")
    return normalize(text) in YES


def decode_text(content: bytes) -> str:
    """A file's text, as editors and spreadsheets save it, with plain line ends."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = content.decode("utf-16", "replace")
    else:
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = content.decode("cp1252", "replace")
    if "\0" in text:
        raise InputError("this is not a text file; save it as UTF-8")
    return "\n".join(text.rstrip("\x1a").splitlines())


def straighten_quotes(text: str) -> str:
    return re.sub("[‘’]", "'", re.sub("[“”„]", '"', text))
