"""`agents.evaluate`: its returns, errors, regret and risk of ruin."""

import dataclasses
import json
import math

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import ENV, RELEASED, RandomWeightsAgent, any_rules, random_estimates, seeds, simulated

import agents
from agents.evaluation import regret
from agents.evaluation.chunks import Chunk, TableRun
from agents.evaluation.statistics import Accumulator, chunk_sums
from agents.simulator.kernel import ROUND_RESULT
from agents.simulator.run import Stream, chunk_keys, start_shoes
from bjenv import OBSERVATION_NAMES, PRESETS, Action, Rules
from bjenv.config import GameConfig
from bjenv.game.shoes import rounds_per_shoe


@settings(max_examples=60)
@example(Rules.of("SD ES RSA"), 0)
@example(Rules.of("SD ES10 HSA"), 1)
@example(Rules.of("SD ENHC ES"), 2)
@example(Rules.of("SD OBO LS"), 3)
@given(any_rules, seeds)
def test_the_simulator_and_the_env_give_the_same_results(rules, seed):
    agent = RandomWeightsAgent(rules, seed, (seed % 2, 2, 5))
    keys = np.array([seed, 0], np.uint64)
    estimates = random_estimates(seed)
    config = GameConfig((rules,), agent.bets)
    chunk = Chunk((agent,), config, keys, 1500, (estimates,))
    compiled, run = TableRun(chunk, agent, estimates).play(), TableRun(chunk, agent, estimates)
    in_env = run.play_in_env()
    assert ((compiled["luck"] != 0) == (compiled["bet"] > 0)).mean() > 0.99
    assert (compiled.tolist(), run.illegal_actions) == (in_env.tolist(), 0)


@settings(max_examples=100)
@given(any_rules, seeds)
def test_measuring_the_luck_does_not_change_the_rounds(rules, seed):
    keys = np.array([seed, 0], np.uint64)
    fields = ["won", "bet", "true_count", "shoe"]
    for agent in (RandomWeightsAgent(rules, seed), agents.load("random", rules)):
        with_luck = simulated(agent, keys, 5000, random_estimates(seed))
        assert simulated(agent, keys, 5000, None)[fields].tolist() == with_luck[fields].tolist()


@pytest.mark.parametrize("name", ["basic", "hilo", "advisor"])
def test_an_object_with_predict_is_dealt_the_same_shoes(name):
    class Wrapped:
        predict = agents.load(name).predict

    built_in, external = agents.evaluate([name, Wrapped()], rounds=2000, regret_shoes=2)
    assert external == dataclasses.replace(built_in, agent=external.agent, training_rewards=None)


def test_functions_are_evaluated_and_their_illegal_actions_counted():
    def like_the_dealer(observation, mask):
        if not mask[Action.HIT]:
            return int(np.flatnonzero(mask)[-1])
        return "hit" if observation[OBSERVATION_NAMES.index("total")] < 16.5 / 21 else "stand"

    dealer, always_stands = agents.evaluate(
        [like_the_dealer, lambda _: 0], rounds=30_000, bets=[1], regret_shoes=3
    )
    assert (dealer.agent, dealer.illegal_actions) == ("like_the_dealer", 0)
    # The known cost of mimicking the dealer, which is given to a tenth of a point.
    assert abs(dealer.mean + 0.057) < 4 * dealer.stderr + 0.001
    assert always_stands.illegal_actions >= 30_000
    assert always_stands.regret > dealer.regret > 0.01
    with pytest.raises(ValueError, match="outside 0 to 14"):
        agents.evaluate(lambda _: 99, rounds=10)


def test_the_statistics_of_a_few_known_rounds():
    outcomes = [(100, 0, 1), (-100, 0, 1), (150, 3, 4), (-100, 3, 2)]
    rounds = [(won, count, 1, bet, 0, 0) for won, count, bet in outcomes]
    sums = chunk_sums(np.array(rounds, ROUND_RESULT), shoes=1)  # the wins are 1, -1, 6 and -2
    accumulator = Accumulator().plus(sums, sums)
    config = GameConfig(bets=(1, 2, 4))
    result = accumulator.evaluation("known", config, seed=0, raw=True, baseline=accumulator)
    assert (result.mean, result.average_bet, result.flat_mean) == (1, 2, 0.125)
    assert (result.stdev, result.stderr) == pytest.approx((3.559026, 1.779513))
    assert (result.score, result.n0) == pytest.approx((78_947.37, 12.66667))
    assert result.risk_of_ruin(19) == pytest.approx(math.exp(-3))


