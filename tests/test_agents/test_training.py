"""`agents.train`: each algorithm learns, and runs can be resumed, extended and exported."""

import contextlib
import errno
import functools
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
from agents.simulator.run import Stream, chunk_keys
from agents.storage.files import companion_file
from agents.training import rollout
from agents.training.algorithms import ALGORITHMS, Algorithm
from agents.training.config import TrainingConfig
from agents.training.learner import create_learner
from bjenv import Rules, solver
from bjenv.solver.deals import basic_value_estimates


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    """A short run of the default learner, which the tests of its learning share."""
    with pytest.MonkeyPatch.context() as patch:  # The `home` fixture only covers single tests.
        patch.setenv("BJENV_HOME", str(tmp_path_factory.mktemp("home")))
        return agents.train(rounds=1_000_000, seed=0)


@pytest.fixture(scope="module")
def evaluations(training):
    """The results of basic strategy and of the trained agent, on the same shoes."""
    return agents.evaluate(["basic", training.agent], rounds=4_000_000)


def with_envs(algo, n_envs):
    """Return the options for more envs than a short run has by default, which is much faster."""
    return {"algo": algo} | ({} if algo == "rollout" else {"hyperparameters": {"n_envs": n_envs}})


def shoe_with_tens(tens):
    """Return the unseen cards of four decks whose 64 ten-values are replaced by this many."""
    return [16] * 9 + [tens]


def sample_decisions(rules, **options):
    """Return the observations and action masks of some decisions from random play."""
    envs = gym.make_vec(ENV, 500, rules=rules, episode="shoe", **options)
    obs, _ = envs.reset(seed=0)
    rng = np.random.default_rng(0)
    for _ in range(60):
        obs = envs.step(legal_action(envs.action_masks(), rng))[0]
    active = envs.action_masks()[:, 1:].any(axis=1)
    return obs[active], envs.action_masks()[active]


def action_scores(model, obs):
    """Return a Stable-Baselines3 model's Q-values or logits."""
    import torch

    with torch.no_grad():
        if hasattr(model, "q_net"):
            return model.q_net(torch.tensor(obs)).numpy()
        return model.policy.get_distribution(torch.tensor(obs)).distribution.logits.numpy()


def test_training_never_loads_the_solver():
    """Training runs in a new process, where no cache can hold the solver's earlier results."""
    code = (
        "import sys; sys.modules['bjenv.solver'] = None; import agents\n"
        "for algo in ('rollout', 'ppo', 'dqn'):\n"
        "    agents.train(algo=algo, rounds=1000)\n"
        "agents.train('any', observe='hand', rounds=1000)\n"
        "print('trained'); agents.load('basic')"
    )
    process = subprocess.run([sys.executable, "-c", code], cwd=ROOT, text=True, capture_output=True)
    assert process.stdout == "trained\n", process.stderr
    assert "bjenv.solver" in process.stderr.splitlines()[-1]  # Loading `basic` shows it is blocked.


def test_the_learning_curve_rises(training):
    first_stages = training.curve[:3]
    first_mean = np.mean([point.mean for point in first_stages])
    first_stderr = np.linalg.norm([point.stderr for point in first_stages]) / len(first_stages)
    # The first stages are a few hundred rounds long. They lose 0.11 on average, give or take 0.025.
    assert first_mean < -0.1 + 3 * first_stderr
    last = training.curve[-1]
    assert last.mean > -0.005 > first_mean  # The last is -0.002, with a standard error of 0.0004.


def test_the_default_learner_plays_far_better_than_basic_strategy(evaluations):
    basic, learned = evaluations
    # On other seeds, its regret is 1.5% to 2.2% of basic strategy's.
    assert learned.regret < 0.04 * basic.regret
    # With flat bets it gains 0.0021. The bound is eight standard errors below that.
    assert learned.difference.flat_mean > 0.0019


def test_the_default_learner_wins_by_its_bets(evaluations):
    _, learned = evaluations
    assert learned.mean > 5 * learned.stderr
    # The fully trained advisor's SCORE is 26.4, and Hi-Lo's is 14.7. The standard error is 0.5, so
    # the bound is about seven of them below the advisor's.
    assert learned.score > 23
    bets = {result.true_count: result.average_bet for result in learned.by_true_count}
    assert bets[-2] < 1.1 < bets[1] < bets[2] < 7.5 < bets[5]


