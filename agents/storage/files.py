"""Where users' files go, and writing them so that a failure never destroys an earlier one."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from bjenv.checks import InputError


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
def claim(path: Path) -> Iterator[bool]:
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
