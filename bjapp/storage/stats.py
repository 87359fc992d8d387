"""Statistics and exports of a profile's saved play.

Amounts are returned in chips. A `rules` argument keeps only the rounds played under those rules.
"""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from bjapp.storage.store import Profile, Store
from bjenv.game.money import CHIP, to_chips

BEGINNER_DRILLS = ("hands", "pairs")
_PAUSE_SECONDS = 1800  # a sitting ends when its game does, or after this long without play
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
    """Return the totals, each sitting's results, the weakest hands and the drills."""
    periods = store.query(
        "SELECT max(time), sum(bet > 0), sum(won), sum(expected), sum(decisions), sum(mistakes) "
        f"FROM {_sittings('rounds', _ROUND_FILTER)} GROUP BY game, sitting ORDER BY 1",
        profile.id,
        rules,
    )
    drill_sittings = store.query(
        "SELECT max(time), drill, count(*), sum(correct) "
        f"FROM {_sittings('answers', 'profile_id = ?')} GROUP BY game, sitting, drill ORDER BY 1",
        profile.id,
    )
    totals = [sum(period[column] for period in periods) for column in range(1, 6)]
    # A cell's right move may depend on the count or on the cards, so each has its own row.
    weakest = store.query(
        "SELECT cell, count(*), sum(cost) / 100, right_move FROM ("
        "SELECT cell, cost, right_move FROM decisions CROSS JOIN rounds ON rounds.id = round_id "
        f"WHERE mistake AND {_ROUND_FILTER} UNION ALL SELECT cell, 0.0, right_move FROM answers "
        "WHERE profile_id = ?1 AND ?2 IS NULL AND cell != '' AND NOT correct"
        f") GROUP BY cell, right_move ORDER BY 2 DESC, 3 DESC LIMIT {_MAX_WEAKEST_HANDS}",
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
        "drill_sittings": [
            {"until": _iso_time(time), "drill": drill, "asked": asked, "right": right}
            for time, drill, asked, right in drill_sittings
        ],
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
        **{
            key: [row for row in summary[key] if row["drill"] in BEGINNER_DRILLS]
            for key in ("drills", "drill_sittings")
        },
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


def _sittings(table: str, condition: str) -> str:
    """Return a subquery of a table's rows, with the number of each one's `sitting` in its game."""
    in_game = "OVER (PARTITION BY game ORDER BY id)"
    is_first = f"time - lag(time, 1, 0) {in_game} > {_PAUSE_SECONDS}"
    rows = f"SELECT *, {is_first} AS is_first FROM {table} WHERE {condition}"
    return f"(SELECT *, sum(is_first) {in_game} AS sitting FROM ({rows}))"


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
