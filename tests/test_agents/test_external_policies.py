"""External policies, such as networks and Q-tables, either work or are refused with a reason."""

import json

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecFrameStack
from support import ENV, legal_action
from torch import nn

import agents
from bjenv import PHASES, Rules
from bjenv.checks import InputError
from bjenv.sb3 import BlackjackVecEnv
from bjenv.wrappers import Tabular

QUICK = {"rounds": 3000, "regret_shoes": 0}


def network(*middle, inputs=67, actions=15):
    torch.manual_seed(0)
    net = nn.Sequential(nn.Linear(inputs, 24), *middle, nn.Linear(24, actions))
    for parameter in net.parameters():
        nn.init.normal_(parameter, std=0.5)
    return net


@pytest.mark.parametrize(
    "net",
    [
        network(nn.ReLU(), nn.Dropout(0.5)),
        network(nn.GELU(), nn.Linear(24, 24, bias=False), nn.Sequential(nn.LeakyReLU(0.3))),
        network(nn.GELU("tanh"), nn.Linear(24, 24), nn.ELU(2), inputs=54),
        network(nn.SiLU(), nn.Linear(24, 24), nn.Linear(24, 24), nn.Sigmoid(), inputs=57),
        network(nn.Softplus(2), nn.Linear(24, 24), nn.Mish(), inputs=87).double(),
        nn.Sequential(nn.Flatten(), network(nn.Tanh()), nn.Softmax(dim=1)),
    ],
)
def test_a_torch_module_and_its_export_give_the_same_results(net, tmp_path):
    direct = agents.evaluate(net, "vegas", **QUICK)
    path = agents.export(net, tmp_path / "net.safetensors", "vegas")
    exported = agents.evaluate(path, "vegas", **QUICK)
    assert (direct.illegal_actions, direct.mean, direct.stdev) == (0, exported.mean, exported.stdev)
    assert agents.chart(net, "vegas").hard == agents.chart(path, "vegas").hard
    assert net.training


@pytest.mark.parametrize(
    ("model", "evaluate_error", "export_error"),
    [
        (network(nn.ReLU(), actions=8), "pass the bets", "pass the bets"),
        (network(nn.ReLU(), inputs=60), "pass the observe", "60 inputs"),
        (network(nn.LayerNorm(24)), None, "LayerNorm"),
        (nn.GRU(67, 15), "give it a method predict", "not a Sequential"),
        (nn.Linear, "is a class", "not a Sequential"),
        (np.zeros((32, 11, 2, 2)), r"env\.policy", "not a Sequential"),
    ],
)
def test_a_model_that_cannot_be_evaluated_or_exported_gets_the_reason(
    model, evaluate_error, export_error, tmp_path
):
    if evaluate_error:
        with pytest.raises(InputError, match=evaluate_error):
            agents.evaluate(model, **QUICK)
    else:
        assert agents.evaluate(model, **QUICK).rounds == 3000
    with pytest.raises(InputError, match=export_error):
        agents.export(model, tmp_path / "net.safetensors", "standard")
    assert not list(tmp_path.glob("*.safetensors"))


@pytest.mark.parametrize(
    "net",
    [
        nn.Sequential(network(nn.Tanh()), nn.Softmax(dim=0)),
        network(nn.Softplus(threshold=0.1)),
        network(nn.ReLU(), nn.Linear(24, 24), nn.ReLU()),
    ],
    ids=["softmax", "softplus", "hook"],
)
def test_an_export_that_would_compute_another_function_is_refused(net, tmp_path):
    if len(net) == 5:
        net[2].register_forward_hook(lambda layer, inputs, output: output + 1)
    with pytest.raises(InputError, match="would differ from the model's"):
        agents.export(net, tmp_path / "net.safetensors", "standard")
    assert not list(tmp_path.glob("*.safetensors"))


def test_a_module_whose_forward_takes_more_than_the_observations_is_refused():
    class WithState(nn.Linear):
        def forward(self, observations, h=None):
            return super().forward(observations), h

    with pytest.raises(InputError, match="give it a method predict"):
        agents.load(WithState(67, 15))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_scripted_module_plays_as_its_source_does():
    net = network(nn.ReLU())
    source, scripted = agents.evaluate([net, torch.jit.script(net)], **QUICK)
    assert source.mean == scripted.mean


