"""The user's own Python object, from `FILE.py:NAME` or `MODULE:NAME`. This runs their code."""

import contextlib
import functools
import importlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from bjenv import checks
from bjenv.checks import InputError

_DOTTED = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_REFERENCE = re.compile(rf"(.+\.py|{_DOTTED}):({_DOTTED})")


def names_an_object(text: str) -> bool:
    if text.endswith(".py"):
        raise InputError(f"say which object in {text} is the agent, as in {text}:policy")
    plain_file = os.path.isfile(text) or text.endswith(".safetensors")
    return not plain_file and bool(_REFERENCE.fullmatch(text))


def imported(reference: str) -> tuple[str, Any]:
    """The object's name, and the object."""
    source, _, name = reference.rpartition(":")
    try:
        if source.endswith(".py"):
            path = Path(source).expanduser().resolve()
            if not path.is_file():
                raise InputError(f"no such file: {source}")
            found: Any = _run_file(path, path.read_bytes())
        else:
            with _looking_in(Path.cwd()):
                found = importlib.import_module(source)
    except ImportError as error:
        raise InputError(f"cannot import {source}: {error}") from error
    except SyntaxError as error:
        raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}") from error
    for part in name.split("."):
        if not hasattr(found, part):
            raise InputError(f"{source} has no {name!r}{checks.did_you_mean(part, dir(found))}")
        found = getattr(found, part)
    return name, found


@functools.lru_cache(maxsize=32)
def _run_file(path: Path, content: bytes) -> ModuleType:
    """Once for each content, as the file may load a large model."""
    module = ModuleType(f"{path.stem}_as_agent")
    module.__file__ = str(path)
    # Dataclasses look their module up. Once it is gone again, Dask sends its functions whole.
    sys.modules[module.__name__] = module
    try:
        with _looking_in(path.parent):
            exec(compile(content, path, "exec"), vars(module))
    finally:
        del sys.modules[module.__name__]
    return module


@contextlib.contextmanager
def _looking_in(folder: Path) -> Iterator[None]:
    """As Python does for a script's neighbours."""
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
