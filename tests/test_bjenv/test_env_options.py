"""The env's options: observed cards, lists of rules, bets of 0, risk aversion and `redealt`."""

import copy
import functools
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
from bjenv import OBSERVATION_NAMES, Action, Rules, multiseat
from bjenv.game.situation import count_values, full_shoe

BET = 7
SEEN, SHUFFLED = slice(54, 64), 64  # the entries of observe="cards"
DEEP_SHOE = Rules.of("SD 95% RSA HSA")  # this shoe often runs out in mid-round


def split_or_hit_action(mask, rng):
    """Return a legal action that is usually a split or a hit, so that shoes run out."""
    for move in (Action.SPLIT, Action.HIT):
        if mask[move] and rng.random() < 0.8:
            return move
    return legal_action(mask, rng)


def cards_on_table(view):
    hands = [view.dealer, *(hand for player in view.players for hand in player.hands)]
    return count_values(card.value for hand in hands for card in hand.cards)


class ShownCardCounter:
    """Counts the cards shown since the shuffle from the views alone, as an independent check."""

    def __init__(self):
        self.earlier = np.zeros(10, int)  # the cards of earlier rounds
        self.current = np.zeros(10, int)
        self.events = Counter()

    def update(self, view):
        """Take in the next view, and return how many cards of each value have been shown."""
        if view.phase == "bet":
            self.earlier, self.current = self.earlier + self.current, np.zeros(10, int)
        else:
            self.current = cards_on_table(view)
        if not view.shoe.discards:  # after a shuffle, or with the discards put back
            self.events["refill"] += bool(self.earlier.any() and view.phase != "bet")
            self.earlier = np.zeros(10, int)
        self.events["split"] += any(len(player.hands) > 1 for player in view.players)
        self.events["sat out"] += any(p.hands and not p.bet for p in view.players)
        return (self.earlier + self.current).tolist()


def add_seen_cards(total, observation):
    """Add an observation's cards to a running total, which starts again after a shuffle."""
    return observation[SEEN] + (0 if observation[SHUFFLED] else total)


@example(DEEP_SHOE, 0)
@given(any_rules, seeds)
def test_observed_cards_add_up_to_those_shown(rules, seed):
    env = gym.make(ENV, rules=rules, observe="cards", bets=(0, 1, 2))
    rng = np.random.default_rng(seed)
    obs, info = env.reset(seed=seed, options={"cards": []})
    counter = ShownCardCounter()
    total = 0
    ended = False
    assert obs[SHUFFLED] == 1
    for _ in range(3000 if (rules, seed) == (DEEP_SHOE, 0) else 80):
        total = add_seen_cards(total, obs)
        assert total.tolist() == counter.update(env.view())
        assert obs in env.observation_space
        if ended:
            due = env.view().shoe.shuffle_due
            obs, info = env.reset()
            ended = False
            assert obs[SHUFFLED] == due
        else:
            obs, _, ended, _, info = env.step(split_or_hit_action(info["action_mask"], rng))
    if (rules, seed) == (DEEP_SHOE, 0):
        assert min(counter.events[event] for event in ("refill", "split", "sat out")) > 10


@given(any_rules, seeds, st.sampled_from(["shoe", "bankroll"]), st.integers(1, 7))
def test_each_seat_observes_every_card_once(rules, seed, episode, seats):
    options = {"observe": "cards", "episode": episode, "bankroll": 4}
    if episode == "bankroll":
        options["max_rounds"] = 6
    table = multiseat.env(seats, rules=rules, bets=(0, 1, 2), **options)
    table.reset(seed=seed)
    rng = np.random.default_rng(seed)
    totals = Counter()
    for _ in range(150):
        if not table.agents:
            table.reset()
        obs, _, terminated, truncated, _ = table.last()
        seat = table.agent_selection
        totals[seat] = add_seen_cards(totals[seat], obs["observation"])
        assert (totals[seat] + table.view().shoe.unseen == full_shoe(rules)).all()
        done = terminated or truncated
        table.step(None if done else split_or_hit_action(obs["action_mask"], rng))


@pytest.mark.parametrize(
    ("cards", "last"), [("10 6 10 2 2 2 2 5", {2: 4, 5: 1}), ("10 6 10 10 A", {10: 1, 1: 1})]
)
def test_the_hole_card_is_first_observed_on_the_settling_step(cards, last):
    env = gym.make(ENV, observe="cards", episode="shoe")
    assert env.observation_names[:54] == OBSERVATION_NAMES[:54]
    assert env.observation_names[54] == "seen_ace"
    assert env.observation_names[63:] == ("seen_10", "shuffled")
    env.reset(seed=0, options={"cards": cards})
    assert env.step(BET)[0][SEEN].tolist() == count_values([10, 6, 10]).tolist()
    assert env.step(Action.STAND)[0][SEEN].tolist() == [last.get(v, 0) for v in range(1, 11)]


