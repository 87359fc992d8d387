"""The text interface: the wrapper, the policy, and the dataset and reward for fine-tuning."""

import collections
import functools
import itertools
import pickle
import re

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ENV, any_rules, basic_reply, legal_action, seeds

import agents
import bjenv
from bjenv import solver
from bjenv.envs.text import read_reply
from bjenv.game.actions import MOVES
from bjenv.game.rules import describe_rules
from bjenv.wrappers import MaskInObservation, Text

TASKS = ("play", "bet", "memory", "bankroll", "transfer")
ACTIONS = (*MOVES, "bet 1", "bet 4", "bet 40")


def make(task, **options):
    return gym.make(f"bjenv/{task.title()}-v0", **options)


def offered(text):
    return re.search(r"Answer with one of: (.*)\.", text)[1].split(", ")


class Model:
    """An `ask` that answers each chat with a function, and remembers the batches."""

    def __init__(self, reply=basic_reply, fails_after=None):
        self.reply, self.fails_after, self.batches = reply, fails_after, []

    def __call__(self, chats):
        if self.fails_after is not None and len(self.chats) >= self.fails_after:
            raise TimeoutError("no answer \x1b[2J")
        self.batches.append(chats)
        return list(map(self.reply, chats))

    @property
    def chats(self):
        return list(itertools.chain(*self.batches))


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
@pytest.mark.parametrize("task", TASKS)
def test_the_wrapper_passes_the_checker(task):
    check_env(Text(make(task)), skip_render_check=True)


@settings(max_examples=40)
@given(any_rules, seeds, st.sampled_from(["hand", "count", "shoe", "cards"]), st.booleans())
def test_the_wrapper_plays_as_the_env_does(rules, seed, observe, show_rules):
    options = {"rules": rules, "observe": observe, "show_rules": show_rules, "bets": [0, 5, 1000]}
    options |= {"episode": "bankroll", "bankroll": 4321.75, "max_rounds": 15, "count": "halves"}
    plain, env = gym.make(ENV, **options), Text(gym.make(ENV, **options))
    names, generator = [*MOVES, "bet 0", "bet 5", "bet 1000"], np.random.default_rng(seed)
    (_, info), (text, _), ended = plain.reset(seed=seed), env.reset(seed=seed), False
    assert describe_rules(rules) in (text if show_rules else env.instructions)
    while not ended:
        view = plain.unwrapped.view()
        assert offered(text) == list(itertools.compress(names, info["action_mask"]))
        assert float(re.search(r"Your chips: (.*)\.", text)[1]) == float(view.players[0].chips)
        if view.hand:
            assert re.search(rf"Your hand: \w+ {view.hand.total},", text)
            assert f"Your bet: {view.players[0].bet}." in text
        if observe in ("count", "shoe"):
            assert f"Running count: {info['running_count']:+zg}." in text
        action = legal_action(info["action_mask"], generator)
        _, *expected, info = plain.step(action)
        text, *result, _ = env.step(f"Let me think.\n\n{names[action]}\n")
        assert (result, text in env.observation_space) == (expected, True)
        ended = any(result[1:])


@pytest.mark.parametrize("task", ["play", "memory"])
def test_the_text_holds_no_count(task):
    """It is a function of the observation, and so is the same at any count."""
    env, plain, generator = Text(make(task)), make(task), np.random.default_rng(0)
    texts, counts, ended = collections.defaultdict(set), collections.defaultdict(set), True
    env.reset(seed=0), plain.reset(seed=0)
    for _ in range(5000):
        if ended:
            (observation, info), (text, _), ended = plain.reset(), env.reset(), False
        else:
            action = legal_action(info["action_mask"], generator)
            observation, _, ended, _, info = plain.step(action)
            text = env.step(MOVES[action] if action < 7 else f"bet {action - 6}")[0]
        texts[observation.tobytes()].add(text)
        counts[text].add(info["running_count"])
        assert not re.search("count|unseen", text, re.IGNORECASE)
    assert {len(each) for each in texts.values()} == {1}
    assert max(map(len, counts.values())) > 3
    assert "running count" not in env.instructions


