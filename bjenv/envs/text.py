"""The env in words, for language models: instructions, observations as text, and replies."""

from collections.abc import Sequence
from itertools import compress

from bjenv.config import GameConfig
from bjenv.engine.jit import Array
from bjenv.engine.state import BETTING, INSURING, MAX_CARDS, MAX_HANDS, SETTLED, SPLIT
from bjenv.envs import observation as obs
from bjenv.envs.observation import VALUE_NAMES
from bjenv.game.counting import tags_by_card
from bjenv.game.rules import describe_rules

Chat = list[dict[str, str]]

_FINISHED = ("16 or less", *map(str, range(17, 22)), "bust")
_MARKUP = " \t*_`\"'“”‘’"  # may surround a reply's action, and a full stop or ! may follow it

# This is true at every table. Which of the moves and bonuses exist is for the table's rules to say.
_THE_GAME = """\
You are playing blackjack against a dealer. A face card counts 10. An ace counts 11, which makes \
the hand soft, or else 1. Over 21, a hand is bust and loses. Otherwise the dealer draws to 17 or \
more, and you win your bet with a higher total or if the dealer busts. A blackjack, or natural, is \
21 with the first two cards, and beats any other 21. A dealer with a hole card checks for one \
before you play.
The actions:
bet N: stake N on the next round
hit: take a card
stand: take no more cards
double: double the bet and take exactly one card
split: play a pair as two hands, each with the same bet
surrender: give up the hand and half the bet
insure: stake half the bet, at 2 to 1, that the dealer has a blackjack
decline: take no insurance"""
_THE_ANSWER = "End your reply with a line that holds one legal action and nothing else."


