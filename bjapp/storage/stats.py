"""Statistics and exports of a profile's saved play.

Amounts are returned in chips. A `rules` argument keeps only the rounds played under those rules.
"""

import json
import math
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from bjapp.storage.store import Profile, Store
from bjenv.game.money import CHIP, to_chips

BEGINNER_DRILLS = ("hands", "pairs")
_MAX_PERIODS = 10
_MAX_WEAKEST_HANDS = 8
_MAX_GRAPH_POINTS = 300
_RECENT_ANSWERS = 20
_PAGE_ROWS = 5000
_ROUND_FILTER = "profile_id = ?1 AND (?2 IS NULL OR rules = ?2)"
ROUND_COLUMNS = (
    "profile",
    "time",
    "rules",
    "true_count",
    "bet",
    "hands",
    "dealer",
    "won",
    "expected",
    "chips",
    "decisions",
)


def summary(store: Store, profile: Profile, rules: str | None = None) -> dict[str, Any]:
    """Return the totals, the progress over periods of equal length, weakest hands and drills."""
    played = f"FROM rounds WHERE {_ROUND_FILTER}"
    ((count,),) = store.query(f"SELECT count(*) {played}", profile.id, rules)
    periods = store.query(
        "SELECT max(time), sum(bet > 0), sum(won), sum(expected), sum(decisions), sum(mistakes) "
        f"FROM (SELECT *, (row_number() OVER (ORDER BY id) - 1) / ?3 AS period {played}) "
        "GROUP BY period ORDER BY period",
        profile.id,
        rules,
        math.ceil(count / _MAX_PERIODS),
    )
    totals = [sum(period[column] for period in periods) for column in range(1, 6)]
    # A cell's right move may depend on the count or on the cards, so each has its own row.
    weakest = store.query(
        "SELECT cell, count(*), sum(cost) / 100, right_move "
        "FROM decisions CROSS JOIN rounds ON rounds.id = round_id "
        f"WHERE mistake AND {_ROUND_FILTER} GROUP BY cell, right_move "
        f"ORDER BY 3 DESC LIMIT {_MAX_WEAKEST_HANDS}",
        profile.id,
        rules,
    )
    return {
        "profile": profile.name,
        "chips": _exact_chips(profile.chips),
        "restarts": profile.restarts,
        **_totals_record(*totals),
        "progress": [
            {"until": _iso_time(time), **_totals_record(*sums)} for time, *sums in periods
        ],
        "weakest": [
            {"hand": cell, "mistakes": mistakes, "cost": round(cost, 2), "right_move": move}
            for cell, mistakes, cost, move in weakest
        ],
        "drills": _drill_totals(store, profile),
    }


def share_text(share: float, decimals: int = 0) -> str:
    """Format a share of right answers, which is 100% only if none was wrong."""
    return format(share if share == 1 else min(share, 1 - 0.01 / 10**decimals), f".{decimals}%")


def is_beginner(store: Store, profile: Profile) -> bool:
    return '"beginner": true' in store.settings(profile.id).get("coaching", "")


def without_jargon(summary: Mapping[str, Any]) -> dict[str, Any]:
    """Return a summary whose hands are named by their cards, with only a beginner's drills."""

    def plain_name(cell: str) -> str:
        if not (match := re.fullmatch(r"(hard|soft|pair) (\w+) v (\w+)", cell)):
            return cell
        kind, hand, up = match.groups()
        if kind != "hard":
            hand = f"{int(hand) - 10} or {hand}" if kind == "soft" else f"{hand} and {hand}"
        return f"{hand} against {up}"

    return {
        **summary,
        "weakest": [row | {"hand": plain_name(row["hand"])} for row in summary["weakest"]],
        "drills": [row for row in summary["drills"] if row["drill"] in BEGINNER_DRILLS],
    }


def cumulative_results(store: Store, profile: Profile) -> list[tuple[int, float, float]]:
    """Return evenly spaced points of (rounds, cumulative result, cumulative skill) for a graph."""
    return [
        (0, 0.0, 0.0),
        *store.query(
            "SELECT number, won / 100.0, round(skill / 100, 2) FROM ("
            "SELECT count(*) OVER so_far AS number, sum(won) OVER so_far AS won, "
            "sum(expected) OVER so_far AS skill, count(*) OVER () AS total "
            "FROM rounds WHERE profile_id = ? AND bet > 0 WINDOW so_far AS (ORDER BY id)"
            f") WHERE number = total OR number % (total / {_MAX_GRAPH_POINTS} + 1) = 0 "
            "ORDER BY number",
            profile.id,
        ),
    ]


def history(store: Store, profile: Profile, rules: str | None = None) -> Iterator[dict[str, Any]]:
    """Yield every round with its decisions, oldest first."""
    decisions = (
        "SELECT json_group_array(json_object('cell', cell, 'cards', cards, "
        "'true_count', true_count, 'level', level, 'move', move, 'right_move', right_move, "
        "'mistake', mistake, 'cost', round(cost / 100, 2))) "
        "FROM decisions WHERE round_id = rounds.id"
    )
    # A page at a time, so that memory stays small and a running game can still write.
    sql = (
        "SELECT id, time, rules, true_count, bet / 100, hands, dealer, won, "
        f"round(expected / 100, 2), chips, ({decisions}) "
        f"FROM rounds WHERE {_ROUND_FILTER} AND id > ?3 ORDER BY id LIMIT {_PAGE_ROWS}"
    )
    last_id = -1
    while page := store.query(sql, profile.id, rules, last_id):
        last_id = page[-1][0]
        for _, time, *rest, own_decisions in page:
            values = (profile.name, _iso_time(time), *rest, json.loads(own_decisions))
            row: dict[str, Any] = dict(zip(ROUND_COLUMNS, values, strict=True))
            yield row | {"won": _exact_chips(row["won"]), "chips": _exact_chips(row["chips"])}


def _drill_totals(store: Store, profile: Profile) -> list[dict[str, Any]]:
    rows = store.query(
        "SELECT drill, count(*), sum(correct), sum(recent), sum(correct * recent) FROM ("
        "SELECT drill, correct, "
        f"row_number() OVER (PARTITION BY drill ORDER BY id DESC) <= {_RECENT_ANSWERS} AS recent "
        "FROM answers WHERE profile_id = ?) GROUP BY drill ORDER BY 2 DESC",
        profile.id,
    )
    names = ("drill", "asked", "right", "latest_asked", "latest_right")
    return [dict(zip(names, row, strict=True)) for row in rows]


def _exact_chips(hundredths: int) -> Decimal:
    """Convert to chips with one or two decimals. A float would round a large balance."""
    return Decimal(f"{to_chips(hundredths):.2f}".removesuffix("0"))


def _totals_record(
    rounds: int, won: int, expected: float, decisions: int, mistakes: int
) -> dict[str, Any]:
    return {
        "rounds": rounds,
        "won": _exact_chips(won),
        "skill": round(expected / CHIP, 2),
        "luck": round((won - expected) / CHIP, 2),
        "decisions": decisions,
        "mistakes": mistakes,
        "accuracy": 1 - mistakes / decisions if decisions else None,
    }


def _iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).astimezone().isoformat(timespec="seconds")
