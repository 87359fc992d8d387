"""The `bjenv` command.

`arguments` parses the command line. Each command is a module of the same name, whose `run` takes
the parsed arguments and returns the exit status. Only that module is imported, to start quickly.
"""

import functools
import importlib
import os
import sys
import warnings
from collections.abc import Sequence

# Exit statuses. A bug is not caught, so it ends with a traceback and status 1.
_BAD_INPUT = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. `argv` defaults to the process's arguments."""
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # A reader such as `head` closed the pipe. Without this, the flush at exit would fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ImportError as error:
        return _fail(f"{error}; in the bjenv checkout, run: pip install .")


def _run(argv: Sequence[str]) -> int:
    # Our matrices are small, and idle BLAS threads would spin on the cores that the kernels need.
    # NumPy reads this variable when it loads, so the imports come after it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from bjapp.cli import arguments
    from bjapp.terminal import console
    from bjenv.checks import InputError, MissingExtraError

    console.prepare_streams()
    try:
        args = arguments.parse(argv)
        command = importlib.import_module(f"bjapp.cli.{args.command}")
        note_once = functools.cache(console.note)  # a command may load a file several times
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note_once(f"Note: {message}")
            status: int = command.run(args)
    except (InputError, MissingExtraError) as error:
        return _fail(str(error))
    sys.stdout.flush()
    return status


def _fail(message: str) -> int:
    printable = "".join(char if char.isprintable() else " " for char in message)
    print(f"bjenv: {printable}", file=sys.stderr)
    return _BAD_INPUT
