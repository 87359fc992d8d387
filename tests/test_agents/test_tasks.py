"""Scoring and training on the benchmark tasks, and the command that reproduces their baselines."""

import json
import runpy
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from support import ROOT

import agents
from bjenv import OBSERVATION_NAMES, Action
from bjenv.checks import InputError
from bjenv.sb3 import BlackjackVecEnv

pytestmark = pytest.mark.filterwarnings("ignore::agents.RulesMismatchWarning")

TASKS = ("play", "bet", "memory", "bankroll", "transfer")
BENCHMARK = ROOT / "benchmarks" / "tasks.py"
BETTING, TOTAL = map(OBSERVATION_NAMES.index, ("phase_bet", "total"))


def env_id(task):
    return f"bjenv/{task.title()}-v0"


def scored_split(task):
    return {"split": "test"} if task == "transfer" else {}


class Simple:
    """Plays basic strategy for the standard table, and bets 3 if it can."""

    def __init__(self):
        self.basic = agents.load("basic", bets=[1])
        self.sizes = set()

    def predict(self, observations, action_masks):
        self.sizes.add(observations.shape[1])
        moves = self.basic.predict(observations)[0]
        bets = 7 + (action_masks[:, 7:10].sum(axis=1) - 1)
        return np.where(observations[:, BETTING], bets, moves)


def loop_return(policy, task, envs, episodes):
    """Return the mean and the standard error of the first `episodes` of each env.

    The rewards are luck-free, which keeps their mean and makes the comparison far sharper.
    """
    options = {"luck_free": True, "autoreset_mode": "SameStep", **scored_split(task)}
    env = gym.make_vec(env_id(task), envs, **options)
    observations, _ = env.reset(seed=1)
    for _ in range(300):  # the env learns to take the luck out
        actions = policy.predict(observations, action_masks=env.action_masks())
        observations, *_ = env.step(actions[0] if isinstance(actions, tuple) else actions)
    observations, _ = env.reset(seed=0)
    totals, ended = np.zeros(envs), np.zeros(envs)
    while ended.min() < episodes:
        actions = policy.predict(observations, action_masks=env.action_masks())
        actions = actions[0] if isinstance(actions, tuple) else actions
        observations, rewards, terminated, truncated, _ = env.step(actions)
        totals += rewards * (ended < episodes)
        ended += terminated | truncated
    return totals.mean() / episodes, totals.std() / episodes / envs**0.5


@pytest.mark.parametrize(
    ("task", "episodes", "max_error"),
    [
        ("play", 1000, 5e-5),
        ("bet", 1500, 1e-3),  # risk aversion is worth 0.0085
        ("memory", 30, 0.04),
        ("bankroll", 2, 1),
        ("transfer", 1500, 4e-4),  # equal weights for the tables would give 0.005 more
    ],
)
def test_a_tasks_return_is_that_of_a_plain_loop_over_its_env(task, episodes, max_error):
    policy = Simple()
    expected, loop_error = loop_return(policy, task, 256, episodes)
    result = agents.evaluate(policy, task=task, rounds=400_000, regret_shoes=0)
    error = np.hypot(loop_error, result.task_return_stderr)
    assert abs(result.task_return - expected) < 4 * error  # standard errors
    assert error < max_error
    assert (result.task, result.privileged, len(policy.sizes)) == (task, False, 1)


def test_the_raw_return_is_that_of_a_loop_over_one_env_with_its_plain_rewards():
    def hits_below_17(observation, mask):
        if not mask[Action.HIT]:
            return mask.nonzero()[0][-1]  # the largest bet, or no insurance
        return int(round(21 * observation[TOTAL]) < 17)

    env, returns = gym.make("bjenv/Memory-v0"), np.zeros(600)
    observation, info = env.reset(seed=0)
    for episode in range(len(returns)):
        done = False
        while not done:
            action = hits_below_17(observation, info["action_mask"])
            observation, reward, done, _, info = env.step(action)
            returns[episode] += reward
        observation, info = env.reset()
    result = agents.evaluate(hits_below_17, task="memory", rounds=26_000, raw=True, regret_shoes=0)
    loop_error = returns.std() / len(returns) ** 0.5
    error = np.hypot(loop_error, result.task_return_stderr)
    assert abs(result.task_return - returns.mean()) < 4 * error  # standard errors
    assert result.task_return_stderr == pytest.approx(loop_error, rel=0.5)


