"""A Stable-Baselines3 model is scored and exported as it was trained, or refused with a remedy."""

import functools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from sb3_contrib import MaskablePPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnvWrapper, VecNormalize
from support import ENV
from torch import nn

import agents
from bjenv.checks import InputError
from bjenv.sb3 import BlackjackVecEnv, StandardizedFeatures
from bjenv.wrappers import Tabular

QUICK = {"rounds": 2000, "regret_shoes": 0}


def trained(algorithm, env, **options):
    """Return a barely trained model, with weights so large that its actions vary."""
    steps = {"learning_starts": 0} if algorithm is DQN else {"n_steps": 64}
    model = algorithm("MlpPolicy", env, seed=0, **steps, **options).learn(64)
    for parameter in model.policy.parameters():
        nn.init.normal_(parameter, std=0.3)
    return model


def reloaded(model, folder, **options):
    model.save(folder / "model.zip")
    return type(model).load(folder / "model.zip", **options)


class Transformed:
    """Gives a model the observations that a function makes. It is what the errors suggest."""

    def __init__(self, model, transform):
        self.model, self.transform = model, transform

    def predict(self, observations):
        return self.model.predict(self.transform(observations), deterministic=True)[0]


def results(policy, *rules):
    result = agents.evaluate(policy, *rules, **QUICK)
    return result.rules, result.mean, result.stdev


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_a_model_behind_vec_normalize_needs_it_after_loading(algorithm, tmp_path):
    envs = VecNormalize(BlackjackVecEnv(2, rules="vegas"))
    model = trained(algorithm, envs)
    as_trained = results(Transformed(model, envs.normalize_obs), "vegas")
    assert results(model) == as_trained != results(Transformed(model, lambda x: x), "vegas")
    with pytest.raises(InputError, match="StandardizedFeatures"):
        agents.export(model, tmp_path / "model.safetensors")

    loaded = reloaded(model, tmp_path)
    for use in (agents.evaluate, functools.partial(agents.export, path=tmp_path / "model")):
        with pytest.raises(InputError, match=r"env=VecNormalize\.load"):
            use(loaded, rules="vegas")
    with pytest.raises(InputError, match="VecNormalize has seen no data"):
        agents.load(reloaded(model, tmp_path, env=VecNormalize(BlackjackVecEnv(2))))
    with pytest.raises(InputError, match=r"not model\.policy"):
        agents.load(model.policy)
    envs.save(tmp_path / "statistics.pkl")
    restored = VecNormalize.load(tmp_path / "statistics.pkl", BlackjackVecEnv(2, rules="vegas"))
    assert results(reloaded(model, tmp_path, env=restored)) == as_trained


def test_a_model_that_is_loaded_into_an_env_without_its_normalizer_is_refused(tmp_path):
    model = trained(PPO, VecNormalize(BlackjackVecEnv(2)))
    with pytest.raises(InputError, match="lost its VecNormalize"):
        agents.load(reloaded(model, tmp_path, env=BlackjackVecEnv(2)))


def test_normalized_rewards_change_nothing(tmp_path):
    model = trained(PPO, VecNormalize(BlackjackVecEnv(2), norm_obs=False))
    path = agents.export(model, tmp_path / "model.safetensors")
    assert results(model) == results(path)


def test_a_loaded_model_needs_its_env(tmp_path):
    model = trained(PPO, BlackjackVecEnv(2, rules="vegas"))
    with pytest.raises(InputError, match="load it with env=, the env that it was trained in"):
        results(reloaded(model, tmp_path), "vegas")
    assert results(reloaded(model, tmp_path, env=gym.make(ENV, rules="vegas"))) == results(model)


@pytest.mark.parametrize(("algo", "model_class"), [("ppo", MaskablePPO), ("dqn", DQN)])
def test_the_zip_of_a_training_run_carries_its_game(algo, model_class, tmp_path):
    game = {"rules": "1D", "count": "zen", "bets": (1, 4)}
    weights = agents.train(**game, algo=algo, rounds=1000, out=tmp_path / "run.safetensors").path
    model = model_class.load(tmp_path / "run.zip")
    assert results(model) == results(model, "1D") == results(weights)
    assert results(agents.export(model, tmp_path / "export.safetensors")) == results(weights)
    with pytest.raises(InputError, match="trained in another env"):
        results(model_class.load(tmp_path / "run.zip", env=gym.make(ENV, bets=(1, 4))))
    tuned = model_class.load(tmp_path / "run.zip", env=gym.make(ENV, bets=(1, 4))).learn(1)
    with pytest.raises(InputError, match="has no env"):
        results(reloaded(tuned, tmp_path))


