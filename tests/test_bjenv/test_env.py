"""The single env: its steps, episodes, copies and rendering, and the `Tabular` wrapper."""

import copy
import functools
import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from hypothesis import given
from hypothesis import strategies as st
from support import (
    ENV,
    ROOT,
    any_rules,
    disturb_unseen_cards,
    legal_action,
    read_lines,
    seeds,
)

from bjenv import OBSERVATION_NAMES, PHASES, PRESETS, Action, BlackjackEnv, IllegalMoveError
from bjenv.envs.episode import NO_OP
from bjenv.wrappers import Tabular

ROUNDS = read_lines(ROOT / "tests" / "rounds.jsonl")
BET = 7


def deal(cards, bet=BET, **options):
    """Return an env that has bet with these cards on top of the shoe, and that step's result."""
    env = gym.make(ENV, **options)
    env.reset(seed=0, options={"cards": cards})
    return env, env.step(bet)


def nonzero_entries(observation):
    named = zip(OBSERVATION_NAMES, observation, strict=True)
    return {name: round(float(value), 4) for name, value in named if value}


@pytest.mark.parametrize("script", ROUNDS, ids=lambda script: script["name"])
def test_scripted_round(script):
    options = {"rules": script["rules"], "bankroll": script["bankroll"], "bets": [script["bet"]]}
    env, (_, reward, terminated, _, info) = deal(script["cards"], strict=True, **options)
    for step in script["steps"]:
        assert (reward, terminated, info["running_count"]) == (0, False, step["running_count"])
        legal = [Action(action).name.lower() for action in np.flatnonzero(info["action_mask"])]
        assert legal == step["legal"]
        _, reward, terminated, _, info = env.step(Action[step["take"].upper()])
    assert (reward, info["running_count"]) == (script["reward"], script["running_count"])
    assert (terminated, PHASES[info["phase"]]) == (True, "settled")
    assert np.flatnonzero(info["action_mask"]).tolist() == [Action.STAND]


@pytest.mark.parametrize("observe", ["hand", "count", "shoe", "cards"])
def test_gymnasium_and_sb3_checkers_pass_without_a_warning(observe):
    from stable_baselines3.common.env_checker import check_env as sb3_check_env

    all_options = {"rules": list(PRESETS), "show_rules": True, "bets": (0, 1), "bankroll": 5}
    for options in [*({"rules": preset} for preset in PRESETS), all_options]:
        for check in (check_env, sb3_check_env):
            with warnings.catch_warnings(action="error"):
                check(gym.make(ENV, observe=observe, **options))


def test_observation_entries_match_their_names():
    env, _ = deal("8 6 8 10 3 K A", bet=BET + 2, bankroll=264, rules={"decks": 1})
    env.step(Action.SPLIT)
    seen = nonzero_entries(env.step(Action.DOUBLE)[0])
    shares = [seen.pop(name) for name in OBSERVATION_NAMES[-10:]]
    assert shares == [round(n / 46, 4) for n in (3, 4, 3, 4, 4, 3, 4, 2, 4, 15)]
    assert seen == {
        **dict.fromkeys(["phase_play", "total_19", "soft", "two_cards", "up_6"], 1),
        "total": 0.9048,
        "hands": 0.5,
        "can_hit": 1,
        "can_double": 1,
        "finished_21": 0.25,
        "bet": 0.25,
        "chips": 1,
        "cards_left": 0.1106,
    }


def test_smaller_observations_are_prefixes_of_the_default():
    assert len(OBSERVATION_NAMES) == 67
    for observe, size in (("hand", 54), ("count", 57)):
        short, full = deal("A 9 7 5", observe=observe), deal("A 9 7 5")
        assert short[0].observation_names == OBSERVATION_NAMES[:size]
        assert short[1][0].tolist() == full[1][0][:size].tolist()


def test_illegal_actions_are_replaced_or_refused():
    env, (*_, info) = deal("10 A 9 7", bet=Action.HIT, bets=(5, 2))
    assert (info["illegal_action"], PHASES[info["phase"]]) == (True, "insurance")
    assert env.step(Action.SPLIT)[4]["illegal_action"]
    assert env.step(BET)[1:3] == (2.0, True)
    env, _ = deal("10 6 9 7", strict=True)
    before = env.view()
    with pytest.raises(IllegalMoveError, match="legal now: stand, hit, double"):
        env.step(Action.SPLIT)
    for invalid in (-1, 15, 1.0, "hit", None, [0, 1]):
        with pytest.raises(ValueError, match="from 0 to 14"):
            env.step(invalid)
    assert env.view() == before
    env.step(np.array(0))
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)


def test_a_shoe_episode_ends_at_the_cut_card():
    env = gym.make(ENV, episode="shoe", rules={"decks": 2})
    rng = np.random.default_rng(0)
    _, info = env.reset(seed=3)
    terminated = False
    while not terminated:
        assert PHASES[info["phase"]] != "settled"
        assert PHASES[info["phase"]] != "bet" or env.view().shoe.left > 26
        _, _, terminated, _, info = env.step(legal_action(info["action_mask"], rng))
    assert env.view().shoe.left <= 26
    assert env.reset()[1]["running_count"] == 0
    assert env.view().shoe.left == 104