@pytest.mark.parametrize("task", ["bet", "memory", "transfer"])
def test_a_tasks_standard_error_matches_the_spread_between_seeds(task):
    """The ratio of the two has a standard error of 0.13 for 30 seeds, and this allows 3 of them."""
    results = [
        agents.evaluate("hilo", task=task, rounds=30_000, seed=seed, regret_shoes=0)
        for seed in range(30)
    ]
    spread = np.std([result.task_return for result in results], ddof=1)
    assert 0.61 < spread / np.mean([result.task_return_stderr for result in results]) < 1.39


@pytest.mark.parametrize("task", ["memory", "transfer"])
def test_the_simulator_and_the_env_play_the_same_whole_shoes(task, monkeypatch):
    options = {"task": task, "rounds": 5000, "regret_shoes": 0}
    simulated = agents.evaluate("advisor", **options)
    monkeypatch.setattr(type(agents.load("advisor")), "simulator_policy", lambda _: None)
    in_env = agents.evaluate("advisor", **options)
    assert (in_env.rounds, in_env.task_return) == (simulated.rounds, simulated.task_return)
    assert in_env.rounds == pytest.approx(5000, rel=0.05)


def test_the_advisors_bets_beat_betting_8_whenever_it_raises():
    all_in = runpy.run_path(str(BENCHMARK))["AllIn"]()
    advisor, other = agents.evaluate(["advisor", all_in], task="bet", rounds=10**6, regret_shoes=0)
    assert other.mean > advisor.mean  # it wins more chips, but with much more risk
    assert other.difference.task_return == pytest.approx(other.task_return - advisor.task_return)
    assert other.difference.task_return < -4 * other.difference.task_return_stderr


@pytest.mark.parametrize("task", TASKS)
def test_the_reference_agents_run_on_every_task_and_say_if_they_see_more(task):
    names = [name for name in agents.NAMES if name != "exact" or task == "play"]  # it is slow
    results = agents.evaluate(names, task=env_id(task), rounds=1000, regret_shoes=1)
    counters = {*names} - {"basic", "random"} if task in ("play", "memory") else set()
    assert {result.agent for result in results if result.privileged} == counters
    *_, random = results
    for result in results[:-1]:
        assert result.task_return > random.task_return
        assert 0 <= result.regret < random.regret / 10


def test_a_recurrent_state_is_reset_with_each_episode_of_the_task():
    class CountsStarts(Simple):
        starts = 0

        def predict(self, observations, action_masks, episode_start):
            self.starts += episode_start.sum()
            return super().predict(observations, action_masks)

    # Envs that have finished play on, and begin episodes that are not counted.
    for task, episodes in (("bet", (2000, 2600)), ("memory", (46, 92)), ("bankroll", (2, 4))):
        policy = CountsStarts()
        agents.evaluate(policy, task=task, rounds=2000, regret_shoes=0)
        assert episodes[0] <= policy.starts <= episodes[1]


@pytest.mark.parametrize("options", [{"task": "memory"}, {"bankroll": 30, "max_rounds": 80}])
def test_a_card_counter_is_shown_only_what_the_env_could_show(options):
    class Counter(Simple):
        observation_space = gym.make("bjenv/Memory-v0").observation_space

        def predict(self, observations, action_masks, state, episode_start):
            assert not observations[:, OBSERVATION_NAMES.index("phase_settled")].any()
            is_new = episode_start | (observations[:, 64] == 1)
            seen = (
                np.where(is_new[:, None], 0, 0 if state is None else state) + observations[:, 54:64]
            )
            assert (seen <= [24] * 9 + [96]).all()
            return super().predict(observations, action_masks), seen

    assert agents.evaluate(Counter(), rounds=4000, regret_shoes=0, **options).rounds > 2000


def test_the_transfer_task_has_a_result_for_each_table(bjenv):
    tables = gym.make("bjenv/Transfer-v0", split="test").unwrapped.all_rules
    _, result = agents.evaluate(["advisor", "basic"], task="transfer", rounds=10**5, regret_shoes=2)
    assert (result.rules, result.edge_off_the_top) == (None, None)
    assert tuple(each.rules for each in result.by_table) == tables
    weights = [each.rounds for each in result.by_table]
    assert sum(weights) == result.rounds
    mean = np.average([each.task_return for each in result.by_table], weights=weights)
    assert mean == pytest.approx(result.task_return)
    for each in result.by_table:
        alone = agents.evaluate("basic", each.rules, 10**5, bets=[1], regret_shoes=2)
        assert abs(each.mean - alone.mean) < 4 * np.hypot(each.stderr, alone.stderr)
        assert (each.regret, each.edge_off_the_top) == (alone.regret, alone.edge_off_the_top)
        assert each.difference.mean < 0
    words = ("evaluate", "basic", "--task", "transfer", "--rounds", "5k", "--regret-shoes", 0)
    assert "Return at table 4" in bjenv(*words)
    assert json.loads(bjenv(*words, "--json"))[0]["by_table"][1]["rules"]["decks"] == 2


