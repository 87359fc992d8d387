"""Building the state that one tab is sent, in the shapes that `schema.py` declares.

The state is built from the table's views, which hold neither the hole card nor the shoe's order.
"""

import dataclasses
import functools
import time
from collections.abc import Mapping
from typing import Any, cast

from agents.evaluation.charts import row_name
from agents.registry import names_for_rules
from bjapp.coach.coach import Coach
from bjapp.coach.reasons import true_count_text
from bjapp.coach.settings import DRILLS, KEYS, PRACTICE_TITLES, Coaching
from bjapp.game import wording
from bjapp.game.game import Game, Seat
from bjapp.reports import charts
from bjapp.storage import stats
from bjapp.web import schema
from bjapp.web.access import AccessControl
from bjapp.web.lobby import Lobby
from bjapp.web.room import ActiveDrill, Room, Tab, Visitor
from bjenv import PRESETS, HandView, Rules
from bjenv.game import rule_queries
from bjenv.game.rules import RULE_SPECS, ChoiceRule, describe_rules, sign_lines

_MENU: schema.MenuJson = {
    "presets": {name: dataclasses.asdict(rules) for name, rules in PRESETS.items()},
    "help": {name: spec.help for name, spec in RULE_SPECS.items()},
    "choices": {
        name: list(spec.choices)
        for name, spec in RULE_SPECS.items()
        if isinstance(spec, ChoiceRule)
    },
    "drills": PRACTICE_TITLES,
    "keys": KEYS,
    "meanings": wording.MOVE_DESCRIPTIONS,
}


def build_state(
    lobby: Lobby, visitor: Visitor, tab: Tab, access: AccessControl
) -> schema.PageState:
    room = visitor.room
    assert room is not None
    game = room.game
    seat = visitor.seat
    drill = visitor.current_drill()
    deadline = None if room.is_sitting_out(visitor) else room.deadline
    # Only the chart of perfect play depends on the shoe, so the others can stay in the cache.
    charted_shoe = game.view.shoe.unseen if seat.coaching.level == "perfect" else ()
    return {
        "menu": _MENU,
        "setup": {
            "code": room.code,
            "invitation": access.invitation(room.code),
            "practice": game.table_settings.practice,
            "owner": room.may_be_changed_by(visitor, tab),
            "host": tab.is_host,
            "own_link": access.profile_link(visitor.link),
            "links": [
                {"name": profile.name, "link": access.profile_link(profile.link)}
                for profile in tab.profiles
            ],
            "min_bet": game.table.min_bet,
            "max_bet": game.table.max_bet,
            "most_upload": lobby.limits.upload_bytes,
            **_rules(game.rules),
        },
        "unsaved": lobby.write_queue.error_text,
        "table": _table(room, seat.coaching.beginner),
        "countdown": _seconds_until(deadline) if deadline else None,
        "you": _player(lobby, visitor, room),
        "coaching": _coaching(lobby, game, seat),
        "count": _count(game, seat),
        "advice": _advice(game, seat),
        "chart": _chart(game.coach, seat.coaching, charted_shoe),
        "review": _review(game, seat),
        "history": _history(visitor.history, game, seat) if visitor.history else None,
        "drill": _drill(drill) if drill else None,
        "drill_clock": _drill_seconds_left(drill) if drill else None,
        "handled": tab.handled_id,
    }


@functools.lru_cache(maxsize=64)
def _rules(rules: Rules) -> schema.RulesJson:
    insurance = ["insurance pays 2 to 1"] if rule_queries.offers_insurance(rules) else []
    return {
        "rules": dataclasses.asdict(rules),
        "preset": rules.preset,
        "sign": sign_lines(rules) + insurance,
        "in_full": describe_rules(rules),
        "moves": wording.available_moves(rules),
        "how_to_play": wording.how_to_play(rules),
        "bots": names_for_rules(rules),
    }


