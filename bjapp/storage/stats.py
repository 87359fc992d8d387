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
MAX_PERIODS = 10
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
    """Return the totals, also by equal period and by sitting, the weakest hands and the drills."""
    played = f"FROM rounds WHERE {_ROUND_FILTER}"
    ((count,),) = store.query(f"SELECT count(*) {played}", profile.id, rules)
    results = ["bet > 0", "won", "expected", "decisions", "mistakes"]
    periods = store.query(
        f"SELECT max(time), {', '.join(f'sum({each})' for each in results)} "
        f"FROM (SELECT *, (row_number() OVER (ORDER BY id) - 1) / ?3 AS period {played}) "
        "GROUP BY period ORDER BY period",
        profile.id,
        rules,
        math.ceil(count / MAX_PERIODS),
    )
    sittings = store.query(_sittings_sql(played, "game", results), profile.id, rules)
    answered = "FROM answers WHERE profile_id = ?"
    drill_sittings = store.query(
        _sittings_sql(answered, "game, drill", ["1", "correct"]), profile.id
    )
    totals = [sum(period[column] for period in periods) for column in range(1, 6)]
    # A cell's right move may depend on the count or on the cards, so each has its own row.
    # A drill's mistake costs no chips, but it ranks as one that costs a chip, as many do.
    weakest = store.query(
        "SELECT cell, count(*), sum(cost) / 100, right_move FROM ("
        "SELECT cell, cost, cost AS weight, right_move "
        "FROM decisions CROSS JOIN rounds ON rounds.id = round_id "
        f"WHERE mistake AND {_ROUND_FILTER} "
        f"UNION ALL SELECT cell, 0.0, {CHIP}, right_move FROM answers "
        "WHERE profile_id = ?1 AND ?2 IS NULL AND cell != '' AND NOT correct"
        f") GROUP BY cell, right_move ORDER BY sum(weight) DESC LIMIT {_MAX_WEAKEST_HANDS}",
        profile.id,
        rules,
    )
    return {
        "profile": profile.name,
        "chips": _exact_chips(profile.chips),
        "restarts": profile.restarts,
        **_totals_record(*totals),
        "progress": [{"until": _iso_time(time), **_totals_record(*row)} for time, *row in periods],
        "sittings": [
            {"until": _iso_time(time), **_totals_record(*row)} for time, _, *row in sittings
        ],
        "weakest": [
            {"hand": cell, "mistakes": mistakes, "cost": round(cost, 2), "right_move": move}
            for cell, mistakes, cost, move in weakest
        ],
        "drills": _drill_totals(store, profile),
        "drill_sittings": [
            {"until": _iso_time(time), "drill": drill, "asked": asked, "right": right}
            for time, _, drill, asked, right in drill_sittings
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


def _sittings_sql(rows: str, keys: str, terms: list[str]) -> str:
    """Return a query for each sitting's last time, its `keys`, and the sums of `terms`.

    No pause fits within half an hour, so the slow window functions need only each one's sums.
    """
    sums = ", ".join(f"sum({term}) AS sum{n}" for n, term in enumerate(terms))
    half_hours = (
        f"SELECT {keys}, min(time) AS start, max(time) AS stop, {sums} {rows} "
        f"GROUP BY {keys}, CAST(time / {_PAUSE_SECONDS} AS INTEGER)"
    )
    in_order = f"OVER (PARTITION BY {keys} ORDER BY start)"
    pauses = f"SELECT *, start - lag(stop, 1, 0) {in_order} AS pause FROM ({half_hours})"
    numbered = f"SELECT *, sum(pause > {_PAUSE_SECONDS}) {in_order} AS sitting FROM ({pauses})"
    totals = ", ".join(f"sum(sum{n})" for n in range(len(terms)))
    return (
        f"SELECT max(stop), {keys}, {totals} FROM ({numbered}) GROUP BY {keys}, sitting ORDER BY 1"
    )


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
