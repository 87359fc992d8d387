import copy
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
    FIRST_ENV,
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


def dealt(cards, bet=BET, name=ENV, **options):
    env = gym.make(name, **options)
    env.reset(seed=0, options={"cards": cards})
    return env, env.step(bet)


def entries(observation):
    return {
        n: round(float(x), 4) for n, x in zip(OBSERVATION_NAMES, observation, strict=False) if x
    }


@pytest.mark.parametrize("script", ROUNDS, ids=lambda script: script["name"])
def test_scripted_round(script):
    options = {"rules": script["rules"], "bankroll": script["bankroll"], "bets": [script["bet"]]}
    env, (_, reward, terminated, _, info) = dealt(script["cards"], strict=True, **options)
    for step in script["steps"]:
        assert (reward, terminated, info["running_count"]) == (0, False, step["running_count"])
        assert [Action(a).name.lower() for a in np.flatnonzero(info["action_mask"])] == step[
            "legal"
        ]
        _, reward, terminated, _, info = env.step(Action[step["take"].upper()])
    assert (reward, info["running_count"]) == (script["reward"], script["running_count"])
    assert (terminated, PHASES[info["phase"]]) == (True, "settled")
    assert np.flatnonzero(info["action_mask"]).tolist() == [Action.STAND]


@pytest.mark.parametrize("observe", ["hand", "count", "shoe", "cards"])
@pytest.mark.parametrize("name", [ENV, FIRST_ENV])
def test_both_checkers_pass_without_a_warning(name, observe):
    from stable_baselines3.common.env_checker import check_env as sb3_check_env

    everything = {"rules": list(PRESETS), "show_rules": True, "bets": (0, 1), "bankroll": 5}
    for options in [*({"rules": preset} for preset in PRESETS), everything]:
        for check in (check_env, sb3_check_env):
            with warnings.catch_warnings(action="error"):
                warnings.filterwarnings("ignore", ".*v0 is out of date")
                check(gym.make(name, observe=observe, **options))


def test_the_observation_names_what_it_holds():
    env, _ = dealt("8 6 8 10 3 K A", bet=BET + 2, bankroll=264, rules={"decks": 1})
    env.step(Action.SPLIT)
    seen = entries(env.step(Action.DOUBLE)[0])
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


def test_the_layout_is_that_of_v0():
    assert len(OBSERVATION_NAMES) == 67
    for observe, size in (("hand", 54), ("count", 57)):
        short, full = dealt("A 9 7 5", observe=observe), dealt("A 9 7 5")
        assert short[0].observation_names == OBSERVATION_NAMES[:size]
        assert short[1][0].tolist() == full[1][0][:size].tolist()


def test_illegal_actions_are_replaced_or_refused():
    env, (*_, info) = dealt("10 A 9 7", bet=Action.HIT, bets=(5, 2))
    assert (info["illegal_action"], PHASES[info["phase"]]) == (True, "insurance")
    assert env.step(Action.SPLIT)[4]["illegal_action"]
    assert env.step(BET)[1:3] == (2.0, True)
    env, _ = dealt("10 6 9 7", strict=True)
    before = env.view()
    with pytest.raises(IllegalMoveError, match="legal now: stand, hit, double"):
        env.step(Action.SPLIT)
    for outside in (-1, 15, 1.0, "hit", None, [0, 1]):
        with pytest.raises(ValueError, match="from 0 to 14"):
            env.step(outside)
    assert env.view() == before
    env.step(np.array(0))
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)


def test_a_shoe_episode_ends_at_the_cut_card():
    env = gym.make(ENV, episode="shoe", rules={"decks": 2})
    info, terminated, generator = env.reset(seed=3)[1], False, np.random.default_rng(0)
    while not terminated:
        assert PHASES[info["phase"]] != "settled"
        assert PHASES[info["phase"]] != "bet" or env.view().shoe.left > 26
        _, _, terminated, _, info = env.step(legal_action(info["action_mask"], generator))
    assert env.view().shoe.left <= 26
    assert env.reset()[1]["running_count"] == 0
    assert env.view().shoe.left == 104


def test_in_v0_a_bankroll_carries_over_until_ruin_or_a_seed():
    def chips():
        return env.view().players[0].chips

    options = {"name": FIRST_ENV, "episode": "bankroll", "bankroll": 9}
    env, _ = dealt("10 10 6 10  9 9 5 5  10 10 6 10", bets=(3,), **options)
    assert env.step(Action.STAND)[1:4] == (-3, False, False)
    env.step(BET)
    assert env.reset()[1]["running_count"] == 0  # mid-round: the hole card is turned
    assert chips() == 3
    env.step(BET)
    assert env.step(Action.STAND)[1:4] == (-3, True, False)
    env.reset()
    assert chips() == 9
    env, _ = dealt("10 10 6 10", max_rounds=1, **options)
    assert env.step(Action.STAND)[1:4] == (-1, False, True)
    env.reset()
    assert chips() == 8
    env.reset(seed=0)
    assert chips() == 9


