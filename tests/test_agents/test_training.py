import errno
import os
import shutil
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from support import ENV, ROOT, legal_action, stop_at

import agents
from agents.storage.places import beside


def test_training_never_loads_the_solver():
    """In a new process, where no cache can hold what the solver worked out earlier."""
    code = (
        "import sys; sys.modules['bjenv.solver'] = None; import agents\n"
        "for algo in ('rollout', 'ppo', 'dqn'): agents.train(algo=algo, rounds=1000)\n"
        "print('trained'); agents.load('basic')"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, text=True, capture_output=True)
    assert done.stdout == "trained\n", done.stderr
    assert "bjenv.solver" in done.stderr.splitlines()[-1]  # the block itself works


def test_it_learns_to_beat_basic_strategy():
    training = agents.train(rounds=1_000_000)
    assert training.curve[0].mean < -0.1 < -0.01 < training.curve[-1].mean
    learned, basic = agents.evaluate([training.agent, "basic"], rounds=4_000_000)
    assert learned.regret < basic.regret / 3
    assert learned.mean > 5 * learned.stderr


def test_the_torch_model_is_the_policy_that_plays():
    import torch

    from agents.simulator.linear import shoe_features
    from agents.training._model import PolicyModel

    agent, model = agents.load("advisor"), PolicyModel(torch.eye(12))
    model.load_state_dict({name: torch.tensor(x) for name, x in vars(agent._policy).items()})
    unseen = np.array([[9.0, 12, 7, 11, 10, 12, 8, 9, 12, 44]])
    stand, hit, *_ = model(torch.tensor(shoe_features(unseen)), [16], [10])[0].tolist()
    values = agent.advise([10, 6], 10, unseen[0]).values
    assert (values["stand"], values["hit"]) == pytest.approx((stand, stand + hit))


def test_a_count_agent_sees_the_true_count_alone():
    agent = agents.train("double-deck", observe="count", rounds=50_000).agent
    one, other = [2, 4, 4, 4, 4, 4, 6, 2, 4, 22], [4, 7, 1, 4, 6, 2, 1, 4, 7, 20]
    assert agent.advise("9 7", 10, one).values == pytest.approx(
        agent.advise("9 7", 10, other).values, abs=1e-6
    )
    assert agent.advise_bet(one).edge == pytest.approx(agent.advise_bet(other).edge, abs=1e-7)


@pytest.mark.parametrize("changes", [{"penetration": 0.95}, {"peek": False, "surrender": "late"}])
def test_it_trains_where_shoes_run_out_and_is_found_again(changes):
    rules = {"decks": 1, "penetration": 0.9} | changes
    first, second = (agents.train(rules, rounds=30_000, seed=seed) for seed in (1, 2))
    assert first.path != second.path
    assert first.agent.advise("K 9", 6).action == "stand"
    agents.train(rules, rounds=1000)
    assert agents.load("advisor", rules).path == second.path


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
    assert list(beside(training.path, "-logs").glob("events.*"))
    model = (MaskablePPO if algo == "ppo" else DQN).load(beside(training.path, ".zip"))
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


def test_the_plain_install_needs_no_extra():
    blocked = "torch stable_baselines3 matplotlib jinja2 pettingzoo distributed".split()  # noqa: SIM905
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({blocked})); from bjapp.cli import main; "
        "assert main(['play', '--agent', 'ppo']) == 0; sys.exit(main(['train']))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, input="\n", text=True, capture_output=True
    )
    assert "ppo suggests" in done.stdout
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].endswith('pip install ".[train]"')
