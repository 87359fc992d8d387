"""Cards, rules that vary, sitting out, luck-free rewards and copies for planning."""

import copy
import math
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import example, given
from hypothesis import strategies as st
from support import ENV, any_rules, disturb_unseen_cards, legal_action, seeds

import agents
from bjenv import OBSERVATION_NAMES, Action, Rules, multiseat, solver
from bjenv.game.situation import count_values, full_shoe

BET, SEEN, SHUFFLED = 7, slice(54, 64), 64
DEEP = Rules.of("SD 95% RSA HSA")


def greedy_action(mask, generator):
    """It splits and hits a lot, so that shoes run out."""
    for move in (Action.SPLIT, Action.HIT):
        if mask[move] and generator.random() < 0.8:
            return move
    return legal_action(mask, generator)


def on_table(view):
    hands = [view.dealer, *(hand for player in view.players for hand in player.hands)]
    return count_values(card.value for hand in hands for card in hand.cards)


class Witness:
    """Adds up the cards in sight, view by view, without asking the shoe what is unseen."""

    def __init__(self):
        self.earlier, self.now, self.events = np.zeros(10, int), np.zeros(10, int), Counter()

    def shown(self, view):
        if view.phase == "bet":
            self.earlier, self.now = self.earlier + self.now, np.zeros(10, int)
        else:
            self.now = on_table(view)
        if not view.shoe.discards:  # after a shuffle, or with the discards put back
            self.events["refill"] += bool(self.earlier.any() and view.phase != "bet")
            self.earlier = np.zeros(10, int)
        self.events["split"] += any(len(player.hands) > 1 for player in view.players)
        self.events["sat out"] += any(p.hands and not p.bet for p in view.players)
        return (self.earlier + self.now).tolist()


def added(total, observation):
    return observation[SEEN] + (0 if observation[SHUFFLED] else total)


@example(DEEP, 0)
@given(any_rules, seeds)
def test_the_cards_add_up_to_those_shown(rules, seed):
    env = gym.make(ENV, rules=rules, observe="cards", bets=(0, 1, 2))
    (seen, info), generator = env.reset(seed=seed), np.random.default_rng(seed)
    witness, total, ended = Witness(), 0, False
    assert seen[SHUFFLED] == 1
    for _ in range(3000 if (rules, seed) == (DEEP, 0) else 80):
        assert (total := added(total, seen)).tolist() == witness.shown(env.view())
        assert seen in env.observation_space
        if ended:
            due, (seen, info), ended = env.view().shoe.shuffle_due, env.reset(), False
            assert seen[SHUFFLED] == due
        else:
            seen, _, ended, _, info = env.step(greedy_action(info["action_mask"], generator))
    if (rules, seed) == (DEEP, 0):
        assert min(witness.events[each] for each in ("refill", "split", "sat out")) > 10


@given(any_rules, seeds, st.sampled_from(["shoe", "bankroll"]), st.integers(1, 7))
def test_each_seat_is_told_of_every_card_once(rules, seed, episode, seats):
    options = {"observe": "cards", "episode": episode, "bankroll": 4, "max_rounds": 6}
    table = multiseat.env(seats, rules=rules, bets=(0, 1, 2), **options)
    table.reset(seed=seed)
    generator, totals = np.random.default_rng(seed), Counter()
    for _ in range(150):
        if not table.agents:
            table.reset()
        seen, _, terminated, truncated, _ = table.last()
        seat = table.agent_selection
        totals[seat] = added(totals[seat], seen["observation"])
        assert (totals[seat] + table.view().shoe.unseen == full_shoe(rules)).all()
        over = terminated or truncated
        table.step(None if over else greedy_action(seen["action_mask"], generator))


@pytest.mark.parametrize(
    ("cards", "last"), [("10 6 10 2 2 2 2 5", {2: 4, 5: 1}), ("10 6 10 10 A", {10: 1, 1: 1})]
)
def test_the_settling_step_shows_its_cards_and_no_step_before_the_hole_card(cards, last):
    env = gym.make(ENV, observe="cards", episode="shoe")
    assert env.observation_names[:54] == OBSERVATION_NAMES[:54]
    assert env.observation_names[54::9] + env.observation_names[-1:] == (
        "seen_ace",
        "seen_10",
        "shuffled",
    )
    env.reset(seed=0, options={"cards": cards})
    assert env.step(BET)[0][SEEN].tolist() == count_values([10, 6, 10]).tolist()
    assert env.step(Action.STAND)[0][SEEN].tolist() == [last.get(v, 0) for v in range(1, 11)]


