"""The container of weights and checkpoints: safetensors, with the header of docs/formats.md."""

import hashlib
import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from agents.storage.files import write_atomically
from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array

MAX_BYTES = 64 << 20
_MAX_HEADER_BYTES = 1 << 20  # parsing JSON can take thirty times its size in memory
_PREFIX_BYTES = 9  # a safetensors file begins with an 8-byte length and the "{" of its JSON


def write_archive(
    path: Path, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Array]
) -> None:
    """Write an archive atomically. `kind` is "weights" or "checkpoint"."""
    fields = {"format": kind, "version": version, **header}
    tensors = {name: np.array(array, order="C") for name, array in arrays.items()}
    text = json.dumps(fields | {"checksum": _checksum(fields, tensors)})
    content = safetensors.numpy.save(tensors, {"bjenv": text})
    if len(content) > MAX_BYTES:
        raise InputError(f"a {kind} file may hold at most {MAX_BYTES >> 20} MB")
    if _header_bytes(content) > _MAX_HEADER_BYTES:
        raise InputError(f"a {kind} file's header may have at most {_MAX_HEADER_BYTES >> 20} MB")
    write_atomically(path, content)


def is_archive(path: Path) -> bool:
    """Return whether a file exists and begins as an archive does."""
    if not os.path.isfile(path):
        return False
    with path.open("rb") as file:
        prefix = file.read(_PREFIX_BYTES)
    return prefix[8:] == b"{" and _header_bytes(prefix) <= MAX_BYTES


def check_replaceable(path: Path, kind: str) -> None:
    """Refuse a path that holds anything but an archive of this kind, or an empty file."""
    if path.is_file() and path.stat().st_size:
        try:
            read_archive(path, kind, sys.maxsize)
        except InputError as error:
            message = f"{path} would be replaced, but it is not a whole bjenv {kind} file"
            raise InputError(f"{message}; choose another name, or delete it") from error


def read_archive(
    path: Path, kind: str, max_version: int
) -> tuple[dict[str, Any], dict[str, Array]]:
    _check_file(path, kind)
    try:
        with safetensors.safe_open(path, "numpy") as archive:
            header = json.loads((archive.metadata() or {}).get("bjenv", "{}"))
            _check_format(path, header, kind, max_version)
            arrays = {name: archive.get_tensor(name) for name in archive.keys()}  # noqa: SIM118
    except InputError:
        raise
    # `json` raises a plain ValueError for a number with thousands of digits.
    except (safetensors.SafetensorError, ValueError, TypeError, RecursionError):
        raise InputError(f"{path} is truncated or damaged") from None
    # The files of bjenv 0.1 have no checksum.
    if "checksum" in header and header.pop("checksum") != _checksum(header, arrays):
        raise InputError(f"{path} is damaged: its contents do not match its checksum")
    return header, arrays


def _check_file(path: Path, kind: str) -> None:
    """Refuse what is plainly not an archive, with a better message than safetensors would give."""
    if not path.is_file():
        raise InputError(f"{path} is not a file" if path.exists() else f"no such file: {path}")
    size = path.stat().st_size
    if size > MAX_BYTES:
        raise InputError(
            f"{path} has {size >> 20:,} MB; a {kind} file has at most {MAX_BYTES >> 20}"
        )
    with path.open("rb") as file:
        prefix = file.read(_PREFIX_BYTES)
    if prefix.startswith(b"PK"):
        raise InputError(
            f"{path} is a zip file, not a {kind} file. Stable-Baselines3's files hold pickles: "
            "if you trust this one, load it in Python and pass it to agents.export"
        )
    if len(prefix) < _PREFIX_BYTES or not prefix.endswith(b"{"):
        raise InputError(f"{path} is not a bjenv {kind} file" + ("" if size else ": it is empty"))
    if _MAX_HEADER_BYTES < _header_bytes(prefix) <= size:
        raise InputError(
            f"{path} has a header of {_header_bytes(prefix) / 2**20:,.1f} MB; "
            f"a {kind} file's has at most {_MAX_HEADER_BYTES >> 20}"
        )


def _header_bytes(content: bytes) -> int:
    return int.from_bytes(content[:8], "little")


def _check_format(path: Path, header: Any, kind: str, max_version: int) -> None:
    found = header.get("format") if isinstance(header, dict) else None
    if found != kind:
        hint = f": it is a {found}" if found == "checkpoint" else ""
        raise InputError(f"{path} is not a bjenv {kind} file{hint}")
    if header.get("version") > max_version:
        raise InputError(
            f"{path} has format version {checks.short_repr(header['version'])}, and this bjenv "
            f"reads up to {max_version}; upgrade bjenv"
        )


def _checksum(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256(json.dumps(header).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
