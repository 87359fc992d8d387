"""The tables on which PPO and DQN learn to play: flat bets, and only real decisions.

Stable-Baselines3's PPO and DQN, masked and tuned for a game that is mostly luck.

Training with Stable-Baselines3: the play by PPO or DQN, and the bet as a learned value.

The trained play and bets, as one ordinary `MlpPolicy` for the ordinary environment.

The learner's network reads standardised observations, needs masks and does not bet. Three changes
to its layers make a model that needs none of that, and loads without any class of ours:

1. The standardising is folded into the first layer.
2. Extra ReLU units, called *wires* here, carry values unchanged from the first layer to the last:
   one for each flag that makes an action legal, and one for the edge.
3. The last layer gains a score for each bet, and lowers the score of every illegal action.
"""

import io
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN
from stable_baselines3.common.logger import configure
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork

from agents.policies.agent import best_bet_scale, edge_quantiles
from agents.policies.decisions import unseen_cards
from agents.simulator.policy import (
    BIAS,
    FEATURES,
    SHOE_DEPTH,
    SURPLUSES,
    constant_weights,
    shoe_features,
    true_count_weights,
)
from agents.simulator.run import Stream, chunk_keys, start_independent_shoes
from agents.storage.archive import CurvePoint
from agents.storage.files import write_atomically
from agents.training.config import TrainingConfig
from agents.training.export import action_layers, network_arrays
from agents.training.hyperparameters import Hyperparameters, hyperparameters_for
from agents.training.rollout import fit_linear_edge, visible_basis
from agents.workers import Workers
from bjenv.engine.jit import Array
from bjenv.engine.shoe import PER_DECK
from bjenv.engine.state import BETTING, FIRST_BET
from bjenv.envs import episode
from bjenv.envs import observation as obs
from bjenv.envs.single import BlackjackEnv
from bjenv.game.money import DEFAULT_BETS
from bjenv.sb3 import BlackjackVecEnv

_SHARE_GAIN = 6.5


def standardiser(view: str) -> tuple[Array, Array]:
    """The centre and gain of each entry. A gain of 0 hides what the play must not depend on."""
    centre, gain = np.zeros(len(obs.NAMES), np.float32), np.ones(len(obs.NAMES), np.float32)
    gain[obs.AT_BET : obs.AT_RUNNING + 1] = 0
    gain[obs.AT_CARDS_LEFT] = 0
    gain[obs.AT_FINISHED + 16 : obs.AT_BET] = 8
    gain[obs.AT_TRUE] = 0 if view == "hand" else 2
    centre[obs.SHARES] = PER_DECK[1:] / 52
    gain[obs.SHARES] = _SHARE_GAIN if view == "shoe" else 0
    return centre, gain


def legal_moves(observations: Array) -> Array:
    """[table, move], from standardised observations, whose flags are unchanged."""
    playing = observations[:, [obs.NAMES.index("phase_play")]]
    moves = observations[:, obs.AT_CAN + 1 :][:, :4]
    return np.hstack([playing, moves, 1 - playing, 1 - playing]) > 0