def test_between_rounds_a_bankroll_carries_over_until_ruin_or_a_seed():
    def chips():
        return env.view().players[0].chips

    options = {"bankroll": 9}
    env, _ = deal("10 10 6 10  9 9 5 5  10 10 6 10", bets=(3,), **options)
    assert env.step(Action.STAND)[1:4] == (-3, True, False)
    env.reset()
    env.step(BET)
    assert env.reset()[1]["running_count"] == 0  # mid-round: the hole card is turned
    assert chips() == 3
    env.step(BET)
    assert env.step(Action.STAND)[1:4] == (-3, True, False)
    env.reset()
    assert chips() == 9
    env, _ = deal("10 10 6 10", **options)
    assert env.step(Action.STAND)[1:4] == (-1, True, False)
    env.reset()
    assert chips() == 8
    env.reset(seed=0)
    assert chips() == 9


@pytest.mark.parametrize("make", [functools.partial(gym.make, ENV), BlackjackEnv])
def test_each_bankroll_episode_starts_full(make):
    env = make(episode="bankroll", bankroll=9, max_rounds=1)
    env.reset(seed=0, options={"cards": "10 10 6 10"})
    assert env.step(BET)[4]["phase"] == PHASES.index("play")
    assert env.step(Action.STAND)[1:4] == (-1, False, True)
    env.reset()
    assert (env.view().players[0].chips, env.view().shoe.left) == (9, 308)


def test_an_unknown_reset_option_is_refused():
    with pytest.raises(ValueError, match="no option 'card'; did you mean 'cards'"):
        gym.make(ENV).reset(options={"card": "A"})
    with pytest.raises(ValueError, match="no option 'mood'"):
        gym.make_vec(ENV, 2).reset(options={"mood": 1})
    gym.make(ENV).reset(options={"minari_autoseed": False})


@pytest.mark.parametrize(
    "options",
    [
        {"bets": ()},
        {"bets": (0,)},
        {"bets": (1.5,)},
        {"observe": "all"},
        {"bankroll": 0.5},
        {"rules": []},
        {"luck_free": "no"},
        {"version": 2},
        {"version": 0},
        {"max_rounds": 5},
    ],
)
def test_the_error_for_an_invalid_option_names_it(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        gym.make(ENV, **options)


@given(any_rules, seeds, st.sampled_from(["round", "shoe", "bankroll"]))
def test_copies_step_identically_and_unseen_cards_do_not_leak(rules, seed, episode):
    env = gym.make(ENV, rules=rules, episode=episode, bankroll=12, render_mode="ansi")
    rng = np.random.default_rng(seed)
    _, info = env.reset(seed=seed)
    for turn in range(25):
        clone = pickle.loads(pickle.dumps(env)) if turn % 2 else copy.deepcopy(env)
        action = legal_action(info["action_mask"], rng)
        observation, _, terminated, _, info = result = env.step(action)
        assert data_equivalence(clone.step(action), result, exact=True)
        assert observation in env.observation_space
        disturb_unseen_cards(clone._core.tables, rng)
        new_observation, *_, new_info = clone._advance(NO_OP)
        assert data_equivalence((new_observation, new_info), (observation, info), exact=True)
        assert clone.render() == env.render()
        info = env.reset()[1] if terminated else info


def test_images_show_the_cards_but_not_the_hole_card():
    frames = [
        deal(cards, render_mode="rgb_array")[0].render()
        for cards in ("8s 6h 8d 2c", "8s 6h 8d Kd", "8s 7h 8d 2c")
    ]
    assert (frames[0].shape, frames[0].dtype) == ((544, 960, 3), np.uint8)
    assert (frames[0] == frames[1]).all()
    assert (frames[0] != frames[2]).any()


def test_human_mode_prints_and_video_records(capsys, tmp_path):
    deal("8s 6h 8d 2c", render_mode="human")
    assert "6♥ ??" in capsys.readouterr().out
    env = gym.wrappers.RecordVideo(gym.make(ENV, render_mode="rgb_array"), str(tmp_path / "video"))
    env.reset(seed=0)
    env.step(BET)
    env.close()
    assert next((tmp_path / "video").glob("*.mp4")).stat().st_size > 5000


def test_tabular_has_the_spaces_of_blackjack_v1_and_loses_no_reward():
    env = Tabular(gym.make(ENV, rules="simple"))
    gymnasium_env = gym.make("Blackjack-v1")
    assert env.observation_space == gymnasium_env.observation_space
    assert env.action_space == gymnasium_env.action_space
    env = Tabular(gym.make(ENV, rules="vegas"), bet=2, true_counts=3)
    with warnings.catch_warnings(action="ignore"):  # the checker warns that the env is wrapped
        check_env(env)
    assert env.reset(seed=0, options={"cards": "8 A 8 5"})[0] == (16, 1, 0, 1, 1, 2)
    assert env.step(Action.SURRENDER)[1:3] == (-1, True)
    assert env.reset(options={"cards": "A 5 K 5"})[0][:3] == (21, 5, 1)
    assert env.step(Action.STAND)[1:3] == (3, True)
    assert env.reset(options={"cards": "6 K 5 A"})[0][:3] == (0, 10, 0)
    assert env.step(Action.HIT)[1:3] == (-2, True)


def test_tabular_allows_only_stand_when_the_deal_settles_the_round():
    env = Tabular(gym.make(ENV, rules="simple", bets=(0, 3)))
    state, info = env.reset(seed=0, options={"cards": "A 5 K 5"})
    assert (state, info["action_mask"].tolist()) == ((21, 5, 1), [1, 0])
    assert env.action_masks().tolist() == [True, False]
    _, reward, _, _, info = env.step(Action.HIT)
    assert (reward, info["illegal_action"]) == (3, True)
    with pytest.raises(ValueError, match="cannot change them"):
        env.reset(options={"rules": "vegas"})