def test_the_instructions_follow_the_rules_in_force_but_do_not_give_away_a_hidden_table():
    env = Text(gym.make(ENV))
    env.reset(options={"rules": "2D H17"})
    assert "2 decks" in pickle.loads(pickle.dumps(env)).instructions
    hidden = Text(gym.make(ENV, rules=["2D", "4D"], observe="hand"))
    assert "decks" not in hidden.instructions + hidden.reset(seed=0)[0]


@pytest.mark.parametrize("reply", ["", "hit or stand", "Do not hit", "bet 9", "insure", "x" * 9999])
def test_any_other_reply_is_an_illegal_action(reply):
    env, strict = Text(make("bet")), Text(make("bet", strict=True))
    for each in (env, strict):
        each.reset(seed=0, options={"cards": "10 9 10 10"})
        each.step("Bet 4.")
    _, reward, terminated, _, info = env.step(reply)
    assert (reward > 3.9, terminated, info["illegal_action"]) == (True, True, True)  # it stood
    with pytest.raises(bjenv.IllegalMoveError):
        strict.step(reply)
    assert strict.step("**Stand**")[1] == reward


def test_the_wrapper_refuses_other_observations_and_actions():
    for env in (MaskInObservation(make("bet")), gym.make("bjenv/Textbook-v0"), None):
        with pytest.raises(ValueError, match="Text wraps"):
            Text(env)
    with pytest.raises(ValueError, match="must be a string"):
        Text(gym.wrappers.RecordEpisodeStatistics(make("bet"))).step(7)


@given(
    st.sampled_from(ACTIONS),
    st.text(),
    st.sampled_from([str.lower, str.upper, str.title]),
    st.sampled_from(["{}", "**{}**", "`{}`", '"{}."', "_{}_!", " {}. ", "**{}.**"]),
    st.text(" \t\r\n"),
)
def test_the_last_line_is_read_whatever_comes_before(action, thoughts, case, form, blank):
    reply = f"{thoughts}\n{form.format(case(action))}{blank}"
    assert ACTIONS[read_reply(reply, ACTIONS)] == action


@given(st.lists(st.sampled_from([*ACTIONS, "bet", "not", *"04-.,?*~ \n"]) | st.text()))
def test_no_letter_or_digit_of_the_last_line_is_ignored(parts):
    reply = "".join(parts)
    if (action := read_reply(reply, ACTIONS)) is not None:
        last = [line for line in reply.splitlines() if line.strip()][-1]
        assert re.findall(r"[^\W_]+|[-?~,]", last.lower()) == ACTIONS[action].split()


@pytest.mark.parametrize("reply", ["bet .4", "bet -4", "bet 4.5", "bet 04", "~~hit~~", "hit\nno"])
def test_doubtful_replies_are_unreadable(reply):
    assert read_reply(reply, ACTIONS) is None


@pytest.mark.parametrize("task", TASKS)
def test_a_model_that_reads_the_text_and_knows_basic_strategy_scores_as_basic_does(task):
    model = Model()
    result, basic = agents.evaluate([agents.text.policy(model), "basic"], task=task)
    assert result.task_return == pytest.approx(basic.task_return, abs=1e-9)
    assert result.regret == pytest.approx(basic.regret, abs=1e-9 if task == "play" else 0.01)
    assert (result.illegal_actions, result.unreadable_share, result.privileged) == (0, 0, False)
    assert result.prompts == len(model.chats) == len(set(map(repr, model.chats))) < 2500
    assert (basic.prompts, basic.to_dict()["unreadable_share"]) == (None, None)
    assert max(map(len, model.batches)) <= 64
    assert task == "bankroll" or len(model.batches) < len(model.chats) / 2


