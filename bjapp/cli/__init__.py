"""The `bjenv` command: its flags, and a module for each command.

The `bjenv` command.

Exit statuses. A fault of ours ends in a traceback, and so in 1.
"""

import importlib
import os
import sys
import warnings
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # the reader has left, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        return _refuse(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ImportError as error:
        return _refuse(f"{error}; in the bjenv checkout, run: pip install .")


def _run(argv: Sequence[str]) -> int:
    # Our matrices are small, and idle BLAS threads would spin on the cores that the kernels need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from bjapp.cli import arguments
    from bjapp.terminal import console
    from bjenv.checks import InputError, MissingExtraError

    console.prepare_streams()
    try:
        parsed = arguments.parse(argv)
        command = importlib.import_module(f"bjapp.cli.{parsed.command}")
        with warnings.catch_warnings(), console.compile_notice():
            warnings.showwarning = lambda message, *_, **__: console.note(f"Note: {message}")
            status: int = command.run(parsed)
    except (InputError, MissingExtraError) as error:
        return _refuse(str(error))
    sys.stdout.flush()
    return status


def _refuse(cause: str) -> int:
    printable = "".join(char if char.isprintable() else " " for char in cause)
    print(f"bjenv: {printable}", file=sys.stderr)
    return BAD_INPUT


BAD_INPUT, INTERRUPTED = 2, 130