class PlayEnv(BlackjackVecEnv):
    """An episode is one round, rewarded per unit bet. The bet is learned apart, as a value."""

    def __init__(self, tables: int, settings: TrainingConfig, reward_scale: float) -> None:
        options: dict[str, Any] = {"rules": settings.table, "count": settings.count}
        super().__init__(
            tables, bets=[1], episode="bankroll", max_rounds=2**62, version=1, **options
        )
        self.observation_space = spaces.Box(-50, 50, (len(obs.NAMES),))
        self.action_space = spaces.Discrete(FIRST_BET)
        self.reward_scale = reward_scale
        self._centre, self._gain = standardiser(settings.observe)
        self._no_infos: list[dict[str, object]] = [{} for _ in range(tables)]
        self.rounds, self.watching = 0, False
        self._before = np.zeros((tables, FEATURES))  # each round's shoe, while watching
        self.seen: list[tuple[Array, Array]] = []  # shoes' features, and what their rounds won

    def restart(self, key: np.uint64, watching: bool = False) -> Array:
        """Begin new shoes. While `watching`, every round's shoe and result go to `seen`."""
        start_independent_shoes(self._core.tables, key)
        self.rounds, self.watching, self.seen = 0, watching, []
        return self.reset()

    def reset(self) -> Array:
        return self._deal(*self._core.reset_some(np.ones(self.num_envs, bool)))

    def step_async(self, actions: Array) -> None:
        self._actions = np.array(actions, np.int64)

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, _, _, infos = self._core.advance(self._actions)
        self._settled(ended := infos["phase"] == BETTING, rewards)
        scaled = rewards.astype(np.float32) * self.reward_scale
        return self._deal(observations, infos), scaled, ended, self._no_infos

    def _deal(self, observations: Array, infos: dict[str, Array]) -> Array:
        """Bet at every table that waits for it, until all have a decision to make."""
        while (waiting := infos["phase"] == BETTING).any():
            if self.watching:
                unseen = unseen_cards(observations[waiting])
                self._before[waiting] = shoe_features(unseen)
            actions = np.where(waiting, FIRST_BET, episode.NO_OP)
            observations, rewards, _, _, infos = self._core.advance(actions)
            self._settled(waiting & (infos["phase"] == BETTING), rewards)
        self._masks = infos["action_mask"][:, :FIRST_BET]
        return np.array((observations - self._centre) * self._gain)

    def _settled(self, tables: Array, rewards: Array) -> None:
        self.rounds += int(tables.sum())
        if self.watching:
            self.seen.append((self._before[tables], rewards[tables]))


class MaskedQNetwork(QNetwork):
    """Masking here masks both the greedy move and the target."""

    def forward(self, obs: Any) -> torch.Tensor:
        return super().forward(obs).masked_fill(torch.tensor(~legal_moves(obs.numpy())), -100)


class MaskedDQNPolicy(DQNPolicy):
    def make_q_net(self) -> QNetwork:
        return MaskedQNetwork(**self._update_features_extractor(self.net_args, None))


class MaskedDQN(DQN):
    def _sample_action(self, *args: Any, **options: Any) -> tuple[Array, Array]:
        """Explore table by table, among the legal moves, from the first step on."""
        observations = np.asarray(self._last_obs)
        legal, greedy = legal_moves(observations), self.policy.predict(observations)[0]
        chance = torch.rand(len(legal), legal.shape[1] + 1).numpy()
        explores = chance[:, -1] < self.exploration_rate
        actions = np.where(explores, ((chance[:, :-1] + 1) * legal).argmax(axis=1), greedy)
        return actions, actions

    def _store_transition(self, *args: Any, **options: Any) -> None:
        # A finished round's next observation is never used, so the slow search for it is skipped.
        buffer, actions, observations, rewards, ended, infos = args
        buffer.add(self._last_obs, observations, actions, rewards, ended, infos)
        self._last_obs = observations


def new_model(
    algo: str, env: PlayEnv, hyperparameters: Hyperparameters, seed: int
) -> MaskablePPO | MaskedDQN:
    batch = hyperparameters.batch
    shared: dict[str, Any] = {"gamma": 1.0, "batch_size": batch, "seed": seed, "device": "cpu"}
    network = {"activation_fn": torch.nn.ReLU, "net_arch": list(hyperparameters.layers)}
    if algo == "ppo":
        return MaskablePPO(
            "MlpPolicy",
            env,
            n_steps=hyperparameters.steps,
            n_epochs=hyperparameters.epochs,
            gae_lambda=hyperparameters.gae_lambda,
            clip_range=hyperparameters.clip_range,
            policy_kwargs=network
            | {
                "net_arch": {
                    "pi": list(hyperparameters.layers),
                    "vf": list(hyperparameters.critic_layers),
                }
            },
            **shared,
        )
    return MaskedDQN(
        MaskedDQNPolicy,
        env,
        buffer_size=hyperparameters.memory * env.num_envs,
        learning_starts=0,
        train_freq=hyperparameters.steps,
        gradient_steps=hyperparameters.steps * env.num_envs // batch,
        target_update_interval=hyperparameters.target_every * env.num_envs,
        replay_buffer_kwargs={"handle_timeout_termination": False},
        policy_kwargs=network,
        **shared,
    )


