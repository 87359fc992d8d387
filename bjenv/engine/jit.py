"""The decorators that compile kernels with Numba.

The disk cache of compiled kernels. It only saves time: any trouble with it means compiling.
"""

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
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
import platformdirs
from llvmlite import ir
from numba.core import caching, cgutils, compiler, serialize
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

Record: TypeAlias = Any  # one element of a structured array, with its fields as attributes
Array: TypeAlias = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])
_config: Any = numba.config

# Kernels never allocate, so they can do without reference counts on every array they touch.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},
}
_IN_ORDER = _OPTIONS | {"fastmath": {"contract", "nsz"}}


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    _attach_cache(compiled, function)
    return cast(_Function, compiled)


def specialize(compiled: _Function, *arguments: Any) -> _Function:
    """A kernel for just these types of arguments, which it then does not check.

    Finding the types of many arrays takes longer than a step of the game.
    """
    dispatcher: Any = compiled
    return cast(_Function, dispatcher.compile(tuple(map(numba.typeof, arguments))))


def helper(function: _Function) -> _Function:
    """Let kernels call a function. Called from Python, it stays plain Python.

    Numba optimises it twice: alone, for the process that compiles it, and within each kernel,
    for the cache. Its arithmetic keeps its order, so that both give the same last digit.
    """
    if _config.BOUNDSCHECK:  # as in the tests, where inlining would double the time to compile
        return not_inlined(function)
    return register_jitable(**_IN_ORDER)(function)


def not_inlined(function: _Function) -> _Function:
    """A large helper with many callers.

    A plain helper is inlined wherever its caller is, and so many copies take minutes to compile.
    """
    return register_jitable(forceinline=False, **_IN_ORDER)(function)


def inlined(function: _Function) -> _Function:
    """A helper on a hot path, always compiled into its caller."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


@inlined
def as_int64(number: Any) -> int:
    """A small stored integer as a full one. In a kernel, `int` would leave it a byte."""
    return np.int64(number)  # type: ignore[return-value]


def _prefetch(context: Any, record: Any, offset: Any) -> Any:
    """Ask the processor to fetch the memory at a byte offset into a record. It changes nothing."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.gep(builder.bitcast(arguments[0], cgutils.voidptr_t), [arguments[1]])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data

    return numba.void(record, numba.int64), emit


prefetch = cast(Callable[[Record, int], None], intrinsic(_prefetch))


_DIGEST_BYTES = hashlib.sha256().digest_size
_numba_config: Any = numba.config


def _attach_cache(compiled: Any, function: Callable[..., Any]) -> None:
    """Give a Numba function a cache, in a folder named after all the sources that it rests on.

    Numba's own cache notices a change only in a kernel's own file, not in those of its callees.
    """
    root = _numba_config.CACHE_DIR or platformdirs.user_cache_dir("bjenv", appauthor=False)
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
    tools = f"{module} {sys.version} {numba.__version__} {_numba_config.BOUNDSCHECK}"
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