@pytest.mark.parametrize("name", ["advisor", "basic", "hilo", "network", "module"])
def test_an_agent_plays_by_the_rules_in_its_observation(name, tmp_path):
    if name in ("network", "module"):
        torch.manual_seed(0)
        module = torch.nn.Sequential(torch.nn.Linear(87, 8))
        name = module if name == "module" else agents.export(module, tmp_path / "a", bets=[1])
    envs = gym.make_vec("bjenv/Transfer-v0", 200, split="test")
    agent = agents.load(name, bets=[1])
    at_tables = {rules: agents.load(name, rules, [1]) for rules in envs.all_rules}
    observations, _ = envs.reset(seed=0)
    changed = 0
    for _ in range(12):
        actions, _ = agent.predict(observations)
        for rules, own in at_tables.items():
            rows = np.array([each == rules for each in envs.rules_by_env()])
            assert (actions[rows] == own.predict(observations[rows, :67])[0]).all()
        changed += (actions != agent.predict(observations[:, :67])[0]).sum()
        observations, *_ = envs.step(actions)
    assert changed > 5


@pytest.mark.parametrize(
    ("task", "option"),
    [
        ("bet", {"rules": "vegas"}),
        ("bet", {"bets": [1, 2]}),
        ("bet", {"count": "ko"}),
        ("bet", {"others": 1}),
        ("bet", {"bankroll": 100}),
        ("bet", {"show_rules": True}),
        ("play", {"observe": "shoe"}),
        ("memory", {"episode": "round"}),
        ("bankroll", {"max_rounds": 10}),
        ("transfer", {"rules": "8D H17 6:5 80%"}),
    ],
)
def test_an_option_that_would_change_the_task_is_refused(task, option):
    (name,) = option
    with pytest.raises(InputError, match=f"{name} would change the {task} task"):
        agents.evaluate("basic", task=task, **option)


def test_a_task_overrides_what_an_agent_brings_but_gives_no_policy_more_than_it_shows(tmp_path):
    quick = {"rounds": 1000, "regret_shoes": 0}
    path = tmp_path / "mine.toml"
    path.write_text('rules = "vegas"\n[bets]\n0 = 1\n2 = 6\n')
    result = agents.evaluate(path, task="bet", **quick)
    assert (result.rules.preset, result.bets) == ("standard", tuple(range(1, 9)))
    path.write_text("[bets]\n0 = 10\n2 = 80\n")
    with pytest.raises(InputError, match="10 is not among those allowed"):
        agents.evaluate(path, task="bet", **quick)
    path.write_text('[bets]\n0 = 1\n2 = "2 x 8"\n')
    with pytest.raises(InputError, match="2 spots, but the bet task has one"):
        agents.evaluate(path, task="bet", **quick)
    with pytest.raises(InputError, match=r"observe='shoe'.*the memory task gives.*observe='cards'"):
        agents.evaluate(torch.nn.Linear(67, 15), task="memory", **quick)
    assert not agents.evaluate(torch.nn.Linear(54, 15), task="memory", **quick).privileged
    policy = Simple()
    agents.evaluate(agents.load(policy), task="play", **quick)
    assert policy.sizes == {54}
    with pytest.raises(InputError, match="unknown task 'bets'; did you mean 'bet'"):
        agents.evaluate("basic", task="bets")


@pytest.mark.parametrize("task", ["play", "bet", "bankroll", "transfer"])
def test_ppo_trains_on_a_task_and_its_file_plays_as_its_model_does(task, bjenv, tmp_path):
    path = tmp_path / "ppo.safetensors"
    rewards = "--no-luck-free" if task == "transfer" else "--luck-free"
    flags = ("--rounds", "60k", "--n-envs", 64, rewards)
    out = bjenv("train", "--algo", "ppo", "--task", task, "--out", path, *flags)
    assert f"Task: {env_id(task)}." in out
    assert "task return" in out
    assert f"ppo learned from {'plain' if task == 'transfer' else 'luck-free'} rewards." in out
    assert "Task return" in path.with_suffix(".html").read_text()
    details = agents.load(path).metadata["details"]
    assert details["task"] == env_id(task)
    assert details["hyperparameters"]["risk_aversion"] == BlackjackVecEnv(task=task).risk_aversion
    model = MaskablePPO.load(path.with_suffix(".zip"))
    from_file, direct = agents.evaluate([path, model], task=task, rounds=4000, regret_shoes=2)
    assert (from_file.task_return, from_file.privileged) == (direct.task_return, False)
    assert from_file.regret < 0.1  # random play has 0.4


