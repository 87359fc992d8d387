"""Language models: a policy that asks one, and a dataset and a reward for fine-tuning one."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from agents.policies.decisions import read_observations
from agents.policies.language import Ask, AskError, TextPolicy
from agents.registry import load
from bjenv import checks
from bjenv.checks import InputError
from bjenv.config import OBSERVE, GameConfig
from bjenv.engine.jit import Array
from bjenv.engine.state import INSURE, NUM_MOVES
from bjenv.envs.core import EnvCore, core_of
from bjenv.envs.observation import SIZES
from bjenv.envs.text import Chat, GameText, read_reply
from bjenv.envs.vector import BlackjackVectorEnv
from bjenv.exact_values import table_values
from bjenv.game.actions import MOVES
from bjenv.tasks import task_name

__all__ = ["AskError", "dataset", "policy", "reward"]

_MAX_ROWS = 100_000
_STEPS = 256  # of each env, which span a few shoes
_STEPS_PER_ROW, _SOLVED_PER_ROW = 100, 3
_RANDOM_SHARE = 0.2  # of the moves, so that hands which basic strategy avoids come up too
_INSURANCE_CELLS = 10  # insurance comes up as often as a row of the chart
_CLOSE = 0.05  # a decision whose two best moves differ by this has half the weight of a tie
_PENALTY = 0.5  # how far an unreadable or illegal reply is below the worst legal one, in bets


def policy(ask: Ask, *, cache: bool = True, observe: str | None = None) -> TextPolicy:
    """Make a language model a policy for `agents.evaluate`, `agents.chart` and the game.

    Args:
        ask: Takes a list of up to 64 chats, and returns a list of their replies. A chat is a list
            of `{"role", "content"}` messages, with the text of `bjenv.wrappers.Text`.
        cache: Whether a chat that was answered before gets the same reply, without being asked.
        observe: What the model is told of the shoe, as the env's option. The default is the task's,
            or else "shoe". With "cards", a chat holds the turns since the shuffle.

    Example:
        >>> stand = agents.text.policy(lambda chats: ["stand"] * len(chats))
        >>> round(agents.evaluate(stand, task="play").regret, 2)
        0.16
    """
    if not callable(ask):
        raise InputError(f"ask must be a function of a list of chats, not {checks.short_repr(ask)}")
    if observe is not None:
        checks.one_of("observe", observe, OBSERVE)
    return TextPolicy(ask, checks.boolean("cache", cache), observe)


def dataset(task: str, size: int, seed: int = 0) -> list[dict[str, Any]]:
    """Deal decisions about moves and insurance, and solve them, as rows for fine-tuning.

    Each cell of a strategy chart is about as likely as any other, however rare its hand, and a
    close decision is more likely than a clear one. The shoes are never those of an evaluation.

    Args:
        task: The name or id of a benchmark task. The transfer task deals at its training tables.
        size: The number of rows, up to 100,000.
        seed: The seed of the shoes and the choice of rows.

    Returns:
        Rows for `datasets.Dataset.from_list`. `prompt` is a chat, as `policy` would send it.
        `values` has the exact value of each of the seven moves, or NaN if it is illegal.
    """
    game = GameConfig.of(task_name(task))
    size, seed = checks.integer("size", size, 1, _MAX_ROWS), checks.integer("seed", seed, 0)
    num_envs, rng = size * _STEPS_PER_ROW // _STEPS + 8, np.random.default_rng(seed)

    # The same rounds are played twice: to choose among their decisions, and to solve those chosen.
    cells = np.array([step[0] for step in _play(game, num_envs, seed)])  # [step, env]
    weights = 1 / np.bincount(cells.ravel()).clip(1)
    weights[:2] *= 0, _INSURANCE_CELLS
    is_solved = np.zeros(cells.shape, bool)
    is_solved.flat[_draw(rng, weights[cells].ravel(), size * _SOLVED_PER_ROW)] = True

    text, rows, has_history = GameText(game), [], game.observe == "cards"
    chats: dict[int, Chat] = {}
    for step, (_, core, observations, masks, actions) in enumerate(_play(game, num_envs, seed)):
        for env in range(num_envs) if has_history else np.flatnonzero(is_solved[step]).tolist():
            chat = text.chat(observations[env], masks[env], chats.get(env))
            if is_solved[step, env]:
                rows.append({"prompt": chat, "values": table_values(core, env)})
            if has_history:
                chats[env] = [*chat, {"role": "assistant", "content": text.actions[actions[env]]}]
    best, second = np.sort(-np.array([row["values"] for row in rows]))[:, :2].T
    return [rows[index] for index in _draw(rng, 1 / (_CLOSE + second - best), size)]


def reward(completions: Sequence[Any], values: Sequence[Any], **columns: Any) -> list[float]:
    """Return minus the exact regret of each reply, per unit bet, as TRL's trainers take rewards.

    An unreadable or illegal reply gets 0.5 less than the worst legal one.

    Args:
        completions: The replies. Each is a string, or a list of messages whose last one counts.
        values: For each reply, the `values` of its row of `dataset`.
        **columns: Anything else that the trainer passes. It is not used.
    """
    rewards = []
    for completion, row in zip(completions, np.array(values, float), strict=True):
        reply = completion if isinstance(completion, str) else completion[-1].get("content") or ""
        move, gains = read_reply(reply, MOVES), row - np.nanmax(row)
        is_legal = move is not None and not np.isnan(gains[move])
        rewards.append(float(gains[move] if is_legal else np.nanmin(gains) - _PENALTY))
    return rewards


def _play(
    game: GameConfig, num_envs: int, seed: int
) -> Iterator[tuple[Array, EnvCore, Array, Array, Array]]:
    """Yield each step's cells, tables, observations, masks and actions, before those are taken.

    A cell is a number for a decision's hand and up card: 1 for insurance, and 0 for no choice.
    """
    envs = BlackjackVectorEnv(num_envs, "SameStep", game=game)
    basic, rng = load("basic", game.rules, game.bets), np.random.default_rng([seed, 1])
    observations, infos = envs.reset(seed=seed)
    for _ in range(_STEPS):
        masks, hands = infos["action_mask"] > 0, observations[:, : SIZES["hand"]]
        decisions = read_observations(hands, SIZES["hand"], game.count, masks.copy())
        row, up, size = (decisions[name].astype(np.int16) for name in ("row", "up", "size"))
        cells = np.where(masks[:, INSURE], 1, (row * 11 + up) * 4 + size)
        cells *= masks[:, :NUM_MOVES].sum(axis=1) > 1
        actions = np.where(
            rng.random(num_envs) < _RANDOM_SHARE,
            (rng.random(masks.shape) * masks).argmax(axis=1),
            basic.predict(hands, action_masks=masks)[0],
        )
        yield cells, core_of(envs), observations, masks, actions
        observations, _, _, _, infos = envs.step(actions)


def _draw(rng: np.random.Generator, weights: Array, size: int) -> Array:
    """Return distinct indexes, drawn by weight, in random order."""
    return rng.permutation(rng.choice(len(weights), size, replace=False, p=weights / weights.sum()))
