"""The adapter that makes an `Agent` of a language model."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from agents.policies.external import ExternalAgent, ExternalPolicy
from bjenv import checks
from bjenv.config import GameConfig
from bjenv.engine.jit import Array
from bjenv.envs.text import Chat, GameText, env_action, read_reply
from bjenv.game.rules import Rules

Ask = Callable[[list[Chat]], Sequence[str]]

_MAX_BATCH = 64  # an error loses the replies of one batch, and a local model holds one in memory
_SHORT_RUN = 500  # rounds, which take about 1,200 prompts


class AskError(OSError):
    """Raised when a text policy's `ask` fails. That error is its `__cause__`.

    A policy with a cache keeps the replies that it had, so the same call goes on where it stopped.

    Attributes:
        results: From `evaluate`, the `Evaluation`s of the rounds that were finished.
    """

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.results: list[Any] = []


class TextPolicy:
    """A language model and the replies that it has given, as `agents.text.policy` returns it."""

    def __init__(self, ask: Ask, cache: bool, observe: str | None) -> None:
        self.ask, self.cache, self.observe = ask, cache, observe
        self.__name__ = getattr(ask, "__name__", type(ask).__name__)
        self.replies: dict[object, str] = {}  # by the chat's key, if they are cached

    def __call__(self, chats: list[Chat]) -> list[str]:
        """Ask the model. It gets copies, as some clients add their reply to the chat."""
        try:
            replies = self.ask([[dict(message) for message in chat] for chat in chats])
        except Exception as error:
            raise AskError(f"{self.__name__} failed: {type(error).__name__}: {error}") from error
        is_list = isinstance(replies, list | tuple) and len(replies) == len(chats)
        if not (is_list and all(isinstance(reply, str) for reply in replies)):
            raise AskError(
                f"{self.__name__} must return a list of {len(chats)} strings, one for each chat, "
                f"not {checks.short_repr(replies)}"
            )
        return list(replies)


class Usage:
    """What one agent, at all its tables, has had from its model."""

    def __init__(self) -> None:
        self.prompts = 0  # those that were sent, and not found in the cache
        self.is_unreadable: dict[object, bool] = {}  # by the key of each reply that was used

    @property
    def unreadable_share(self) -> float:
        return sum(self.is_unreadable.values()) / max(len(self.is_unreadable), 1)


class TextAgent(ExternalAgent):
    """An agent that describes each observation to a `TextPolicy`, and reads its reply."""

    def __init__(self, source: ExternalPolicy, game: GameConfig) -> None:
        super().__init__(source, game)
        self._model: TextPolicy = source.policy
        self._text = GameText(
            replace(game, observe=self.layout.observe, show_rules=self.layout.show_rules)
        )
        self.usage = Usage()
        self._known_actions: dict[object, int] = {}  # by the bytes of an observation and its mask
        self.recurrent = self.layout.observe == "cards"
        self.pays_for_each_decision = not (self._text.has_few_states and self._model.cache)
        if self.pays_for_each_decision:
            self.default_rounds = _SHORT_RUN

    def needs_history(self) -> bool:
        return self.recurrent

    def for_one_seat(self) -> Self:
        return self  # a seat's chat is its state

    def _copy_for(self, rules: Rules, bets: tuple[int, ...]) -> Self:
        moved = super()._copy_for(rules, bets)
        moved.usage = self.usage
        return moved

    def _ask(self, observations: Array, masks: Array, *others: Any) -> tuple[Array, Any]:
        if self.recurrent:
            state, starts = others
            earlier = [None if start or not state else state[i] for i, start in enumerate(starts)]
            chats = list(map(self._text.chat, observations, masks, earlier))
            actions, replies = self._answer(chats, masks)
            turns = zip(chats, replies, strict=True)
            return actions, [[*chat, {"role": "assistant", "content": r}] for chat, r in turns]
        # In a game with few states, nearly every observation is a repeat that needs no describing.
        known = {} if self.pays_for_each_decision else self._known_actions
        joined = np.hstack([observations, masks], dtype=np.float32)
        whole_rows = joined.view(f"V{joined[0].nbytes}").ravel()
        keys = whole_rows.tolist() if self._model.cache else range(len(joined))
        new = {key: row for row, key in enumerate(keys) if key not in known}
        rows = list(new.values())
        chats = list(map(self._text.chat, observations[rows], masks[rows]))
        known.update(zip(new, self._answer(chats, masks[rows])[0], strict=True))
        return np.array([known[key] for key in keys]), None

    def _answer(self, chats: list[Chat], masks: Array) -> tuple[Array, list[str]]:
        """Return an action and a reply for each chat. One that leaves no choice is not sent."""
        model, names = self._model, self._text.actions
        choices = np.flatnonzero(masks.sum(axis=1) > 1).tolist()
        keys = {row: _digest(chats[row]) if model.cache else object() for row in choices}
        known = model.replies if model.cache else {}
        pending = list({key: chats[row] for row, key in keys.items() if key not in known}.items())
        for start in range(0, len(pending), _MAX_BATCH):
            batch = dict(pending[start : start + _MAX_BATCH])
            known.update(zip(batch, model(list(batch.values())), strict=True))
            self.usage.prompts += len(batch)
        actions = masks.argmax(axis=1)
        replies = [names[action] for action in actions]
        for row, key in keys.items():
            replies[row] = known[key]
            action = read_reply(known[key], names)
            self.usage.is_unreadable[key] = action is None
            actions[row] = env_action(action, masks[row])
        return actions, replies


def _digest(chat: Chat) -> bytes:
    """Return a key for a chat. It is far smaller than one that holds a whole shoe's turns."""
    return hashlib.sha1(repr(chat).encode(), usedforsecurity=False).digest()