_STAGES = 24
_GREEDY_SHARE = 0.2  # of each stage's rounds, played without exploring to learn the edge
_SETTLED_AFTER = 0.4  # of the run; the edge forgets the rounds of earlier, worse policies
_SHOES_KEPT = 50_000


class Sb3Learner:
    def __init__(self, settings: TrainingConfig, model_file: Path, logs: Path) -> None:
        self.settings, self.model_file = settings, model_file
        self._threads = torch.get_num_threads()
        torch.set_num_threads(1)  # sums then add up in one order on every machine
        self.hyperparameters = hyperparameters_for(settings.algo, settings.rounds, settings.tuning)
        self.env = PlayEnv(self.hyperparameters.tables, settings, self.hyperparameters.reward_scale)
        self.model = new_model(settings.algo, self.env, self.hyperparameters, settings.seed % 2**32)
        self.model.set_logger(configure(str(logs), ["tensorboard"]))
        self.edge = {
            "gram": np.zeros((FEATURES, FEATURES)),
            "moment": np.zeros(FEATURES),
            "shoes": np.zeros((0, FEATURES)),
        }

    def stage(self, done: int, workers: Workers, report: Callable[[int], None]) -> CurvePoint:
        """Each stage starts from its own seed and an empty memory, so a resumed run is the same."""
        settings, env, model = self.settings, self.env, self.model
        keys = chunk_keys(Stream.TRAINING, settings.seed, done)
        rounds = min(math.ceil(settings.rounds / _STAGES), settings.rounds - done)
        set_random_seed(int(keys[1]) % 2**32)
        model._last_obs = env.restart(keys[0])
        model._last_episode_starts = np.ones(env.num_envs, bool)
        if not isinstance(model, MaskablePPO) and model.replay_buffer:
            model.replay_buffer.reset()
            model._n_calls = 0
        while env.rounds < rounds * (1 - _GREEDY_SHARE):
            self._update((done + env.rounds) / settings.rounds)
            report(min(done + env.rounds, settings.rounds))
        done += env.rounds
        shoes, won = self._play_greedily(keys[1], rounds * _GREEDY_SHARE)
        kept = 1 if done > settings.rounds * _SETTLED_AFTER else 0
        self.edge = {
            "gram": kept * self.edge["gram"] + shoes.T @ shoes,
            "moment": kept * self.edge["moment"] + shoes.T @ won,
            "shoes": shoes[:: math.ceil(len(shoes) / _SHOES_KEPT)].copy(),
        }
        model.logger.record("eval/flat_return", won.mean())
        model.logger.dump(model.num_timesteps)
        return CurvePoint(done + len(won), float(won.mean()), float(won.std() / len(won) ** 0.5))

    def _update(self, progress: float) -> None:
        model, (rate, exploration) = self.model, self.hyperparameters.at(progress)
        model.lr_schedule = lambda _: rate
        if isinstance(model, MaskablePPO):
            model.ent_coef = exploration
        else:
            model.exploration_schedule = lambda _: exploration
            model.exploration_rate = exploration
        steps = self.hyperparameters.steps * self.env.num_envs
        model.learn(steps, reset_num_timesteps=False, log_interval=None)  # type: ignore[arg-type]
        model.logger.dump(model.num_timesteps)

    def _play_greedily(self, key: np.uint64, rounds: float) -> tuple[Array, Array]:
        env = self.env
        observations: Any = env.restart(key, watching=True)
        while env.rounds < rounds:
            masked = isinstance(self.model, MaskablePPO)
            masks: dict[str, Any] = {"action_masks": env.action_masks()} if masked else {}
            actions, _ = self.model.policy.predict(observations, deterministic=True, **masks)
            observations = env.step(actions)[0]
        shoes, won = zip(*env.seen, strict=True)
        return np.concatenate(shoes), np.concatenate(won)

    def state(self) -> dict[str, Array]:
        policy = self.model.policy
        tensors = {f"policy/{name}": tensor for name, tensor in policy.state_dict().items()}
        for index, moments in policy.optimizer.state_dict()["state"].items():
            tensors |= {f"adam/{index}/{name}": tensor for name, tensor in moments.items()}
        arrays = {name: tensor.numpy().copy() for name, tensor in tensors.items()}
        return arrays | self.edge | {"steps": np.array([self.model.num_timesteps])}

    def restore(self, state: dict[str, Array]) -> None:
        policy = self.model.policy
        policy.load_state_dict({n: torch.tensor(state[f"policy/{n}"]) for n in policy.state_dict()})
        optimizer = policy.optimizer.state_dict()
        for kind, *place in (name.split("/") for name in state):
            if kind == "adam":
                moments = optimizer["state"].setdefault(int(place[0]), {})
                moments[place[1]] = torch.tensor(state["/".join([kind, *place])])
        policy.optimizer.load_state_dict(optimizer)
        self.edge = {name: state[name] for name in self.edge}
        self.model.num_timesteps = int(state["steps"][0])

    def result(self) -> tuple[str, dict[str, Array], dict[str, Any]]:
        basis = visible_basis(self.settings.observe, self.settings.count)
        basis[SHOE_DEPTH] = 0  # the depth is not linear in the observation
        edge = fit_linear_edge(self.edge["gram"], self.edge["moment"], basis)
        quantiles = edge_quantiles(self.edge["shoes"] @ edge)
        stock = stock_model(self.model, self.settings, self.hyperparameters, edge, quantiles)
        stock.save(content := io.BytesIO())
        write_atomically(self.model_file, content.getvalue())
        arrays, details = network_arrays(stock)
        arrays |= {"edge": np.outer(constant_weights(), edge), "edge_quantiles": quantiles}
        return (
            "network",
            arrays,
            details
            | {
                "steps": self.model.num_timesteps,
                "tuning": self.hyperparameters.of(self.settings.algo),
            },
        )

    def close(self) -> None:
        self.model.logger.close()
        torch.set_num_threads(self._threads)