def test_the_default_learner_estimates_the_edge_and_bets_by_it(training):
    shoes = [shoe_with_tens(tens) for tens in (56, 64, 72)]
    exact_edges = [solver.round_value("standard", shoe) for shoe in shoes]  # -1.3%, -0.3% and 0.6%
    edges = [training.agent.advise_bet(shoe).edge for shoe in shoes]
    assert edges == pytest.approx(exact_edges, abs=0.002)
    assert [training.agent.advise_bet(shoe_with_tens(tens)).bet for tens in (64, 80)] == [1, 8]


@pytest.mark.parametrize(("tens", "action"), [(70, "decline"), (74, "insure")])
def test_the_default_learner_insures_when_over_a_third_of_the_cards_are_tens(
    training, tens, action
):
    shoe = shoe_with_tens(tens)
    advice = training.agent.advise_insurance(shoe)
    assert advice.action == action
    # Insurance costs half a bet, and pays 2 to 1.
    assert advice.values["insure"] == pytest.approx(1.5 * tens / sum(shoe) - 0.5, abs=0.001)


def test_a_count_agent_depends_only_on_the_true_count():
    agent = agents.train("double-deck", observe="count", rounds=50_000).agent
    # The two shoes have the same Hi-Lo true count.
    one = [2, 4, 4, 4, 4, 4, 6, 2, 4, 22]
    other = [4, 7, 1, 4, 6, 2, 1, 4, 7, 20]
    assert agent.advise("9 7", 10, one).values == pytest.approx(
        agent.advise("9 7", 10, other).values, abs=1e-6
    )
    assert agent.advise_bet(one).edge == pytest.approx(agent.advise_bet(other).edge, abs=1e-7)
    lower_count = [2, 4, 4, 4, 4, 8, 6, 2, 4, 18]
    assert agent.advise_bet(one).edge > agent.advise_bet(lower_count).edge + 0.01


@pytest.mark.parametrize("changes", [{"penetration": 0.95}, {"peek": False, "surrender": "late"}])
def test_training_works_when_the_shoe_runs_out(changes):
    rules = {"decks": 1, "penetration": 0.9} | changes
    first, second = (agents.train(rules, rounds=30_000, seed=seed) for seed in (1, 2))
    assert first.path != second.path
    assert first.agent.advise("K 9", 6).action == "stand"


@pytest.mark.parametrize("algo", ["rollout", "ppo", "dqn"])
def test_a_resumed_run_equals_an_uninterrupted_one(algo, tmp_path):
    uninterrupted = tmp_path / "uninterrupted.safetensors"
    resumed = tmp_path / "resumed.safetensors"
    config = {"rounds": 5000, "seed": 3} | with_envs(algo, 32)
    agents.train(out=uninterrupted, workers=1, **config)
    with pytest.raises(agents.TrainingInterrupted) as stopped:
        agents.train(out=resumed, progress=stop_at(0.5), **config)
    assert 0 < stopped.value.rounds < 5000
    assert not resumed.exists()
    with pytest.raises(ValueError, match="--resume"):
        agents.train(out=resumed, **config)
    with pytest.raises(ValueError, match="made with seed 3, not 4"):
        agents.train(out=resumed, resume=True, seed=4)
    agents.train(out=resumed, resume=True)
    assert resumed.read_bytes() == uninterrupted.read_bytes()
    assert not stopped.value.checkpoint.exists()