class GameText:
    """The words for one game. They hold nothing that its observations lack."""

    def __init__(self, game: GameConfig) -> None:
        self._game = game
        self.actions = game.action_names
        # Here a hand's best move does not depend on the seat's other hands. Leaving those out keeps
        # the distinct prompts few enough to ask each once.
        self.has_few_states = (
            game.observe == "hand" and game.bankroll is None and not game.risk_aversion
        )
        self.instructions = "\n".join([_THE_GAME, *self._conditions(), _THE_ANSWER])

    def describe(self, observation: Array, mask: Array) -> str:
        """Return the situation and the legal actions, a line for each topic."""
        entries, game = observation.tolist(), self._game
        phase = entries.index(1, obs.PHASE_OFFSET) - obs.PHASE_OFFSET
        lines = self._shoe_lines(entries)
        if game.show_rules:
            rules = obs.decode_rules(observation[-len(obs.RULE_NAMES) :], game.rules)
            lines.insert(0, f"Table: {describe_rules(rules)}.")
        if not entries[obs.UNLIMITED_INDEX]:
            lines.append(f"Your chips: {_money(entries[obs.CHIPS_INDEX])}.")
        if phase == SETTLED:
            return "\n".join([*lines, "The game is over."])
        if phase == BETTING:
            lines.append("A new round begins.")
        else:
            lines += self._hand_lines(entries, bool(mask[SPLIT]))
        if phase == INSURING:
            lines.append("Insurance is offered.")
        legal = dict.fromkeys(compress(self.actions, mask.tolist()))
        return "\n".join([*lines, f"Answer with one of: {', '.join(legal)}."])

    def chat(self, observation: Array, mask: Array, earlier: Chat | None = None) -> Chat:
        """Return the chat that asks for an action. It goes on from `earlier` until a shuffle."""
        if not earlier or observation[obs.SHUFFLED_INDEX]:
            earlier = [{"role": "system", "content": self.instructions}]
        return [*earlier, {"role": "user", "content": self.describe(observation, mask)}]

    def _conditions(self) -> list[str]:
        game, lines = self._game, []
        if game.show_rules:
            lines.append("Each turn gives the table's rules.")
        elif len(game.tables) > 1:
            lines.append("The table's rules change from shoe to shoe, and you are not told them.")
        else:
            lines.append(f"Table: {describe_rules(game.rules)}.")
        if game.observe in ("count", "shoe"):
            lines.append(f"The running count adds up the cards seen: {tags_by_card(game.count)}.")
            lines.append("The true count is its surplus per unseen deck.")
        if 0 in game.bets:
            lines.append("A bet of 0 sits the round out.")
        if game.episode == "bankroll":
            lines.append(f"You play {game.max_rounds:,} rounds, or until you are out of chips.")
        if game.risk_aversion:
            penalty = f"{game.risk_aversion / 2:.3g}"
            return [*lines, f"A round that wins w scores w - {penalty} * w^2. Score all you can."]
        return [*lines, "Win as much as you can."]

    def _shoe_lines(self, entries: list[float]) -> list[str]:
        if self._game.observe == "hand":
            return []
        if self._game.observe == "cards":
            seen = entries[obs.SEEN_OFFSET + 1 : obs.SHUFFLED_INDEX]
            since = "the shuffle" if entries[obs.SHUFFLED_INDEX] else "your last turn"
            by_value = zip(VALUE_NAMES, seen, strict=True)
            cards = [card for card, n in by_value for _ in range(round(n))]
            return [f"Cards shown since {since}: {', '.join(cards) or 'none'}."]
        unseen = round(entries[obs.CARDS_LEFT_INDEX] * MAX_CARDS)
        running = round(entries[obs.RUNNING_COUNT_INDEX] * obs.RUNNING_SCALE, 2)
        true = entries[obs.TRUE_COUNT_INDEX] * obs.TRUE_SCALE
        lines = [f"Running count: {running:+zg}. True count: {true:+z.2f}. Unseen cards: {unseen}."]
        if self._game.observe == "shoe":
            counts = [round(share * unseen) for share in entries[obs.SHARES]]
            lines.append(f"Unseen by value: {_tally(VALUE_NAMES, counts)}.")
        return lines

    def _hand_lines(self, entries: list[float], can_split: bool) -> list[str]:
        is_implied = len(self._game.bets) == 1 and self._game.bankroll is None
        lines = [] if is_implied else [f"Your bet: {_money(entries[obs.BET_INDEX])}."]
        if entries[obs.INSURED_INDEX]:
            lines.append("You took insurance.")
        if (hands := round(entries[obs.HANDS_INDEX] * MAX_HANDS)) > 1:
            what = " aces" if entries[obs.SPLIT_ACES_INDEX] else ""
            is_brief = self.has_few_states and not can_split
            lines.append(f"You have split{what}{'' if is_brief else f' into {hands} hands'}.")
            finished = entries[obs.FINISHED_OFFSET + 16 : obs.BET_INDEX]
            if any(finished) and not self.has_few_states:
                bets = [round(share * 2 * MAX_HANDS) for share in finished]
                lines.append(f"Bets on finished hands, by total: {_tally(_FINISHED, bets)}.")
            waiting = round(entries[obs.HANDS_WAITING_INDEX] * MAX_HANDS)
            if waiting and not self.has_few_states:
                lines.append(f"Hands still to play after this one: {waiting}.")
        total, is_soft = round(entries[obs.TOTAL_INDEX] * 21), entries[obs.SOFT_INDEX]
        cards = "two cards" if entries[obs.TWO_CARDS_INDEX] else "three cards or more"
        if entries[obs.PAIR_INDEX]:
            cards = f"a pair of {'ace' if is_soft else total // 2}s"
        up = VALUE_NAMES[entries.index(1, obs.UP_OFFSET + 1) - obs.UP_OFFSET - 1]
        hand = f"{'soft' if is_soft else 'hard'} {total}, {cards}"
        return [*lines, f"Dealer's card: {up}.", f"Your hand: {hand}."]


def read_reply(reply: str, actions: Sequence[str]) -> int | None:
    """Return the action that is all of a reply's last non-empty line, or None if there is none.

    A sentence is not searched for an action, because "do not hit" has one too.
    """
    last_line = "".join(reply.strip().splitlines()[-1:])
    name = " ".join(last_line.lstrip(_MARKUP).rstrip(_MARKUP + ".!").lower().split())
    return actions.index(name) if name in actions else None


def env_action(action: int | None, mask: Array) -> int:
    """Return the action for the env. That of an unreadable reply is one that the mask forbids."""
    return int(mask.argmin()) if action is None else action


def _money(entry: float) -> str:
    """Undo `scaled_money`, to the six digits that single precision keeps."""
    amount = float(f"{2 ** (entry * obs.MONEY_SCALE) - 1:.6g}")
    return f"{amount:.2f}".rstrip("0").rstrip(".")


def _tally(names: Sequence[str], counts: Sequence[int]) -> str:
    return ", ".join(f"{name}: {n}" for name, n in zip(names, counts, strict=True) if n) or "none"