def test_the_play_task_has_under_2000_prompts_for_any_model():
    generator = np.random.default_rng(0)

    def reply(chat):  # one that makes every kind of hand come up
        legal = offered(chat[-1]["content"])
        return "split" if "split" in legal else generator.choice([*legal, legal[1]])

    policy = agents.text.policy(Model(reply))
    first = agents.evaluate(policy, task="play", rounds=1_000_000)
    assert 1000 < first.prompts < 2000
    again = agents.evaluate(agents.load(policy), task="play", rounds=1_000_000)
    assert (again.prompts, again.task_return, again.regret) == (0, first.task_return, first.regret)


def test_without_a_cache_the_run_is_short_and_each_decision_is_asked():
    model = Model(lambda chat: "stand" if "hard" in chat[-1]["content"] else "Hmm")
    result = agents.evaluate(agents.text.policy(model, cache=False), task="play")
    unreadable = sum("hard" not in chat[-1]["content"] for chat in model.chats)
    assert (result.rounds, result.prompts) == (500, len(model.chats))
    assert result.prompts > len(set(map(repr, model.chats)))
    assert result.unreadable_share == unreadable / result.prompts > 0
    assert result.illegal_actions >= unreadable - 5  # a few rounds are dealt and not scored


def test_the_policy_sends_what_the_wrapper_shows():
    for task in TASKS:
        model, env = Model(), Text(make(task))
        agents.evaluate(agents.text.policy(model), task=task, rounds=5, regret_shoes=0)
        assert model.chats[0][0] == {"role": "system", "content": env.instructions}


def test_with_cards_a_chat_holds_the_turns_since_the_shuffle():
    model = Model(lambda chat: f"I keep a note.\n{basic_reply(chat)}")
    agents.evaluate(agents.text.policy(model, observe="cards"), "SD 50%", 60, bets=[1])
    for _, *turns in model.chats:
        assert [turn["role"] for turn in turns] == ["user", "assistant"] * (len(turns) // 2) + [
            "user"
        ]
        shown = [re.match("Cards shown since (.*): (.*)", t["content"]) for t in turns[::2]]
        assert [each[1] for each in shown] == ["the shuffle"] + ["your last turn"] * (
            len(shown) - 1
        )
        assert sum(each[2].count(",") + 1 for each in shown) < 45
    replies = {turn["content"] for turn in max(model.chats, key=len)[2::2]}
    assert {"bet 1", "I keep a note.\nstand"} <= replies  # the only bet is made without asking


def test_an_error_keeps_the_results_and_the_replies():
    model = Model(fails_after=900)
    evaluate = functools.partial(agents.evaluate, task="bet", rounds=700)
    policy = agents.text.policy(model)
    with pytest.raises(agents.text.AskError, match="TimeoutError") as failure:
        evaluate(policy)
    assert isinstance(failure.value.__cause__, TimeoutError)
    assert 0 < failure.value.results[0].rounds < 700
    model.fails_after = None
    assert evaluate(policy).task_return == pytest.approx(evaluate("basic").task_return)
    assert len(model.chats) == len(set(map(repr, model.chats)))


@pytest.mark.parametrize("answer", [lambda n: "hit", lambda n: [None] * n, lambda n: []])
def test_ask_must_return_a_string_for_each_chat(answer):
    with pytest.raises(agents.text.AskError, match="one for each chat"):
        agents.chart(agents.text.policy(lambda chats: answer(len(chats))))


def test_a_task_refuses_a_model_that_would_be_told_more():
    with pytest.raises(ValueError, match="the play task gives"):
        agents.evaluate(agents.text.policy(Model(), observe="shoe"), task="play")


def test_the_chart():
    chart, basic = (agents.chart(a, "vegas") for a in (agents.text.policy(Model()), "basic"))
    assert chart.to_dict() == basic.to_dict()


