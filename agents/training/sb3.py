"""The PPO and DQN learners, which use Stable-Baselines3.

The algorithm learns the play, with flat bets and action masks. The edge, from which the bets
follow, is fitted separately by ridge regression on rounds that the greedy policy plays.

The trained network therefore reads standardised observations, needs masks and does not bet. Three
changes to its layers turn it into a standard `MlpPolicy` model for the standard environment, which
loads without any class of ours:

1. The standardisation is folded into the first layer.
2. Extra ReLU units pass values unchanged from the first layer to the last. There is one
   pass-through unit for each flag that makes an action legal, and one for the edge.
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
from agents.training.config import HYPERPARAMETERS_KEY, TrainingConfig
from agents.training.export import action_layers, network_arrays
from agents.training.hyperparameters import Hyperparameters, resolve_hyperparameters
from agents.training.rollout import fit_linear_edge, observable_basis
from agents.workers import Workers
from bjenv.engine.jit import Array
from bjenv.engine.shoe import PER_DECK
from bjenv.engine.state import BETTING, FIRST_BET
from bjenv.envs import episode
from bjenv.envs import observation as obs
from bjenv.envs.single import BlackjackEnv
from bjenv.game.money import DEFAULT_BETS
from bjenv.sb3 import BlackjackVecEnv

_STAGES = 24
_GREEDY_FRACTION = 0.2  # of each stage's rounds is played without exploration, to fit the edge
_BURN_IN_FRACTION = 0.4  # of the run; the edge's fit discards the rounds of its early policies
_MAX_SAMPLED_SHOES = 50_000
_SHARE_SCALE = 6.5  # the factor that standardises a card value's share of the unseen cards

_BETS = np.array(DEFAULT_BETS)
_LEGALITY_FLAG_BY_ACTION = (  # the entry of the observation that is 1 when the action is legal
    ["phase_play", "can_hit", "can_double", "can_split", "can_surrender"]
    + ["phase_insurance"] * 2
    + ["phase_bet"] * len(_BETS)
)
_LEGALITY_FLAGS = list(dict.fromkeys(_LEGALITY_FLAG_BY_ACTION))
_PASS_THROUGH_UNITS = len(_LEGALITY_FLAGS) + 1  # the last one carries the edge
_ILLEGAL_ACTION_PENALTY = 100.0
_BET_LOGIT_SCALE = 8.0  # keeps a sampled bet near the best one


class Sb3Learner:
    """The `Learner` for PPO and DQN. It also writes a Stable-Baselines3 model and its logs."""

    def __init__(self, config: TrainingConfig, model_path: Path, log_folder: Path) -> None:
        self.config = config
        self.model_path = model_path
        self._previous_threads = torch.get_num_threads()
        torch.set_num_threads(1)  # results then do not depend on the number of cores
        self.hyperparameters = resolve_hyperparameters(
            config.algo, config.rounds, config.hyperparameters
        )
        self.env = _PlayEnv(self.hyperparameters.tables, config, self.hyperparameters.reward_scale)
        self.model = _new_model(config.algo, self.env, self.hyperparameters, config.seed % 2**32)
        self.model.set_logger(configure(str(log_folder), ["tensorboard"]))
        self.edge_data = {
            "gram": np.zeros((FEATURES, FEATURES)),
            "moment": np.zeros(FEATURES),
            "shoes": np.zeros((0, FEATURES)),  # a sample, for the edge's quantiles
        }

    def train_stage(
        self, rounds_done: int, workers: Workers, report: Callable[[int], None]
    ) -> CurvePoint:
        config, env, model = self.config, self.env, self.model
        keys = chunk_keys(Stream.TRAINING, config.seed, rounds_done)
        rounds = min(math.ceil(config.rounds / _STAGES), config.rounds - rounds_done)
        # Each stage has its own seed and an empty replay buffer, so resuming changes nothing.
        set_random_seed(int(keys[1]) % 2**32)
        model._last_obs = env.restart(keys[0])
        model._last_episode_starts = np.ones(env.num_envs, bool)
        if not isinstance(model, MaskablePPO) and model.replay_buffer:
            model.replay_buffer.reset()
            model._n_calls = 0
        while env.rounds < rounds * (1 - _GREEDY_FRACTION):
            self._update((rounds_done + env.rounds) / config.rounds)
            report(min(rounds_done + env.rounds, config.rounds))
        rounds_done += env.rounds

        shoes, returns = self._play_greedily(keys[1], rounds * _GREEDY_FRACTION)
        decay = 1 if rounds_done > config.rounds * _BURN_IN_FRACTION else 0
        self.edge_data = {
            "gram": decay * self.edge_data["gram"] + shoes.T @ shoes,
            "moment": decay * self.edge_data["moment"] + shoes.T @ returns,
            "shoes": shoes[:: math.ceil(len(shoes) / _MAX_SAMPLED_SHOES)].copy(),
        }
        model.logger.record("eval/flat_return", returns.mean())
        model.logger.dump(model.num_timesteps)
        stderr = returns.std() / len(returns) ** 0.5
        return CurvePoint(rounds_done + len(returns), float(returns.mean()), float(stderr))

    def state_dict(self) -> dict[str, Array]:
        policy = self.model.policy
        tensors = {f"policy/{name}": tensor for name, tensor in policy.state_dict().items()}
        for index, moments in policy.optimizer.state_dict()["state"].items():
            tensors |= {f"adam/{index}/{name}": tensor for name, tensor in moments.items()}
        arrays = {name: tensor.numpy().copy() for name, tensor in tensors.items()}
        return arrays | self.edge_data | {"steps": np.array([self.model.num_timesteps])}

    def load_state_dict(self, state: dict[str, Array]) -> None:
        policy = self.model.policy
        policy.load_state_dict(
            {name: torch.tensor(state[f"policy/{name}"]) for name in policy.state_dict()}
        )
        optimizer_state = policy.optimizer.state_dict()
        for key, array in state.items():
            if key.startswith("adam/"):
                _, index, name = key.split("/")
                optimizer_state["state"].setdefault(int(index), {})[name] = torch.tensor(array)
        policy.optimizer.load_state_dict(optimizer_state)
        self.edge_data = {name: state[name] for name in self.edge_data}
        self.model.num_timesteps = int(state["steps"][0])

    def result(self) -> tuple[str, dict[str, Array], dict[str, Any]]:
        basis = observable_basis(self.config.observe, self.config.count)
        basis[SHOE_DEPTH] = 0  # the depth is not linear in the observation
        edge = fit_linear_edge(self.edge_data["gram"], self.edge_data["moment"], basis)
        quantiles = edge_quantiles(self.edge_data["shoes"] @ edge)
        model = _to_standard_model(self.model, self.config, self.hyperparameters, edge, quantiles)
        buffer = io.BytesIO()
        model.save(buffer)
        write_atomically(self.model_path, buffer.getvalue())
        arrays, details = network_arrays(model)
        arrays |= {"edge": np.outer(constant_weights(), edge), "edge_quantiles": quantiles}
        details["steps"] = self.model.num_timesteps
        details[HYPERPARAMETERS_KEY] = self.hyperparameters.used_by(self.config.algo)
        return "network", arrays, details

    def close(self) -> None:
        self.model.logger.close()
        torch.set_num_threads(self._previous_threads)

    def _update(self, progress: float) -> None:
        """Collect one rollout and learn from it, `progress` of the way through the run."""
        model = self.model
        learning_rate, exploration = self.hyperparameters.scheduled_values(progress)
        model.lr_schedule = lambda _: learning_rate
        if isinstance(model, MaskablePPO):
            model.ent_coef = exploration
        else:
            model.exploration_schedule = lambda _: exploration
            model.exploration_rate = exploration
        steps = self.hyperparameters.steps * self.env.num_envs
        model.learn(steps, reset_num_timesteps=False, log_interval=None)  # type: ignore[arg-type]
        model.logger.dump(model.num_timesteps)

    def _play_greedily(self, key: np.uint64, rounds: float) -> tuple[Array, Array]:
        """Return the shoe's features before each round, and each round's return."""
        env = self.env
        takes_masks = isinstance(self.model, MaskablePPO)
        observations: Any = env.restart(key, recording=True)
        while env.rounds < rounds:
            masks: dict[str, Any] = {"action_masks": env.action_masks()} if takes_masks else {}
            actions, _ = self.model.policy.predict(observations, deterministic=True, **masks)
            observations = env.step(actions)[0]
        shoes, returns = zip(*env.recorded, strict=True)
        return np.concatenate(shoes), np.concatenate(returns)


class _PlayEnv(BlackjackVecEnv):
    """The training env. It bets one unit itself, and each episode is the decisions of one round."""

    def __init__(self, tables: int, config: TrainingConfig, reward_scale: float) -> None:
        options: dict[str, Any] = {"rules": config.table, "count": config.count}
        super().__init__(
            tables, bets=[1], episode="bankroll", max_rounds=2**62, version=1, **options
        )
        self.observation_space = spaces.Box(-50, 50, (len(obs.NAMES),))
        self.action_space = spaces.Discrete(FIRST_BET)
        self.reward_scale = reward_scale
        self.rounds = 0
        self.recording = False
        self.recorded: list[tuple[Array, Array]] = []  # batches of shoes' features and returns
        self._centre, self._scale = _standardization(config.observe)
        self._empty_infos: list[dict[str, object]] = [{} for _ in range(tables)]
        self._features_before_round = np.zeros((tables, FEATURES))

    def restart(self, key: np.uint64, recording: bool = False) -> Array:
        """Start new shoes. With `recording`, each round's shoe and return go to `recorded`."""
        start_independent_shoes(self._core.tables, key)
        self.rounds = 0
        self.recording = recording
        self.recorded = []
        return self.reset()

    def reset(self) -> Array:
        return self._skip_to_decisions(*self._core.reset_selected(np.ones(self.num_envs, bool)))

    def step_async(self, actions: Array) -> None:
        self._actions = np.array(actions, np.int64)

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, _, _, infos = self._core.advance(self._actions)
        dones = infos["phase"] == BETTING
        self._count_finished_rounds(dones, rewards)
        scaled = rewards.astype(np.float32) * self.reward_scale
        return self._skip_to_decisions(observations, infos), scaled, dones, self._empty_infos

    def _skip_to_decisions(self, observations: Array, infos: dict[str, Array]) -> Array:
        """Place bets until every table has a move to make, and standardise the observations."""
        while (betting := infos["phase"] == BETTING).any():
            if self.recording:
                unseen = unseen_cards(observations[betting])
                self._features_before_round[betting] = shoe_features(unseen)
            actions = np.where(betting, FIRST_BET, episode.NO_OP)
            observations, rewards, _, _, infos = self._core.advance(actions)
            self._count_finished_rounds(betting & (infos["phase"] == BETTING), rewards)
        self._masks = infos["action_mask"][:, :FIRST_BET]
        return np.array((observations - self._centre) * self._scale)

    def _count_finished_rounds(self, finished: Array, rewards: Array) -> None:
        self.rounds += int(finished.sum())
        if self.recording:
            self.recorded.append((self._features_before_round[finished], rewards[finished]))


