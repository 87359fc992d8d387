"""What a release offered still works, and what it stored still opens.

A folder here holds files that the release of its name wrote, and a loose file a later version of a
format. Add to them; never change them.
"""

import contextlib
import json
import lzma
import shutil
import sqlite3
from datetime import datetime

import numpy as np
import program
import pytest
import safetensors
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN

import agents
from bjapp.storage.store import Store
from bjenv import Rules
from bjenv.sb3 import BlackjackVecEnv

RELEASES = program.RELEASES
FIRST, SECOND, THIRD = (RELEASES / name for name in ("a485a62", "5339737", "e0716ec"))
# What the second release's runs were given as `tuning`, such as `memory=64` with `tables=8`.
STANDARD_NAMES = {
    "ppo": {
        "net_arch": [8, 4],
        "n_envs": 8,
        "n_steps": 16,
        "n_epochs": 2,
        "ent_coef": [0.05, 0.01],
    },
    "dqn": {"train_freq": 4, "batch_size": 16, "buffer_size": 512, "exploration_final_eps": 0.2},
}


def unpack(name, folder, release=FIRST):
    (folder / name).write_bytes(lzma.decompress((release / f"{name}.xz").read_bytes()))
    return folder / name


def read_archive(path):
    """The header and the arrays of a weights file or a checkpoint, as docs/formats.md has them."""
    with safetensors.safe_open(path, "numpy") as archive:
        names = archive.keys()
        return json.loads(archive.metadata()["bjenv"]), {n: archive.get_tensor(n) for n in names}


def read_play(text):
    """Times are written in the reader's time zone, so they are compared as instants."""

    def with_instants(row):
        return row | {
            key: datetime.fromisoformat(row[key]) for key in row.keys() & {"time", "until"}
        }

    return json.loads(text, object_hook=with_instants)


def first_moves(agent):
    chart = agents.chart(agent)
    rows = [*chart.hard.values(), *chart.soft.values(), *chart.pairs.values()]
    return np.array([cell[0] for row in rows for cell in row])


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


