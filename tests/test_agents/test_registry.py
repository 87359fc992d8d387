"""Finding agents by name. A user's file is loaded only when it is asked for."""

import pytest
from support import SHIPPED

import agents
from bjenv import Rules
from bjenv.checks import InputError


@pytest.mark.parametrize("damaged", [False, True])
def test_training_does_not_replace_a_built_in_agent(bjenv, damaged):
    path = agents.train(Rules(decks=8), rounds=1000).path
    if damaged:
        path.write_bytes(b"junk")
    assert agents.load("advisor", "8D").path == SHIPPED / "advisor.safetensors"
    for agent in ("advisor", "basic"):
        args = ("--decks", 8, "--cards", "10 6 2 10 10", "--agent", agent)
        assert f"{agent} suggests" in bjenv("play", *args, keys="\n")


def test_latest_is_the_last_file_written_in_any_folder(bjenv, tmp_path, monkeypatch):
    assert "none has been trained" in bjenv("play", "--agent", "latest", status=2)
    first = agents.train("vegas", rounds=2000).path
    assert agents.load("latest").path == first
    monkeypatch.chdir(tmp_path)
    agents.train("2D ES", count="zen", rounds=1000, out="naïve.safetensors")
    monkeypatch.chdir(first.parent)
    assert agents.load("Latest").path == tmp_path / "naïve.safetensors"
    assert agents.evaluate("latest", rounds=10, regret_shoes=0).rules == Rules.of("2D ES")
    assert "naïve suggests" in bjenv("play", "--agent", "latest", "--seed", 1)
    (tmp_path / "naïve.safetensors").unlink()
    with pytest.raises(InputError, match=r"naïve\.safetensors, and is no longer there"):
        agents.load("latest")
    (first.parent / "latest.txt").unlink()  # as the first release left the folder
    assert agents.load("latest").path == first


def test_weights_are_saved_even_if_the_data_folder_is_unwritable(home, tmp_path):
    home.touch()
    with pytest.warns(UserWarning, match="'latest' cannot be set"):
        assert agents.train(rounds=1000, out=tmp_path / "mine.safetensors").path.exists()