def test_a_module_that_mixes_the_rows_of_a_batch_is_refused():
    with pytest.raises(InputError, match="use dim=-1"):
        agents.evaluate(nn.Sequential(network(nn.Tanh()), nn.Softmax(dim=0)), **QUICK)


def test_spectral_norm_is_exported_with_its_normalized_weight(tmp_path):
    net = network(nn.ReLU(), nn.utils.spectral_norm(nn.Linear(24, 24)), nn.ReLU())
    path = agents.export(net, tmp_path / "net.safetensors", "standard")
    assert agents.evaluate(path, **QUICK).mean == agents.evaluate(net, **QUICK).mean


@pytest.mark.parametrize("shape", [(54,), (1, 54), (7, 54), "dynamic"], ids=str)
def test_a_module_from_torch_export_plays_as_its_source_does(shape):
    net = network(nn.ReLU(), inputs=54)
    if shape == "dynamic":
        batch = {0: torch.export.Dim("batch")}
        program = torch.export.export(net, (torch.zeros(4, 54),), dynamic_shapes=(batch,))
    else:
        program = torch.export.export(net, (torch.zeros(shape),))
    source, module, whole = agents.evaluate([net, program.module(), program], **QUICK)
    assert source.mean == module.mean == whole.mean


class RecurrentPolicy:
    """Plays basic strategy. Its state is the number of cards left, which it checks at each step."""

    def __init__(self):
        self.basic = agents.load("basic")
        self.shoes = 0

    def predict(self, obs, state=None, episode_start=None):
        cards = np.rint(obs[:, 56] * 416)
        if state is None:
            assert episode_start.all()
        else:
            assert (cards <= state)[~episode_start].all()  # each row is still the same env
            assert (cards[episode_start] == 312).all()
        self.shoes += episode_start.sum()
        return self.basic.predict(obs)[0], cards


@pytest.mark.parametrize("options", [{}, {"bankroll": 1000, "max_rounds": 150}])
def test_recurrent_state_follows_its_env_and_resets_with_each_shoe(options):
    policy = RecurrentPolicy()
    recurrent, basic = agents.evaluate([policy, "basic"], rounds=30_000, regret_shoes=1, **options)
    assert recurrent.mean == basic.mean
    assert None not in (recurrent.regret, basic.regret)
    assert 650 < policy.shoes < 1800  # a shoe lasts about 44 rounds, and finished envs play on
    with pytest.raises(InputError, match="from its memory"):
        agents.chart(policy)


class Remembering:
    """Plays as a built-in agent does, but takes `episode_start`, as a policy with a memory does."""

    def __init__(self, name, rules):
        self.agent = agents.load(name, rules)

    def predict(self, obs, action_masks, episode_start):
        return self.agent.predict(obs, action_masks=action_masks)[0]


@pytest.mark.parametrize(
    ("name", "rules"),
    [("basic", "2D H17"), ("hilo", "SD ENHC ES 50%"), ("random", "CSM LS"), ("random", "CSM ES10")],
)
def test_the_regret_of_real_first_moves_is_that_of_solved_shoes(name, rules):
    """They agree within 4 standard errors, which is under 40% of the regret."""
    by_rounds = agents.evaluate(Remembering(name, rules), rules, 30_000, regret_shoes=60)
    # The random agent is asked once about each deal, so its regret has noise of its own.
    seeds = range(20 if name == "random" else 1)
    by_shoes = [agents.evaluate(name, rules, 1, seed=seed, regret_shoes=250) for seed in seeds]
    regrets = [result.regret for result in by_shoes]
    noise = np.std(regrets) / len(seeds) ** 0.5
    tolerance = 4 * np.linalg.norm([by_rounds.regret_stderr, by_shoes[0].regret_stderr, noise])
    assert abs(by_rounds.regret - np.mean(regrets)) < tolerance < 0.4 * by_rounds.regret


def test_best_play_has_no_regret_in_its_real_moves_but_its_error_allows_for_a_missed_mistake():
    class Exact:
        agent = agents.load("exact", bets=[1])

        def predict(self, obs, episode_start):
            return self.agent.predict(obs)[0]

    result = agents.evaluate(Exact(), rounds=200, bets=[1])
    assert (result.regret, result.regret_stderr) == (0, pytest.approx(0.1 / 200))