class _MaskedQNetwork(QNetwork):
    """A Q-network that masks illegal moves, both in the greedy action and in the TD target."""

    def forward(self, obs: Any) -> torch.Tensor:
        return super().forward(obs).masked_fill(torch.tensor(~_legal_moves(obs.numpy())), -100)


class _MaskedDQNPolicy(DQNPolicy):
    def make_q_net(self) -> QNetwork:
        return _MaskedQNetwork(**self._update_features_extractor(self.net_args, None))


class _MaskedDQN(DQN):
    def _sample_action(self, *args: Any, **kwargs: Any) -> tuple[Array, Array]:
        """Act epsilon-greedily among the legal moves, separately in each env, with no warm-up."""
        observations = np.asarray(self._last_obs)
        legal = _legal_moves(observations)
        greedy_actions, _ = self.policy.predict(observations)
        uniform = torch.rand(len(legal), legal.shape[1] + 1).numpy()
        random_actions = ((uniform[:, :-1] + 1) * legal).argmax(axis=1)
        explores = uniform[:, -1] < self.exploration_rate
        actions = np.where(explores, random_actions, greedy_actions)
        return actions, actions

    def _store_transition(self, *args: Any, **kwargs: Any) -> None:
        # A terminal observation is never used, so the base class's slow search for it is skipped.
        buffer, actions, observations, rewards, dones, infos = args
        buffer.add(self._last_obs, observations, actions, rewards, dones, infos)
        self._last_obs = observations


