"""What one browser is told. All of it is built from views, which hold no unseen card."""

import dataclasses
import functools
import math
import time
from collections.abc import Iterable
from typing import Any

import agents
from agents import Agent
from agents.catalog import names_for
from agents.evaluation.charts import MAX_TRUE_COUNT
from bjapp.coach.settings import DRILLS, KEYS
from bjapp.inputs.rules_input import RULE_HELP
from bjapp.inputs.rules_text import in_full
from bjapp.play.game import Game, chips_text
from bjapp.play.seat import Seat
from bjapp.reports import charts
from bjapp.web.room import Room, Visitor
from bjenv import PRESETS, Card, HandView, Rules
from bjenv.game import rulings
from bjenv.game.counting import HI_LO
from bjenv.game.rules import CHOICES
from bjenv.game.sign import sign_lines

Json = dict[str, Any]
_MENU = {
    "presets": {name: dataclasses.asdict(rules) for name, rules in PRESETS.items()},
    "help": RULE_HELP,
    "choices": CHOICES,
    "drills": DRILLS,
    "keys": KEYS,
}


def state_for(visitor: Visitor, room: Room, invitation: str) -> Json:
    """In parts, so that only those that changed need sending."""
    game, seat = room.game, visitor.seat
    left = None if room.deadline is None else round(max(room.deadline - time.monotonic(), 0), 1)
    return {
        "menu": _MENU,
        "setup": {
            "invitation": invitation,
            "agent": game.coach.agent.name,
            "count": game.coach.count.name,
            "practice": game.house.practice,
            "owner": room.owner is visitor,
            "min_bet": game.table.min_bet,
            "max_bet": game.table.max_bet,
            **_rules(game.rules),
        },
        "table": _table(room),
        "countdown": left,
        "you": _you(visitor, room),
        "count": None if seat.coaching.hide_count else _count(game),
        "advice": _advice(game, seat),
        "chart": _chart_for(game, seat),
        "review": _review(seat),
        "drill": _drill(visitor),
    }


@functools.lru_cache(maxsize=64)
def _rules(rules: Rules) -> Json:
    insurance = ["insurance pays 2 to 1"] if rulings.offers_insurance(rules) else []
    return {
        "rules": dataclasses.asdict(rules),
        "preset": rules.preset,
        "sign": sign_lines(rules) + insurance,
        "in_full": in_full(rules),
        "bots": names_for(rules),
    }


def _table(room: Room) -> Json:
    game, view, shown = room.game, room.game.view, room.game.shown
    awaited = [visitor.seat for visitor in room.awaited()]
    offline = [visitor.seat for visitor in room.visitors if not visitor.tabs]
    seats = []
    for place, seat in game.seated():
        played = shown.players[place]
        hands = played.hands if played.name == seat.name else ()  # not those of an earlier player
        seats.append(
            {
                "place": place,
                "name": seat.name,
                "bot": seat.bot is not None,
                "offline": seat in offline,
                "awaited": seat in awaited,
                "chips": chips_text(view.players[place].chips or 0),  # a float could round it
                "bet": view.players[place].bet,
                "insurance": float(played.insurance) if hands else 0,
                "hands": [_hand(hand) for hand in hands],
                "won": float(played.won) if hands and view.phase == "bet" else None,
            }
        )
    shoe = view.shoe
    return {
        "step": room.step,
        "round": game.rounds + (view.phase != "bet"),
        "phase": view.phase,
        "turn": view.turn,
        "active_hand": view.active_hand,
        "dealer": _hand(shown.dealer),
        "hole_card": view.hole_card,
        "pot": float(view.pot),
        "seats": seats,
        "shuffled": game.shuffled and game.rules.penetration > 0,
        "shoe": {"size": shoe.size, "cut": shoe.cut, "left": shoe.left, "discards": shoe.discards},
    }