def test_a_bet_of_0_watches_a_stand_in():
    env = gym.make(ENV, bets=(0, 5), bankroll=5, rules="H17", render_mode="ansi")
    env.reset(seed=0, options={"cards": "A A 6 5 3 K 2"})  # no insurance is offered to it
    _, reward, terminated, _, info = env.step(BET)
    assert (reward, terminated, info["illegal_action"]) == (0, True, False)
    view = env.view()
    assert (view.players[0].hands[0].total, view.dealer.total, view.players[0].chips) == (20, 18, 5)
    assert "soft 20" in env.render()


def test_chips_that_cover_only_a_bet_of_0_are_ruin():
    env = gym.make(ENV, bets=(0, 5), bankroll=7, episode="bankroll")
    env.reset(seed=0, options={"cards": "10 10 6 10"})
    env.step(BET + 1)
    assert env.step(Action.STAND)[1:3] == (-5, True)


def test_the_rules_are_shown_by_name():
    env = gym.make(ENV, rules="2D H17 D9 ES10 6:5 SP3 OBO 50%", observe="hand", show_rules=True)
    seen = dict(zip(env.observation_names[54:], env.reset(seed=0)[0][54:].tolist(), strict=True))
    assert len(seen) == 20  # a new rule must not change the size of a released observation
    flags = "hit_soft_17 naturals double_on_9_11 double_after_split surrender_early_10 insurance"
    assert {name.removeprefix("rule_"): round(x, 3) for name, x in seen.items() if x} == {
        **dict.fromkeys([*flags.split(), "original_bets_only"], 1),
        "decks": 0.25,
        "penetration": 0.5,
        "blackjack_pays": 0.6,
        "max_hands": 0.75,
    }


def test_each_shuffle_at_a_reset_draws_a_table():
    """Each of three comes a third of the time, within 4 standard errors."""
    listed = [Rules.of(words) for words in ("SD 20%", "2D 10% H17", "8D CSM")]
    env, drawn = gym.make(ENV, rules=listed, show_rules=True), []
    env.reset(seed=0)
    while len(drawn) < 600:
        while not env.step(Action.STAND)[2]:
            pass
        before, due = env.rules, env.view().shoe.shuffle_due
        seen = env.reset()[0]
        assert seen[env.observation_names.index("rule_decks")] * 8 == env.rules.decks
        assert env.view().shoe.size == 52 * env.rules.decks
        assert due == (env.view().shoe.left == env.view().shoe.size)
        drawn += [env.rules] if due else []
        assert due or env.rules == before
    assert all(abs(drawn.count(rules) - 200) < 4 * math.sqrt(600 * 2 / 9) for rules in listed)


def test_a_reset_sets_the_rules_until_a_seed():
    env = gym.make(ENV)
    env.reset(seed=0, options={"rules": "SD CSM 6:5", "cards": "A 5 K"})
    assert env.step(BET)[1] == 1.2
    env.reset()
    assert (env.rules.decks, env.view().shoe.left) == (1, 52)
    with pytest.raises(ValueError, match="more of A"):
        env.reset(options={"rules": "2D", "cards": "A " * 9})
    assert env.rules.decks == 1
    for percent in range(50):
        env.reset(options={"rules": f"{percent}%"})
    assert len(env._core.rule_sets.records) == 2
    env.reset(seed=0)
    assert env.rules == Rules()


@pytest.mark.parametrize("table", ["SD CSM LS", "8D CSM ENHC H17 6:5"])
def test_luck_free_rewards_have_the_same_mean_and_change_nothing_else(table):
    """Within 4 standard errors of the solver's value, which are under a tenth of the plain ones."""
    options = {"rules": ["pot"], "bets": [3], "bankroll": 10**6}
    plain, steady = (gym.make_vec(ENV, 2000, luck_free=on, **options) for on in (False, True))
    agent, rewards = agents.load("advisor", table, [3]), []
    seen, _ = plain.reset(seed=0, options={"rules": table})
    steady.reset(seed=0, options={"rules": table})
    counted = np.zeros(2000)
    while counted.min() < 40:  # so many rounds at each table, or short ones would weigh more
        actions = agent.predict(seen)[0]
        (seen, won, ended, *rest), theirs = plain.step(actions), steady.step(actions)
        assert data_equivalence((seen, ended, *rest), (theirs[0], *theirs[2:]), exact=True)
        assert not theirs[1][~ended].any()
        counted += ended
        rewards.append(np.array([won, theirs[1]])[:, ended & (counted <= 40)] / 3)
    raw, free = np.hstack(rewards)
    assert abs(free.mean() - solver.round_value(table)) < 4 * free.std() / math.sqrt(len(free))
    assert free.std() < raw.std() / 10


