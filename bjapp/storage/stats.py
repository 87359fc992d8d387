"""Progress and weak hands, from saved play."""

import itertools
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from bjapp.storage.store import Profile, Store
from bjenv.game.money import CHIP, to_chips

_PERIODS, _WEAKEST, _POINTS, _LATEST_ANSWERS = 10, 8, 300, 20
_OF_PROFILE = "profile_id = ?1 AND (?2 IS NULL OR rules = ?2)"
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
_DECISION_COLUMNS = (
    "cell",
    "cards",
    "true_count",
    "level",
    "move",
    "right_move",
    "mistake",
    "cost",
)


def summary(store: Store, profile: Profile, rules: str | None = None) -> dict[str, Any]:
    """Amounts are in chips. Progress comes in up to ten periods of equally many rounds."""
    sql = f"SELECT id FROM rounds WHERE {_OF_PROFILE} ORDER BY id"
    ids = store.query(sql, profile.id, rules)
    size = max(-(-len(ids) // _PERIODS), 1)
    periods = [
        store.query(
            "SELECT max(time), count(*), sum(won), sum(expected), sum(decisions), sum(mistakes) "
            f"FROM rounds WHERE {_OF_PROFILE} AND id BETWEEN ?3 AND ?4",
            profile.id,
            rules,
            ids[start][0],
            ids[min(start + size, len(ids)) - 1][0],
        )[0]
        for start in range(0, len(ids), size)
    ]
    totals = [sum(period[column] for period in periods) for column in range(1, 6)]
    weakest = store.query(
        "SELECT cell, count(*), sum(cost) / 100, right_move, max(decisions.id) "
        f"FROM decisions CROSS JOIN rounds ON rounds.id = round_id WHERE mistake AND {_OF_PROFILE} "
        f"GROUP BY cell ORDER BY 3 DESC LIMIT {_WEAKEST}",
        profile.id,
        rules,
    )
    return {
        "profile": profile.name,
        "chips": _chips(profile.chips),
        "restarts": profile.restarts,
        **_figures(*totals),
        "progress": [{"until": _time(time), **_figures(*sums)} for time, *sums in periods],
        "weakest": [
            {"hand": cell, "mistakes": times, "cost": round(cost, 2), "right_move": move}
            for cell, times, cost, move, _ in weakest
        ],
        "drills": _drills(store, profile),
    }


def cumulative_results(store: Store, profile: Profile) -> list[tuple[int, float, float]]:
    """The rounds, result and skill so far, at even steps through all of a profile's play."""
    return [
        (0, 0.0, 0.0),
        *store.query(
            "SELECT number, won / 100.0, round(skill / 100, 2) FROM ("
            "SELECT count(*) OVER so_far AS number, sum(won) OVER so_far AS won, "
            "sum(expected) OVER so_far AS skill, count(*) OVER () AS total "
            "FROM rounds WHERE profile_id = ? WINDOW so_far AS (ORDER BY id)"
            f") WHERE number = total OR number % (total / {_POINTS} + 1) = 0 ORDER BY number",
            profile.id,
        ),
    ]


def _drills(store: Store, profile: Profile) -> list[dict[str, Any]]:
    lines = store.query(
        "SELECT drill, count(*), sum(correct), sum(recent), sum(correct * recent) FROM ("
        "SELECT drill, correct, "
        f"row_number() OVER (PARTITION BY drill ORDER BY id DESC) <= {_LATEST_ANSWERS} AS recent "
        "FROM answers WHERE profile_id = ?) GROUP BY drill ORDER BY 2 DESC",
        profile.id,
    )
    names = ("drill", "asked", "right", "latest_asked", "latest_right")
    return [dict(zip(names, line, strict=True)) for line in lines]


def history(store: Store, profile: Profile, rules: str | None = None) -> list[dict[str, Any]]:
    """Every round, with its decisions."""
    decisions = store.query(
        "SELECT round_id, cell, cards, decisions.true_count, level, move, right_move, mistake, "
        "round(cost / 100, 2) FROM decisions JOIN rounds ON rounds.id = round_id "
        f"WHERE {_OF_PROFILE} ORDER BY decisions.id",
        profile.id,
        rules,
    )
    by_round = {
        round_id: [dict(zip(_DECISION_COLUMNS, row[1:], strict=True)) for row in rows]
        for round_id, rows in itertools.groupby(decisions, lambda row: row[0])
    }
    rounds = store.query(
        "SELECT id, time, rules, true_count, bet / 100, hands, dealer, won, "
        f"round(expected / 100, 2), chips FROM rounds WHERE {_OF_PROFILE} ORDER BY id",
        profile.id,
        rules,
    )
    listed = []
    for round_id, time, *rest in rounds:
        values = (profile.name, _time(time), *rest, by_round.get(round_id, []))
        row: dict[str, Any] = dict(zip(ROUND_COLUMNS, values, strict=True))
        listed.append(row | {"won": _chips(row["won"]), "chips": _chips(row["chips"])})
    return listed


def _chips(hundredths: int) -> Decimal:
    """Exact, as a float is not for a large balance, and with at least one decimal."""
    return Decimal(f"{to_chips(hundredths):.2f}".removesuffix("0"))


def _figures(rounds: int, won: int, expected: float, moves: int, mistakes: int) -> dict[str, Any]:
    return {
        "rounds": rounds,
        "won": _chips(won),
        "skill": round(expected / CHIP, 2),
        "luck": round((won - expected) / CHIP, 2),
        "decisions": moves,
        "mistakes": mistakes,
        "accuracy": 1 - mistakes / moves if moves else None,
    }


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).astimezone().isoformat(timespec="seconds")