def test_a_bet_of_0_deals_a_stand_in_hand():
    env = gym.make(ENV, bets=(0, 5), bankroll=5, rules="H17", render_mode="ansi")
    env.reset(seed=0, options={"cards": "A A 6 5 3 K 2"})  # a stand-in is offered no insurance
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
    obs = dict(zip(env.observation_names[54:], env.reset(seed=0)[0][54:].tolist(), strict=True))
    assert len(obs) == 20  # a new rule must not change the size of a released observation
    flags = "hit_soft_17 naturals double_on_9_11 double_after_split surrender_early_10 insurance"
    assert {name.removeprefix("rule_"): round(x, 3) for name, x in obs.items() if x} == {
        **dict.fromkeys([*flags.split(), "original_bets_only"], 1),
        "decks": 0.25,
        "penetration": 0.5,
        "blackjack_pays": 0.6,
        "max_hands": 0.75,
    }


def test_each_shuffle_at_a_reset_draws_a_rule_set():
    """Each of three rule sets is drawn a third of the time, within 4 standard errors."""
    listed = [Rules.of(text) for text in ("SD 20%", "2D 10% H17", "8D CSM")]
    env = gym.make(ENV, rules=listed, show_rules=True)
    drawn = []
    env.reset(seed=0)
    while len(drawn) < 600:
        while not env.step(Action.STAND)[2]:
            pass
        before, due = env.rules, env.view().shoe.shuffle_due
        obs = env.reset()[0]
        assert obs[env.observation_names.index("rule_decks")] * 8 == env.rules.decks
        assert env.view().shoe.size == 52 * env.rules.decks
        assert due == (env.view().shoe.left == env.view().shoe.size)
        if due:
            drawn.append(env.rules)
        else:
            assert env.rules == before
    assert all(abs(drawn.count(rules) - 200) < 4 * math.sqrt(600 * 2 / 9) for rules in listed)


def test_rules_given_to_reset_hold_until_a_seeded_reset():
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
    assert len(env._core.rule_sets) == 2
    env.reset(seed=0)
    assert env.rules == Rules()


@example(DEEP_SHOE, 0)
@given(any_rules, seeds)
def test_a_redealt_copy_depends_on_nothing_unseen(rules, seed):
    env = gym.make(ENV, rules=[rules, DEEP_SHOE], episode="bankroll", observe="cards")
    rng = np.random.default_rng(seed)
    _, info = env.reset(seed=seed)
    for turn in range(25):
        other, untouched = copy.deepcopy(env), copy.deepcopy(env)
        shoe = other._core.tables[0]["shoe"]
        if shoe["end"] == shoe["size"]:  # otherwise the hole card may be deducible
            disturb_unseen_cards(other._core.tables, rng)
        shoe["key"] += np.uint64(1)
        copies = [env.redealt(turn), other.redealt(turn)]
        assert copies[0].view() == env.view()
        for _ in range(12):
            action = split_or_hit_action(copies[0].action_masks(), rng)
            assert data_equivalence(copies[0].step(action), copies[1].step(action), exact=True)
            assert min(copies[0].view().shoe.unseen) >= 0
        action = split_or_hit_action(info["action_mask"], rng)
        *_, info = result = env.step(action)
        assert data_equivalence(untouched.step(action), result, exact=True)


@pytest.mark.parametrize(
    ("table", "moves", "naturals"),
    [("SD", [], 15 / 49), ("SD", [Action.DECLINE], 0), ("SD ES", [Action.DECLINE], 15 / 49)],
)
def test_a_redealt_hole_card_agrees_with_what_the_player_knows(table, moves, naturals):
    """The share of dealer naturals is the expected one, within 4 standard errors."""
    env = gym.make(ENV, rules=table)
    holes = []
    env.reset(seed=0, options={"cards": "10 A 9 5"})
    for action in (BET, *moves):
        env.step(action)
    for seed in range(1000):
        clone = env.redealt(seed)
        while not clone.step(Action.STAND)[2]:
            pass
        holes.append(clone.view().dealer.cards[1].value)
    assert abs(holes.count(10) / 1000 - naturals) <= 4 * math.sqrt(naturals * (1 - naturals) / 1000)
    assert set(holes) >= set(range(1, 10))