def _hand(hand: HandView) -> Json:
    return {
        "cards": _cards(hand.cards),
        "label": hand.label,
        "bust": hand.total > 21,
        "stake": float(hand.stake),
        "doubled": hand.doubled,
        "outcome": hand.outcome,
        "won": float(hand.won),
    }


def _cards(cards: Iterable[Card]) -> list[str]:
    return [str(card) for card in cards]


def _you(visitor: Visitor, room: Room) -> Json:
    game, seat, place = room.game, visitor.seat, room.place_of(visitor)
    can_bet = game.view.phase == "bet" and not game.is_broke(place)
    advice = game.bet_advice(place) if can_bet and seat.coaching.hints == "before" else None
    return {
        "place": place,
        "name": seat.name,
        "coaching": vars(seat.coaching),
        "legal": game.view.legal_moves if game.seat_to_move is seat else (),
        "broke": game.is_broke(place),
        "most_bet": game.most_bet(place) if can_bet else None,
        "suggested_bet": advice and advice.bet,
        "bet_varies": advice and advice.edge is not None,
        "cell": game.hint().cell if game.seat_to_move is seat else None,
        "last_bet": seat.last_bet,
        "quiz": seat.quiz_due,
        "feedback": seat.feedback,
        "notice": visitor.notice,
    }


def _count(game: Game) -> Json:
    shoe = game.view.shoe
    return {
        "running": shoe.running_count,
        "true": round(shoe.true_count, 2),
        "edge": round(game.edge, 5),
        "unseen": shoe.unseen,
    }


def _advice(game: Game, seat: Seat) -> Json | None:
    if game.seat_to_move is not seat or seat.coaching.hints != "before":
        return None
    hint = game.hint()
    return {
        "suggestion": hint.suggestion,
        "solver": hint.best if hint.solver_disagrees else None,
        "basic": hint.right["basic"],
        "reason": hint.reason(seat.coaching.hide_count),
        "values": {move: round(value * hint.bet, 4) for move, value in hint.values.items()},
        "bet": hint.bet,
        "bust": hint.bust,
        "dealer_bust": hint.dealer_bust,
    }


def _chart_for(game: Game, seat: Seat) -> Json:
    """Basic strategy, or for a higher level the counter's or advisor's chart at this count."""
    coach, level = game.coach, seat.coaching.level
    if level == "basic" or seat.coaching.hide_count:
        return _chart(coach.basic, 0)
    hi_lo = math.floor(HI_LO.true_count(game.view.shoe.unseen))
    true_count = min(max(hi_lo, -MAX_TRUE_COUNT), MAX_TRUE_COUNT)
    return _chart(coach.counter if level == "count" else coach.advisor, true_count)


@functools.lru_cache(maxsize=512)
def _chart(agent: Agent, true_count: int) -> Json:
    sections = charts.sections(agents.chart(agent, true_count=true_count))
    title = f"{agent.name} at Hi-Lo true count {true_count:+d}"
    return {
        "title": "Basic strategy" if agent.name == "basic" else title,
        "ups": charts.UP_NAMES,
        "legend": charts.LEGEND,
        "sections": {
            name: [[label, [cell.marked for cell in cells]] for label, cells in lines.items()]
            for name, lines in sections.items()
        },
    }


def _review(seat: Seat) -> Json:
    review = seat.review
    return {
        "rounds": review.rounds,
        "accuracy": review.accuracy,
        "decisions": review.decisions,
        "result": float(review.result),
        "skill": review.skill,
        "luck": review.luck,
        "costliest": [str(verdict) for verdict in review.costliest],
        "path": list(review.path),
    }


def _drill(visitor: Visitor) -> Json | None:
    drill, question = visitor.drill, visitor.question
    if not (drill and question):
        return None
    return {
        "kind": drill.kind,
        "asked": drill.asked,
        "correct": drill.correct,
        "prompt": question.prompt,
        "cards": _cards(question.cards),
        "up": question.up and str(question.up),
        "choices": question.choices,
        "seconds": question.seconds,
        "marking": visitor.marking and vars(visitor.marking),
    }