def _table(room: Room, beginner: bool) -> schema.TableJson:
    game = room.game
    view = game.view
    shown = game.display_view  # between rounds, this is the last round
    betting = view.phase == "bet"
    awaited = [visitor.seat for visitor in room.awaited_visitors()]
    offline = [visitor.seat for visitor in room.visitors if not visitor.tabs]
    seats: list[schema.SeatJson] = []
    for index, seat in game.seated():
        player = shown.players[index]
        hands = player.hands if game.dealt_to[index] is seat else ()
        settled = _shows_result(game, index)
        seats.append(
            {
                "place": index,
                "name": seat.name,
                "bot": seat.bot is not None,
                "offline": seat in offline,
                "awaited": seat in awaited,
                "watching": seat.watching,
                "stand_in": bool(hands) and not player.bet,
                "chips": wording.chips_text(view.players[index].chips or 0),
                "bet": view.players[index].bet,
                "insurance": float(player.insurance) if hands else 0,
                "insurance_won": float(wording.insurance_won(player)) if settled else None,
                "hands": [_hand(hand, beginner, finished=betting) for hand in hands],
                "won": float(player.won) if settled else None,
                "result": wording.result_text(player) if settled else None,
                "outcome": wording.outcome_text(player, shown.dealer, game.rules, beginner)
                if settled
                else None,
            }
        )
    shoe = view.shoe
    return {
        "step": room.step,
        "round": game.rounds if betting else game.rounds + 1,
        "phase": cast(schema.Phase, view.phase),
        "turn": view.turn,
        "active_hand": view.active_hand,
        "dealer": _hand(shown.dealer, beginner, finished=True),
        "hole_card": view.hole_card,
        "pot": None if beginner else float(view.pot),
        "seats": seats,
        "shuffled": game.shuffled and game.coach.counting_helps,
        "shoe": {"size": shoe.size, "cut": shoe.cut, "left": shoe.left, "discards": shoe.discards},
    }


def _shows_result(game: Game, index: int) -> bool:
    """Return whether the cards on the table are those of a round that this player has settled."""
    played = game.dealt_to[index] is game.seats[index] and game.display_view.players[index].bet
    return bool(game.last_round and played) and game.view.phase == "bet"


def _hand(hand: HandView, beginner: bool, finished: bool) -> schema.HandJson:
    return {
        "cards": [str(card) for card in hand.cards],
        "label": wording.hand_label(hand, beginner, finished),
        "bust": hand.total > 21,
        "stake": float(hand.stake),
        "doubled": hand.doubled,
        "outcome": wording.outcome_label(hand, beginner),
        "won": float(hand.won),
    }


def _player(lobby: Lobby, visitor: Visitor, room: Room) -> schema.PlayerJson:
    game = room.game
    seat = visitor.seat
    index = room.seat_index(visitor)
    broke = game.is_broke(index)
    can_bet = game.view.phase == "bet" and not broke
    to_move = game.seat_to_move is seat
    shows_move = to_move and not game.hides_count(seat)
    insuring = to_move and game.view.phase == "insurance"
    summary = None if _shows_result(game, index) else visitor.round_summary
    return {
        "place": index,
        "name": seat.name,
        "is_new": visitor.is_new,
        "away": visitor.away or (visitor.watches_round and game.view.phase != "bet"),
        "way_back": visitor.return_table in lobby.rooms,
        "legal": game.view.legal_moves if to_move else (),
        "insurance_question": wording.insurance_question(game.hint().bet) if insuring else None,
        "broke": broke,
        "most_bet": game.max_bet_for(index) if can_bet else None,
        "usual_bet": game.default_bet(index) if can_bet else None,
        "suggested_bet": game.bet_hint(index) if can_bet else None,
        "cell": game.hint().cell if to_move else None,
        "cell_move": charts.LETTERS.get(game.hint().right_move) if shows_move else None,
        "quiz": seat.quiz_due,
        "feedback": [wording.mistake_lines(grade) for grade in game.feedback(seat)],
        "notices": visitor.notices + ([summary] if summary else []),
    }


def _coaching(lobby: Lobby, game: Game, seat: Seat) -> schema.CoachingJson:
    coaching = seat.coaching
    counting = game.counting(seat)
    drills = [
        kind
        for kind in (stats.BEGINNER_DRILLS if coaching.beginner else DRILLS)
        if kind != "true-count" or game.coach.counting_method(coaching).uses_true_count
    ]
    return {
        "level": coaching.level,
        "hints": coaching.hints,
        "hide_count": coaching.hide_count,
        "beginner": coaching.beginner,
        "own": coaching.custom_strategy.file.name if coaching.custom_strategy else None,
        "own_rules": _own_rules(lobby, game, seat),
        "chart_caveat": game.coach.chart_caveat(coaching),
        "hint_agent": game.coach.hint_agent(coaching).name,
        "count_start": wording.count_start_text(counting, game.rules, as_title=True)
        if counting
        else None,
        "no_count": None if game.coach.counting_helps else wording.NO_COUNT,
        "glossary": wording.glossary(game.rules, coaching, counting),
        "drills": drills,
    }


