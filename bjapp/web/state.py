"""What one browser is told. All of it is built from views, which hold no unseen card.

static/state.d.ts describes the same shapes for the page.
"""

import dataclasses
import functools
import time
from collections.abc import Iterable
from typing import Any

from agents.registry import names_for_rules
from bjapp.coach.coach import Coach
from bjapp.coach.settings import DRILLS, KEYS, Coaching
from bjapp.game import wording
from bjapp.game.game import Game, Seat
from bjapp.game.wording import chips_text
from bjapp.reports import charts
from bjapp.reports.charts import level_chart
from bjapp.web.lobby import Lobby
from bjapp.web.room import Room, Visitor
from bjenv import PRESETS, Card, HandView, Rules
from bjenv.game import rule_queries
from bjenv.game.rules import RULE_SPECS, ChoiceRule, describe_rules, sign_lines

Json = dict[str, Any]
_BEGINNERS_DRILLS = ("hands", "pairs")
_MENU = {
    "presets": {name: dataclasses.asdict(rules) for name, rules in PRESETS.items()},
    "help": {name: spec.help for name, spec in RULE_SPECS.items()},
    "choices": {
        name: list(spec.choices)
        for name, spec in RULE_SPECS.items()
        if isinstance(spec, ChoiceRule)
    },
    "drills": DRILLS,
    "keys": KEYS,
    "meanings": wording.MEANINGS,
    "aim": wording.AIM,
}


def state_for(lobby: Lobby, visitor: Visitor, room: Room, invitation: str) -> Json:
    """In parts, so that only those that changed need sending."""
    game, seat, practice = room.game, visitor.seat, visitor.open_practice()
    timed = practice and not practice.marking and practice.question.seconds
    return {
        "menu": _MENU,
        "setup": {
            "code": room.code,
            "invitation": invitation,
            "practice": game.table_settings.practice,
            "owner": room.owner is visitor,
            "min_bet": game.table.min_bet,
            "max_bet": game.table.max_bet,
            "most_upload": lobby.limits.upload_bytes,
            **_rules(game.rules),
        },
        "unsaved": lobby.write_queue.error_text,
        "table": _table(room, seat.coaching.beginner),
        "countdown": _seconds_until(room.deadline),
        "you": _you(visitor, room) | {"way_back": visitor.way_back in lobby.rooms},
        "coaching": _coaching(game, seat),
        "count": _count(game, seat),
        "advice": _advice(game, seat),
        "chart": _chart(game, seat),
        "review": _review(game, seat),
        "history": _history(game, visitor),
        "drill": _drill(visitor),
        "drill_clock": _seconds_until(practice.asked_at + timed) if practice and timed else None,
    }


def _seconds_until(moment: float | None) -> float | None:
    return None if moment is None else round(max(moment - time.monotonic(), 0), 1)


@functools.lru_cache(maxsize=64)
def _rules(rules: Rules) -> Json:
    insurance = ["insurance pays 2 to 1"] if rule_queries.offers_insurance(rules) else []
    return {
        "rules": dataclasses.asdict(rules),
        "preset": rules.preset,
        "sign": sign_lines(rules) + insurance,
        "in_full": describe_rules(rules),
        "moves": wording.moves_at(rules),
        "bots": names_for_rules(rules),
    }


def _table(room: Room, beginner: bool) -> Json:
    game, view, shown = room.game, room.game.view, room.game.shown
    awaited = [visitor.seat for visitor in room.awaited()]
    offline = [visitor.seat for visitor in room.visitors if not visitor.tabs]
    seats = []
    for place, seat in game.seated():
        played = shown.players[place]
        hands = played.hands if game.dealt_to[place] is seat else ()
        settled = bool(hands and played.bet) and view.phase == "bet"
        seats.append(
            {
                "place": place,
                "name": seat.name,
                "bot": seat.bot is not None,
                "offline": seat in offline,
                "awaited": seat in awaited,
                "watching": seat.watching,
                "stand_in": bool(hands) and not played.bet,
                "chips": chips_text(view.players[place].chips or 0),  # a float could round it
                "bet": view.players[place].bet,
                "insurance": float(played.insurance) if hands else 0,
                "insurance_won": float(wording.insurance_won(played)) if settled else None,
                "hands": [_hand(hand, beginner, view.phase == "bet") for hand in hands],
                "won": float(played.won) if settled else None,
                "result": wording.result_text(played) if settled else None,
            }
        )
    shoe = view.shoe
    return {
        "step": room.step,
        "round": game.rounds + (view.phase != "bet"),
        "phase": view.phase,
        "turn": view.turn,
        "active_hand": view.active_hand,
        "dealer": _hand(shown.dealer, beginner, True),
        "hole_card": view.hole_card,
        "pot": None if beginner else float(view.pot),
        "seats": seats,
        "shuffled": game.shuffled and game.coach.counting_helps,
        "shoe": {"size": shoe.size, "cut": shoe.cut, "left": shoe.left, "discards": shoe.discards},
    }


def _hand(hand: HandView, beginner: bool, finished: bool) -> Json:
    return {
        "cards": _cards(hand.cards),
        "label": wording.hand_label(hand, beginner, finished),
        "bust": hand.total > 21,
        "stake": float(hand.stake),
        "doubled": hand.doubled,
        "outcome": wording.outcome_label(hand, beginner),
        "won": float(hand.won),
    }