_BETS = np.array(DEFAULT_BETS)
_GATES = (  # for each action, the entry that is 1 when it is legal
    ["phase_play", "can_hit", "can_double", "can_split", "can_surrender"]
    + ["phase_insurance"] * 2
    + ["phase_bet"] * len(_BETS)
)
_FLAGS = list(dict.fromkeys(_GATES))
_WIRES = len(_FLAGS) + 1  # the edge's comes last
_BARRED = 100.0  # what an illegal action's score loses
_BET_SHARPNESS = 8.0  # keeps a sampled bet near the best one


class Layer(NamedTuple):
    weight: Array  # [output, input]
    bias: Array


def stock_model(
    trained: Any,
    settings: TrainingConfig,
    hyperparameters: Hyperparameters,
    edge: Array,
    edges: Array,
) -> MaskablePPO | DQN:
    """`edge` holds weights on the shoe's features, and `edges` a sample of its values."""
    first, *hidden, last = _layers_of(action_layers(trained))
    last = Layer(
        last.weight / hyperparameters.reward_scale, last.bias / hyperparameters.reward_scale
    )
    layers = [
        _starting_wires(_on_raw_observations(first, settings.observe), edge, settings),
        *map(_passing_wires, hidden),
        _scoring_bets(last, best_bet_scale(_BETS, edges)),
    ]
    env = BlackjackEnv(settings.table, observe=settings.observe, count=settings.count)
    options: dict[str, Any] = {"activation_fn": torch.nn.ReLU, "net_arch": _widths(layers)}
    model: MaskablePPO | DQN
    if isinstance(trained, MaskablePPO):
        critic = _layers_of(_critic_layers(trained))
        critic[0] = _on_raw_observations(critic[0], settings.observe)
        options["net_arch"] = {"pi": _widths(layers), "vf": _widths(critic)}
        model = MaskablePPO("MlpPolicy", env, gamma=1.0, policy_kwargs=options, device="cpu")
        _fill(_critic_layers(model), critic)
        _fill(action_layers(model), layers)
    else:
        model = DQN("MlpPolicy", env, gamma=1.0, policy_kwargs=options, device="cpu")
        _fill(action_layers(model), layers)
        model.q_net_target.load_state_dict(model.q_net.state_dict())
    model.num_timesteps = trained.num_timesteps
    return model