def _own_rules(lobby: Lobby, game: Game, seat: Seat) -> schema.RuleValues | None:
    """Return the rules of a player's strategy, if its table has other rules or wider limits."""
    file = seat.coaching.strategy_file
    if not file:
        return None
    rules = file.rules or game.rules
    low, high = lobby.table_settings_for(seat).limits(rules)
    fits = rules == game.rules and game.table.min_bet <= low and high <= game.table.max_bet
    return None if fits else dataclasses.asdict(rules)


def _count(game: Game, seat: Seat) -> schema.CountJson | None:
    counting = game.counting(seat)
    if not counting or seat.coaching.hide_count:
        return None
    return {
        "running": counting.running_count(game.rules.decks, game.view.shoe.unseen),
        "true": true_count_text(counting, game.rules.decks, game.view.shoe.unseen),
        "edge": round(game.edge, 5),
        "unseen": game.view.shoe.unseen,
    }


def _advice(game: Game, seat: Seat) -> schema.AdviceJson | None:
    if game.seat_to_move is not seat or seat.coaching.hints != "before":
        return None
    hint = game.hint()
    return {
        "suggestion": hint.suggestion,
        "default": hint.default,
        "situation": hint.situation,
        "reason": hint.reason,
        "second_opinion": wording.second_opinion(hint),
        "values": {move: round(value * hint.bet, 4) for move, value in hint.shown_values.items()},
        "off_the_top": hint.coaching.hide_count,
        "bet": hint.bet,
        "odds": wording.bust_text(hint),
    }


@functools.lru_cache(maxsize=256)
def _chart(coach: Coach, coaching: Coaching, unseen: tuple[int, ...]) -> schema.ChartJson:
    chart = charts.level_chart(coach, coaching, unseen)
    return {
        "title": chart.title,
        "ups": charts.UP_NAMES,
        "sections": {name: list(map(_chart_row, rows)) for name, rows in chart.sections.items()},
        "legend": chart.legend,
        "counting": chart.counting,
        "plays": chart.plays,
        "ramp": chart.ramp,
    }


def _chart_row(row: charts.DisplayRow) -> schema.ChartRowJson:
    return {
        "label": row.label,
        "hands": [row_name(hand) for hand in row.hands],
        "cells": [cell.text_with_star for cell in row.cells],
    }


def _shows_skill(game: Game, seat: Seat) -> bool:
    """Return whether to show skill. It grows by the bet times the edge, so it reveals the count."""
    return not (game.hides_count(seat) or seat.coaching.beginner)


def _review(game: Game, seat: Seat) -> schema.ReviewJson:
    review = seat.review
    return {
        "rounds": review.rounds,
        "decisions": review.decisions,
        "accuracy": review.accuracy,
        "won": float(review.result),
        "skill": review.skill if _shows_skill(game, seat) else None,
        "quizzes": review.quizzes,
        "quizzes_right": review.quizzes_right,
        "costliest": [
            wording.mistake_lines(grade) for grade in review.costliest_for(seat.coaching)
        ],
    }


def _history(history: Mapping[str, Any], game: Game, seat: Seat) -> schema.HistoryJson:
    shows_skill = _shows_skill(game, seat)
    if seat.coaching.beginner:
        history = stats.without_jargon(history)

    def totals(of: Mapping[str, Any]) -> schema.TotalsJson:
        return {
            "rounds": of["rounds"],
            "decisions": of["decisions"],
            "accuracy": of["accuracy"],
            "won": float(of["won"]),
            "skill": of["skill"] if shows_skill else None,
        }

    return {
        **totals(history),
        "sittings": [{**totals(each), "until": each["until"]} for each in history["sittings"]],
        "path": [point if shows_skill else point[:2] for point in history["path"]],
        "weakest": history["weakest"],
        "drills": history["drills"],
        "drill_sittings": history["drill_sittings"],
    }


def _drill(active: ActiveDrill) -> schema.DrillJson:
    drill = active.drill
    question = active.question
    return {
        "kind": drill.kind,
        "asked": drill.asked,
        "correct": drill.correct,
        "help": None if question.choices else drill.help(),
        "prompt": question.prompt,
        "cards": [str(card) for card in question.cards],
        "up": str(question.up) if question.up else None,
        "choices": question.choices,
        "seconds": question.seconds,
        "flash_times": question.flash_times,
        "coverage": drill.coverage(),
        "missed": drill.missed_lines(),
        "marking": active.result,
    }


def _drill_seconds_left(active: ActiveDrill) -> float | None:
    if active.result or not active.question.seconds:
        return None
    return _seconds_until(active.asked_at + active.question.seconds)


def _seconds_until(deadline: float) -> float:
    return round(max(deadline - time.monotonic(), 0), 1)