def test_a_function_is_asked_only_about_the_rounds_that_it_plays_unless_shoes_are_asked_for():
    calls = []

    def stands(observation):
        calls.append(observation)
        return 0

    played = agents.evaluate(stands, rounds=100)
    assert len(calls) < 350  # two calls for each round, and the rest of the last shoes
    solved = agents.evaluate(stands, rounds=100, regret_shoes=30)
    assert len(calls) > 15_000
    error = np.hypot(played.regret_stderr, solved.regret_stderr)
    assert abs(played.regret - solved.regret) < 4 * error  # standard errors
    assert agents.evaluate(stands, rounds=100, regret_shoes=0).regret is None


@pytest.mark.parametrize("inputs", [65, 85])
def test_a_network_that_observes_the_cards_is_exported_and_has_a_regret(inputs, tmp_path):
    net = network(nn.ReLU(), inputs=inputs)
    path = agents.export(net, tmp_path / "net.safetensors", "vegas")
    direct, exported = agents.evaluate([net, path], "vegas", rounds=2000)
    assert (exported.mean, exported.regret) == (direct.mean, direct.regret)
    assert direct.regret > 0.05
    assert agents.load(path).metadata["observe"] == "cards"
    with pytest.raises(InputError, match="from its memory"):
        agents.chart(path)
    with pytest.raises(InputError, match="needs observe='cards'"):
        agents.load(path).predict(np.zeros(67))


def test_recurrent_ppo(tmp_path):
    env = BlackjackVecEnv(4, observe="cards", episode="shoe", rules="2D")
    model = RecurrentPPO("MlpLstmPolicy", env, seed=0, policy_kwargs={"lstm_hidden_size": 8})
    states = []
    predict = model.predict

    def recording_predict(obs, state, episode_start):
        states.append(state)
        return predict(obs, state, episode_start)

    model.predict = recording_predict
    result = agents.evaluate(model, rounds=500)
    assert result.rules == Rules(decks=2)
    assert result.regret > 0.05  # it is untrained
    assert sum(state is not None for state in states) > 0.8 * len(states)
    with pytest.raises(InputError, match="RecurrentPPO: it is not a feed-forward network"):
        agents.export(model, tmp_path / "lstm.safetensors")


def test_a_model_keeps_its_bankroll(tmp_path, bjenv):
    env = BlackjackVecEnv(4, episode="bankroll", bankroll=30, max_rounds=50)
    model = PPO("MlpPolicy", env, n_steps=16, seed=0).learn(64)
    path = agents.export(model, tmp_path / "careful.safetensors")
    for agent in (model, path, agents.load(path)):
        assert len(agents.evaluate(agent, **QUICK).final_chips) == 60
    (printed,) = json.loads(bjenv("evaluate", path, "--rounds", 100, "--regret-shoes", 0, "--json"))
    assert (printed["bankroll"], len(printed["final_chips"])) == (30, 2)
    with pytest.warns(agents.RulesMismatchWarning, match="other bankroll"):
        assert agents.evaluate(model, episode="round", **QUICK).ruin is None
    model.save(tmp_path / "model.zip")
    assert agents.evaluate(PPO.load(tmp_path / "model.zip", env), **QUICK).ruin is not None


def test_stacked_frames_are_refused():
    flat = PPO("MlpPolicy", VecFrameStack(BlackjackVecEnv(2), 4))
    stacked = PPO("MlpPolicy", gym.wrappers.FrameStackObservation(gym.make(ENV), 3))
    for model in (flat, stacked):
        with pytest.raises(InputError, match=r"has \w*FrameStack\w*, which may change"):
            agents.evaluate(model)