def _new_model(
    algo: str, env: _PlayEnv, hyperparameters: Hyperparameters, seed: int
) -> MaskablePPO | _MaskedDQN:
    batch = hyperparameters.batch
    layers = list(hyperparameters.layers)
    shared: dict[str, Any] = {"gamma": 1.0, "batch_size": batch, "seed": seed, "device": "cpu"}
    if algo == "ppo":
        net_arch = {"pi": layers, "vf": list(hyperparameters.critic_layers)}
        return MaskablePPO(
            "MlpPolicy",
            env,
            n_steps=hyperparameters.steps,
            n_epochs=hyperparameters.epochs,
            gae_lambda=hyperparameters.gae_lambda,
            clip_range=hyperparameters.clip_range,
            policy_kwargs={"activation_fn": torch.nn.ReLU, "net_arch": net_arch},
            **shared,
        )
    return _MaskedDQN(
        _MaskedDQNPolicy,
        env,
        buffer_size=hyperparameters.memory * env.num_envs,
        learning_starts=0,
        train_freq=hyperparameters.steps,
        gradient_steps=hyperparameters.steps * env.num_envs // batch,
        target_update_interval=hyperparameters.target_every * env.num_envs,
        replay_buffer_kwargs={"handle_timeout_termination": False},
        policy_kwargs={"activation_fn": torch.nn.ReLU, "net_arch": layers},
        **shared,
    )


