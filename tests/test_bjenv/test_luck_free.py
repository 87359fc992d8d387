"""Luck-free rewards, whose control variate the env learns from its own rounds."""

import copy
import math
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from support import ENV

import agents
from bjenv import multiseat, solver


def round_rewards(envs, policy, rounds, seed=0, **options):
    """Return the reward of each env's first `rounds`, as [round, env]."""
    observations, infos = envs.reset(seed=seed, options=options)
    rewards, played = np.zeros((rounds + 1, envs.num_envs)), np.zeros(envs.num_envs, int)
    # A fixed number of steps would favour short rounds.
    while played.min() < rounds:
        actions, _ = policy.predict(observations, action_masks=infos["action_mask"])
        observations, reward, ended, _, infos = envs.step(actions)
        rewards[played.clip(0, rounds), range(envs.num_envs)] += reward
        played += ended
    return rewards[:rounds]


def z_score(sample):
    return sample.mean() / sample.std() * math.sqrt(sample.size)


def test_luck_free_rewards_change_nothing_else():
    plain, free = (gym.make_vec(ENV, 500, luck_free=on, bankroll=20) for on in (False, True))
    assert data_equivalence(plain.reset(seed=0), free.reset(seed=0), exact=True)
    rng = np.random.default_rng(0)
    for _ in range(60):
        actions = rng.integers(15, size=500)
        obs, won, ended, *rest = plain.step(actions)
        free_obs, free_won, *free_rest = free.step(actions)
        assert data_equivalence((obs, ended, *rest), (free_obs, *free_rest), exact=True)
        assert not free_won[~ended].any()
    assert (won != free_won).any()


@pytest.mark.parametrize("table", ["SD CSM LS", "8D CSM ENHC H17 6:5"])
def test_the_mean_is_the_solvers_for_the_rules_of_a_reset(table):
    """It is within 4 standard errors, with under a tenth of the plain spread of 1.1."""
    envs = gym.make_vec(ENV, 2000, rules="pot", bets=[3], luck_free=True)
    rewards = round_rewards(envs, agents.load("advisor", table, [3]), 80, rules=table)[40:] / 3
    assert abs(z_score(rewards - solver.round_value(table))) < 4
    assert rewards.std() < 0.11


@pytest.mark.parametrize("agent", ["basic", "random"])
def test_the_mean_is_kept_while_the_values_are_being_learned(agent):
    """The luck of 60 new envs' first 6,000 rounds is within 4 standard errors of 0."""

    def first_rewards(seed, luck_free):
        envs = gym.make_vec(ENV, 1000, rules="vegas", bets=[1], luck_free=luck_free)
        return round_rewards(envs, agents.load(agent, "vegas", [1], seed=seed), 6, seed)

    plain, free = (
        np.array([first_rewards(seed, on) for seed in range(60)]) for on in (False, True)
    )
    assert abs(z_score(plain - free)) < 4
    assert free[:, 0].var() > 2 * free[:, -1].var()


@pytest.mark.parametrize("num_envs", [100, 4000])
def test_a_vector_env_has_a_fiftieth_of_the_variance_after_20000_rounds(num_envs):
    envs = gym.make_vec(ENV, num_envs, bets=[1], luck_free=True)
    rewards = round_rewards(envs, agents.load("basic", bets=[1]), 28_000 // num_envs).ravel()
    assert rewards[:1000].var() > 0.2
    assert rewards[20_000:].var() < 1.3 / 50


def test_a_single_env_has_a_fiftieth_of_the_variance_after_20000_reseeded_rounds():
    env, basic, moves = gym.make(ENV, bets=[1], luck_free=True), agents.load("basic", bets=[1]), {}
    rewards = []
    for seed in range(22_000):
        observation, _ = env.reset(seed=None if seed % 50 else seed)
        ended = False
        while not ended:
            key = observation[:54].tobytes()
            if key not in moves:
                moves[key] = basic.predict(observation)[0]
            observation, reward, ended, _, _ = env.step(moves[key])
        rewards.append(reward)
    assert np.var(rewards[20_000:]) < 1.3 / 50


def test_the_values_follow_the_agents_own_moves_and_not_the_best_ones():
    """Values of better moves would charge each round for the mistakes that it happened to allow."""

    class NeverHits:
        def predict(self, observations, action_masks):
            return np.where(action_masks[:, 6], 6, action_masks.argmax(axis=1)), None

    envs = gym.make_vec(ENV, 1000, rules="8D CSM", bets=[1], luck_free=True)
    rewards = round_rewards(envs, NeverHits(), 300)[-20:]
    assert rewards.mean() < -0.15
    assert rewards.var() < 0.001


def test_the_seats_of_a_table_learn_together():
    env, rewards = multiseat.env(seats=3, bets=[1], luck_free=True), []
    for _ in range(4000):
        env.reset(seed=None if rewards else 0)
        for _ in env.agent_iter():
            observation, reward, ended, _, _ = env.last()
            rewards += [reward] * ended
            env.step(None if ended else observation["action_mask"].argmax())
    assert np.var(rewards[-1000:]) < 0.05


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_copies_and_threads_give_the_same_rewards(duplicate):
    basic = agents.load("basic")
    envs, threaded = (gym.make_vec(ENV, 3000, luck_free=True, threads=n) for n in (1, 3))
    assert (round_rewards(envs, basic, 10) == round_rewards(threaded, basic, 10)).all()
    rewards = [round_rewards(each, basic, 3, 1) for each in (duplicate(threaded), threaded, envs)]
    assert (rewards[0] == rewards[1]).all()
    assert (rewards[0] == rewards[2]).all()


def test_a_list_of_tables_shares_one_control_variate():
    def added_bytes(env_id):
        plain, free = (gym.make_vec(env_id, 8, luck_free=on) for on in (False, True))
        return len(pickle.dumps(free)) - len(pickle.dumps(plain))

    assert added_bytes("bjenv/Transfer-v0") < added_bytes("bjenv/Play-v0") + 1000 < 300_000
    envs = gym.make_vec("bjenv/Transfer-v0", 1000, luck_free=True)
    standard = agents.load("basic", bets=[1])
    standard.adapts_to_rules = False  # to solve 1,000 tables would take long
    assert round_rewards(envs, standard, 60)[-10:].var() < 1.3 / 50