def test_results_by_count_and_paths_add_up_to_the_totals():
    result = agents.evaluate("advisor", rounds=2_000_000, regret_shoes=0, raw=True)
    assert sum(row.rounds for row in result.by_true_count) == 2_000_000
    assert sum(path[-1] for path in result.paths) == pytest.approx(result.mean * 2e6)
    bets = {row.true_count: row.average_bet for row in result.by_true_count}
    assert bets[-3] < 1.05 < bets[2] < 7 < bets[6]


@pytest.mark.parametrize(
    ("rules", "edge"), [({}, 0.427), ({"hit_soft_17": True, "max_hands": 1}, 1.202)]
)
def test_house_edges_from_hoppes_simulations(rules, edge):
    """The tolerance is 3.5 standard errors, plus the error of his own figure."""
    result = agents.evaluate("basic", rules, 5_000_000, regret_shoes=0)
    assert abs(100 * result.mean + edge) < 350 * result.stderr + 0.001


@pytest.mark.parametrize("preset", PRESETS)
def test_the_shipped_advisor_has_little_regret(preset):
    advisor, basic = agents.evaluate(["advisor", "basic"], preset, 1, regret_shoes=20)
    assert advisor.regret < max(basic.regret / 10, 3e-5)


def test_exact_has_no_regret():
    assert agents.evaluate("exact", rounds=20, bets=[1], regret_shoes=1).regret < 1e-12


def test_ctrl_c_keeps_the_results_so_far():
    def interrupt(stage, done, total):
        if done > 500_000:
            raise KeyboardInterrupt

    with pytest.raises(agents.EvaluationInterrupted) as caught:
        agents.evaluate(["basic", "hilo"], rounds=10**12, progress=interrupt)
    assert [result.rounds for result in caught.value.results] == [2**19, 2**19]


@pytest.mark.parametrize("rounds", [1000, 37])
def test_illegal_actions_are_counted_only_in_the_reported_rounds(rounds):
    def never_bets_legally(observation, mask):
        return Action.DECLINE if mask[Action.DECLINE] else Action.STAND

    result = agents.evaluate(never_bets_legally, rounds=rounds, regret_shoes=0)
    assert result.illegal_actions == rounds


@pytest.mark.parametrize("name", ["advisor", "hilo", "ppo"])
def test_a_wide_spread_still_raises_the_bet(name):
    shoe = [12, 8, 8, 8, 8, 8, 12, 12, 12, 52]
    for max_bet in (100, 10_000, 10**9):
        agent = agents.load(name, bets=(1, max_bet))
        assert (agent.advise_bet().bet, agent.advise_bet(shoe).bet) == (1, max_bet)


def test_a_trained_network_plays_a_wider_spread_as_it_plays_its_own():
    own, wide = (
        agents.evaluate("ppo", rounds=20_000, bets=bets, regret_shoes=0)
        for bets in (range(1, 9), range(10, 711, 100))
    )
    assert own.average_bet > 1.2
    assert wide.average_bet == pytest.approx(10 + 100 * (own.average_bet - 1))
    assert wide.flat_mean == pytest.approx(own.flat_mean)


def test_bets_that_look_like_a_ramp_are_refused():
    with pytest.raises(ValueError, match="goes in a strategy file"):
        agents.evaluate("hilo", rounds=10, bets=[15, 15, 15, 60, 120], regret_shoes=0)


def test_a_file_supplies_the_default_bets_and_count(bjenv):
    path = RELEASED / "exported.safetensors"
    quick = {"rounds": 3000, "regret_shoes": 0}
    explicit = agents.evaluate(["basic", path], bets=(1, 10), count="zen", **quick)
    assert agents.evaluate(["basic", path], **quick) == explicit
    assert agents.evaluate("basic", bets=(1, 10), **quick) != explicit[0]
    printed = bjenv("evaluate", "basic", path, "--rounds", 3000, "--regret-shoes", 0, "--json")
    assert json.loads(printed) == [result.to_dict() for result in explicit]


def test_the_error_bar_of_an_underestimated_regret_covers_the_true_value():
    """3,000 shoes give a regret of 0.087% ± 0.001. This seed's 40 give an unusually low one."""
    result = agents.evaluate("hilo", rounds=1, seed=6)
    assert result.regret < 0.0007 < 0.00087 < result.regret + 2.5 * result.regret_stderr


@pytest.mark.parametrize("sigma", [0.8, 1.3])  # as skewed as hilo's regrets, and the advisor's
def test_regrets_error_bar_covers_skewed_samples(sigma):
    """Two errors should miss in 4.6% of samples. 6% is three standard errors above that."""
    samples = np.random.default_rng(0).lognormal(sigma=sigma, size=(2000, 40))
    errors = np.array([regret.regret_from_shoes([Rules()], [sample])[1] for sample in samples])
    z_scores = (samples.mean(axis=1) - math.exp(sigma**2 / 2)) / errors
    assert (abs(z_scores) > 2).mean() < (0.04 if sigma < 1 else 0.06)
    assert z_scores.std() > 0.6  # the error bar is not needlessly wide


