"""`action_values`, and searching on `redealt` copies."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given, settings
from stable_baselines3.common.vec_env import VecNormalize
from support import ENV, any_rules, disturb_unseen_cards, legal_action, seeds

import agents
import bjenv
from bjenv import Action, multiseat, solver
from bjenv.sb3 import BlackjackVecEnv
from bjenv.wrappers import MaskInObservation, Tabular


def env_after(cards, *actions, rules="standard", **options):
    env = gym.make(ENV, rules=rules, **options)
    env.reset(seed=0, options={"cards": cards})
    for action in (7, *actions):
        env.step(action)
    return env


def solver_values(env):
    view, values = env.view(), {}
    if view.phase == "insurance":
        values = {"insure": solver.insurance_value(env.rules, view.shoe.unseen), "decline": 0}
    elif view.phase == "play":
        hand, up, hands = view.hand.cards, view.dealer.cards[0], len(view.players[0].hands)
        values = solver.action_values(
            env.rules, hand, up, view.shoe.unseen, legal=view.legal_moves, hands=hands
        )
    return [values.get(action.name.lower(), np.nan) for action in Action] + [np.nan] * 8


@settings(max_examples=40)
@given(any_rules, seeds)
def test_action_values_are_the_solvers(rules, seed):
    env, rng = (
        gym.make(ENV, rules=rules, episode="bankroll", bankroll=9),
        np.random.default_rng(seed),
    )
    _, info = env.reset(seed=seed, options={"cards": "8 A 8 5 8 3"})
    for _ in range(16):
        mask = info["action_mask"]
        np.testing.assert_allclose(bjenv.action_values(env), solver_values(env), atol=1e-12)
        *_, ended, _, info = env.step(Action.SPLIT if mask[3] else legal_action(mask, rng))
        if ended or env.view().shoe.left < 25:
            break


def test_action_values_go_on_when_the_cards_might_run_out():
    envs, rng = gym.make_vec(ENV, 40, rules="SD 95%", episode="shoe"), np.random.default_rng(0)
    masks, fewest = envs.reset(seed=0)[1]["action_mask"], 52
    for _ in range(30):
        assert (np.isfinite(bjenv.action_values(envs)).any(axis=1) == masks[:, 1:7].any(1)).all()
        masks = envs.step((rng.random(masks.shape) * masks).argmax(axis=1))[4]["action_mask"]
        fewest = min(fewest, *(v.shoe.left for v in envs.call("view") if v.phase == "play"), 52)
    assert fewest < 2


def test_action_values_take_any_env_that_is_in_this_process():
    options = {"rules": ["vegas", "european"], "bets": [1]}
    envs = gym.wrappers.vector.RecordEpisodeStatistics(gym.make_vec(ENV, 9, **options))
    synced = gym.make_vec(ENV, 9, "sync", wrappers=[MaskInObservation], **options)
    for each in (envs, synced):
        each.reset(seed=list(range(9)))
        masks = each.step(np.full(9, 7))[4]["action_mask"]
    values = bjenv.action_values(envs)
    np.testing.assert_array_equal(values, bjenv.action_values(synced))
    assert (values.shape, np.isfinite(values).sum() > 15) == (masks.shape, True)

    for_sb3 = VecNormalize(BlackjackVecEnv(3))
    for_sb3.reset()
    assert bjenv.action_values(for_sb3).shape == (3, 15)
    tabular = Tabular(gym.make(ENV, rules="simple"))
    tabular.reset(seed=0, options={"cards": "10 9 6"})
    assert list(bjenv.action_values(tabular)) == solver_values(tabular.unwrapped)[:2]
    for other in (gym.make("bjenv/Textbook-v0"), multiseat.env(2), None):
        with pytest.raises(ValueError, match="needs bjenv's one-seat env"):
            bjenv.action_values(other)


def test_equal_positions_are_solved_once(monkeypatch):
    calls, solve = [], bjenv.exact_values.solve_hand
    monkeypatch.setattr("bjenv.exact_values.solve_hand", lambda *a: calls.append(a) or solve(*a))
    values = bjenv.action_values(env_after("9 5 4 6", rules="7D").redealt(0, num_envs=50))
    assert (len(calls), np.isfinite(values).sum()) == (1, 150)


def mean_return(env, action, agent, copies=200_000):
    envs, actions = env.redealt(action, num_envs=copies), np.full(copies, action)
    returns, has_ended = np.zeros(copies), np.zeros(copies, bool)
    while not has_ended.all():
        observations, rewards, terminated, _, _ = envs.step(actions)
        returns += rewards * ~has_ended
        has_ended |= terminated
        actions, _ = agent.predict(observations)
    return returns.mean(), returns.std() / copies**0.5


@pytest.mark.parametrize(
    ("rules", "cards"), [("SD LS", "10 10 6 9"), ("2D ENHC", "6 A 5"), ("standard", "8 6 8 10")]
)
def test_the_mean_of_many_rollouts_is_the_action_value(rules, cards):
    """It is within 4 standard errors, and 0.001 for the advisor's imperfect later moves."""
    env = env_after(cards, rules=rules, luck_free=True, show_rules=True)
    advisor = agents.load("advisor", rules)
    if env.view().phase == "insurance":
        values = bjenv.action_values(env)
        (insured, error), (declined, _) = (mean_return(env, action, advisor) for action in (5, 6))
        assert abs(insured - declined - values[5]) < 4 * error * 2**0.5
        env.step(Action.DECLINE)
    values = bjenv.action_values(env)
    for action in np.flatnonzero(env.action_masks()).tolist():
        mean, error = mean_return(env, action, advisor)
        assert abs(mean - values[action]) < 4 * error + 0.001


def test_many_copies_know_nothing_unseen_and_change_nothing_in_their_env():
    env = env_after("10 10 2 9", observe="cards", episode="shoe", strict=True)
    other, untouched = copy.deepcopy(env), copy.deepcopy(env)
    disturb_unseen_cards(other._core.tables, np.random.default_rng(0))
    envs, others = (each.redealt(1, num_envs=500) for each in (env, other))
    with pytest.raises(bjenv.IllegalMoveError):
        envs.step(np.full(500, 7))
    for _ in range(20):
        actions = envs.action_masks().argmax(axis=1)
        step = envs.step(actions)
        assert data_equivalence(step, others.step(actions), exact=True)
    assert step[0] in envs.observation_space
    assert len(np.unique(step[4]["running_count"])) > 10
    envs.reset(options={"rules": "SD"})
    assert data_equivalence(env.step(1), untouched.step(1), exact=True)
    assert env._core.rule_sets == (bjenv.Rules(),)


def test_a_copy_has_its_own_attributes_and_seeded_spaces():
    env = env_after("10 10 2 9")
    env.notes = [1]
    first, second = env.redealt(5), env.redealt(5)
    first.notes.append(2)
    assert env.notes == second.notes == [1]
    assert [first.action_space.sample() for _ in range(9)] == [
        second.action_space.sample() for _ in range(9)
    ]
    with pytest.raises(gym.error.ResetNeeded):
        gym.make(ENV).redealt(num_envs=2)
    with pytest.raises(ValueError, match="num_envs"):
        env.redealt(num_envs=0)
