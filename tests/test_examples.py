"""Each example runs briefly. docs/tasks.md has what the full runs achieve."""

import re
import runpy
import shlex

import pytest
import torch
from PIL import Image
from support import ROOT


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    def run(name, flags):
        monkeypatch.setattr("sys.argv", [name, *flags.split()])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    threads = torch.get_num_threads()
    yield run
    torch.set_num_threads(threads)


def test_textbook(example):
    out = example("textbook.py", "--episodes 20000")
    assert "exactly -0.2772" in out
    assert int(re.search(r"best move in (\d+) of 200", out)[1]) > 170
    assert Image.open("textbook.png").width > 1000


def test_ppo(example, bjenv):
    out = example("ppo.py", "--updates 8 --luck-free")
    assert float(re.search(r"Sequential: (\S+)%", out)[1]) > -8  # random play: -45
    command = shlex.split(out.split("Play with it: python play.py")[1])
    assert "ppo-example suggests" in bjenv("play", *command, "--cards", "10 6 2 10", keys="\n")


def test_counting(example):
    out = example("counting.py", "--batches 6 --rounds 20000")
    tags = [float(tag) for tag in out.split("Tags, ace first: ")[1].split()[:10]]
    assert max(tags[0], tags[9]) < 0 < min(tags[2:6])
    assert "Learned: SCORE" in out
    assert Image.open("counting.png").width > 500
