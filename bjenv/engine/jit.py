"""The decorators that compile functions with Numba, and the way to run them without it.

A *kernel* is a compiled function that Python calls. A function that kernels call is decorated with
`helper`, `inlined` or `not_inlined`, and runs as ordinary Python when Python calls it. With
`NUMBA_DISABLE_JIT=1`, kernels run as ordinary Python too, and deal the same cards.

Compiled code is kept in Numba's disk cache. That only saves time: if it cannot be read or written,
the kernel is compiled again.
"""

import contextlib
import functools
import hashlib
import logging
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core import event
from numba.extending import register_jitable
from numpy.typing import NDArray

Record: TypeAlias = Any  # one element of a structured array, with its fields as attributes
Array: TypeAlias = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])
_numba_config: Any = numba.config
IS_COMPILED = not _numba_config.DISABLE_JIT

# Kernels never allocate, so they can skip the reference counting of arrays (`_nrt`).
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},
}
_NO_REASSOCIATION = _OPTIONS | {"fastmath": {"contract", "nsz"}}
_COMPILE_LOCK = threading.Lock()
_MAX_UNCOMPILED_ROWS = 32
_MAX_UNUSED_SECONDS = 14 * 24 * 3600


def kernel(function: _Function) -> _Function:
    """Compile a small function that Python calls. It releases the GIL, and is cached on disk."""
    return cast(_Function, _Kernel(function, is_large=False))


def large_kernel(function: _Function) -> _Function:
    """Compile as `kernel` does, and log a notice if that is the first long wait in this process."""
    return cast(_Function, _Kernel(function, is_large=True))


def row_kernel(function: _Function) -> _Function:
    """Compile a loop over its first argument, whose item size must tell the types of all of them.

    The first few rows run as ordinary Python, so that a short script need not wait for the
    compiler. After that, calls skip Numba's dispatch, as with `specialize`.
    """
    compiled, rows = kernel(function), 0
    entry_points: dict[int, Callable[..., Any]] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal rows
        if (size := arguments[0].itemsize) not in entry_points:
            rows += len(arguments[0])
            if rows <= _MAX_UNCOMPILED_ROWS:
                return _run_uncompiled(function, arguments)
            entry_points[size] = specialize(compiled, *arguments)
        return entry_points[size](*arguments)

    return cast(_Function, call)


def specialize(compiled: _Function, *arguments: Any) -> _Function:
    """Return a kernel's entry point for the types of these arguments. It does not check types.

    Numba's usual dispatch on the types of many arrays takes longer than a step of the game.
    """
    if not IS_COMPILED:
        return compiled
    dispatcher = cast(_Kernel, compiled).dispatcher(arguments)
    return cast(_Function, dispatcher.get_overload(tuple(map(numba.typeof, arguments))))


def helper(function: _Function) -> _Function:
    """Let kernels call a function, which is inlined unless bounds are checked.

    Numba optimises the function twice: alone, for the process that compiles it, and within each
    kernel, for the cache. Its arithmetic is not reordered, so that both give the same last digit.
    """
    # The tests run with bounds checks, where inlining would double the time to compile.
    if _numba_config.BOUNDSCHECK:
        return not_inlined(function)
    return register_jitable(forceinline=True, **_NO_REASSOCIATION)(function)


def not_inlined(function: _Function) -> _Function:
    """Let kernels call a large function that has many callers, without inlining it.

    A `helper` is inlined wherever its caller is, and that many copies take minutes to compile.
    """
    return register_jitable(forceinline=False, **_NO_REASSOCIATION)(function)