@pytest.mark.filterwarnings("ignore::agents.RulesMismatchWarning")
@pytest.mark.parametrize(
    ("algo", "observe", "n_envs", "max_regret"),
    [("ppo", "shoe", 256, 0.002), ("dqn", "count", 512, 0.006)],
)
def test_ppo_and_dqn_learn_and_save_an_ordinary_model(algo, observe, n_envs, max_regret):
    from sb3_contrib import MaskablePPO
    from stable_baselines3 import DQN

    run = agents.train(observe=observe, rounds=400_000, seed=0, **with_envs(algo, n_envs))
    # With a fresh shoe for every round, the regret is exact. The bounds are several times the
    # regrets on other seeds.
    assert agents.evaluate(run.agent, "CSM", rounds=2).regret < max_regret
    assert agents.evaluate(run.agent, rounds=1, regret_shoes=3).regret < 0.03  # random play: 0.4
    assert list(companion_file(run.path, "-logs").glob("events.*"))

    # The saved model makes the agent's moves and bets.
    model = (MaskablePPO if algo == "ppo" else DQN).load(companion_file(run.path, ".zip"))
    obs, masks = sample_decisions("standard")
    options = {"action_masks": masks} if algo == "ppo" else {}
    inputs = obs[:, : model.observation_space.shape[0]]
    actions, _ = model.predict(inputs, deterministic=True, **options)
    assert actions.tolist() == run.agent.predict(obs)[0].tolist()
    details = run.agent.metadata["details"]
    assert (details["luck_free"], details["steps"]) == (True, model.num_timesteps)
    for name in ("n_envs", "n_steps", "batch_size", "gamma"):
        assert getattr(model, name) == details["hyperparameters"][name]
    assert [model.learning_rate(1), model.learning_rate(0)] == pytest.approx(
        details["hyperparameters"]["learning_rate"]
    )


def test_ppo_learns_to_bet_from_reward():
    """At this table a shoe's edge varies so widely that a short run learns it."""
    rules, bets = "SD 85% 2:1", (1, 8)
    agent = agents.train(rules, rounds=300_000, bets=bets, **with_envs("ppo", 256)).agent
    result = agents.evaluate(agent, rounds=50_000, regret_shoes=0)
    assert result.bets == agents.load(agent.path).bets == bets
    # Bets that ignored the shoe would win the average bet times the flat return. Other seeds are
    # 10 or 11 standard errors above that.
    assert result.mean > result.average_bet * result.flat_mean + 6 * result.stderr


def test_dqn_updates_its_target_even_if_a_stage_is_shorter_than_the_interval(monkeypatch):
    updates = []
    monkeypatch.setattr("stable_baselines3.dqn.dqn.polyak_update", lambda *_: updates.append(1))
    changes = {"n_envs": 16, "target_update_interval": 1600}
    agent = agents.train(algo="dqn", rounds=3000, hyperparameters=changes).agent
    assert len(updates) / 2 >= agent.metadata["details"]["steps"] // 1600 - 1 > 1


def test_one_entry_adds_an_algorithm(bjenv, monkeypatch, tmp_path):
    from stable_baselines3 import A2C

    defaults = {"n_steps": 5, "vf_coef": 0.5, "use_rms_prop": True, "learning_rate": (1e-3, 0.0)}
    monkeypatch.setitem(ALGORITHMS, "a2c", Algorithm("stable_baselines3:A2C", defaults))
    out = tmp_path / "a2c.safetensors"
    monkeypatch.setattr("bjapp.cli.train._evaluate_and_report", lambda *_: None)
    flags = "--algo a2c --rounds 1000 --vf-coef 0.3 --use-rms-prop no --no-luck-free"
    bjenv("train", *flags.split(), "--out", out)
    model = A2C.load(companion_file(out, ".zip"))
    assert type(model.policy.optimizer).__name__ == "Adam"
    assert (model.vf_coef, agents.load(out).metadata["details"]["luck_free"]) == (0.3, False)
    direct, exported = agents.evaluate([model, out], "standard", 2000, regret_shoes=0)
    assert direct.mean == exported.mean
    with pytest.raises(ValueError, match="algo must be one of"):
        agents.train(algo="sac")