def _on_raw_observations(first: Layer, view: str) -> Layer:
    centre, gain = standardiser(view)
    weight = (first.weight * gain)[:, : obs.SIZES[view]]
    return Layer(weight, first.bias - first.weight @ (centre * gain))


def _starting_wires(first: Layer, edge: Array, settings: TrainingConfig) -> Layer:
    weight, bias = np.zeros((_WIRES, len(obs.NAMES))), np.zeros(_WIRES)
    for wire, flag in enumerate(_FLAGS):
        weight[wire, obs.NAMES.index(flag)] = 1
    # This wire is edge + phase_bet - 1. After the ReLU, that is 0 unless a bet is due.
    weight[-1], level = _edge_on_observations(edge, settings)
    weight[-1, obs.NAMES.index("phase_bet")] = 1
    bias[-1] = level - 1
    inputs = first.weight.shape[1]
    return Layer(np.vstack([first.weight, weight[:, :inputs]]), np.append(first.bias, bias))


def _passing_wires(hidden: Layer) -> Layer:
    weight = np.pad(hidden.weight, (0, _WIRES))
    weight[-_WIRES:, -_WIRES:] = np.eye(_WIRES)
    return Layer(weight, np.pad(hidden.bias, (0, _WIRES)))


def _scoring_bets(last: Layer, rate: float) -> Layer:
    weight = np.pad(last.weight, [(0, len(_BETS)), (0, _WIRES)])
    bias = np.pad(last.bias, (0, len(_BETS)))
    # The bet wanted is x = rate × edge, and b x - b² / 2 is largest for the bet b nearest to x.
    weight[FIRST_BET:, -1] = _BET_SHARPNESS * _BETS * rate
    bias[FIRST_BET:] = -_BET_SHARPNESS * _BETS**2 / 2
    # Every action loses the same, and a legal one gets it back from its flag's wire.
    for action, gate in enumerate(_GATES):
        weight[action, _FLAGS.index(gate) - _WIRES] = _BARRED
    return Layer(weight, bias - _BARRED)


def _edge_on_observations(edge: Array, settings: TrainingConfig) -> tuple[Array, float]:
    """The edge as slopes on the observation's entries, and a constant."""
    slopes = np.zeros(len(obs.NAMES))
    if settings.observe == "shoe":  # a surplus is 13 × the share, less the usual cards in thirteen
        slopes[obs.SHARES] = 13 * edge[SURPLUSES]
        return slopes, float(edge[BIAS] - edge[SURPLUSES] @ PER_DECK[1:] / 4)
    true_count = true_count_weights(settings.count)
    for_each_count = edge @ true_count / max(float(true_count @ true_count), 1e-9)
    slopes[obs.AT_TRUE] = obs.TRUE_SCALE * for_each_count
    return slopes, float(edge[BIAS])


def _widths(layers: list[Layer]) -> list[int]:
    return [len(layer.bias) for layer in layers[:-1]]


def _critic_layers(model: Any) -> list[Any]:
    return [*model.policy.mlp_extractor.value_net, model.policy.value_net]


def _layers_of(modules: list[Any]) -> list[Layer]:
    return [
        Layer(module.weight.detach().double().numpy(), module.bias.detach().double().numpy())
        for module in _linear(modules)
    ]


def _fill(modules: list[Any], layers: list[Layer]) -> None:
    for module, (weight, bias) in zip(_linear(modules), layers, strict=True):
        module.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})


def _linear(modules: list[Any]) -> list[torch.nn.Linear]:
    return [module for module in modules if isinstance(module, torch.nn.Linear)]
