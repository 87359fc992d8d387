"""The messages that a browser may send over its WebSocket, and their validation.

No bet or move names a seat, so a player can act only for their own.
"""

import functools
import operator
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from bjenv.checks import InputError

_MAX_ERROR_LENGTH = 200  # an error may quote the message
_ShortText = Annotated[str, Field(max_length=100)]


class Message(BaseModel):
    """The base of all messages. `parse_message` accepts every direct subclass in this module."""

    model_config = ConfigDict(extra="forbid", strict=True)
    type: str
    id: _ShortText  # a message that repeats a recent id is ignored


class PlaceBet(Message):
    """Bet on the next round. An amount of 0 watches it."""

    type: Literal["bet"]
    step: int  # the `Room.step` that the player saw
    amount: _ShortText


class Command(Message):
    """A message that has only its type. "leave" is for a new table, and "go_back" undoes that."""

    type: Literal["take_back", "deal_me_in", "start_again", "leave", "go_back", "history", "links"]


class MakeMove(Message):
    type: Literal["move"]
    step: int  # the `Room.step` that the player saw
    move: _ShortText


class SetCoaching(Message):
    """Change the coaching settings. The fields have the names of `Coaching`'s."""

    type: Literal["coaching"]
    level: _ShortText
    hints: _ShortText
    hide_count: bool
    beginner: bool


class LoadStrategy(Message):
    """Upload a strategy file and any charts that it names, or only charts, in Base64 by name."""

    type: Literal["strategy"]
    files: Annotated[dict[_ShortText, str], Field(min_length=1)]


class Answer(Message):
    """Answer a drill's question, or the quiz on the running count, which an empty answer skips."""

    type: Literal["answer", "quiz"]
    answer: _ShortText


class SetName(Message):
    type: Literal["name"]
    name: _ShortText


class ReplaceLink(Message):
    """As the host, give a profile a new link in place of the one with this key."""

    type: Literal["replace_link"]
    key: _ShortText


class SetRules(Message):
    """Change the table's rules to a preset or shorthand, with changes to single rules."""

    type: Literal["rules"]
    preset: _ShortText
    changes: dict[_ShortText, _ShortText | bool]


class AddBot(Message):
    type: Literal["add_bot"]
    agent: _ShortText


class FreeSeat(Message):
    """Remove an agent, or as the host a player who is offline."""

    type: Literal["remove"]
    name: Annotated[str, Field(max_length=300)]


class AskDrill(Message):
    type: Literal["drill"]
    kind: _ShortText
    cards: int | None = None  # these two are for the count drill
    speed: float | None = None


_MESSAGE_UNION = functools.reduce(operator.or_, Message.__subclasses__())
_ANY_MESSAGE: Any = Annotated[_MESSAGE_UNION, Field(discriminator="type")]
_ADAPTER: TypeAdapter[Message] = TypeAdapter(_ANY_MESSAGE)


def parse_message(text: str) -> Message:
    """Parse a JSON message, or raise an `InputError` that describes its first fault."""
    try:
        return _ADAPTER.validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        location = ".".join(map(str, fault["loc"])) or "message"
        description = f"malformed message: {location}: {fault['msg']}"
        raise InputError(description[:_MAX_ERROR_LENGTH]) from None