@pytest.mark.parametrize("algo", ["rollout", "ppo"])
def test_the_curves_error_matches_the_spread_between_seeds(algo, tmp_path):
    """The ratio has a standard error of 0.05 for 200 seeds, and this allows 3 of them."""
    config = TrainingConfig.of(algo, Rules.of("2D"), rounds=10**6)
    with contextlib.closing(create_learner(config, tmp_path / "run")) as learner:
        if algo == "ppo":
            learner._agent = functools.partial(agents.load, "basic", "2D")
            samples = [learner._mean_flat_returns(1300, seed) for seed in range(200)]
            points = [(each.mean(), each.std(ddof=1) / len(each) ** 0.5) for each in samples]
        else:
            policy = agents.load("advisor", "2D")._policy
            estimates = basic_value_estimates(config.game.rules)
            keys = [chunk_keys(Stream.TRAINING, seed) for seed in range(200)]
            sums = (rollout._collect(Rules.of("2D"), policy, estimates, k, 8000)[0] for k in keys)
            curve = (rollout._curve_point(1, each.view(rollout.ROLLOUT_SUMS)[0]) for each in sums)
            points = [(point.mean, point.stderr) for point in curve]
    means, errors = np.transpose(points)
    assert means.std(ddof=1) / np.sqrt(np.mean(errors**2)) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"luck_free": True}, "never uses the env's luck-free rewards"),
        ({"hyperparameters": {"n_envs": 4}}, "of ppo or dqn, not of rollout"),
        ({"algo": "dqn", "hyperparameters": {"ent_coef": 0}}, "not a hyperparameter of dqn"),
        ({"algo": "ppo", "hyperparameters": {"batch_size": 10**6}}, "n_steps × n_envs"),
        (
            {"algo": "ppo", "hyperparameters": {"n_envs": 5, "n_steps": 13, "batch_size": 32}},
            "alone in a minibatch",
        ),
    ],
)
def test_an_option_that_does_not_suit_the_algorithm_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        agents.train(**options)


def test_stock_algorithms_run_and_export(tmp_path):
    from sb3_contrib import MaskablePPO
    from stable_baselines3 import DQN, PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import SubprocVecEnv

    from bjenv.sb3 import BlackjackVecEnv

    options = {"rules": "vegas", "bets": (1, 10), "observe": "count", "count": "zen"}
    subprocess_envs = make_vec_env(f"bjenv:{ENV}", 2, vec_env_cls=SubprocVecEnv)
    for model in (
        PPO("MlpPolicy", ENV, n_steps=64, seed=0),
        DQN("MlpPolicy", ENV, seed=0),
        PPO("MlpPolicy", subprocess_envs, n_steps=32, seed=0),
        MaskablePPO("MlpPolicy", make_vec_env(ENV, 2), n_steps=32, seed=0),
        MaskablePPO("MlpPolicy", BlackjackVecEnv(8, **options), n_steps=16, seed=0),
    ):
        before = [parameter.detach().clone() for parameter in model.policy.parameters()]
        model.learn(128)
        assert any((a != b).any() for a, b in zip(before, model.policy.parameters(), strict=True))
        exported = agents.load(agents.export(model, tmp_path / "exported.safetensors"))
        obs, masks = sample_decisions(exported.rules, count=exported.metadata["count"]["tags"])
        masks = masks[:, : model.action_space.n]
        scores = action_scores(model, obs[:, : model.observation_space.shape[0]])
        if isinstance(model, MaskablePPO):
            scores[~masks] = -np.inf
        best = scores.argmax(axis=1)
        # The env replaces an illegal action by the first bet, decline or stand.
        replacement = np.select([masks[:, 7], masks[:, 6]], [7, 6], 0)
        model_actions = np.where(masks[np.arange(len(best)), best], best, replacement)
        assert len(set(model_actions)) > 1
        assert exported.predict(obs)[0].tolist() == model_actions.tolist()
    subprocess_envs.close()
    direct = agents.evaluate(model, rounds=1000, regret_shoes=0)
    from_file = agents.evaluate(exported.path, rounds=1000, regret_shoes=0)
    assert (direct.rules.preset, direct.bets, direct.mean) == ("vegas", (1, 10), from_file.mean)
    assert agents.evaluate(["basic", model], rounds=10, regret_shoes=0)[0].rules.preset == "vegas"
    tenfold = agents.evaluate(exported, rounds=1000, regret_shoes=0, bets=(10, 100))
    assert tenfold.average_bet == pytest.approx(10 * direct.average_bet)


def test_a_full_disk_is_reported_before_training_and_keeps_the_old_file(tmp_path, monkeypatch):
    def fail_as_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    out = tmp_path / "agent.safetensors"
    earlier = shutil.copy(RELEASED / "rollout.safetensors", out).read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(9, 9, 0))
        with pytest.raises(ValueError, match="MB free"):
            agents.train(out=out, progress=stop_at(-1))
    with pytest.raises(ValueError, match="not a folder"):
        agents.train(out=out / "inside", progress=stop_at(-1))
    monkeypatch.setattr(os, "fsync", fail_as_full)
    with pytest.raises(OSError, match="No space left"):
        agents.train(out=out, rounds=1000)
    assert [(p.name, p.read_bytes()) for p in tmp_path.iterdir()] == [(out.name, earlier)]