@example(DEEP, 0)
@given(any_rules, seeds)
def test_a_redealt_copy_depends_on_nothing_unseen(rules, seed):
    env = gym.make(ENV, rules=[rules, DEEP], episode="bankroll", observe="cards")
    generator, info = np.random.default_rng(seed), env.reset(seed=seed)[1]
    for turn in range(25):
        other, untouched = copy.deepcopy(env), copy.deepcopy(env)
        shoe = other._core.tables[0]["shoe"]
        if shoe["end"] == shoe["size"]:  # else the hole card may be known
            disturb_unseen_cards(other._core.tables, generator)
        shoe["key"] += np.uint64(1)
        copies = [each.redealt(turn) for each in (env, other)]
        assert copies[0].view() == env.view()
        for _ in range(12):
            action = greedy_action(copies[0].action_masks(), generator)
            assert data_equivalence(*(each.step(action) for each in copies), exact=True)
            assert min(copies[0].view().shoe.unseen) >= 0
        action = greedy_action(info["action_mask"], generator)
        *_, info = result = env.step(action)
        assert data_equivalence(untouched.step(action), result, exact=True)


@pytest.mark.parametrize(
    ("table", "moves", "naturals"),
    [("SD", [], 15 / 49), ("SD", [Action.DECLINE], 0), ("SD ES", [Action.DECLINE], 15 / 49)],
)
def test_a_redealt_hole_card_agrees_with_what_the_player_knows(table, moves, naturals):
    """Within 4 standard errors."""
    env, holes = gym.make(ENV, rules=table), []
    env.reset(seed=0, options={"cards": "10 A 9 5"})
    for action in (BET, *moves):
        env.step(action)
    for seed in range(1000):
        twin = env.redealt(seed)
        while not twin.step(Action.STAND)[2]:
            pass
        holes.append(twin.view().dealer.cards[1].value)
    assert abs(holes.count(10) / 1000 - naturals) <= 4 * math.sqrt(naturals * (1 - naturals) / 1000)
    assert set(holes) >= set(range(1, 10))


def test_looking_ahead_wins_with_a_deep_copy_and_not_with_a_redealt_one():
    """The gap is over 4 standard errors, of about 0.07."""

    def mean_win(imagine):
        env, total = gym.make(ENV, rules="simple", bets=[1]), 0.0
        for seed in range(400):
            env.reset(seed=seed)
            _, reward, ended, _, _ = env.step(BET)
            while not ended:
                standing, twin = imagine(env, seed).step(Action.STAND)[1], imagine(env, seed)
                _, hitting, over, _, _ = twin.step(Action.HIT)
                hitting = hitting if over else twin.step(Action.STAND)[1]
                _, reward, ended, _, _ = env.step(int(hitting > standing or standing < 0))
            total += reward
        return total / 400

    honest = mean_win(lambda env, seed: env.redealt(10**6 + seed))
    assert honest < 0
    assert mean_win(lambda env, _: copy.deepcopy(env)) > honest + 0.28


def test_vector_and_multiseat_envs_are_redealt_too():
    envs, table = gym.make_vec(ENV, 50), multiseat.env(3)
    envs.reset(seed=0)
    one, same, other = (envs.redealt(seed).step(np.full(50, BET))[0] for seed in (1, 1, 2))
    assert one.tolist() == same.tolist() != other.tolist()
    table.reset(seed=0)
    for _ in range(3):
        table.step(BET)
    twins = [table.unwrapped.redealt(seed) for seed in range(10)]
    assert all(twin.view() == table.view() for twin in twins)
    assert len({int(twin._core.tables["hole"][0]) for twin in twins}) > 5
