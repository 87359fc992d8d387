"""A policy with a memory gives the hints or takes a seat, and sees what the env would show it."""

import runpy
import threading

import gymnasium as gym
import numpy as np
import pytest
import torch
from support import ENV, ROOT

import agents
from bjapp.coach.coach import Coach
from bjapp.coach.settings import Coaching
from bjapp.game.game import Game, Seat, TableSettings
from bjapp.storage.store import Store
from bjenv import Action, BlackjackEnv, Rules, multiseat
from bjenv.checks import InputError
from bjenv.game.counting import HI_LO

RULES = Rules.of("2D LS 60%")


class Hasher:
    """A policy whose every action depends on all that it has been shown since a shuffle."""

    def __init__(self, **options):
        self.observation_space = BlackjackEnv(**options).observation_space
        self.shown = []

    def predict(self, observations, state, episode_start, action_masks):
        self.shown.append(observations[0])
        state = (0 if episode_start[0] else state) + int(observations.sum() * 1000)
        legal = np.flatnonzero(action_masks[0])
        return legal[[state % len(legal)]], state


class Forgetful(Hasher):
    """The same policy, which keeps its state itself."""

    def predict(self, observations, episode_start, action_masks):
        state = getattr(self, "state", 0)
        actions, self.state = super().predict(observations, state, episode_start, action_masks)
        return actions


def new_game(policy, *seats):
    coach = Coach(RULES, HI_LO, agents.load(policy, RULES))
    game = Game(coach, Store(None), TableSettings(seed=3), len(seats))
    for index, seat in enumerate(seats):
        game.sit(index, seat)
    return game


def deal_the_games_shoes(env, game):
    env.reset(seed=0, options={"cards": []})
    env.unwrapped._core.tables["shoe"] = game.table._tables["shoe"]


def follow_hints(hinting, playing, **options):
    """Play 100 rounds by the hints, check each against the env, and return the actions."""
    game, agent = new_game(hinting, Seat("Ann", saved_chips=10**8)), agents.load(playing, RULES)
    env = gym.make(ENV, rules=RULES, episode="shoe", **options)
    deal_the_games_shoes(env, game)
    observation, info = env.reset()
    state, shoes, is_new_shoe, actions = None, 1, True, []
    while game.rounds < 100:
        action, state = agent.predict(observation, state, is_new_shoe, True, info["action_mask"])
        actions.append(action)
        if game.view.phase == "bet":
            assert game.bet_hint(0).amount == 10 * (action - 6)
            game.bet(0, game.bet_hint(0).amount)
            game.deal()
        else:
            assert game.hint().suggestion == Action(action).name.lower()
            game.play(game.hint().suggestion)
        observation, _, is_new_shoe, _, info = env.step(action)
        if is_new_shoe:
            observation, info = env.reset()
            shoes += 1
    assert shoes > 5
    return actions


@pytest.mark.parametrize("options", [{"observe": "cards"}, {"show_rules": True}], ids=str)
def test_it_is_shown_what_the_env_shows_on_the_same_cards(options):
    hinting, playing = Hasher(**options), Hasher(**options)
    actions = follow_hints(hinting, playing, **options)
    assert len(set(actions)) == 15
    # The game has also shown it the next round's bet.
    np.testing.assert_array_equal(hinting.shown[-len(actions) - 1 : -1], playing.shown)


def test_the_hints_of_the_examples_lstm_are_its_actions_in_the_env():
    torch.manual_seed(0)
    lstm = runpy.run_path(ROOT / "examples" / "counting.py")["Counter"]()
    for weight in (lstm.lstm.weight_ih_l0, lstm.actor[0].weight):
        weight.data *= 20  # so that its untrained bets vary with its memory
    assert len({action for action in follow_hints(lstm, lstm, observe="cards") if action > 6}) > 1


@pytest.mark.parametrize("kind", [Hasher, Forgetful])
def test_two_bots_have_a_memory_each_and_play_as_in_the_multi_seat_env(kind):
    bot = agents.load(kind(observe="cards"), RULES)
    game = new_game(bot, Seat("one", bot=bot), Seat("two", bot=bot))
    env = multiseat.env(seats=2, rules=RULES, observe="cards", episode="shoe")
    deal_the_games_shoes(env, game)
    for _ in range(3):
        env.reset()
        policy, states, won = Hasher(), {}, dict.fromkeys(env.possible_agents, 0)
        for name in env.agent_iter():
            seen, reward, ended, _, _ = env.last()
            won[name] += reward
            arguments = seen["observation"][None], states.get(name), [name not in states]
            (action,), states[name] = policy.predict(*arguments, seen["action_mask"][None])
            env.step(None if ended else action)
        before, game.shuffled = [game.chips(0), game.chips(1)], False
        while not game.shuffled:
            game.deal()
            game.finish_round()
        assert [(game.chips(i) - before[i]) / 10 for i in (0, 1)] == list(won.values())


def test_it_is_shown_every_card_while_no_hint_is_asked_for():
    policy = Hasher(observe="cards")
    game = new_game(policy, Seat("Ann", saved_chips=10**8, coaching=Coaching(beginner=True)))
    for bet in (0, 495, 13, 0, 10):
        game.bet(0, bet)
        game.deal()
        game.finish_round()  # as for a player who has timed out
    first = max(i for i, observation in enumerate(policy.shown) if observation[-1])
    seen = np.sum(policy.shown[first:], axis=0)[54:64]
    assert seen.sum() > 20
    assert (seen + game.view.shoe.unseen).tolist() == [8] * 9 + [32]
    assert {round(2 ** (8 * each[51]) - 1) for each in policy.shown} == {0, 1, 8}  # its own bets


def test_a_policy_that_keeps_its_state_and_cannot_be_copied_is_refused():
    policy = Forgetful(observe="cards")
    policy.lock = threading.Lock()
    with pytest.raises(InputError, match="each seat needs its own copy of Forgetful"):
        new_game(policy, Seat("Ann"))


def test_it_advises_and_plays_in_the_terminal(bjenv):
    agent = f"{__file__}:POLICY"
    flags = ("--agent", agent, "--players", f"Ann,bot:{agent}", "--seed", 1, "--rounds", 3)
    output = bjenv("play", *flags, keys="\n" * 30)
    assert "POLICY suggests" in output
    assert "bot:POLICY" in output


def test_it_advises_each_table_on_the_web_and_follows_a_change_of_rules(serve):
    client = serve(agent=agents.load(Hasher(observe="cards")))
    host, friend = client.host(), client.tab("friend")
    assert host.code != friend.code
    first = host.state["you"]["suggested_bet"]
    assert first["hint_agent"] == "Hasher"
    host.play_round()
    assert friend.sync()["you"]["suggested_bet"] == first
    assert host.send("rules", preset="vegas", changes={}) is None
    assert host.state["you"]["suggested_bet"] == first


POLICY = Hasher(observe="cards")