def test_each_model_of_a_list_keeps_its_count_and_its_bets():
    hi_lo = trained(MaskablePPO, BlackjackVecEnv(2, rules="1D", observe="count"))
    zen = trained(MaskablePPO, BlackjackVecEnv(2, rules="1D", count="zen", bets=(2, 9)))
    _, second = agents.evaluate([hi_lo, zen], **QUICK)
    assert (second.rules, second.mean, second.stdev) == results(zen)
    assert second.by_true_count == agents.evaluate(zen, count="hi-lo", **QUICK).by_true_count
    assert second.by_true_count != agents.evaluate(zen, **QUICK).by_true_count
    with pytest.raises(InputError, match="would ignore the count zen"):
        agents.evaluate(hi_lo, count="zen")
    six_decks = trained(PPO, BlackjackVecEnv(2))
    with pytest.raises(InputError, match="different tables, standard and decks=1"):
        agents.evaluate([six_decks, zen])
    with pytest.warns(agents.RulesMismatchWarning):
        assert agents.evaluate([six_decks, zen], "1D", **QUICK)[1].mean == second.mean
    with pytest.raises(InputError, match="with zen, but the bet task"):
        agents.evaluate(trained(PPO, BlackjackVecEnv(2, count="zen")), task="bet")


def scale_true_count(observations):
    return observations * np.where(np.arange(67) == 55, 10, 1).astype(np.float32)


def test_a_model_gets_the_observations_that_its_wrappers_make(tmp_path):
    transformed = wrappers.TransformObservation(gym.make(ENV), scale_true_count, None)
    model = trained(PPO, transformed)
    assert results(model) == results(Transformed(model, scale_true_count))
    assert results(model) != results(Transformed(model, lambda x: x))

    normalized = wrappers.NormalizeObservation(transformed)
    model = trained(PPO, normalized)
    count = normalized.obs_rms.count
    direct = results(model)
    assert normalized.obs_rms.count == count
    normalized.update_running_mean = False
    by_hand = Transformed(model, lambda x: normalized.observation(scale_true_count(x)))
    assert direct == results(by_hand)
    with pytest.raises(InputError, match="changes its observations"):
        agents.export(model, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="has no env"):
        agents.evaluate(reloaded(model, tmp_path), "standard")


def test_a_wrapper_that_cannot_be_applied_is_refused_and_a_harmless_one_is_not(tmp_path):
    class Doubled(gym.ObservationWrapper):
        def observation(self, observation):
            return 2 * observation

    with pytest.raises(
        InputError, match=r"has Doubled, which may change.*give an object whose predict"
    ):
        agents.evaluate(trained(PPO, Doubled(gym.make(ENV))))
    envs = SubprocVecEnv([lambda: wrappers.NormalizeObservation(gym.make(f"bjenv:{ENV}"))])
    with pytest.raises(InputError, match="has NormalizeObservation"):
        agents.evaluate(PPO("MlpPolicy", envs))
    envs.close()
    envs = SubprocVecEnv([lambda: Monitor(gym.make(f"bjenv:{ENV}", rules="vegas"))])
    assert agents.load(PPO("MlpPolicy", envs)).rules.preset == "vegas"
    envs.close()

    class Shifted(gym.Wrapper):
        def step(self, action):
            observation, *others = self.env.step(action)
            return observation + 0.1, *others

    class Unknown(VecEnvWrapper):
        reset = step_wait = None

    for env in (Shifted(gym.make(ENV)), Unknown(BlackjackVecEnv(2))):
        with pytest.raises(InputError, match=f"has {type(env).__name__}, which may change"):
            agents.load(PPO("MlpPolicy", env))
    model = trained(PPO, wrappers.FlattenObservation(gym.make(ENV)))
    assert results(agents.export(model, tmp_path / "model.safetensors")) == results(model)