def test_looking_ahead_wins_with_a_deep_copy_and_not_with_a_redealt_one():
    """The two means differ by over 4 standard errors, each of about 0.07."""

    def mean_win(make_copy):
        env = gym.make(ENV, rules="simple", bets=[1])
        total = 0.0
        for seed in range(400):
            env.reset(seed=seed)
            _, reward, ended, _, _ = env.step(BET)
            while not ended:
                standing = make_copy(env, seed).step(Action.STAND)[1]
                clone = make_copy(env, seed)
                _, hitting, done, _, _ = clone.step(Action.HIT)
                hitting = hitting if done else clone.step(Action.STAND)[1]
                _, reward, ended, _, _ = env.step(int(hitting > standing or standing < 0))
            total += reward
        return total / 400

    redealt_mean = mean_win(lambda env, seed: env.redealt(10**6 + seed))
    assert redealt_mean < 0
    assert mean_win(lambda env, _: copy.deepcopy(env)) > redealt_mean + 0.28


def test_vector_and_multiseat_envs_are_redealt_too():
    envs = gym.make_vec(ENV, 50)
    envs.reset(seed=0)
    one, same, other = (envs.redealt(seed).step(np.full(50, BET))[0] for seed in (1, 1, 2))
    assert one.tolist() == same.tolist() != other.tolist()
    table = multiseat.env(3)
    table.reset(seed=0)
    for _ in range(3):
        table.step(BET)
    clones = [table.unwrapped.redealt(seed) for seed in range(10)]
    assert all(clone.view() == table.view() for clone in clones)
    assert len({int(clone._core.tables["hole"][0]) for clone in clones}) > 5


@pytest.mark.parametrize("luck_free", [False, True])
def test_risk_aversion_charges_for_the_square_of_the_real_result(luck_free):
    options = {"bankroll": 10_000, "episode": "bankroll"}
    real = gym.make(ENV, **options)
    neutral = gym.make(ENV, luck_free=luck_free, **options)
    averse = gym.make(ENV, luck_free=luck_free, risk_aversion=1 / 50, **options)
    rng = np.random.default_rng(0)
    for env in (real, neutral, averse):
        _, info = env.reset(seed=0)
    for _ in range(300):
        action = legal_action(info["action_mask"], rng)
        observation, won, _, _, info = real.step(action)
        expected = neutral.step(action)[1] - won**2 / 100
        averse_observation, reward, *_ = averse.step(action)
        assert reward == pytest.approx(expected, abs=1e-12)
        assert (averse_observation == observation).all()  # the chips are among its entries


def test_risk_aversion_applies_to_each_seat():
    env = multiseat.env(2, risk_aversion=0.1, bets=[2, 4])
    env.reset(seed=0, options={"cards": "10 10 10 10 8 9"})
    for action in (BET, BET + 1, Action.STAND, Action.STAND):
        env.step(action)
    assert env.rewards == pytest.approx({"seat_0": 2 - 0.2, "seat_1": -4 - 0.8})


@pytest.mark.parametrize("value", [-0.1, math.nan, math.inf, "1/700", True])
def test_risk_aversion_is_a_number_of_at_least_zero(value):
    with pytest.raises(ValueError, match="risk_aversion must be a number from 0"):
        gym.make(ENV, risk_aversion=value)


@pytest.mark.parametrize("value", ["False", "no", 1])
def test_a_flag_must_be_true_or_false(value):
    with pytest.raises(ValueError, match="strict must be True or False"):
        gym.make(ENV, strict=value)
    with pytest.raises(ValueError, match="sab must be True or False"):
        gym.make("bjenv/Textbook-v0", sab=value)
    with pytest.raises(ValueError, match="raw must be True or False"):
        agents.evaluate("basic", rounds=10, regret_shoes=0, raw=value)


def test_a_bet_ramp_is_not_taken_for_a_list_of_bets():
    for use in (functools.partial(gym.make, ENV), agents.load):
        with pytest.raises(ValueError, match="goes in a strategy file"):
            use(bets={0: 10, 2: 50})


@pytest.mark.parametrize("episode", ["round", "shoe"])
def test_max_rounds_is_refused_where_it_has_no_effect(episode):
    with pytest.raises(ValueError, match="max_rounds needs episode='bankroll'"):
        gym.make(ENV, episode=episode, max_rounds=1000)


@pytest.mark.parametrize("cards", [[10] * 30, ["10"] * 30, "T " * 30], ids=["int", "str", "text"])
def test_a_ten_without_a_suit_is_any_ten_value(cards):
    env = gym.make(ENV)
    env.reset(seed=0, options={"cards": cards})
    for _ in range(7):  # each round takes four cards
        env.step(BET)
        assert env.unwrapped.view().players[0].hands[0].total == 20
        assert env.step(Action.STAND)[1] == 0
        env.reset()