def test_sitting_out():
    """The flat return covers only the rounds that were played, which are the favourable ones."""
    results = agents.evaluate(["hilo", "basic"], rounds=10**6, bets=range(9), regret_shoes=0)
    wonging, basic = results
    assert 0.15 < wonging.played_share < 0.4
    assert wonging.flat_mean > 10 * wonging.flat_stderr
    assert wonging.score > agents.evaluate("hilo", rounds=10**6, regret_shoes=0).score + 5
    assert (basic.played_share, basic.average_bet) == (1, 1)
    assert agents.load("advisor", bets=[0, 5]).advise_bet().bet == 0
    assert agents.load("advisor", bets=[0, 5]).advise_bet(min_bet=10, max_bet=50).bet == 10
    never_plays = agents.evaluate("advisor", "pot", 1000, bets=[0, 1], regret_shoes=0)
    assert (
        never_plays.played_share,
        never_plays.mean,
        never_plays.flat_mean,
        never_plays.score,
    ) == (0, 0, 0, 0)


def test_measured_ruin_agrees_with_the_envs_own_episodes():
    """The tolerance is four standard errors of the difference."""
    options = {"episode": "bankroll", "bankroll": 10, "max_rounds": 60}
    result = agents.evaluate("advisor", rounds=240_000, regret_shoes=0, **options)
    agent = agents.load("advisor")
    envs = gym.make_vec(ENV, 4000, **options)
    obs, _ = envs.reset(seed=0)
    active = np.ones(4000, bool)
    ruined = 0
    while active.any():
        obs, _, terminated, truncated, _ = envs.step(agent.predict(obs)[0])
        ruined += (terminated & active).sum()
        active &= ~(terminated | truncated)
    assert len(result.final_chips) == 4000
    assert 0.2 < result.ruin == np.mean(np.array(result.final_chips) < 1)
    assert abs(result.ruin - ruined / 4000) < 4 * math.sqrt(2) * result.ruin_stderr
    raw = agents.evaluate("advisor", rounds=240_000, regret_shoes=0, raw=True, **options)
    assert sum(raw.final_chips) - 40_000 == pytest.approx(raw.mean * raw.rounds)
    assert raw.final_chips == result.final_chips
    assert agents.evaluate("basic", rounds=10, regret_shoes=0).ruin is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"episode": "bankroll"}, "pass bankroll="),
        ({"max_rounds": 5}, "pass bankroll="),
        ({"episode": "shoe", "bankroll": 5}, "need episode='bankroll'"),
        ({"bankroll": 2, "bets": [5]}, "cannot cover a bet of 5"),
    ],
)
def test_inconsistent_bankroll_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        agents.evaluate("basic", **options)


class ByObservation:
    """Acts on a hash of the whole observation, so that any entry that differs changes its play."""

    def predict(self, observations, action_masks):
        keys = (observations * 1000).astype(int) @ np.arange(1, observations.shape[1] + 1)
        choices = action_masks.cumsum(axis=1) > (keys % action_masks.sum(axis=1))[:, None]
        return choices.argmax(axis=1)


def play_episode(env, rounds=math.inf):
    """Play as a user's loop does, and return the reward of each round."""
    (observation, info), rewards = env.reset(), []
    while len(rewards) < rounds:
        (action,) = ByObservation().predict(observation[None], info["action_mask"][None])
        observation, reward, terminated, truncated, info = env.step(action)
        if terminated or truncated or info["phase"] == 0:
            rewards.append(reward)
        if terminated or truncated:
            break
    return rewards


game_options = st.fixed_dictionaries(
    {},
    optional={
        "rules": any_rules,
        "bets": st.sampled_from([(1,), (2, 5), (0, 1, 4)]),
        "count": st.sampled_from(["ko", "zen"]),
        "observe": st.sampled_from(["hand", "count", "cards"]),
        "show_rules": st.booleans(),
    },
)


