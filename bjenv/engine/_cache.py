"""The disk cache of compiled kernels. It only saves time: any trouble with it means compiling."""

import ast
import contextlib
import functools
import hashlib
import os
import pickle
import secrets
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, compiler, serialize

_DIGEST_BYTES = hashlib.sha256().digest_size
_config: Any = numba.config


def keep_on_disk(compiled: Any, function: Callable[..., Any]) -> None:
    """Give a Numba function a cache, in a folder named after all the sources that it rests on.

    Numba's own cache notices a change only in a kernel's own file, not in those of its callees.
    """
    root = _config.CACHE_DIR or platformdirs.user_cache_dir("bjenv", appauthor=False)
    compiled._cache = _KernelCache(function, Path(root, _sources_digest(function.__module__)))


class _KernelCache(caching.NullCache):
    """One file for each signature: a checksum, then the pickled machine code."""

    def __init__(self, function: Callable[..., Any], folder: Path) -> None:
        self._name, self._folder = function.__name__, folder

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        try:
            content = self._path(sig, target_context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, code = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
        if hashlib.sha256(code).digest() != checksum:
            return None
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(code))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        path, code = self._path(sig, cres.codegen), serialize.dumps(cres._reduce())
        draft = path.with_suffix(f".{secrets.token_hex(6)}")
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(hashlib.sha256(code).digest() + code)
            os.replace(draft, path)
        except OSError:
            with contextlib.suppress(OSError):
                draft.unlink()

    def _path(self, sig: Any, codegen: Any) -> Path:
        key = f"{sig} {codegen.magic_tuple()}"  # the argument types and the processor
        return self._folder / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"


@functools.cache
def _sources_digest(module: str) -> str:
    """Of a module, and of all that it imports, however indirectly, from its package and bjenv."""
    packages = {"bjenv", module.partition(".")[0]}
    found, todo = set(), [module]
    while todo:
        name = todo.pop()
        if name not in found and name in sys.modules and name.partition(".")[0] in packages:
            found.add(name)
            todo += _imports(name)
    tools = f"{module} {sys.version} {numba.__version__} {_config.BOUNDSCHECK}"
    return hashlib.sha256(b"".join([tools.encode(), *map(_source, sorted(found))])).hexdigest()[:16]


@functools.cache
def _source(module: str) -> bytes:
    return Path(sys.modules[module].__file__ or "").read_bytes()


@functools.cache
def _imports(module: str) -> list[str]:
    """Every name that may be a module which this one imports. Ruff bans relative imports."""
    names = []
    for statement in ast.parse(_source(module)).body:
        if isinstance(statement, ast.Import):
            names += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and statement.module:
            names.append(statement.module)
            names += [f"{statement.module}.{alias.name}" for alias in statement.names]
    return names
