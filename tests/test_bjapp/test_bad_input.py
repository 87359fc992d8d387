"""Input past a limit is refused quickly in one line, and odd file names do no harm."""

import errno
import json
import os
import subprocess
import sys

import gymnasium as gym
import pytest
from support import ENV, ROOT

QUICK = ("--rounds", 2000, "--regret-shoes", 0)
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's names or limits")


def weights_with_header(header):
    text = json.dumps({"__metadata__": {"bjenv": header}}).encode()
    return len(text).to_bytes(8, "little") + text


@needs_linux
@pytest.mark.parametrize(
    ("flag", "name", "content", "cause"),
    [
        ("--rules", "r.toml", lambda: b"a." * 30_000 + b"a = 1", "at most 100 parts"),
        ("", "w.safetensors", lambda: weights_with_header("[" + "[]," * 20_000_000), "at most 1"),
        (
            "",
            "w.safetensors",
            lambda: weights_with_header(f'{{"format": "weights", "version": {"9" * 5000}}}'),
            "damaged",
        ),
        ("", "c.csv", lambda: b"1 " * 32_000, "line 1: a line may have at most 2,000"),
        ("", "s.toml", lambda: b"plays = '" + b"1 " * 32_000 + b"'", "at most 200 characters"),
    ],
    ids=["dotted key", "large header", "long version", "long line", "long play"],
)
def test_a_file_is_refused_under_caps_on_memory_and_time(tmp_path, flag, name, content, cause):
    (tmp_path / name).write_bytes(content())
    code = (
        "import resource, sys; from bjapp.cli import main;"
        "resource.setrlimit(resource.RLIMIT_DATA, (600 << 20,) * 2);"
        "resource.setrlimit(resource.RLIMIT_CPU, (60, 60)); sys.exit(main())"
    )
    command = [sys.executable, "-c", code, "chart", *flag.split(), tmp_path / name]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, cause in line, len(line) < 300) == (2, True, True), line


def test_the_number_of_envs_and_the_bankroll_have_limits(bjenv):
    with pytest.raises(ValueError, match="num_envs must be a whole number from 1 to 4,194,304"):
        gym.make_vec(ENV, num_envs=10**9)
    for command in ("evaluate", "plan", "play"):
        assert "1,000,000,000,000,000" in bjenv(command, "--bankroll", "1e18", status=2)


def test_an_unknown_users_home_is_a_missing_file(bjenv, tmp_path):
    (tmp_path / "s.toml").write_text('chart = "~nobody-at-all/a.csv"')
    assert "cannot read" in bjenv("chart", tmp_path / "s.toml", status=2)
    assert "cannot read" in bjenv("play", "--level", "~nobody-at-all/s.toml", status=2)
    assert "no such file" in bjenv("chart", "~nobody-at-all/w.safetensors", status=2)
    assert "no such file" in bjenv("chart", "~nobody-at-all/mine.py:policy", status=2)


@needs_linux
@pytest.mark.filterwarnings("ignore:Glyph")
def test_any_file_name_works_and_stays_text(capsys, tmp_path, monkeypatch):
    from bjapp.cli import main

    monkeypatch.setattr("agents.planning.plan._EDGE_ROUNDS", 1_000_000)
    monkeypatch.setattr("agents.planning.plan._DECISION_ROUNDS", 100_000)
    monkeypatch.setattr("agents.planning.advisor_gap._EDGE_ROUNDS", 100_000)
    monkeypatch.setattr("bjapp.cli.plan._EVALUATION_ROUNDS", 1_000_000)
    monkeypatch.setattr("sys.stdin", None)
    monkeypatch.chdir(tmp_path)
    # The name holds a byte that is not UTF-8, and a terminal's control codes.
    stem = os.fsdecode(b"caf\xe9") + "\x1b]0;title\x07\x1b[31m\x9b\nb"
    file = f"{stem}.toml"
    for words in (
        ["plan", "--rules", "2D", "--plays", 2, "--out", file],
        ["chart", file, "--rules", "CSM"],
        ["chart", file, "--out", f"{stem}.png"],
        ["chart", file, "--out", f"{stem}.csv"],
        ["evaluate", file, *QUICK, "--report", f"{stem}.html"],
        ["play", "--level", file, "--agent", file],
        ["train", "--rounds", 2000, "--out", f"{stem}2.safetensors"],
        ["advise", "T,6", "T", "--agent", f"{stem}2.safetensors"],
    ):
        assert main(list(map(str, words))) == 0, words
        assert "".join(capsys.readouterr()).replace("\n", "").isprintable(), words
    assert {path.suffix for path in tmp_path.iterdir()} >= {".png", ".csv", ".html", ".toml"}


@needs_linux
@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_is_refused_with_the_remedy(bjenv, monkeypatch, home, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", flock)
    for command in (["train", "--rounds", 2000], ["play"]):
        assert "choose a folder on a local disk" in bjenv(*command, status=2)
    assert not list(home.rglob("*.safetensors"))
    assert "1 round" in bjenv("play", "--seed", 1, "--rounds", 1, keys="\n" * 9)