def inlined(function: _Function) -> _Function:
    """Let kernels call a function on a hot path, and always inline it."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


@inlined
def as_int64(number: Any) -> int:
    """Widen a small stored integer. In a kernel, `int` would leave a byte as a byte."""
    return np.int64(number)  # type: ignore[return-value]


# A `range` for a loop whose iterations are independent. Without compilation it gives one slice in
# place of all the indexes, so that NumPy runs the loop.
elementwise: Any = range if IS_COMPILED else lambda size: [slice(size)]


def _run_uncompiled(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    with np.errstate(over="ignore"):  # the random number generator relies on overflow
        return function(*map(_with_attributes, arguments))


def _with_attributes(value: Any) -> Any:
    """Wrap a record, or an array of them, so that its fields are attributes, as in a kernel."""
    if isinstance(value, np.void):
        return _view_class(value.dtype)(value)
    if isinstance(value, np.ndarray) and value.dtype.names:
        return _RecordArrayView(value)
    return value.item() if isinstance(value, np.generic) else value


class _RecordView:
    """A record whose fields are attributes, for kernels that run as ordinary Python.

    `np.record` would not do. Its own attributes, such as `size`, hide fields, and arithmetic on its
    bytes overflows where Numba would widen them.
    """

    def __init__(self, record: np.void) -> None:
        self.record = record


@functools.cache
def _view_class(dtype: Any) -> type[_RecordView]:
    """Return a subclass of `_RecordView` with a property for each field of a structured type."""

    def field(name: str) -> property:
        def write(view: Any, value: Any) -> None:
            view.record[name] = value.record if isinstance(value, _RecordView) else value

        convert: Any = _with_attributes
        if not dtype[name].base.names:
            convert = np.asarray if dtype[name].shape else type(np.zeros((), dtype[name]).item())
        return property(lambda view: convert(view.record[name]), write)

    return type("RecordView", (_RecordView,), {name: field(name) for name in dtype.names})


class _RecordArrayView:
    """An array whose elements are `_RecordView`s."""

    def __init__(self, array: Array) -> None:
        self._array, self._view_class = array, _view_class(array.dtype)

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, index: Any) -> Any:
        item = self._array[index]
        return self._view_class(item) if isinstance(item, np.void) else _RecordArrayView(item)


class _Kernel:
    """A function that is compiled, or loaded from the cache, when it is first called.

    Numba's cache notices a change only in a kernel's own file, not in those of its callees. So the
    cache is put in a folder that is named after a hash of bjenv and the kernel's own package.
    """

    def __init__(self, function: Callable[..., Any], is_large: bool) -> None:
        functools.update_wrapper(self, function)
        self._function, self._is_large = function, is_large
        root = _numba_config.CACHE_DIR or platformdirs.user_cache_dir("bjenv", appauthor=False)
        self._root = Path(root, "bjenv-kernels")
        self._sources = _digest("bjenv") + _digest(function.__module__.partition(".")[0])
        self._dispatchers: dict[tuple[Any, ...], Any] = {}

    def __call__(self, *arguments: Any) -> Any:
        if not IS_COMPILED:
            return _run_uncompiled(self._function, arguments)
        return self.dispatcher(arguments)(*arguments)

    def dispatcher(self, arguments: tuple[Any, ...]) -> Any:
        """Return a Numba dispatcher that has been compiled for these arguments."""
        # A kernel is compiled for each set of arguments that are None, and each size of table.
        key = (getattr(arguments[0], "itemsize", 0), *[each is None for each in arguments])
        if key not in self._dispatchers:
            with _COMPILE_LOCK, event.install_listener("numba:compile", _Notice(self._is_large)):
                if key not in self._dispatchers:
                    self._dispatchers[key] = self._compile(tuple(map(numba.typeof, arguments)))
        return self._dispatchers[key]

    def _compile(self, signature: tuple[Any, ...]) -> Any:
        # Each signature has its own folder, because Numba can confuse the files of two signatures
        # that two processes save at the same moment.
        name = f"{self._function.__module__}.{self._function.__name__}"
        compiler = (sys.version, numba.__version__, _numba_config.BOUNDSCHECK)
        key = f"{name} {signature} {self._sources} {compiler}"
        folder = self._root / hashlib.sha256(key.encode()).hexdigest()[:20]
        with contextlib.suppress(OSError):
            os.utime(folder)  # marks it as in use, for `_prune`
        # Numba would run damaged machine code, so the folder holds a checksum of its files.
        checksum_file = folder / "sha256"
        try:
            is_cached = checksum_file.read_bytes() == _checksum(folder)
        except OSError:
            is_cached = False
        if not is_cached:
            shutil.rmtree(folder, ignore_errors=True)
            _prune(self._root)
        dispatcher = _new_dispatcher(self._function, folder)
        with contextlib.suppress(OSError):  # Numba keeps a kernel that it fails to save
            dispatcher.compile(signature)
            if dispatcher.stats.cache_misses:
                checksum_file.write_bytes(_checksum(folder))
        return dispatcher


def _prune(root: Path) -> None:
    """Delete the kernels that no checkout has loaded for a long time."""
    with contextlib.suppress(OSError):  # another process may be pruning too
        for folder in root.iterdir():
            if folder.stat().st_mtime < time.time() - _MAX_UNUSED_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)


def _checksum(cache_folder: Path) -> bytes:
    files = sorted(cache_folder.glob("*/*.nb[ci]"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).digest()


def _new_dispatcher(function: Callable[..., Any], cache_folder: Path) -> Any:
    """Return a Numba dispatcher that caches in this folder, or nowhere if it is not writable."""
    # Numba reads this setting once, as it makes the dispatcher.
    previous, _numba_config.CACHE_DIR = _numba_config.CACHE_DIR, str(cache_folder)
    try:
        dispatcher: Any = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
        # If it cannot write there, Numba picks another folder, whose name has no hash.
        if Path(dispatcher.stats.cache_path).is_relative_to(cache_folder):
            return dispatcher
    except RuntimeError:  # it found no writable folder at all
        pass
    finally:
        _numba_config.CACHE_DIR = previous
    return numba.njit(nogil=True, **_OPTIONS)(function)


class _Notice(event.Listener):
    """Logs a line when Numba first starts to compile a large kernel, and not when it loads one."""

    _was_logged = False

    def __init__(self, is_large: bool) -> None:
        self._is_large = is_large

    def on_start(self, _: Any) -> None:
        if self._is_large and not _Notice._was_logged:
            _Notice._was_logged = True
            message = (
                "Compiling for first use, which may take a minute. Later runs will start at once."
            )
            logging.getLogger("bjenv").warning(message)

    def on_end(self, _: Any) -> None:
        """Do nothing. `Listener` requires this method."""


@functools.cache
def _digest(package: str) -> str:
    """Hash a package's source files, leaving out editors' hidden ones."""
    files = sorted(Path(sys.modules[package].__path__[0]).rglob("[!.]*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
