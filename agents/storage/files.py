"""Where users' files go, and writing them so that a failure never destroys an earlier one.

Where weights files are.

Tables as files that spreadsheets open safely.
"""

import contextlib
import csv
import hashlib
import io
import itertools
import os
import secrets
import shutil
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import platformdirs

from bjenv.checks import InputError
from bjenv.game.rules import Rules

WEIGHTS_SUFFIX = ".safetensors"


def data_folder() -> Path:
    home = os.environ.get("BJENV_HOME")
    return Path(home).expanduser() if home else platformdirs.user_data_path("bjenv", False)


def check_writable(path: Path, size: int = 1 << 20) -> None:
    """Raise now if a file of this size could not be written here later."""
    try:
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise InputError(f"cannot write {path}: it is read-only, or not an ordinary file")
        path.parent.mkdir(parents=True, exist_ok=True)
        # On Windows, `tempfile` would try a denied folder again and again.
        (probe := _draft_for(path)).touch(exist_ok=False)
        probe.unlink()
        free = shutil.disk_usage(path.parent).free
    except FileExistsError:
        raise InputError(f"cannot write {path}: {path.parent} is not a folder") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    if free < size:
        raise InputError(
            f"cannot write {path}: the disk has {free / 1e6:.1f} MB free, "
            f"and {size / 1e6:.1f} MB are needed"
        )


def write_atomically(path: Path, content: bytes) -> None:
    target = path.resolve()  # through a link, so that the link stays one
    draft = _draft_for(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if draft.exists():
            draft.unlink()


@contextlib.contextmanager
def try_lock(path: Path) -> Iterator[bool]:
    """Keep other runs from a file that is yet to be written. Yields False if one has it already.

    The system lifts the claim of a process that is killed.
    """
    import filelock

    marker = path.with_name(f".{path.name}.lock")
    lock = filelock.FileLock(marker)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        yield False
        return
    try:
        yield True
    finally:
        with contextlib.suppress(OSError):  # Windows keeps an open file
            marker.unlink()
        lock.release()


def _draft_for(path: Path) -> Path:
    return path.with_name(f".{secrets.token_hex(6)}.part")


ANY_RULES = "any"  # in place of rules, for a run that learns them all
_SHIPPED = Path(__file__).parents[1] / "weights"


def shipped_file(name: str) -> Path:
    return _SHIPPED / f"{name}{WEIGHTS_SUFFIX}"


def set_latest(path: Path) -> None:
    try:
        write_atomically(_latest_note(), os.fsencode(path.resolve()))
    except OSError as error:  # the weights themselves are safe
        warnings.warn(f"the agent 'latest' cannot be set to {path}: {error}", stacklevel=1)


def latest_file() -> Path:
    """The weights that training wrote last."""
    if (note := _latest_note()).exists():
        path = Path(os.fsdecode(note.read_bytes().rstrip(b"\r\n").replace(b"\0", b"")))
        if not path.is_file():
            raise InputError(f"the latest agent was written to {path}, and is no longer there")
        return path
    if found := list(note.parent.glob(f"*{WEIGHTS_SUFFIX}")):  # bjenv 0.1 kept no note
        return max(found, key=lambda path: path.stat().st_mtime)
    raise InputError("there is no latest agent, as none has been trained yet")


def existing_files(name: str, rules: Rules | str, suffix: str = WEIGHTS_SUFFIX) -> list[Path]:
    """What training has written for this agent and table in the data folder, latest first."""
    stem = _stem(name, rules)
    return sorted(stem.parent.glob(f"{stem.name}*{suffix}"), key=lambda path: -path.stat().st_mtime)


def default_files(name: str, rules: Rules | str) -> Iterator[Path]:
    """The names that training tries in turn."""
    stem = _stem(name, rules)
    yield Path(f"{stem}{WEIGHTS_SUFFIX}")
    for number in itertools.count(2):
        yield Path(f"{stem}-{number}{WEIGHTS_SUFFIX}")


def companion_file(path: Path, suffix: str) -> Path:
    """The checkpoint, report or other file that goes with a weights file."""
    return path.with_name(path.name.removesuffix(WEIGHTS_SUFFIX) + suffix)


def _stem(name: str, rules: Rules | str) -> Path:
    preset = rules if isinstance(rules, str) else rules.preset
    label = preset or hashlib.sha256(str(rules).encode()).hexdigest()[:8]
    return data_folder() / "agents" / f"{name}-{label}"


def _latest_note() -> Path:
    return data_folder() / "agents" / "latest.txt"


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
