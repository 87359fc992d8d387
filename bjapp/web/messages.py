"""What a browser may say. No message names a seat: the server knows whose it is."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from bjenv.checks import InputError

ShortText = Annotated[str, Field(max_length=100)]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    id: ShortText  # a repeat of a recent id is ignored


class PlaceBet(Message):
    type: Literal["bet"]
    step: int  # of the table, as the player saw it
    amount: ShortText


class TakeBack(Message):
    type: Literal["take_back"]


class DealMeIn(Message):
    type: Literal["deal_me_in"]


class MakeMove(Message):
    type: Literal["move"]
    step: int
    move: ShortText


class StartAgain(Message):
    type: Literal["start_again"]


class SetCoaching(Message):
    type: Literal["coaching"]
    level: ShortText
    hints: ShortText
    hide_count: bool
    beginner: bool


class LoadStrategy(Message):
    type: Literal["strategy"]
    files: Annotated[dict[ShortText, str], Field(min_length=1, max_length=2)]  # in base 64


class QuizAnswer(Message):
    type: Literal["quiz"]
    answer: ShortText  # nothing skips it


class SetName(Message):
    type: Literal["name"]
    name: ShortText


class SetRules(Message):
    type: Literal["rules"]
    preset: ShortText
    changes: dict[ShortText, ShortText | bool]


class AddBot(Message):
    type: Literal["add_bot"]
    agent: ShortText


class RemoveBot(Message):
    type: Literal["remove_bot"]
    name: Annotated[str, Field(max_length=300)]


class Leave(Message):
    type: Literal["leave"]


class GoBack(Message):
    type: Literal["go_back"]


class AskHistory(Message):
    type: Literal["history"]


class AskDrill(Message):
    type: Literal["drill"]
    kind: ShortText


class DrillAnswer(Message):
    type: Literal["answer"]
    answer: ShortText


_ANY: TypeAdapter[Message] = TypeAdapter(
    Annotated[
        PlaceBet
        | TakeBack
        | DealMeIn
        | MakeMove
        | LoadStrategy
        | GoBack
        | AskHistory
        | StartAgain
        | SetCoaching
        | QuizAnswer
        | SetName
        | SetRules
        | AddBot
        | RemoveBot
        | Leave
        | AskDrill
        | DrillAnswer,
        Field(discriminator="type"),
    ]
)


def parse_message(text: str) -> Message:
    try:
        return _ANY.validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "message"
        raise InputError(f"malformed message: {place}: {first['msg']}"[:200]) from None