def _cards(cards: Iterable[Card]) -> list[str]:
    return [str(card) for card in cards]


def _you(visitor: Visitor, room: Room) -> Json:
    game, seat, place = room.game, visitor.seat, room.place_of(visitor)
    can_bet, to_move = (
        game.view.phase == "bet" and not game.is_broke(place),
        game.seat_to_move is seat,
    )
    suggested, insuring = (
        can_bet and game.bet_hint(place),
        to_move and game.view.phase == "insurance",
    )
    return {
        "place": place,
        "name": seat.name,
        "is_new": visitor.is_new,
        "away": visitor.away,
        "legal": game.view.legal_moves if to_move else (),
        "insurance_question": wording.insurance_question(game.hint().bet) if insuring else None,
        "broke": game.is_broke(place),
        "most_bet": game.max_bet_for(place) if can_bet else None,
        "usual_bet": game.default_bet(place) if can_bet else None,
        "suggested_bet": vars(suggested) if suggested else None,
        "cell": game.hint().cell if to_move else None,
        "cell_move": charts.LETTERS.get(game.hint().right) if to_move else None,
        "quiz": seat.quiz_due,
        "feedback": [wording.mistake_lines(grade) for grade in seat.feedback],
        "notices": list(visitor.notices),
    }


def _coaching(game: Game, seat: Seat) -> Json:
    coaching, counting = seat.coaching, game.counting(seat)
    drills = [
        kind
        for kind in (_BEGINNERS_DRILLS if coaching.beginner else DRILLS)
        if kind != "true-count" or game.coach.counting(coaching).uses_true_count
    ]
    return {
        **{name: value for name, value in vars(coaching).items() if name != "own"},
        "own": coaching.own and coaching.own.file.name,
        "voice": game.coach.hint_agent(coaching).name,
        "count_start": counting and wording.count_start(counting, game.rules),
        "no_count": None if game.coach.counting_helps else wording.NO_COUNT,
        "glossary": wording.glossary(game.rules, coaching, counting),
        "drills": drills,
    }


def _count(game: Game, seat: Seat) -> Json | None:
    if seat.coaching.hide_count or not (counting := game.counting(seat)):
        return None
    return {
        "running": counting.running(game.rules.decks, game.view.shoe.unseen),
        "true": game.true_count(counting),
        "edge": round(game.edge, 5),
        "unseen": game.view.shoe.unseen,
    }


def _advice(game: Game, seat: Seat) -> Json | None:
    if game.seat_to_move is not seat or seat.coaching.hints != "before":
        return None
    hint = game.hint()
    return {
        "suggestion": hint.suggestion,
        "default": hint.default,
        "situation": hint.situation,
        "reason": hint.reasons[hint.suggestion],
        "second_opinion": wording.second_opinion(hint),
        "values": {move: round(value * hint.bet, 4) for move, value in hint.values.items()},
        "bet": hint.bet,
        "odds": wording.bust_text(hint),
    }


def _chart(game: Game, seat: Seat) -> Json:
    coaching = seat.coaching
    unseen = game.view.shoe.unseen if coaching.level == "perfect" else ()  # no other chart moves
    return _drawn_chart(game.coach, coaching, unseen)


@functools.lru_cache(maxsize=256)
def _drawn_chart(coach: Coach, coaching: Coaching, unseen: tuple[int, ...]) -> Json:
    lesson = level_chart(coach, coaching, unseen)
    sections = {
        name: [
            {"label": line.label, "hands": line.hands, "cells": [c.marked for c in line.cells]}
            for line in lines
        ]
        for name, lines in lesson.sections.items()
    }
    return vars(lesson) | {"sections": sections, "ups": charts.UP_NAMES}


def _shows_skill(game: Game, seat: Seat) -> bool:
    """Each round adds its bet times the edge to the skill, which would give the count away."""
    hidden = seat.coaching.hide_count and game.coach.counting_helps
    return not (hidden or seat.coaching.beginner)


def _review(game: Game, seat: Seat) -> Json:
    review = seat.review
    return {
        "rounds": review.rounds,
        "accuracy": review.accuracy,
        "decisions": review.decisions,
        "won": float(review.result),
        "skill": review.skill if _shows_skill(game, seat) else None,
        "costliest": [wording.mistake_lines(grade) for grade in review.costliest],
    }


def _history(game: Game, visitor: Visitor) -> Json | None:
    if not (history := visitor.history):
        return None
    skill = _shows_skill(game, visitor.seat)

    def figures(part: Json) -> Json:
        plain = {name: part[name] for name in ("rounds", "decisions", "accuracy")}
        return plain | {"won": float(part["won"]), "skill": part["skill"] if skill else None}

    return figures(history) | {
        "progress": [figures(each) | {"until": each["until"]} for each in history["progress"]],
        "path": [point if skill else point[:2] for point in history["path"]],
        "weakest": history["weakest"],
        "drills": history["drills"],
    }


def _drill(visitor: Visitor) -> Json | None:
    if not (practice := visitor.practice):
        return None
    drill, question = practice.drill, practice.question
    return {
        "kind": drill.kind,
        "asked": drill.asked,
        "correct": drill.correct,
        "help": None if question.choices else drill.help(),
        "prompt": question.prompt,
        "cards": _cards(question.cards),
        "up": question.up and str(question.up),
        "choices": question.choices,
        "seconds": question.seconds,
        "marking": practice.marking and vars(practice.marking),
    }
