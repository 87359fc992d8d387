import contextlib
import errno
import os
import re
import shutil
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from support import ENV, RELEASED, ROOT, legal_action, stop_at

import agents
from agents.storage.files import companion_file


def test_training_never_loads_the_solver():
    """In a new process, where no cache can hold what the solver worked out earlier."""
    code = (
        "import sys; sys.modules['bjenv.solver'] = None; import agents\n"
        "for algo in ('rollout', 'ppo', 'dqn'): agents.train(algo=algo, rounds=1000)\n"
        "agents.train('any', observe='hand', rounds=1000)\n"
        "print('trained'); agents.load('basic')"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, text=True, capture_output=True)
    assert done.stdout == "trained\n", done.stderr
    assert "bjenv.solver" in done.stderr.splitlines()[-1]  # the block itself works


def test_it_learns_to_beat_basic_strategy():
    training = agents.train(rounds=1_000_000)
    assert (
        np.mean([point.mean for point in training.curve[:2]])
        < -0.05
        < -0.01
        < training.curve[-1].mean
    )
    learned, basic = agents.evaluate([training.agent, "basic"], rounds=4_000_000)
    assert learned.regret < basic.regret / 20
    assert learned.mean > 5 * learned.stderr


def test_a_count_agent_sees_the_true_count_alone():
    agent = agents.train("double-deck", observe="count", rounds=50_000).agent
    one, other = [2, 4, 4, 4, 4, 4, 6, 2, 4, 22], [4, 7, 1, 4, 6, 2, 1, 4, 7, 20]
    assert agent.advise("9 7", 10, one).values == pytest.approx(
        agent.advise("9 7", 10, other).values, abs=1e-6
    )
    assert agent.advise_bet(one).edge == pytest.approx(agent.advise_bet(other).edge, abs=1e-7)


@pytest.mark.parametrize("changes", [{"penetration": 0.95}, {"peek": False, "surrender": "late"}])
def test_it_trains_where_shoes_run_out(changes):
    rules = {"decks": 1, "penetration": 0.9} | changes
    first, second = (agents.train(rules, rounds=30_000, seed=seed) for seed in (1, 2))
    assert first.path != second.path
    assert first.agent.advise("K 9", 6).action == "stand"


@pytest.mark.parametrize("algo", ["rollout", "ppo", "dqn"])
def test_a_resumed_run_equals_an_unbroken_one(algo, tmp_path):
    whole, parts = tmp_path / "whole.safetensors", tmp_path / "parts.safetensors"
    settings = {"algo": algo, "rounds": 5000, "seed": 3}
    agents.train(out=whole, workers=1, **settings)
    with pytest.raises(agents.TrainingInterrupted) as stopped:
        agents.train(out=parts, progress=stop_at(0.5), **settings)
    assert 0 < stopped.value.rounds < 5000
    assert not parts.exists()
    with pytest.raises(ValueError, match="--resume"):
        agents.train(out=parts, **settings)
    with pytest.raises(ValueError, match="made with seed 3, not 4"):
        agents.train(out=parts, resume=True, seed=4)
    agents.train(out=parts, resume=True)
    assert parts.read_bytes() == whole.read_bytes()
    assert not stopped.value.checkpoint.exists()


@pytest.mark.parametrize(("algo", "observe"), [("ppo", "shoe"), ("dqn", "count")])
def test_sb3_learners_learn_and_save_an_ordinary_model(algo, observe):
    from sb3_contrib import MaskablePPO
    from stable_baselines3 import DQN

    training = agents.train(algo=algo, observe=observe, rounds=150_000)
    assert agents.evaluate(training.agent, rounds=1, regret_shoes=3).regret < 0.03  # random: 0.4
    assert list(companion_file(training.path, "-logs").glob("events.*"))
    model = (MaskablePPO if algo == "ppo" else DQN).load(companion_file(training.path, ".zip"))
    seen, _ = some_decisions("standard")
    theirs = model.predict(seen[:, : model.observation_space.shape[0]], deterministic=True)[0]
    assert (theirs == training.agent.predict(seen)[0]).mean() > 0.99  # it bets, unmasked


