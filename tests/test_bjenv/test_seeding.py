"""Where a reset enters the shoe, and which shoes a seed gives."""

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.evaluation import evaluate_policy
from support import ENV

import agents
from bjenv import Action, multiseat
from bjenv.sb3 import BlackjackVecEnv

CARDS_LEFT = 56


def first_rewards(envs, agent, seed):
    observations, _ = envs.reset(seed=seed)
    rewards, is_over = np.zeros(envs.num_envs), np.zeros(envs.num_envs, bool)
    while not is_over.all():
        observations, reward, terminated, _, _ = envs.step(agent.predict(observations)[0])
        rewards += reward * ~is_over
        is_over |= terminated
    return rewards


def test_first_rounds_after_seeded_resets_have_the_long_run_return():
    """The tolerance of 0.001 is over 4 standard errors. Full shoes would give 0.014 less."""
    envs, advisor = gym.make_vec("bjenv/Bet-v0", 10_000, luck_free=True), agents.load("advisor")
    by_seed = [first_rewards(envs, advisor, seed) for seed in range(220)]
    rewards = np.concatenate(by_seed[20:])  # by then, the env has learned to take the luck out
    long_run = agents.evaluate(advisor, task="bet", rounds=10**7, regret_shoes=0)
    error = np.hypot(rewards.std() / len(rewards) ** 0.5, long_run.task_return_stderr)
    assert abs(rewards.mean() - long_run.task_return) < 0.001
    assert error < 0.00025


def test_stable_baselines_own_evaluation_on_many_envs_sees_the_count():
    envs = BlackjackVecEnv(20_000, seed=0, task="bet", luck_free=True)
    advisor, observations = agents.load("advisor"), envs.reset()
    for _ in range(40):  # the env learns to take the luck out
        observations, *_ = envs.step(advisor.predict(observations)[0])
    envs.seed(1)
    mean, deviation = evaluate_policy(advisor, envs, n_eval_episodes=20_000)
    assert abs(mean - 0.0094) < 4 * deviation / 20_000**0.5 < 0.009  # standard errors


@pytest.mark.parametrize("rules", ["standard", "1D 50%", ["8D 80%", "1D 50%", "CSM"]], ids=str)
def test_a_seeded_reset_gives_the_depths_and_the_tables_of_a_long_run(rules):
    """The tolerance is 4 standard errors, and 1% for a model of a round's length in cards."""
    envs = gym.make_vec(ENV, 4000, rules=rules, autoreset_mode="SameStep", bets=[0, 1])
    first = envs.reset(seed=0)[0][:, CARDS_LEFT]
    for _ in range(300):
        later = envs.step(np.full(4000, 7))[0][:, CARDS_LEFT]
    error = later.std() * (2 / 4000) ** 0.5
    assert abs(first.mean() - later.mean()) < 4 * error + 0.01 * later.mean()
    assert first.std() == pytest.approx(later.std(), rel=0.1)


def test_only_a_round_without_stacked_cards_begins_in_mid_shoe():
    def cards_left(env, seeds=range(20), **options):
        left = set()
        for seed in seeds:
            env.reset(seed=seed, options=options)
            left.add(env.unwrapped.view().shoe.left)
        return left

    env = gym.make(ENV)
    assert len(cards_left(env)) > 10
    assert min(cards_left(env)) > 78
    assert len(cards_left(env, [None] * 20, rules="2D")) > 10
    assert len(cards_left(multiseat.env(3))) > 10
    assert cards_left(env, cards=[]) == cards_left(env, cards="A", rules="6D H17") == {312}
    assert (
        cards_left(gym.make(ENV, episode="shoe")) == cards_left(gym.make(ENV, rules="CSM")) == {312}
    )


def test_the_cards_before_the_first_round_count_as_seen():
    cards, shoe = gym.make(ENV, observe="cards"), gym.make(ENV)
    for seed in range(5):
        seen, (full, info) = cards.reset(seed=seed)[0], shoe.reset(seed=seed)
        unseen = np.rint(full[57:] * full[CARDS_LEFT] * 416)
        assert (seen[54:64] + unseen).tolist() == [24] * 9 + [96]
        assert (seen[64], info["running_count"]) == (1, seen[54:64] @ shoe.count.tags)


def test_neighbouring_seeds_share_no_shoe():
    def keys(envs):
        return set(envs._core.tables["shoe"]["key"].tolist())

    def gymnasium_keys(seed):
        envs = gym.make_vec(ENV, 1024)
        envs.reset(seed=seed)
        return keys(envs)

    def sb3_keys(seed):
        envs = BlackjackVecEnv(1024, seed=seed)
        envs.reset()
        return keys(envs)

    for seeded in (gymnasium_keys, sb3_keys):
        assert seeded(0) == seeded(0)
        assert len(seeded(0) | seeded(1) | seeded(2)) == 3 * 1024


@pytest.mark.parametrize("task", ["Play", "Memory", "Bet"])
def test_render_shows_the_count_only_where_the_observation_does(task):
    def rendered(mode, cards):
        env = gym.make(f"bjenv/{task}-v0", render_mode=mode)
        env.reset(seed=0, options={"cards": cards})
        env.step(7)
        return env.render()

    assert ("count" in rendered("ansi", "9 7 8")) == (task == "Bet")
    corners = [rendered("rgb_array", cards)[:50, :400] for cards in ("9 7 8", "2 3 4")]
    assert np.array_equal(*corners) == (task != "Bet")


def test_a_reset_cannot_change_a_tasks_table():
    for env in (gym.make("bjenv/Bet-v0"), gym.make_vec("bjenv/Transfer-v0", 2, split="test")):
        with pytest.raises(ValueError, match=r"would change the \w+ task"):
            env.reset(options={"rules": "vegas"})


def test_a_redealt_copy_of_a_luck_free_env_has_plain_rewards():
    env = gym.make(ENV, luck_free=True)
    env.reset(seed=0, options={"cards": "10 6 10"})
    env.step(7)
    wins = [env.redealt(seed).step(Action.STAND)[1] for seed in range(400)]
    assert set(wins) == {-1, 0, 1}
    assert abs(np.mean(wins) - 0.703) < 4 * np.std(wins) / 20  # standard errors
    assert (env.luck_free, env.redealt().luck_free) == (True, False)
    envs = gym.make_vec(ENV, 50, luck_free=True)
    envs.reset(seed=0, options={"cards": "10 6 10"})
    envs.step(np.full(50, 7))
    assert set(envs.redealt(0).step(np.zeros(50, int))[1]) <= {-1, 0, 1}