@pytest.mark.parametrize("observe", [None, "cards"])
def test_the_commands_take_a_model_and_never_show_its_words(observe, bjenv, tmp_path):
    (tmp_path / "model.py").write_text(
        "import agents\n"
        "def ask(chats):\n"
        "    return ['\\x1b[2J<b>[red]SECRET\\nHit'] * len(chats)\n"
        f"talker = agents.text.policy(ask, observe={observe!r})\n"
        "broken = agents.text.policy(lambda chats: ['\\x1b[2J'])\n"
    )
    talker, broken = (f"{tmp_path}/model.py:{name}" for name in ("talker", "broken"))
    table = ["--cards", "10 6 2 10", "--rounds", 3, "--players", f"Ann,bot:{talker}"]
    output = bjenv("play", "--agent", talker, *table, keys="\n" * 30)
    assert "talker suggests: hit" in output.lower()
    output += bjenv("evaluate", talker, "basic", "--rounds", 50)
    assert re.search(r"Prompts +\d+ *\n.*Unreadable replies +0.0%", output)
    output += bjenv("chart", talker) if observe is None else ""
    output += bjenv("evaluate", broken, "--task", "play", status=2)
    assert "SECRET" not in output
    assert "\x1b" not in output


@pytest.mark.parametrize("task", TASKS)
def test_the_dataset_agrees_with_its_prompts(task):
    rows = agents.text.dataset(task, 200, seed=1)
    assert len(rows) == 200
    assert repr(rows) == repr(agents.text.dataset(task, 200, seed=1))
    assert repr(rows) != repr(agents.text.dataset(task, 200))
    for row in rows:
        legal = itertools.compress(MOVES, np.isfinite(row["values"]))
        assert offered(row["prompt"][-1]["content"]) == list(legal)
        assert row["prompt"][0]["content"] == Text(make(task)).instructions
    replies = [basic_reply(row["prompt"]) for row in rows[:40]]
    assert -0.02 < np.mean(agents.text.reward(replies, [row["values"] for row in rows[:40]])) <= 0
    assert len(agents.text.dataset(task, 1)) == 1


def test_the_dataset_has_the_solvers_values():
    for row in agents.text.dataset("bet", 300):
        text = row["prompt"][-1]["content"]
        if (pair := re.search(r"pair of (\d+)s", text)) and not re.search("You have|Insur", text):
            unseen = list(map(int, re.findall(r": (\d+)", text.splitlines()[1])))
            up = re.search(r"card: (\w+)", text)[1].replace("ace", "A")
            exact = solver.action_values("standard", [int(pair[1])] * 2, up, unseen=unseen)
            assert row["values"][:4] == pytest.approx(list(exact.values()))
            return
    pytest.fail("there was no pair")


def test_rare_and_close_decisions_are_common_in_the_dataset():
    """In play, about 2% of the decisions are best split, and 13% are within 0.05."""
    rows = agents.text.dataset("play", 4000)
    values = np.array([row["values"] for row in rows])
    best, second = np.sort(-values)[:, :2].T
    assert (second - best < 0.05).mean() > 0.22
    assert (np.nanargmax(values, axis=1) == bjenv.Action.SPLIT).mean() > 0.07
    texts = [row["prompt"][-1]["content"] for row in rows]
    cells = {re.search(r"card: (\w+).*pair of (\w+)|$", text, re.DOTALL).groups() for text in texts}
    assert len(cells) > 97  # of 100 pairs against an up card, and the other hands as one


def test_the_reward_is_minus_the_regret():
    row = [-0.5, -0.25, -1.0, None, np.nan, np.nan, np.nan]  # a saved dataset may have None for NaN
    replies = [
        "hit",
        "Stand.",
        [{"role": "assistant", "content": "So:\ndouble"}],
        "split",
        "",
        "bet 1",
    ]
    rewards = agents.text.reward(completions=replies, values=[row] * 6, prompts=None)
    assert rewards == [0, -0.25, -0.75, -1.25, -1.25, -1.25]
