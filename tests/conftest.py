import os

# Kernels check no index unless told to. The commands that the tests start inherit this.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import io
import signal

import pytest
from hypothesis import HealthCheck, settings

# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("BJENV_HOME", str(tmp_path / "home"))
    for name in ("LC_ALL", "NO_COLOR", "FORCE_COLOR", "COLUMNS", "LINES"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"


@pytest.fixture
def bjenv(capsys, monkeypatch):
    """Run a command in this process. Returns its output, or for a refusal its one line."""
    from bjapp.cli import main

    def run(*words, keys="", status=0):
        monkeypatch.setattr("sys.stdin", io.StringIO(keys))
        assert main([str(word) for word in words]) == status, capsys.readouterr().err
        out, err = capsys.readouterr()
        if status != 2:
            return out
        (line,) = (line for line in err.splitlines() if not line.startswith("Compiling"))
        return line

    return run