def test_playing_and_default_training_need_no_extras():
    blocked = "torch stable_baselines3 matplotlib jinja2 pettingzoo distributed".split()  # noqa: SIM905
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({blocked})); from bjapp.cli import main; "
        "assert main(['play', '--agent', 'ppo']) == main(['train', '--rounds', '1000']) == 0; "
        "sys.exit(main(['train', '--algo', 'ppo']))"
    )
    process = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, input="\n", text=True, capture_output=True
    )
    assert re.search(
        r'ppo suggests.*SCORE.*report is skipped.*\[plots\]".*Play', process.stdout, re.S
    )
    assert process.returncode == 2
    assert process.stderr.splitlines()[-1].endswith('pip install ".[train]"')


@pytest.mark.parametrize("algo", ["rollout", "dqn"])
@pytest.mark.parametrize("finished", [True, False])
def test_more_rounds_extend_a_run(algo, finished):
    with contextlib.suppress(agents.TrainingInterrupted):
        progress = stop_at(9 if finished else 0.5)
        agents.train(rounds=4000, seed=3, progress=progress, **with_envs(algo, 32))
    reported_rounds = []
    longer = agents.train(
        algo=algo,
        rounds=9000,
        resume=True,
        progress=lambda _, done, total: reported_rounds.append(done),
    )
    assert reported_rounds[0] >= (4000 if finished else 1000)
    assert longer.path.name == f"{algo.replace('rollout', 'advisor')}-standard.safetensors"
    assert longer.curve[0].rounds < 1000
    assert longer.curve[-1].rounds >= 9000
    loaded = agents.load(longer.path)
    assert (loaded.curve, loaded.metadata["seed"]) == (longer.curve, 3)
    assert re.search("rounds=4000.*; .*rounds=9000, resume=True", loaded.metadata["command"])


def test_an_extension_builds_on_what_was_learned(tmp_path):
    out = tmp_path / "agent.safetensors"
    first = agents.train(rounds=500_000, out=out).agent
    longer = agents.train(rounds=501_000, out=out, resume=True).agent
    assert longer.advise("9 7", 10).values != first.advise("9 7", 10).values
    assert longer.advise("9 7", 10).values == pytest.approx(
        first.advise("9 7", 10).values, abs=1e-3
    )


def test_a_run_that_cannot_be_extended_gives_the_reason(tmp_path):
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


def test_hyperparameters_reach_the_model_and_survive_a_resume(bjenv, tmp_path, monkeypatch):
    from sb3_contrib import MaskablePPO

    models = []
    learn = MaskablePPO.learn

    def record_and_learn(model, *args, **kwargs):
        models.append(model)
        return learn(model, *args, **kwargs)

    monkeypatch.setattr(MaskablePPO, "learn", record_and_learn)
    out = tmp_path / "ppo.safetensors"
    changes = {"net_arch": [16], "n_envs": 8, "n_epochs": 2}
    with pytest.raises(agents.TrainingInterrupted):
        agents.train(
            algo="ppo", rounds=2000, out=out, hyperparameters=changes, progress=stop_at(0.5)
        )
    assert "made with hyperparameters" in bjenv(
        "train", "--out", out, "--resume", "--n-epochs", 3, status=2
    )
    stored = agents.train(out=out, resume=True).agent.metadata["details"]["hyperparameters"]
    assert (stored["net_arch"], models[-1].n_envs, models[-1].n_epochs) == ([16], 8, 2)
    flags = [
        "--learning-rate",
        "1e-3",
        "--net-arch",
        "8,4",
        "--batch-size",
        16,
        "--gae-lambda",
        0.9,
    ]
    monkeypatch.setattr("bjapp.cli.train._evaluate_and_report", lambda *_: None)
    bjenv("train", "--algo", "ppo", "--rounds", 1000, *flags)
    model = models[-1]
    assert (model.lr_schedule(0), model.batch_size, model.gae_lambda) == (1e-3, 16, 0.9)
    assert model.policy.net_arch["pi"] == [8, 4]
