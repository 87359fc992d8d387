"""What a release offered still works, and what it stored still opens.

A folder here holds files that the release of its name wrote, and a loose file a later version of a
format. Add to them; never change them.
"""

import json
import lzma

import pytest
from program import FILES, PARTS
from support import unpack

import agents
from agents.storage.archive import read_archive

ANSWERS = json.loads((FILES / "answers.json").read_text())


def assert_holds(now, then, place):
    """A later release may add keys, and nothing else."""
    if isinstance(then, dict):
        for key in then:
            assert key in now, f"{place} has lost {key}"
            assert_holds(now[key], then[key], f"{place}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), place
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{place}[{index}]")
    else:
        assert now == (pytest.approx(then, rel=1e-6) if isinstance(then, float) else then), place


@pytest.mark.parametrize("part", PARTS, ids=lambda part: part.__name__)
def test_a_users_program_gets_the_same_answers(part):
    assert_holds(json.loads(json.dumps(part())), ANSWERS[part.__name__], part.__name__)


@pytest.mark.parametrize("algo", ["rollout", "ppo", "dqn"])
def test_a_checkpoint_resumes(algo, tmp_path):
    checkpoint, reported = unpack(f"{algo}.checkpoint", tmp_path), []
    header, arrays = read_archive(checkpoint, "checkpoint", 1)
    first_stage = header["curve"][0]
    training = agents.train(
        out=tmp_path / f"{algo}.safetensors",
        resume=True,
        progress=lambda stage, done, total: reported.append(done),
    )
    assert 1000 < reported[0] < 4000 <= training.curve[-1].rounds
    made = training.agent.metadata
    assert (made["algorithm"], made["seed"], training.agent.rules.preset) == (algo, 5, "vegas")
    assert not checkpoint.exists()
    assert training.curve[0] == agents.CurvePoint(*first_stage)
    if algo == "rollout":
        assert made["details"]["replays"] > arrays["replays"][0] > 10_000


def test_a_checkpoint_of_version_2_resumes(tmp_path):
    packed = (FILES.parent / "checkpoint-2.xz").read_bytes()
    (tmp_path / "run.checkpoint").write_bytes(lzma.decompress(packed))
    training = agents.train(out=tmp_path / "run.safetensors", resume=True)
    assert (training.curve[-1].rounds, training.agent.metadata["seed"]) == (4000, 5)


def test_a_network_for_any_table_of_version_2_opens_and_resumes(tmp_path):
    """Both are of a tiny network, which has hardly begun to learn."""
    agent = agents.load(FILES.parent / "any-table-2.safetensors", "2D ES")
    assert agent.advise("9 7", 10).values == pytest.approx(
        {"stand": -0.54866, "hit": -0.559377, "double": -1.093702, "surrender": -0.491114}, abs=1e-5
    )
    assert agent.advise_bet().edge == pytest.approx(-0.050286, abs=1e-5)
    packed = (FILES.parent / "any-table-checkpoint-2.xz").read_bytes()
    (tmp_path / "run.checkpoint").write_bytes(lzma.decompress(packed))
    resumed = agents.train(out=tmp_path / "run.safetensors", resume=True)
    assert [point.rounds for point in resumed.curve] == [100_000, 200_000]


def test_saved_play_opens_and_exports_alike(bjenv, home, tmp_path):
    home.mkdir()
    unpack("play.sqlite3", home)
    bjenv("stats", "--out", tmp_path / "play.json")
    now, then = (json.loads((at / "play.json").read_bytes()) for at in (tmp_path, FILES))
    for row in then["rounds"]:
        del row["time"]  # it is written in the reader's time zone
    assert_holds(now, then, "the export")
    assert "1 round" in bjenv("play", "--profile", "Zoë", "--rounds", 1, keys="\n" * 20)
    assert [each["rounds"] for each in json.loads(bjenv("stats", "--json"))] == [12, 13]