def some_decisions(rules, **options):
    envs = gym.make_vec(ENV, 500, rules=rules, episode="shoe", **options)
    (seen, _), generator = envs.reset(seed=0), np.random.default_rng(0)
    for _ in range(60):
        seen = envs.step(legal_action(envs.action_masks(), generator))[0]
    live = envs.action_masks()[:, 1:].any(axis=1)
    return seen[live], envs.action_masks()[live]


def action_scores(model, seen):
    import torch

    with torch.no_grad():
        if hasattr(model, "q_net"):
            return model.q_net(torch.tensor(seen)).numpy()
        return model.policy.get_distribution(torch.tensor(seen)).distribution.logits.numpy()


def test_stock_algorithms_run_and_export(tmp_path):
    from sb3_contrib import MaskablePPO
    from stable_baselines3 import DQN, PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import SubprocVecEnv

    from bjenv.sb3 import BlackjackVecEnv

    options = {"rules": "vegas", "bets": (1, 10), "observe": "count", "count": "zen"}
    forked = make_vec_env(f"bjenv:{ENV}", 2, vec_env_cls=SubprocVecEnv)
    for model in (
        PPO("MlpPolicy", ENV, n_steps=64, seed=0),
        DQN("MlpPolicy", ENV, seed=0),
        PPO("MlpPolicy", forked, n_steps=32, seed=0),
        MaskablePPO("MlpPolicy", make_vec_env(ENV, 2), n_steps=32, seed=0),
        MaskablePPO("MlpPolicy", BlackjackVecEnv(8, **options), n_steps=16, seed=0),
    ):
        before = [parameter.detach().clone() for parameter in model.policy.parameters()]
        model.learn(128)
        assert any((a != b).any() for a, b in zip(before, model.policy.parameters(), strict=True))
        exported = agents.load(agents.export(model, tmp_path / "own.safetensors"))
        seen, masks = some_decisions(exported.rules, count=exported.metadata["count"]["tags"])
        masks = masks[:, : model.action_space.n]
        scores = action_scores(model, seen[:, : model.observation_space.shape[0]])
        playing = ~masks[:, 7:].any(axis=1)
        theirs = np.where(masks, scores, -np.inf).argmax(axis=1)[playing]
        assert len(set(theirs)) > 1
        assert exported.predict(seen)[0][playing].tolist() == theirs.tolist()
    forked.close()
    direct = agents.evaluate(model, rounds=1000, regret_shoes=0)
    again = agents.evaluate(exported.path, rounds=1000, regret_shoes=0)
    assert (direct.rules.preset, direct.bets, direct.mean) == ("vegas", (1, 10), again.mean)
    assert agents.evaluate(["basic", model], rounds=10, regret_shoes=0)[0].rules.preset == "vegas"
    tenfold = agents.evaluate(exported, rounds=1000, regret_shoes=0, bets=(10, 100))
    assert tenfold.average_bet == pytest.approx(10 * direct.average_bet)


def test_a_full_disk_is_found_first_and_destroys_nothing(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (out := tmp_path / "agent.safetensors").write_text("earlier")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(9, 9, 0))
        with pytest.raises(ValueError, match="MB free"):
            agents.train(out=out, progress=stop_at(-1))
    with pytest.raises(ValueError, match="not a folder"):
        agents.train(out=out / "inside", progress=stop_at(-1))
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space left"):
        agents.train(out=out, rounds=1000)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [(out.name, "earlier")]


def test_the_plain_install_plays_and_trains():
    blocked = "torch stable_baselines3 matplotlib jinja2 pettingzoo distributed".split()  # noqa: SIM905
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({blocked})); from bjapp.cli import main; "
        "assert main(['play', '--agent', 'ppo']) == main(['train', '--rounds', '1000']) == 0; "
        "sys.exit(main(['train', '--algo', 'ppo']))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, input="\n", text=True, capture_output=True
    )
    assert re.search(r'ppo suggests.*SCORE.*report is skipped.*\[plots\]".*Play', done.stdout, re.S)
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].endswith('pip install ".[train]"')


