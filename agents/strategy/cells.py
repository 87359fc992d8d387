"""The first stage of reading a chart: from a text file or a workbook to lines of cells."""

import csv
import functools
import io
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from bjenv import parsing
from bjenv.checks import InputError
from bjenv.toml_reader import MAX_FILE_BYTES, check_size

MAX_CHARTS = 8  # files in one chart, and sheets in one workbook
_MAX_LINE_LENGTH = 2000
_MAX_UNPACKED_MB = 1  # a workbook's XML is many times as long as the text in its cells
_FORMS = "save the chart as CSV, text or an .xlsx workbook, with rows such as 12,H,H,S,S,S,H,..."
_SEPARATORS = ("\t", "|", ";", ",", " ", "  ")  # the last is for columns whose cells have spaces
_LOOK_ALIKES = str.maketrans("\xa0，│┃║¹²³⁴⁵", " ,|||*****")  # a footnote must not become a digit
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = re.compile(  # "8-may", "5/8/2026", "2026-05-08"
    rf"(\d\d?)[-. ]+({'|'.join(_MONTHS)})|({'|'.join(_MONTHS)})[- ](\d\d?)"
    r"|(\d\d?)[/.](\d\d?)[/.](?:20)?[2-9]\d|20\d\d-(\d\d)-(\d\d)(?: 00:00:00)?"
)


class Line(NamedTuple):
    place: str  # such as "line 3", to begin an error
    text: str  # the whole line, for one that is not in a table
    splits: dict[str, list[str]]  # its cells, for each separator that its table may have


def read_sheets(content: bytes) -> dict[str, list[Line]]:
    """Return the lines that are not blank, by the title of their sheet. A text file has none."""
    check_size(content)
    if content.startswith((b"\xd0\xcf", b"%PDF", b"\x89PNG", b"\xff\xd8")):
        raise InputError(f"this kind of file is not read; {_FORMS}")
    if content.startswith(b"PK\3\4"):
        lines = list(_rows(content))
    else:
        texts = parsing.decode_text(content).splitlines()
        if re.match(r'\s*(\{|\[\s*[{["])', "".join(texts)):
            raise InputError(f"a JSON chart is not read; {_FORMS}")
        lines = [("", f"line {number}", text) for number, text in enumerate(texts, 1)]
    sheets: dict[str, list[Line]] = {}
    for title, place, text in lines:
        if len(text.rstrip(",;\t ")) > _MAX_LINE_LENGTH:
            raise InputError(f"{place}: a line may have at most {_MAX_LINE_LENGTH:,} characters")
        if re.search(r"\w", text):
            sheets.setdefault(title, []).append(_line(place, text[: 2 * _MAX_LINE_LENGTH]))
    return sheets


def _rows(content: bytes) -> Iterator[tuple[str, str, str]]:
    """Yield the title, the place and the tab-separated cells of each row of the visible sheets."""
    import zipfile  # these two are slow to import

    import openpyxl

    size = 0
    try:
        parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(part.file_size for part in parts) > _MAX_UNPACKED_MB << 20:
            raise InputError(f"a workbook may unpack to at most {_MAX_UNPACKED_MB} MB")
        with warnings.catch_warnings(action="ignore"):  # they are about styles
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        if len(book.worksheets) > MAX_CHARTS:
            raise InputError(f"a workbook may have at most {MAX_CHARTS} sheets")
        for sheet in (each for each in book.worksheets if each.sheet_state == "visible"):
            sheet.reset_dimensions()  # the stated size may be wrong
            for number, row in enumerate(sheet.values, 1):
                cells = (re.sub(r'[\s"]', " ", "" if each is None else str(each)) for each in row)
                text = "\t".join(cells)
                size += max(len(text.rstrip("\t")), len(row) // 10) + 1  # empty cells take time too
                if size > MAX_FILE_BYTES:
                    raise InputError(f"its cells may hold at most {MAX_FILE_BYTES >> 10} kB")
                yield sheet.title, f"sheet {parsing.quoted(sheet.title)}, row {number}", f"{text}\t"
    except InputError:
        raise
    except Exception:  # openpyxl has no one error for a damaged file
        raise InputError(f"it is not a whole .xlsx workbook; {_FORMS}") from None


def _line(place: str, text: str) -> Line:
    text = parsing.straighten_quotes(re.sub(r"\x1b\[[\d;]*m", "", text)).translate(_LOOK_ALIKES)
    text = re.sub(r"\*\*(\w[^*|]*)\*\*|(?<=\w) +# [^|]*$", r"\1", text)  # bold, and a comment
    splits = {}
    for separator in filter(text.__contains__, _SEPARATORS):
        fields = [field for field in text.split(separator) if field.strip()]
        if separator.strip(" "):
            fields = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
            filled = [field for field in fields if field.strip()]
            if len(filled) == 1 and filled[0] != text:  # a sheet may keep a whole line in one cell
                return _line(place, filled[0])
        splits[separator] = list(map(_cell, fields))
    text = re.sub(r"[\t;|][\s;|]*", ",", re.sub('["`]', "", text))
    return Line(place, parsing.normalize(text).strip(", "), splits)


@functools.lru_cache(maxsize=1024)
def _cell(field: str) -> str:
    """Return a cell's text in lower case, without what Markdown or a spreadsheet has added."""
    text = re.sub(r"^([*_`]+)([^*`]+)\1$", r"\2", parsing.normalize(field).strip("'"))
    if match := _DATE.fullmatch(text):  # a spreadsheet takes a range such as 5-8 for a date
        numbers = (_MONTHS.index(n) + 1 if n in _MONTHS else int(n) for n in match.groups() if n)
        return "-".join(map(str, sorted(numbers)))
    return re.sub(r"^(?:unnamed|column|field)\W*\d+$|(?<=\d\d)[.,]00?$|(?<=\d)\.00?$", "", text)
