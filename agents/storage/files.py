"""The locations of users' files, and safe ways to write them.

Commands that must start quickly import this module, so it must not load Numba.
"""

import codecs
import contextlib
import csv
import os
import secrets
import shutil
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import platformdirs

from bjenv.checks import InputError

WEIGHTS_SUFFIX = ".safetensors"
ANY_RULES = "any"  # given in place of rules, it trains the multi-rule network

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def data_folder() -> Path:
    """Return the folder for saved play and trained agents."""
    home = os.environ.get("BJENV_HOME")
    return Path(os.path.expanduser(home)) if home else platformdirs.user_data_path("bjenv", False)


def shipped_file(name: str) -> Path:
    return Path(__file__).parents[1] / "weights" / f"{name}{WEIGHTS_SUFFIX}"


def latest_file() -> Path:
    """Return the weights file that training wrote last."""
    pointer = _latest_pointer()
    if pointer.exists():
        path = Path(os.fsdecode(pointer.read_bytes().rstrip(b"\r\n").replace(b"\0", b"")))
        if not path.is_file():
            raise InputError(f"the latest agent was written to {path}, and is no longer there")
        return path
    if found := list(pointer.parent.glob(f"*{WEIGHTS_SUFFIX}")):  # bjenv 0.1 wrote no pointer
        return max(found, key=lambda path: path.stat().st_mtime)
    raise InputError("there is no latest agent, as none has been trained yet")


def set_latest(path: Path) -> None:
    """Make this file the agent "latest". A failure only warns, as the weights are already saved."""
    try:
        write_atomically(_latest_pointer(), os.fsencode(path.resolve()))
    except OSError as error:
        warnings.warn(f"the agent 'latest' cannot be set to {path}: {error}", stacklevel=1)


def companion_file(path: Path, suffix: str) -> Path:
    """Return the path of the checkpoint, report or other file that goes with a weights file."""
    return path.with_name(path.name.removesuffix(WEIGHTS_SUFFIX) + suffix)


def check_writable(path: Path, size: int = 1 << 20) -> None:
    """Raise `InputError` now if a file of `size` bytes could not be written to this path later."""
    try:
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise InputError(f"cannot write {path}: it is read-only, or not an ordinary file")
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(path.parent, os.W_OK):
            raise InputError(f"cannot write {path}: its folder is read-only")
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
    """Write a file completely, or else leave the earlier one as it was."""
    with replacing(path) as file:
        file.write(content)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a new file, which takes the place of `path` if the block ends without an error."""
    target = path.resolve()  # a symbolic link is followed, not replaced
    temporary = target.with_name(f".{secrets.token_hex(6)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if temporary.exists():
            temporary.unlink()


@contextlib.contextmanager
def try_lock(path: Path) -> Iterator[bool]:
    """Lock a path, which need not exist yet, and yield whether the lock was free.

    The operating system releases the lock if the process is killed. A file system without locks
    is refused, as nothing else keeps two writers apart.
    """
    import filelock

    lock_file = path.with_name(f".{path.name}.lock")
    lock = filelock.FileLock(lock_file)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        yield False
        return
    except (OSError, NotImplementedError) as error:
        raise InputError(
            f"cannot lock a file in {path.parent} ({error}); "
            "choose a folder on a local disk, with BJENV_HOME or --out"
        ) from None
    try:
        yield True
    finally:
        with contextlib.suppress(OSError):  # Windows cannot delete an open file
            lock_file.unlink()
        lock.release()


def write_csv(path: Path, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a CSV file that a spreadsheet opens safely, atomically and in constant memory.

    Its byte-order mark makes Excel read it as UTF-8.
    """
    with replacing(path) as file:
        writer = csv.writer(codecs.getwriter("utf-8-sig")(file))
        writer.writerow(headings)
        writer.writerows(map(_escape_formula, row) for row in rows)


def _escape_formula(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + cell if isinstance(cell, str) and cell.startswith(_FORMULA_PREFIXES) else cell


def _latest_pointer() -> Path:
    return data_folder() / "agents" / "latest.txt"