def _standardization(observe: str) -> tuple[Array, Array]:
    """Return each entry's centre and scale. A scale of 0 hides what the play must not depend on."""
    centre = np.zeros(len(obs.NAMES), np.float32)
    centre[obs.SHARES] = PER_DECK[1:] / 52
    scale = np.ones(len(obs.NAMES), np.float32)
    scale[obs.BET_INDEX : obs.RUNNING_COUNT_INDEX + 1] = 0
    scale[obs.CARDS_LEFT_INDEX] = 0
    scale[obs.FINISHED_OFFSET + 16 : obs.BET_INDEX] = 8
    scale[obs.TRUE_COUNT_INDEX] = 0 if observe == "hand" else 2
    scale[obs.SHARES] = _SHARE_SCALE if observe == "shoe" else 0
    return centre, scale


def _legal_moves(observations: Array) -> Array:
    """Return the masks, [table, move], from the flags, which standardisation leaves unchanged."""
    playing = observations[:, [obs.NAMES.index("phase_play")]]
    moves = observations[:, obs.LEGAL_OFFSET + 1 :][:, :4]
    return np.hstack([playing, moves, 1 - playing, 1 - playing]) > 0


class _Layer(NamedTuple):
    weight: Array  # [output, input]
    bias: Array


def _to_standard_model(
    trained: Any,
    config: TrainingConfig,
    hyperparameters: Hyperparameters,
    edge: Array,
    edge_sample: Array,
) -> MaskablePPO | DQN:
    """Convert a trained model as the module's docstring describes.

    `edge` holds the edge's weights on the shoe's features, and `edge_sample` a sample of its
    values, to which the bets are scaled.
    """
    first, *hidden, last = _read_layers(action_layers(trained))
    reward_scale = hyperparameters.reward_scale
    last = _Layer(last.weight / reward_scale, last.bias / reward_scale)
    layers = [
        _extend_first_layer(_fold_standardization(first, config.observe), edge, config),
        *map(_extend_hidden_layer, hidden),
        _extend_last_layer(last, best_bet_scale(_BETS, edge_sample)),
    ]
    env = BlackjackEnv(config.table, observe=config.observe, count=config.count)
    options: dict[str, Any] = {"activation_fn": torch.nn.ReLU, "net_arch": _hidden_widths(layers)}
    model: MaskablePPO | DQN
    if isinstance(trained, MaskablePPO):
        critic = _read_layers(_critic_layers(trained))
        critic[0] = _fold_standardization(critic[0], config.observe)
        options["net_arch"] = {"pi": _hidden_widths(layers), "vf": _hidden_widths(critic)}
        model = MaskablePPO("MlpPolicy", env, gamma=1.0, policy_kwargs=options, device="cpu")
        _write_layers(_critic_layers(model), critic)
        _write_layers(action_layers(model), layers)
    else:
        model = DQN("MlpPolicy", env, gamma=1.0, policy_kwargs=options, device="cpu")
        _write_layers(action_layers(model), layers)
        model.q_net_target.load_state_dict(model.q_net.state_dict())
    model.num_timesteps = trained.num_timesteps
    return model