@pytest.mark.parametrize("algo", ["rollout", "dqn"])
@pytest.mark.parametrize("finished", [True, False])
def test_more_rounds_extend_a_run(algo, finished):
    with contextlib.suppress(agents.TrainingInterrupted):
        agents.train(algo=algo, rounds=4000, seed=3, progress=stop_at(9 if finished else 0.5))
    begins = []
    longer = agents.train(
        algo=algo, rounds=9000, resume=True, progress=lambda _, done, total: begins.append(done)
    )
    assert begins[0] >= (4000 if finished else 1000)
    assert longer.path.name == f"{algo.replace('rollout', 'advisor')}-standard.safetensors"
    assert (longer.curve[0].rounds < 1000, longer.curve[-1].rounds >= 9000) == (True, True)
    made = agents.load(longer.path)
    assert (made.curve, made.metadata["seed"]) == (longer.curve, 3)
    assert re.search("rounds=4000.*; .*rounds=9000, resume=True", made.metadata["command"])


def test_an_extension_builds_on_what_was_learned(tmp_path):
    out = tmp_path / "agent.safetensors"
    first = agents.train(rounds=500_000, out=out).agent
    longer = agents.train(rounds=501_000, out=out, resume=True).agent
    assert longer.advise("9 7", 10).values != first.advise("9 7", 10).values
    assert longer.advise("9 7", 10).values == pytest.approx(
        first.advise("9 7", 10).values, abs=1e-3
    )


def test_what_cannot_be_extended_says_why(tmp_path):
    out = tmp_path / "agent.safetensors"
    agents.train(rounds=2000, out=out)
    for options, cause in [({}, "give more --rounds"), ({"rounds": 1000}, "made with rounds 2000")]:
        with pytest.raises(ValueError, match=cause):
            agents.train(out=out, resume=True, **options)
    shutil.copy(RELEASED / "rollout.safetensors", out)
    with pytest.raises(ValueError, match="not from the run that made"):
        agents.train(out=out, resume=True, rounds=9000)
    companion_file(out, ".state").unlink()
    with pytest.raises(ValueError, match=r"needs agent\.state"):
        agents.train(out=out, resume=True, rounds=9000)


def test_the_networks_settings_reach_the_model_and_survive_a_resume(bjenv, tmp_path, monkeypatch):
    from sb3_contrib import MaskablePPO

    seen, learn = [], MaskablePPO.learn
    monkeypatch.setattr(
        MaskablePPO, "learn", lambda m, *a, **k: seen.append(m) or learn(m, *a, **k)
    )
    out, changes = tmp_path / "ppo.safetensors", {"layers": [16], "tables": 8, "epochs": 2}
    with pytest.raises(agents.TrainingInterrupted):
        agents.train(algo="ppo", rounds=2000, out=out, tuning=changes, progress=stop_at(0.5))
    assert "made with tuning" in bjenv("train", "--out", out, "--resume", "--epochs", 3, status=2)
    made = agents.train(out=out, resume=True).agent.metadata["details"]["tuning"]
    assert (made["layers"], seen[-1].n_envs, seen[-1].n_epochs) == ([16], 8, 2)
    flags = ["--learning-rate", "1e-3", "--layers", "8,4", "--batch", 16, "--gae-lambda", 0.9]
    monkeypatch.setattr("bjapp.cli.train._judge", lambda *_: None)
    bjenv("train", "--algo", "ppo", "--rounds", 1000, *flags)
    model = seen[-1]
    assert (model.lr_schedule(0), model.batch_size, model.gae_lambda) == (1e-3, 16, 0.9)
    assert model.policy.net_arch["pi"] == [8, 4]