def test_a_run_on_a_task_resumes_as_that_task_and_reports_each_stage(tmp_path):
    options = {"algo": "ppo", "task": "bankroll", "rounds": 3000}
    stages = []

    def interrupt(agent):
        stages.append(agent.curve[-1].rounds)
        if len(stages) == 3:
            raise KeyboardInterrupt

    whole = agents.train(**options, out=tmp_path / "whole.safetensors")
    out = tmp_path / "resumed.safetensors"
    with pytest.raises(agents.TrainingInterrupted):
        agents.train(**options, out=out, callback=interrupt)
    assert not out.with_suffix(".zip").exists()
    with pytest.raises(InputError, match="was made with task bankroll, not bet"):
        agents.train(algo="ppo", task="bet", out=out, resume=True)
    resumed = agents.train(out=out, resume=True, callback=interrupt)
    assert resumed.curve == whole.curve
    assert stages == [point.rounds for point in whole.curve]
    assert resumed.agent.metadata["details"]["task"] == "bjenv/Bankroll-v0"


def test_the_default_learner_trains_on_the_play_task():
    result = agents.evaluate(agents.train(task="play", rounds=500_000).agent, task="play", rounds=2)
    assert (result.privileged, result.regret < 0.001) == (False, True)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --task memory", "examples/counting.py trains an LSTM"),
        ("train --task memory --algo ppo", "none of these learners has a memory"),
        ("train --task transfer", "for the transfer task, choose the algo ppo"),
        ("train --task bankroll --algo dqn", "every bet is affordable"),
        ("train --task bet --algo ppo --risk-aversion 0", "risk_aversion would change"),
        ("train --task play --algo ppo --observe shoe", "observe would change"),
        ("train --task transfer --algo ppo --rules any", "would change the transfer task"),
        ("evaluate --task bet --decks 6,8", "rules would change"),
        ("evaluate --task bankroll --bankroll 200", "bankroll would change"),
        ("evaluate basic --observe hand", "for a policy of your own"),
    ],
)
def test_the_commands_refuse_what_they_cannot_honour(bjenv, command, message):
    assert message in bjenv(*command.split(), status=2)


def test_the_command_line_gives_what_python_does(bjenv, tmp_path):
    words = ("evaluate", "hilo", "basic", "--rounds", 20_000, "--regret-shoes", 0, "--task")
    printed = json.loads(bjenv(*words, "bjenv/Bankroll-v0", "--max-rounds", 1000, "--json"))[0]
    result = agents.evaluate("hilo", task="bankroll", rounds=20_000, regret_shoes=0)
    assert printed == json.loads(json.dumps(result.to_dict(100)))
    assert printed["task"] == "bankroll"
    assert printed["final_chips_stderr"] == pytest.approx(
        np.std(result.final_chips, ddof=1) / 20**0.5
    )
    chips = f"{result.final_chips_mean:.1f} ± {result.final_chips_stderr:.1f}"
    assert chips in bjenv(*words, "bankroll")
    assert "hilo observed more than the task shows" in " ".join(bjenv(*words, "memory").split())

    path = tmp_path / "mine.py"
    path.write_text("def policy(observation):\n    return 7 + len(observation) % 8\n")
    flags = ("--observe", "cards", "--show-rules", "--rounds", 100, "--json")
    assert json.loads(bjenv("evaluate", f"{path}:policy", *flags))[0]["average_bet"] == 1 + 85 % 8


def test_the_benchmark_reports_and_runs_only_what_is_missing(tmp_path):
    def run():
        words = [sys.executable, BENCHMARK, "memory", "--fraction", "0.004", "--out", tmp_path]
        done = subprocess.run([*words, "--processes", "1"], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout, [line for line in done.stderr.splitlines() if ": memory-" in line]

    table, jobs = run()
    assert len(jobs) == 13
    assert "| plain | memory | LSTM |" in table
    advisor, summing = (row.split("|")[2].strip(" †") for row in table.splitlines()[2:4])
    assert advisor == summing
    assert table.count("†") == 4
    (folder,) = tmp_path.iterdir()
    assert (folder / "tasks.png").stat().st_size > 10_000
    (folder / "memory-hilo.json").unlink()
    assert run() == (table, ["1 of 1: memory-hilo"])