def _fold_standardization(first: _Layer, observe: str) -> _Layer:
    centre, scale = _standardization(observe)
    weight = (first.weight * scale)[:, : obs.SIZES[observe]]
    return _Layer(weight, first.bias - first.weight @ (centre * scale))


def _extend_first_layer(first: _Layer, edge: Array, config: TrainingConfig) -> _Layer:
    """Add the pass-through units, which read the legality flags and compute the edge."""
    weight = np.zeros((_PASS_THROUGH_UNITS, len(obs.NAMES)))
    bias = np.zeros(_PASS_THROUGH_UNITS)
    for unit, flag in enumerate(_LEGALITY_FLAGS):
        weight[unit, obs.NAMES.index(flag)] = 1
    # The last unit is edge + phase_bet - 1. After the ReLU, that is 0 unless a bet is due.
    slopes, intercept = _edge_on_observations(edge, config)
    weight[-1] = slopes
    weight[-1, obs.NAMES.index("phase_bet")] = 1
    bias[-1] = intercept - 1
    input_size = first.weight.shape[1]
    return _Layer(np.vstack([first.weight, weight[:, :input_size]]), np.append(first.bias, bias))


def _extend_hidden_layer(hidden: _Layer) -> _Layer:
    """Add an identity block for the pass-through units."""
    weight = np.pad(hidden.weight, (0, _PASS_THROUGH_UNITS))
    weight[-_PASS_THROUGH_UNITS:, -_PASS_THROUGH_UNITS:] = np.eye(_PASS_THROUGH_UNITS)
    return _Layer(weight, np.pad(hidden.bias, (0, _PASS_THROUGH_UNITS)))


def _extend_last_layer(last: _Layer, bet_scale: float) -> _Layer:
    """Add the scores of the bets, and the penalty for illegal actions."""
    weight = np.pad(last.weight, [(0, len(_BETS)), (0, _PASS_THROUGH_UNITS)])
    bias = np.pad(last.bias, (0, len(_BETS)))
    # The ideal bet is x = bet_scale × edge, and b x - b² / 2 is largest for the b nearest to x.
    weight[FIRST_BET:, -1] = _BET_LOGIT_SCALE * _BETS * bet_scale
    bias[FIRST_BET:] = -_BET_LOGIT_SCALE * _BETS**2 / 2
    # Every action is penalised in the bias, and a legal action's flag cancels its penalty.
    for action, flag in enumerate(_LEGALITY_FLAG_BY_ACTION):
        weight[action, _LEGALITY_FLAGS.index(flag) - _PASS_THROUGH_UNITS] = _ILLEGAL_ACTION_PENALTY
    return _Layer(weight, bias - _ILLEGAL_ACTION_PENALTY)


def _edge_on_observations(edge: Array, config: TrainingConfig) -> tuple[Array, float]:
    """Express the edge as slopes on the observation's entries, and an intercept."""
    slopes = np.zeros(len(obs.NAMES))
    if config.observe == "shoe":
        # A card value's feature is 13 × its unseen share, less 13 × its share of a full deck.
        slopes[obs.SHARES] = 13 * edge[SURPLUSES]
        return slopes, float(edge[BIAS] - edge[SURPLUSES] @ PER_DECK[1:] / 4)
    true_count = true_count_weights(config.count)
    edge_per_count = edge @ true_count / max(float(true_count @ true_count), 1e-9)
    slopes[obs.TRUE_COUNT_INDEX] = obs.TRUE_SCALE * edge_per_count
    return slopes, float(edge[BIAS])


def _hidden_widths(layers: list[_Layer]) -> list[int]:
    return [len(layer.bias) for layer in layers[:-1]]


def _critic_layers(model: Any) -> list[Any]:
    return [*model.policy.mlp_extractor.value_net, model.policy.value_net]


def _read_layers(modules: list[Any]) -> list[_Layer]:
    return [
        _Layer(module.weight.detach().double().numpy(), module.bias.detach().double().numpy())
        for module in _linear_modules(modules)
    ]


def _write_layers(modules: list[Any], layers: list[_Layer]) -> None:
    for module, (weight, bias) in zip(_linear_modules(modules), layers, strict=True):
        module.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})


def _linear_modules(modules: list[Any]) -> list[torch.nn.Linear]:
    return [module for module in modules if isinstance(module, torch.nn.Linear)]
