"""Where users' files go, and writing them so that a failure never destroys an earlier one."""

import os
import secrets
import shutil
import tempfile
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    home = os.environ.get("BJENV_HOME")
    return Path(home).expanduser() if home else platformdirs.user_data_path("bjenv", False)


def check_writable(path: Path, size: int = 1 << 20) -> None:
    """Raise now if a file of this size could not be written here later."""
    try:
        if path.is_dir():
            raise ValueError(f"cannot write {path}: it is a folder")
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise ValueError(f"cannot write {path}: it is read-only, or not an ordinary file")
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
        free = shutil.disk_usage(path.parent).free
    except FileExistsError:
        raise ValueError(f"cannot write {path}: {path.parent} is not a folder") from None
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from None
    if free < size:
        raise ValueError(
            f"cannot write {path}: the disk has {free / 1e6:.1f} MB free, "
            f"and {size / 1e6:.1f} MB are needed"
        )


def write_atomically(path: Path, content: bytes) -> None:
    target = path.resolve()  # through a link, so that the link stays one
    draft = target.with_name(f".{secrets.token_hex(6)}.part")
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
