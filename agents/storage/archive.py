"""The file format that weights and checkpoints share, and the learning curve stored in both.

An archive is a safetensors file: named arrays, with a versioned JSON header that includes a
checksum. Reading one never unpickles anything.
"""

import hashlib
import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from pydantic_core import core_schema

from agents.storage.files import write_atomically
from agents.storage.schema import converted
from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array

_MAX_BYTES = 64 << 20
_MAX_HEADER_BYTES = 1 << 20  # parsing JSON can take thirty times its size in memory
_PREFIX_BYTES = 9  # a safetensors file begins with an 8-byte length and the "{" of its JSON


@dataclass(frozen=True)
class CurvePoint:
    """One point of a learning curve: the policy's return during one stage of training.

    Attributes:
        rounds: The number of rounds played by the end of the stage.
        mean: The mean return of a round, for a flat bet of one unit.
        stderr: The standard error of that mean, treating the stage's samples as independent.
    """

    rounds: int
    mean: float
    stderr: float


_NUMBER = core_schema.float_schema(strict=True, ge=-math.inf)  # the bound rules out NaN
_CURVE_POINT = core_schema.tuple_schema(
    [
        core_schema.chain_schema([_NUMBER, core_schema.int_schema(ge=1)]),  # rounds
        _NUMBER,  # mean
        core_schema.float_schema(strict=True, ge=0, allow_inf_nan=False),  # stderr
    ]
)
CURVE_SCHEMA = converted(
    lambda points: tuple(CurvePoint(*point) for point in points),
    core_schema.chain_schema([converted(list), core_schema.list_schema(_CURVE_POINT)]),
)


def curve_to_json(curve: tuple[CurvePoint, ...]) -> list[list[float]]:
    """Return a curve in the form that `CURVE_SCHEMA` reads."""
    return [[point.rounds, point.mean, point.stderr] for point in curve]


def write_archive(
    path: Path, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Array]
) -> None:
    """Write an archive atomically. `kind` is "weights" or "checkpoint"."""
    fields = {"format": kind, "version": version, **header}
    tensors = {name: np.array(array, order="C") for name, array in arrays.items()}
    text = json.dumps(fields | {"checksum": _checksum(fields, tensors)})
    content = safetensors.numpy.save(tensors, {"bjenv": text})
    if len(content) > _MAX_BYTES:
        raise InputError(f"a {kind} file may hold at most {_MAX_BYTES >> 20} MB")
    if _header_bytes(content) > _MAX_HEADER_BYTES:
        raise InputError(f"a {kind} file's header may have at most {_MAX_HEADER_BYTES >> 20} MB")
    write_atomically(path, content)


def is_archive(path: Path) -> bool:
    """Return whether a file exists and begins as an archive does."""
    if not os.path.isfile(path):
        return False
    with path.open("rb") as file:
        prefix = file.read(_PREFIX_BYTES)
    return prefix[8:] == b"{" and _header_bytes(prefix) <= _MAX_BYTES


def read_archive(
    path: Path, kind: str, max_version: int
) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return an archive's header and arrays.

    Raises:
        InputError: If the file is missing, damaged, of another kind or of a newer version.
    """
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
    if "checksum" in header:  # the files of bjenv 0.1 have none
        stored_checksum = header.pop("checksum")
        if stored_checksum != _checksum(header, arrays):
            raise InputError(f"{path} is damaged: its contents do not match its checksum")
    return header, arrays


def _check_file(path: Path, kind: str) -> None:
    """Refuse what is plainly not an archive, with a better message than safetensors would give."""
    if not path.is_file():
        raise InputError(f"{path} is not a file" if path.exists() else f"no such file: {path}")
    size = path.stat().st_size
    if size > _MAX_BYTES:
        raise InputError(
            f"{path} has {size >> 20:,} MB; a {kind} file has at most {_MAX_BYTES >> 20}"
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