@pytest.mark.parametrize("algorithm", [PPO, DQN, MaskablePPO])
@pytest.mark.parametrize(
    "options",
    [
        {"bets": (2, 1, 5)},
        {"bets": (0, 1, 4)},
        {"bankroll": 9, "episode": "bankroll", "max_rounds": 20},
    ],
    ids=str,
)
def test_an_export_plays_as_its_model_does_with_or_without_masks(algorithm, options, tmp_path):
    policy_kwargs = {"features_extractor_class": StandardizedFeatures}
    model = trained(algorithm, BlackjackVecEnv(2, **options), policy_kwargs=policy_kwargs)
    path = agents.export(model, tmp_path / "model.safetensors")
    direct, exported = (agents.evaluate(policy, **QUICK) for policy in (model, path))
    assert (direct.illegal_actions > 0) == (algorithm is not MaskablePPO)
    assert (direct.mean, direct.stdev) == (exported.mean, exported.stdev)
    assert agents.chart(model).hard == agents.chart(path).hard


@pytest.mark.parametrize("env_id", ["bjenv/Textbook-v0", "Blackjack-v1"])
def test_a_model_of_the_textbooks_game_is_scored(env_id, tmp_path):
    env = wrappers.FlattenObservation(gym.make(env_id))
    model = trained(PPO, env)
    tabular = Tabular(gym.make(ENV, rules="simple"))
    by_hand = tabular.policy(lambda s: model.predict(env.observation(s), deterministic=True)[0])
    assert results(model, "simple") == results(by_hand)
    result = agents.evaluate(reloaded(model, tmp_path, env=env), **QUICK)
    assert (result.rules.decks, result.rules.double_on, result.illegal_actions) == (8, "none", 0)


def test_a_model_of_the_textbooks_game_keeps_its_normalizer(tmp_path):
    env = wrappers.FlattenObservation(gym.make("bjenv/Textbook-v0"))
    envs = VecNormalize(DummyVecEnv([lambda: env]))
    model = trained(PPO, envs)

    def move(state):
        return model.predict(envs.normalize_obs(env.observation(state)), deterministic=True)[0]

    assert results(model, "simple") == results(Tabular(gym.make(ENV, rules="simple")).policy(move))
    with pytest.raises(InputError, match="has no env"):
        agents.evaluate(reloaded(model, tmp_path))


def test_a_model_of_a_larger_tabular_game_is_told_how_to_be_scored():
    model = PPO("MlpPolicy", wrappers.FlattenObservation(Tabular(gym.make(ENV))))
    with pytest.raises(InputError, match=r"env\.policy"):
        agents.evaluate(model)


def test_standardized_features_take_every_observation_and_refuse_other_spaces():
    for observe in ("hand", "count", "shoe", "cards"):
        envs = BlackjackVecEnv(2, observe=observe, show_rules=True)
        assert StandardizedFeatures(envs.observation_space).features_dim == envs.reset().shape[1]
    with pytest.raises(ValueError, match="not the observation space of a blackjack env"):
        StandardizedFeatures(gym.make("CartPole-v1").observation_space)


def test_a_wrapper_that_only_clips_is_applied():
    clipped = wrappers.TransformObservation(gym.make(ENV), lambda x: x.clip(0, 1), None)
    model = trained(PPO, clipped)
    assert results(model) == results(Transformed(model, lambda x: x.clip(0, 1)))
    assert results(model) != results(Transformed(model, lambda x: x))


def test_wrappers_that_change_the_actions_are_refused():
    def trained_with_masks(masks):
        return trained(MaskablePPO, ActionMasker(gym.make(ENV), masks))

    reversed_actions = wrappers.TransformAction(gym.make(ENV), lambda action: 14 - action, None)
    for model in (trained_with_masks(lambda _: np.ones(15, bool)), trained(PPO, reversed_actions)):
        with pytest.raises(InputError, match="may change observations or actions"):
            agents.load(model)


def test_an_export_keeps_its_table_and_says_that_its_rewards_were_luck_free(tmp_path):
    model = trained(DQN, BlackjackVecEnv(2, rules="vegas", show_rules=True, luck_free=True))
    path = agents.export(model, tmp_path / "model.safetensors")
    assert results(path) == results(model)
    assert agents.load(path).metadata["details"]["luck_free"] is True
    assert not agents.load(path).advise("10 6", 10).values