@pytest.mark.parametrize("part", program.PARTS, ids=lambda part: part.__name__)
def test_a_users_program_gets_the_same_answers(part, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answers = json.loads((THIRD / "answers.json").read_text())
    assert_holds(json.loads(json.dumps(part())), answers[part.__name__], part.__name__)


@pytest.mark.parametrize(
    "path",
    sorted(RELEASES.glob("*/*.safetensors")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_a_weights_file_keeps_its_whole_header(path):
    header, agent = read_archive(path)[0], agents.load(path)
    recorded = {key: header[key] for key in header.keys() - {"format", "version", "checksum"}}
    if "shuffled" in header["observation_names"]:
        recorded["observe"] = "cards"
    details = recorded["details"]
    if "replays" in details:
        details["rollouts"] = details.pop("replays")
    if "activation" in details:
        assert agent.metadata["details"]["activations"][0][0] == details.pop("activation")
    if "tuning" in details:
        net_arch = agent.metadata["details"]["hyperparameters"]["net_arch"]
        assert net_arch == details.pop("tuning")["layers"]
    assert_holds(json.loads(json.dumps(agent.metadata)), recorded, path.name)
    assert agent.curve == tuple(agents.CurvePoint(*point) for point in header.get("curve", []))


@pytest.mark.parametrize("algo", ["rollout", "ppo", "dqn"])
def test_a_checkpoint_resumes(algo, tmp_path):
    checkpoint, reported = unpack(f"{algo}.checkpoint", tmp_path), []
    header, arrays = read_archive(checkpoint)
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
        assert made["details"]["rollouts"] > arrays["replays"][0] > 10_000


@pytest.mark.parametrize("algo", ["rollout", "ppo", "dqn"])
def test_a_checkpoint_resumes_with_its_settings_and_what_it_had_learned(algo, tmp_path):
    """The stored weights are those of the same run, when it was not interrupted near its end."""
    checkpoint, reported = unpack(f"{algo}.checkpoint", tmp_path, SECOND), []
    curve = tuple(agents.CurvePoint(*point) for point in read_archive(checkpoint)[0]["curve"])
    training = agents.train(
        out=tmp_path / f"{algo}.safetensors",
        resume=True,
        progress=lambda stage, done, total: reported.append(done),
    )
    assert training.curve[: len(curve)] == curve
    assert curve[-1].rounds <= reported[0] < 6000 <= training.curve[-1].rounds
    assert not checkpoint.exists()
    made, unbroken = training.agent.metadata, agents.load(SECOND / f"{algo}.safetensors")
    for name in ("algorithm", "seed", "rules", "count", "observe"):
        assert made[name] == unbroken.metadata[name]
    if algo != "rollout":
        then = unbroken.metadata["details"]["hyperparameters"]
        assert_holds(made["details"]["hyperparameters"], then, "hyperparameters")
        assert then.items() >= STANDARD_NAMES[algo].items()
    # A learner that lost its state agrees on at most 70% of the chart.
    assert np.mean(first_moves(training.agent) == first_moves(unbroken)) > 0.85


@pytest.mark.parametrize("name", ["rollout", "ppo", "dqn", "bankroll", "any-table"])
def test_a_checkpoint_of_the_third_release_resumes_as_the_run_that_it_was(name, tmp_path):
    header, _ = read_archive(unpack(f"{name}.checkpoint", tmp_path, THIRD))
    training = agents.train(out=tmp_path / f"{name}.safetensors", resume=True)
    curve = tuple(agents.CurvePoint(*point) for point in header["curve"])
    assert training.curve[: len(curve)] == curve
    assert training.curve[-1].rounds >= header["settings"]["rounds"] > curve[-1].rounds
    unbroken = agents.load(THIRD / f"{name}.safetensors")
    made, then = training.agent.metadata, unbroken.metadata
    for key in ("model", "algorithm", "seed", "rules", "count", "observe", "bets", "command"):
        assert made[key] == then[key]
    for key in ("hyperparameters", "luck_free", "task", "bankroll"):
        assert made["details"].get(key) == then["details"].get(key)
    assert made["details"].get("shaped") == then["details"].get("shaped")
    # A luck-free run goes on with other rewards than the unbroken one had, and DQN follows them.
    least = 0.75 if name == "dqn" else 0.85
    assert np.mean(first_moves(training.agent) == first_moves(unbroken)) > least


def test_an_evaluation_says_that_the_rewards_of_an_earlier_release_were_shaped(bjenv, tmp_path):
    envs = BlackjackVecEnv(8, rules="1D H17 LS", count="zen", bets=[2, 10], luck_free=True)
    exported = agents.export(MaskablePPO.load(THIRD / "ppo.zip", env=envs), tmp_path / "again")
    files = [THIRD / "ppo.safetensors", exported, SECOND / "rollout.safetensors", "ppo", "basic"]
    words = ("evaluate", *files, "--rules", "1D H17 LS", "--rounds", 100, "--regret-shoes", 0)
    rewards = [each["training_rewards"] for each in json.loads(bjenv(*words, "--json"))]
    assert rewards == ["shaped", "shaped", "luck-free", "luck-free", None]
    sentence = "ppo, again learned from rewards that were shaped by optimal values."
    assert sentence in " ".join(bjenv(*words).split())


def test_a_finished_ppo_run_is_extended(tmp_path):
    unpack("ppo.state", tmp_path, THIRD)
    shutil.copy(THIRD / "ppo.zip", tmp_path)
    before = agents.load(shutil.copy(THIRD / "ppo.safetensors", tmp_path))
    training = agents.train(out=before.path, resume=True, rounds=7000)
    assert training.curve[: len(before.curve)] == before.curve
    assert training.curve[-1].rounds >= 7000


@pytest.mark.parametrize(("name", "model_class"), [("ppo", MaskablePPO), ("dqn", DQN)])
def test_a_zip_loads_and_plays_as_its_weights_file_does(name, model_class):
    envs = BlackjackVecEnv(8, rules="1D H17 LS", count="zen", bets=[2, 10])
    model = model_class.load(THIRD / f"{name}.zip", env=envs)
    played = agents.evaluate([model, THIRD / f"{name}.safetensors"], **program.SHORT)
    assert played[0].mean == played[1].mean


def test_a_finished_run_is_extended(tmp_path):
    unpack("rollout.state", tmp_path, SECOND)
    path = shutil.copy(SECOND / "rollout.safetensors", tmp_path)
    before = agents.load(path)
    training = agents.train(out=path, resume=True, rounds=7000)
    assert training.curve[: len(before.curve)] == before.curve
    assert training.curve[-1].rounds == 7000
    made = agents.load(path).metadata
    assert (made["rounds"], made["seed"], made["rules"]) == (7000, 5, before.metadata["rules"])
    assert made["details"]["rollouts"] > before.metadata["details"]["rollouts"]


def test_a_checkpoint_of_version_2_resumes(tmp_path):
    packed = (RELEASES / "checkpoint-2.xz").read_bytes()
    (tmp_path / "run.checkpoint").write_bytes(lzma.decompress(packed))
    training = agents.train(out=tmp_path / "run.safetensors", resume=True)
    assert (training.curve[-1].rounds, training.agent.metadata["seed"]) == (4000, 5)


def test_a_checkpoint_of_version_3_resumes(tmp_path):
    packed = (RELEASES / "checkpoint-3.xz").read_bytes()
    (tmp_path / "run.checkpoint").write_bytes(lzma.decompress(packed))
    made = agents.train(out=tmp_path / "run.safetensors", resume=True).agent.metadata
    assert (made["seed"], made["bets"], made["details"]["luck_free"]) == (5, (1, 4), True)
    assert made["details"]["hyperparameters"]["net_arch"] == [4]


def test_weights_of_version_3_and_a_checkpoint_of_version_4_open(tmp_path):
    """Both are of one run, and the checkpoint is from near its end."""
    unbroken = agents.load(RELEASES / "weights-3.safetensors")
    packed = (RELEASES / "checkpoint-4.xz").read_bytes()
    (tmp_path / "run.checkpoint").write_bytes(lzma.decompress(packed))
    resumed = agents.train(out=tmp_path / "run.safetensors", resume=True).agent
    for agent in (unbroken, resumed):
        made = agent.metadata
        assert (agent.rules.decks, made["count"]["name"], made["bets"]) == (2, "ko", (1, 4))
        assert made["details"]["hyperparameters"]["net_arch"] == [4]
    assert np.mean(first_moves(resumed) == first_moves(unbroken)) > 0.85


def test_a_network_for_any_table_of_version_2_opens_and_resumes(tmp_path):
    """Both are of a tiny network, which has hardly begun to learn."""
    agent = agents.load(RELEASES / "any-table-2.safetensors", "2D ES")
    assert agent.advise("9 7", 10).values == pytest.approx(
        {"stand": -0.54866, "hit": -0.559377, "double": -1.093702, "surrender": -0.491114}, abs=1e-5
    )
    assert agent.advise_bet().edge == pytest.approx(-0.050286, abs=1e-5)
    packed = (RELEASES / "any-table-checkpoint-2.xz").read_bytes()
    (tmp_path / "run.checkpoint").write_bytes(lzma.decompress(packed))
    resumed = agents.train(out=tmp_path / "run.safetensors", resume=True)
    assert [point.rounds for point in resumed.curve] == [100_000, 200_000]


@pytest.mark.parametrize("release", [FIRST, SECOND, THIRD], ids=lambda release: release.name)
def test_saved_play_opens_and_exports_alike(release, bjenv, home, tmp_path):
    home.mkdir()
    unpack("play.sqlite3", home, release)
    bjenv("stats", "--out", tmp_path / "play.json")
    now, then = (read_play((at / "play.json").read_bytes()) for at in (tmp_path, release))
    assert_holds(now, then, "the export")


def test_saved_play_of_version_1_goes_on(bjenv, home):
    home.mkdir()
    unpack("play.sqlite3", home)
    assert "1 round" in bjenv("play", "--profile", "Zoë", "--rounds", 1, keys="\n" * 20)
    assert [each["rounds"] for each in json.loads(bjenv("stats", "--json"))] == [12, 13]


@pytest.mark.parametrize("release", [SECOND, THIRD], ids=lambda release: release.name)
def test_saved_play_of_version_2_goes_on_as_it_was_left(release, bjenv, home, tmp_path):
    """Zoë was called Player, sent a strategy from the page, and left a stake of 137 open."""

    def chips_and_debts():
        queries = ("SELECT name, chips FROM profiles", "SELECT * FROM practice")
        with contextlib.closing(sqlite3.connect(store)) as database:
            return [sorted(database.execute(query)) for query in queries]

    home.mkdir()
    store = unpack("play.sqlite3", home, release)
    then, kept = read_play((release / "stats.json").read_bytes()), chips_and_debts()
    assert_holds(read_play(bjenv("stats", "--json")), then, "the summary")
    starts = [bjenv("play", "--profile", "Player", keys="q\n") for _ in range(2)]
    assert ["137" in screen for screen in starts] == [True, False]
    assert chips_and_debts() == kept

    bjenv("play", "--profile", "Player", "--rounds", 1, keys="25\nq\n")
    bjenv("play", "--profile", "Ana", "--rounds", 1, keys="25\nq\n")
    bjenv("stats", "--out", tmp_path / "play.json")
    rounds = read_play((tmp_path / "play.json").read_bytes())["rounds"]
    zoe, ana = ([row for row in rounds if row["profile"] == name] for name in ("Zoë", "Ana"))
    for rows, before, rules in ((zoe, then[0], "4D H17 LS"), (ana, then[1], "european")):
        assert len(rows) == before["rounds"] + 1
        assert rows[-1]["chips"] == before["chips"] + rows[-1]["won"]
        assert rows[-1]["rules"] == str(Rules.of(rules))
    bet = zoe[-1]["decisions"][0]
    at_a_fresh_shoe = "bet 15" if release == SECOND else "sit out"  # by her strategy
    assert (bet["cell"], bet["move"], bet["right_move"]) == ("bet", "bet 25", at_a_fresh_shoe)


def test_saved_play_of_version_4_keeps_its_sittings_and_its_missed_hands(bjenv, home):
    home.mkdir()
    with contextlib.closing(sqlite3.connect(home / "play.sqlite3")) as database:
        database.executescript((RELEASES / "store-4.sql").read_text("utf-8"))
    (summary,) = json.loads(bjenv("stats", "--json"))
    assert [each["rounds"] for each in summary["sittings"]] == [2, 1]
    assert [each["asked"] for each in summary["drill_sittings"]] == [2, 3]
    assert [row["cost"] for row in summary["weakest"]] == [7.14, 0, 0, 0]


def test_saved_play_of_version_3_goes_on_as_it_was_left(bjenv, home):
    """Zoë was called Ana, signed a browser in, and left a stake of 25 open."""
    home.mkdir()
    with contextlib.closing(sqlite3.connect(home / "play.sqlite3")) as database:
        database.executescript((RELEASES / "store-3.sql").read_text("utf-8"))
    (summary,) = json.loads(bjenv("stats", "--json"))
    assert (summary["rounds"], summary["skill"], summary["drills"][0]["asked"]) == (2, -7.24, 2)
    screen = bjenv("play", "--profile", "Ana", keys="q\n")
    for text in ("Zoë", "10,000", "stake of 25", "2 decks", "hints after a mistake"):
        assert text in screen
    with contextlib.closing(Store(home / "play.sqlite3")) as store:
        assert store.opened_link("b" * 64) == store.find("Zoë").link == "io9M46WZJd7rij9iE77ayw"