def test_in_v1_each_bankroll_episode_starts_full():
    env, _ = dealt("10 10 6 10", episode="bankroll", bankroll=9, max_rounds=1)
    assert env.step(Action.STAND)[1:4] == (-1, False, True)
    env.reset()
    assert (env.view().players[0].chips, env.view().shoe.left) == (9, 308)


@given(any_rules, seeds, st.sampled_from(["round", "shoe"]))
def test_v1_is_v0_with_numbers_in_its_info(rules, seed, episode):
    envs = [gym.make(name, rules=rules, episode=episode, bankroll=20) for name in (FIRST_ENV, ENV)]
    (old, new), generator = (env.reset(seed=seed) for env in envs), np.random.default_rng(seed)
    for _ in range(30):
        new[-1]["phase"] = PHASES[new[-1]["phase"]]
        assert data_equivalence(old, new, exact=True)
        action = legal_action(old[-1]["action_mask"], generator)
        old, new = (env.reset() if old[2:3] == (True,) else env.step(action) for env in envs)


def test_v1_warns_of_any_unknown_reset_option_and_v0_of_a_slip():
    with pytest.warns(UserWarning, match="ignores the option 'mood'"):
        gym.make(ENV).reset(options={"mood": 1})
    with pytest.warns(UserWarning, match="did you mean 'cards'"):
        BlackjackEnv().reset(options={"card": "A"})
    with warnings.catch_warnings(action="error"):
        BlackjackEnv().reset(options={"mood": 1})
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
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        gym.make(ENV, **options)


@given(any_rules, seeds, st.sampled_from(["round", "shoe", "bankroll"]))
def test_copies_play_alike_and_unseen_cards_show_nowhere(rules, seed, episode):
    env = gym.make(ENV, rules=rules, episode=episode, bankroll=12, render_mode="ansi")
    generator, info = np.random.default_rng(seed), env.reset(seed=seed)[1]
    for turn in range(25):
        twin = pickle.loads(pickle.dumps(env)) if turn % 2 else copy.deepcopy(env)
        action = legal_action(info["action_mask"], generator)
        observation, _, terminated, _, info = result = env.step(action)
        assert data_equivalence(twin.step(action), result, exact=True)
        assert observation in env.observation_space
        disturb_unseen_cards(twin._core.tables, generator)
        assert data_equivalence(twin._advance(NO_OP)[::4], result[::4], exact=True)
        assert twin.render() == env.render()
        info = env.reset()[1] if terminated else info


def test_pictures_show_the_cards_but_not_the_hole_card():
    frames = [
        dealt(cards, render_mode="rgb_array")[0].render()
        for cards in ("8s 6h 8d 2c", "8s 6h 8d Kd", "8s 7h 8d 2c")
    ]
    assert (frames[0].shape, frames[0].dtype) == ((544, 960, 3), np.uint8)
    assert (frames[0] == frames[1]).all()
    assert (frames[0] != frames[2]).any()


def test_human_mode_prints_and_video_records(capsys, tmp_path):
    dealt("8s 6h 8d 2c", render_mode="human")
    assert "6♥ ??" in capsys.readouterr().out
    env = gym.wrappers.RecordVideo(gym.make(ENV, render_mode="rgb_array"), str(tmp_path / "film"))
    env.reset(seed=0)
    env.step(BET)
    env.close()
    assert next((tmp_path / "film").glob("*.mp4")).stat().st_size > 5000


def test_tabular_has_the_spaces_of_blackjack_v1_and_loses_no_reward():
    env = Tabular(gym.make(ENV, rules="simple"))
    theirs = gym.make("Blackjack-v1")
    assert env.observation_space == theirs.observation_space
    assert env.action_space == theirs.action_space
    env = Tabular(gym.make(ENV, rules="vegas"), bet=2, true_counts=3)
    with warnings.catch_warnings(action="ignore"):  # that the env is wrapped
        check_env(env)
    assert env.reset(seed=0, options={"cards": "8 A 8 5"})[0] == (16, 1, 0, 1, 1, 2)
    assert env.step(Action.SURRENDER)[1:3] == (-1, True)
    assert env.reset(options={"cards": "A 5 K 5"})[0][:3] == (21, 5, 1)
    assert env.step(Action.STAND)[1:3] == (3, True)
    assert env.reset(options={"cards": "6 K 5 A"})[0][:3] == (0, 10, 0)
    assert env.step(Action.HIT)[1:3] == (-2, True)


@pytest.mark.parametrize("name", [ENV, FIRST_ENV])
def test_tabulars_mask_shows_a_step_with_no_choice(name):
    env = Tabular(gym.make(name, rules="simple", bets=(0, 3)))
    state, info = env.reset(seed=0, options={"cards": "A 5 K 5"})
    assert (state, info["action_mask"].tolist()) == ((21, 5, 1), [1, 0])
    assert env.action_masks().tolist() == [True, False]
    _, reward, _, _, info = env.step(Action.HIT)
    assert (reward, info["illegal_action"]) == (3, True)
    with pytest.raises(ValueError, match="cannot change them"):
        env.reset(options={"rules": "vegas"})