@pytest.mark.parametrize(("table", "true_counts"), [("simple", 0), ("2D LS", 2)])
def test_a_tabular_policy_plays_as_it_did_on_its_env(table, true_counts):
    env = Tabular(gym.make(ENV, rules=table), bet=2, true_counts=true_counts)
    shape = [space.n for space in (*env.observation_space, env.action_space)]
    values = np.random.default_rng(0).random(shape)
    agent = agents.load(env.policy(values))
    unwrapped = gym.make(ENV, rules=table)
    won = np.zeros(2)
    for episode in range(300):
        seed = None if episode else 0
        state, info = env.reset(seed=seed)
        done = False
        while not done:
            state, reward, done, _, info = env.step((values[state] * info["action_mask"]).argmax())
            won[0] += reward
        obs, _ = unwrapped.reset(seed=seed)
        done = False
        while not done:
            obs, reward, done, _, _ = unwrapped.step(agent.predict(obs)[0])
            won[1] += reward
        assert won[0] == won[1]
    result = agents.evaluate(env.policy({}), **QUICK)
    assert (result.rules, result.average_bet, result.illegal_actions) == (Rules.of(table), 2, 0)


@pytest.mark.parametrize("name", ["advisor-hilo", "hilo"])
def test_a_hi_lo_agent_needs_only_the_count_observation(name):
    agent = agents.load(name, "2D")
    rng = np.random.default_rng(0)
    envs = gym.make_vec(ENV, 500, rules="2D", episode="shoe", show_rules=True)
    obs, infos = envs.reset(seed=0)
    for _ in range(40):
        assert agent.predict(obs[:, :57])[0].tolist() == agent.predict(obs)[0].tolist()
        obs, *_, infos = envs.step(legal_action(infos["action_mask"], rng))
    assert len({PHASES[phase] for phase in infos["phase"]}) > 2
    with pytest.raises(InputError, match="observe='count'"):
        agent.predict(obs[:, :54])


USER_MODULE = """
import dataclasses
import numpy as np
from neighbour import LIMIT

@dataclasses.dataclass
class Recurrent:
    calls: "int" = 0
    def predict(self, obs, state=None):
        return np.zeros(len(obs), int), 1

def timid(obs, mask):
    return 9 if mask[9] else "hit" if mask[1] and obs[22] * 21 < LIMIT else "stand"

lstm = Recurrent()
"""


@pytest.fixture
def user_file(tmp_path, monkeypatch):
    (tmp_path / "my agents.py").write_text(USER_MODULE)
    (tmp_path / "my_module.py").write_text(USER_MODULE)
    (tmp_path / "neighbour.py").write_text("LIMIT = 11.5")
    (tmp_path / "broken.py").write_text("import no_such_package")
    (tmp_path / "typo.py").write_text("\ndef (")
    monkeypatch.chdir(tmp_path)
    return "my agents.py"


def test_an_object_reference_works_in_every_command(bjenv, user_file, tmp_path):
    timid = f"{user_file}:timid"
    report = tmp_path / "report.html"
    assert agents.load("my_module:timid").advise("10 2", 10).action == "stand"
    assert agents.load(timid).advise_insurance().action == "decline"
    assert "timid would hit" in bjenv("advise", "--hand", "6,5", "--up", 6, "--agent", timid)
    assert json.loads(bjenv("chart", timid, "--json"))["hard"]["11"] == ["H"] * 10
    args = ("--players", f"Ana,bot:{timid}", "--agent", timid, "--cards", "10 10 7 6 6 10")
    out = bjenv("play", *args, "--rounds", 1, keys="\n\n")
    assert "timid suggests: stand" in out
    assert "9,970" in out  # each player bet three times the minimum, and lost
    args = (timid, f"{user_file}:lstm", "--rounds", 500, "--json", "--report", report)
    first, second = json.loads(bjenv("evaluate", *args))
    assert (first["agent"], first["average_bet"]) == ("timid", 3)
    assert second["regret"] > 0.05
    assert "lstm" in report.read_text()


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        ("my agents.py", "say which object"),
        ("my agents.py:timmid", "did you mean 'timid'"),
        ("my agents.py:LIMIT", "an agent must be"),
        ("nowhere.py:x", "no such file"),
        ("no_such_module:x", "cannot import"),
        ("broken.py:x", "No module named 'no_such_package'"),
        ("typo.py:x", "line 2"),
    ],
)
def test_a_bad_object_reference_is_explained(bjenv, user_file, agent, message):
    assert message in bjenv("play", "--agent", agent, status=2)
