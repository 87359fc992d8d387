"""Named arrays with a versioned JSON header, in a safetensors file. No pickle is involved.

A run's learning curve, which its checkpoint and its weights keep.
"""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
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


def write_archive(
    path: Path, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Array]
) -> None:
    fields = {"format": kind, "version": version, **header}
    tensors = {name: np.array(array, order="C") for name, array in arrays.items()}
    text = json.dumps(fields | {"checksum": _checksum(fields, tensors)})
    content = safetensors.numpy.save(tensors, {"bjenv": text})
    if len(content) > MAX_BYTES:
        raise InputError(f"a {kind} file may hold at most {MAX_BYTES >> 20} MB")
    write_atomically(path, content)


def read_archive(path: Path, kind: str, version: int) -> tuple[dict[str, Any], dict[str, Array]]:
    if not path.is_file():
        raise InputError(f"{path} is not a file" if path.exists() else f"no such file: {path}")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(
            f"{path} has {size >> 20:,} MB; a {kind} file has at most {MAX_BYTES >> 20}"
        )
    with path.open("rb") as file:
        start = file.read(9)
    if start.startswith(b"PK"):
        raise InputError(
            f"{path} is a zip file, not a {kind} file. Stable-Baselines3's files hold pickles: "
            "if you trust this one, load it in Python and pass it to agents.export"
        )
    if not start.endswith(b"{") or len(start) < 9:
        raise InputError(f"{path} is not a bjenv {kind} file" + ("" if size else ": it is empty"))
    try:
        with safetensors.safe_open(path, "numpy") as archive:
            header = json.loads((archive.metadata() or {}).get("bjenv", "{}"))
            _check_header(path, header, kind, version)
            arrays = {name: archive.get_tensor(name) for name in archive.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, json.JSONDecodeError, TypeError, RecursionError):
        raise InputError(f"{path} is truncated or damaged") from None
    # The first release wrote none.
    if "checksum" in header and header.pop("checksum") != _checksum(header, arrays):
        raise InputError(f"{path} is damaged: its contents do not match its checksum")
    return header, arrays


def _checksum(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256(json.dumps(header).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def _check_header(path: Path, header: Any, kind: str, version: int) -> None:
    found = header.get("format") if isinstance(header, dict) else None
    if found != kind:
        other = f": it is a {found}" if found == "checkpoint" else ""
        raise InputError(f"{path} is not a bjenv {kind} file{other}")
    if header.get("version") > version:
        raise InputError(
            f"{path} has format version {header['version']}, and this bjenv reads up to "
            f"{version}; upgrade bjenv"
        )


@dataclass(frozen=True)
class CurvePoint:
    """The flat-bet return of the policy as it was during one stage of training."""

    rounds: int  # played by the end of the stage
    mean: float
    stderr: float


def curve_to_json(curve: tuple[CurvePoint, ...]) -> list[list[float]]:
    return [[point.rounds, point.mean, point.stderr] for point in curve]


def curve_from_json(points: Any) -> tuple[CurvePoint, ...]:
    return tuple(_point(*point) for point in points)


def _point(rounds: Any, mean: Any, stderr: Any) -> CurvePoint:
    if not (checks.is_number(mean) and checks.is_number(stderr) and 0 <= stderr < math.inf):
        raise InputError("its curve must hold numbers")
    return CurvePoint(checks.integer("each stage's rounds", rounds, 1), mean, stderr)