@settings(max_examples=25)
@example({}, 10**6, 1001, 0)
@given(game_options, st.sampled_from([5, 20.5, 10**6]), st.sampled_from([1, 7, 40]), seeds)
def test_bankroll_episodes_are_those_of_a_plain_loop(options, bankroll, max_rounds, seed):
    options = options | {"episode": "bankroll", "bankroll": bankroll, "max_rounds": max_rounds}
    quick = {"rounds": 3 * max_rounds, "seed": seed, "regret_shoes": 0, "raw": True}
    result = agents.evaluate(ByObservation(), **options, **quick)
    env = gym.make(ENV, **options)
    env.reset()
    shoes = np.random.default_rng(chunk_keys(Stream.EVALUATION, seed, 0)[1])
    episodes = []
    for _ in range(3):
        env._core.reseed(0, shoes)
        episodes.append(play_episode(env))
    assert result.rounds == sum(map(len, episodes))
    assert result.final_chips == pytest.approx([bankroll + sum(each) for each in episodes])


@settings(max_examples=25)
@given(game_options, st.integers(2, 150), seeds)
def test_rounds_are_those_of_a_plain_loop(options, rounds, seed):
    quick = {"rounds": rounds, "seed": seed, "regret_shoes": 0, "raw": True}
    result = agents.evaluate(ByObservation(), **options, **quick)
    env = gym.make(ENV, **options, episode="shoe")
    env.reset()
    start_shoes(env._core.tables, chunk_keys(Stream.EVALUATION, seed, 0)[0], 0)
    rewards, shoe = [], math.ceil(rounds_per_shoe(env.rules))
    while len(rewards) < rounds + shoe:
        rewards += play_episode(env)
    runs = [rewards[start : start + rounds] for start in range(shoe)]  # it begins in mid-shoe
    assert pytest.approx((result.mean, result.stdev)) in [
        (np.mean(run), np.std(run, ddof=1)) for run in runs
    ]


def test_an_episode_of_over_1000_rounds_has_about_the_same_ruin(bjenv):
    words = ("evaluate", "basic", "--bankroll", 20, "--rounds", "300k", "--regret-shoes", 0)
    short, long = (json.loads(bjenv(*words, "--max-rounds", n, "--json"))[0] for n in (1000, 1001))
    assert abs(long["ruin"] - short["ruin"]) < 4 * short["ruin_stderr"] < 0.12


@pytest.mark.parametrize("options", [{"task": "bet"}, {"rules": "8D 90%"}])
def test_short_runs_do_not_underrate_a_counter(options):
    """Chunks that began at the top of a shoe were 12% to 18% low. This allows 3 standard errors."""
    quick = {"regret_shoes": 0, "workers": 1, **options}
    hilo = agents.load("hilo", options.get("rules"))
    long_run = agents.evaluate(hilo, rounds=10**7, **quick).mean
    means = [agents.evaluate(hilo, rounds=20_000, seed=seed, **quick).mean for seed in range(80)]
    error = np.std(means) / len(means) ** 0.5
    assert abs(np.mean(means) - long_run) < 3 * error < 0.11 * long_run


@pytest.mark.parametrize("rounds", [500, 20_000])
def test_a_short_runs_error_bar_covers_the_true_mean(rounds):
    """Two errors should miss 4.6% of the time. 12 of 100 is 3.5 standard errors above that."""
    quick = {"rounds": rounds, "regret_shoes": 0, "workers": 1}
    hilo = agents.load("hilo")
    results = [agents.evaluate(hilo, seed=seed, **quick) for seed in range(100)]
    assert sum(abs(r.mean - 0.01463) > 2 * r.stderr for r in results) <= 12
    assert sum(abs(r.score - 14.75) > 2 * r.score_stderr for r in results) <= 12


def test_results_that_agree_by_chance_still_have_an_error():
    for seed in range(10):
        result = agents.evaluate("basic", rounds=2, seed=seed, regret_shoes=0)
        errors = [result.stderr, result.flat_stderr, *(row.stderr for row in result.by_true_count)]
        assert min(errors) >= 0.7
    result = agents.evaluate("basic", rounds=30, bankroll=1000, max_rounds=10, regret_shoes=0)
    assert (result.ruin, result.ruin_stderr > 0.1) == (0, True)


def test_a_regret_from_a_few_shoes_has_no_error_bar():
    result = agents.evaluate("hilo", rounds=1, regret_shoes=5)
    assert (result.regret > 0, result.regret_stderr) == (True, None)


@pytest.mark.parametrize("name", ["hilo", "advisor-hilo"])
def test_a_count_that_an_agent_would_ignore_is_refused(name, bjenv):
    assert "would ignore the count zen" in bjenv("evaluate", name, "--count", "zen", status=2)
    assert agents.evaluate(name, rounds=10, regret_shoes=0, count="hi-lo").rounds == 10


def test_an_observation_for_no_policy_of_ones_own_is_refused():
    with pytest.raises(ValueError, match="for a policy of your own"):
        agents.evaluate("basic", observe="hand")
