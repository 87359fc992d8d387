"""People's own charts, plays and ramps are read as they were meant, or refused."""

import csv
import io
import re
import warnings
import zipfile
from pathlib import Path

import openpyxl
import pytest

import agents
from agents.strategy.files import counting_settings, parse_strategy, read_strategy
from agents.strategy.model import CountingMethod, hand_text
from agents.strategy.notation import Section, hand_rows, section_named
from agents.strategy.notes import strategy_notes
from bjenv import COUNTING_SYSTEMS, CountingSystem, Rules
from bjenv.checks import InputError

INPUTS = Path(__file__).with_name("inputs")
UPS = [*range(2, 11), 1]
HEADING = "Hand,2,3,4,5,6,7,8,9,10,A\n"
DOUBLES_OF_NINE = ["9 v 2: double from +1", "9 v 7: double from +3"]
TWELVE = "H,S,S,S,S,H,H,H,H,H"


def read(text, name="c.csv", **others):
    files = {name: text} | {f"{stem}.csv": content for stem, content in others.items()}
    return parse_strategy(name, lambda name: as_bytes(files[name]))


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def workbook(sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, table in sheets.items():
        sheet = book.create_sheet(title)
        for row in table:
            sheet.append([int(c) if re.fullmatch(r"-?\d+", str(c)) else c or None for c in row])
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def rows(file):
    """Return a chart's rows as text, such as {"12": "h s s s s h h h h h"}. A gap is a dot."""
    codes = {
        (cell.row, cell.up): ("".join("shdpr"[move] for move in cell.moves) or "-")
        + "?" * cell.needs_das
        for cell in file.strategy.chart
    }
    hands = sorted({row for row, _ in codes})
    return {hand_text(row): " ".join(codes.get((row, up), ".") for up in UPS) for row in hands}


def plays(file):
    insure = file.strategy.insure
    return [
        *map(str, file.strategy.deviations),
        *([] if insure is None else [f"insure {insure:g}"]),
    ]


def ramp(file, counts=range(-1, 6)):
    return [file.strategy.bet_at(count).amount for count in counts]


def as_saved(text, way, is_chart):
    """Return a file's bytes as one of the programs that people use would save it."""
    if is_chart and way == "workbook":
        return workbook({"Sheet1": csv.reader(text.splitlines())})
    if is_chart and way.startswith("sheet"):
        table = list(csv.reader(text.splitlines()))
        width = max(map(len, table)) + 2
        buffer = io.StringIO()
        quoting = csv.QUOTE_ALL if way == "sheet, quoted" else csv.QUOTE_MINIMAL
        delimiter = {"sheet, semicolons": ";", "sheet, tabs": "\t"}.get(way, ",")
        writer = csv.writer(buffer, delimiter=delimiter, quoting=quoting)
        margin = [""] * (way == "sheet, margin")
        writer.writerows(margin + row + [""] * (width - len(row)) for row in [[], *table, []])
        text = buffer.getvalue()
    elif way != "unchanged":
        text = text.replace("\n", "\r" if way == "old Mac" else "\r\n")
    return text.encode({"Notepad": "utf-8-sig", "sheet, tabs": "utf-16"}.get(way, "utf-8"))


WAYS = ["unchanged", "Notepad", "old Mac", "sheet", "sheet, quoted", "sheet, semicolons"]
WAYS += ["sheet, tabs", "sheet, margin", "workbook"]


@pytest.fixture(params=WAYS)
def load(request, tmp_path):
    """Return a function that loads one of the input files, and returns the agent and the notes."""

    def load_input(name, rules=None):
        for each in (name, "with-settings.csv"):
            text = (INPUTS / each).read_text("utf-8")
            (tmp_path / each).write_bytes(as_saved(text, request.param, each.endswith(".csv")))
        with warnings.catch_warnings(record=True, action="always") as caught:
            agent = agents.load(tmp_path / name, rules)
        notes = [str(each.message) for each in caught]
        return agent, [note for note in notes if "fills in" not in note]

    return load_input


@pytest.mark.parametrize(
    ("name", "rules", "moves"),
    [
        ("soft_totals.csv", None, {"10 6 v 6": "stand", "A 5 v 6": "double", "A 7 v 9": "hit"}),
        (
            "titles.csv",
            None,
            {"10 2 v 3": "stand", "6 5 v A": "double", "A 7 v 2": "double", "10 8 v 10": "stand"},
        ),
        ("no-fallback.csv", None, dict.fromkeys(["A 3 4 v 4", "A 3 5 v 6", "10 7 v A"], "stand")),
        ("no-fallback.csv", "LS", {"10 7 v A": "surrender", "A 7 v 2": "double"}),
        (
            "heading-in-words.csv",
            None,
            {f"10 2 v {up}": "stand" if 4 <= up <= 6 else "hit" for up in UPS},
        ),
        ("thirteen-columns.csv", None, {"10 2 v 3": "stand", "10 2 v K": "hit"}),
        ("trailing-column.csv", None, {"10 2 v 3": "stand"}),
        ("one-cell-a-line.csv", None, {"10 2 v 3": "stand", "A 7 v 9": "stand", "A 7 v T": "hit"}),
        ("yn-code.csv", "NDAS", dict.fromkeys(["4 4 v 5", "4 4 v 6", "6 6 v 2"], "hit")),
        ("yn-code.csv", "DAS", dict.fromkeys(["4 4 v 5", "4 4 v 6", "6 6 v 2"], "split")),
        ("legend-fallback.md", None, {"A 7 v 3": "double", "A 3 4 v 3": "hit", "A 3 4 v 6": "hit"}),
        ("no-pair-rows.csv", None, {"5 5 v 6": "hit", "8 8 v 10": "hit", "8 8 v 6": "stand"}),
        ("aces-by-total.csv", None, {"6 6 v 7": "hit", "A A v 7": "split", "8 8 v 7": "split"}),
        ("dealer-ranges.csv", "LS H17", {"10 7 v A": "stand", "10 8 v 2": "stand"}),
        (
            "hands-across.csv",
            None,
            {"6 5 v A": "double", "10 2 v 3": "stand", "10 6 v 10": "stand", "8 8 v A": "split"}
            | {"A 7 v 3": "double", "A 3 4 v 3": "stand", "A 7 v 6": "double"},
        ),
        *(
            (name, None, {f"10 2 v {up}": "stand" if 3 <= up <= 6 else "hit" for up in UPS})
            for name in (
                "no_suffix",
                "tips-below-chart.md",
                "dealer-ranges.csv",
                "impossible-rows.csv",
            )
        ),
        (
            "spellings.csv",
            "LS",
            {"10 6 v 10": "surrender", "4 4 8 v 10": "hit", "A 7 v 3": "stand"},
        ),
    ],
)
def test_the_moves_of_each_input(load, name, rules, moves):
    agent, notes = load(name, rules)
    assert {key: agent.advise(*key.split(" v ")).action for key in moves} == moves
    assert notes == []


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("footnote-split.txt", r"line 2: 'p\*' for 3,3 v 2 .* Ph to split only .* key line"),
        ("ramp-by-running-count.toml", 'line 2: .*set true_count = "running"'),
        ("tags-two-first.toml", 'line 1: .*"A: -1, 2: \\+1, .* 10: -1" if they do'),
        ("ace-first-no-heading.csv", "put a heading above them"),
        ("unlabelled.csv", "it doubles hard 13; .*a title such as Soft"),
        ("chart.json", "a JSON chart is not read; save the chart as CSV, text or an .xlsx"),
        ("no-labels.csv", "the rows have no hands in front of them"),
        ("both-totals.tsv", "line 3: two rows give hard 12 different moves"),
    ],
)
def test_the_inputs_that_are_refused(load, name, message):
    with pytest.raises(InputError, match=f"^{name}: .*{message}"):
        load(name, "NDAS")


def test_a_file_adds_to_its_chart_unless_they_conflict(load):
    agent, _ = load("adds-to-its-chart.toml")
    assert agent.strategy.counting.system.name == "zen"
    assert plays(agent) == ["16 v 10: stand from 0", "insure 5"]
    chart = (INPUTS / "with-settings.csv").read_text() + "TC,Bet\n0,10\nInsurance: 3"
    for line in ('count = "ko"', "insure = 5", 'plays = "16 v 10: stand from 1"', "bets = 5"):
        with pytest.raises(InputError, match=r"c.csv: line \d: .*(leave one out|contradicts)"):
            read(f'chart = "c.csv"\n{line}', "s.toml", c=chart)


@pytest.mark.parametrize("stem", ["basic", "mine", "new", "table", "full", "rows"])
def test_a_chart_may_have_a_windows_path(tmp_path, stem):
    (tmp_path / "charts").mkdir()
    (tmp_path / "charts" / f"{stem}.csv").write_text(f"12,{TWELVE}")
    (tmp_path / "s.toml").write_text(f'chart = "charts\\{stem}.csv"')
    assert list(rows(read_strategy(tmp_path / "s.toml"))) == ["12"]


def test_a_workbooks_sheets_are_sections():
    assert rows(read_strategy(INPUTS / "sheet.xlsx")) == {"12": "h s s s s h h h h h"}
    table = [HEADING.strip().split(","), ["18", *TWELVE.split(",")]]
    sheets = {"Soft totals": table, "Sheet2": table, "Read me": [["My chart"]]}
    assert list(rows(read(workbook(sheets)))) == ["18", "A,7"]
    with pytest.raises(InputError, match="sheet 'Pairs', row 2: '13' is not a hand"):
        read(workbook({"Pairs": [[], ["13", *"P" * 10]]}))


def with_sheet(change):
    """Return the input workbook, with its sheet's XML changed."""
    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(INPUTS / "sheet.xlsx") as old,
        zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if "sheet1" in name else old.read(name))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: with_sheet(lambda xml: xml + b" " * 20_000_000), "unpack to at most 1 MB"),
        (lambda: with_sheet(lambda xml: xml.replace(b'r="2"', b'r="99999999999"')), "64 kB"),
        (lambda: with_sheet(lambda xml: xml[:-99]), "not a whole .xlsx workbook"),
        (lambda: workbook({"a": [["remark " * 200]] * 50}), "at most 64 kB"),
        (lambda: workbook({"a": [["remark " * 300]]}), "row 1: .*at most 2,000 characters"),
        (lambda: workbook({title: [] for title in "abcdefghi"}), "at most 8 sheets"),
        (lambda: b"PK\3\4" + bytes(70_000), "at most 64 kB"),
    ],
)
def test_a_workbook_has_the_limits_of_a_chart(make, message):
    with pytest.raises(InputError, match=message):
        read(make())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("plays-in-a-chart.csv", ["12 v 3: stand from +2", "16 v 10: stand from 0", "insure 3"]),
        ("rank-joins-index.md", ["insure 3"]),
        (
            "numbered-index-table.md",
            ["15 v 10: stand from +4", "12 v 5: hit below -2", "insure 3"],
        ),
        (
            "index-cells.csv",
            ["15 v 10: stand from +4", "13 v 2: hit below 0", *DOUBLES_OF_NINE],
        ),
        (
            "play-remarks.txt",
            ["12 v 2: stand from +3", "12 v 3: stand from +3", "9 v 2: double from +1"],
        ),
        ("index-table.csv", ["12 v 3: stand from +2", "10 v 10: double from +4"]),
        (
            "play-phrases.toml",
            ["12 v 3: stand from +2", "13 v 2: hit below -1", "16 v 10: stand from +1", "insure 3"],
        ),
    ],
)
def test_the_plays_of_each_input(load, name, expected):
    agent, notes = load(name)
    assert (plays(agent), notes) == (expected, [])


@pytest.mark.parametrize("cell", ["Hit 12 vs 4", "12 v 4: hit", "Hit on 12 against a 4 (rare)"])
def test_a_lists_hand_may_name_its_move(cell):
    table = f"| No. | Play | Index |\n|-|-|-|\n| 1 | {cell} | -1 |\n| 2 | Double 11 v A | +1 |"
    assert plays(read(table, "c.md")) == ["12 v 4: hit below -1", "11 v A: double from +1"]
    with pytest.raises(InputError, match="line 2"):
        read(f"Hand,Move,Index\n{cell},stand,-1")


def test_the_ramps_of_the_inputs(load):
    agent, notes = load("ramp-labels.toml")
    assert (ramp(agent), notes) == ([10, 10, 10, 30, 60, 60, 60], [])
    agent, notes = load("ramp.csv")
    assert (ramp(agent), notes) == ([10, 10, 10, 40, 40, 60, 60], [])
    assert [step.spots for step in agent.strategy.bets] == [1, 1, 2]
    agent, notes = load("plain-toml.toml")
    assert (ramp(agent), agent.rules, notes) == ([10] * 3 + [40] * 4, Rules.of("2D H17"), [])


@pytest.mark.parametrize(
    ("kind", "titles"),
    [
        (
            "hard",
            "Hard|HARD TOTALS|Hard totals (no pairs)|Hands without an ace|Hard and soft hands",
        ),
        ("hard", "Hard totals, late surrender|No usable ace|Hard totals with surrender"),
        (
            "soft",
            "Soft totals (H17)|Table 2: soft hands|2. Soft|soft_totals|SoftTotals|With an ace",
        ),
        ("soft", "Soft totals, dealer hits soft 17|Soft strategy|Soft doubling|Soft (Ds = double)"),
        ("soft", "Soft 13-21|Aces|Soft hands - 6 decks, no surrender|What to do with soft hands"),
        ("pair", "Pairs|Pair splitting (DAS)|Splits, no DAS|When to split|Pairs (Y = split)"),
        ("pair", "Pairs (double after split allowed)|Pairs - resplit aces|Splitting pairs H17"),
        (
            "surrender",
            "Surrender|Late surrender (H17)|Surrender: hard totals|Fab 4",
        ),
        (None, "No surrender|My chart - resplit aces|Re-split aces|Dealer stands on soft 17"),
        (None, "Double after split|Late surrender allowed|Surrender: no|Split aces once|Microsoft"),
        (
            None,
            "6 decks, H17, DAS, late surrender|Split to 4 hands",
        ),
        (
            None,
            "Hard Rock casino|Always split aces and eights|Soft 17: dealer hits|Repairs|Splits: 3",
        ),
        (
            None,
            "Pairs may be split once|No doubling on soft hands|Chart with surrender|Hit soft 17",
        ),
        (
            None,
            "N,Don't split the pair|Rh: surrender if allowed, otherwise hit|Double on hard 9-11",
        ),
    ],
)
def test_a_title_opens_a_section_only_if_it_names_one(kind, titles):
    expected = kind and (Section("hard", True) if kind == "surrender" else Section(kind))
    found = {title: section_named(title.lower()) for title in titles.split("|")}
    assert found == dict.fromkeys(found, expected)


@pytest.mark.parametrize(
    ("name", "hand"),
    [
        *((name, "A,7") for name in ["soft.csv", "BasicStrategySoft.csv", "6d-h17-soft-hands.tsv"]),
        *((name, "18") for name in ["microsoft.csv", "hit_soft_17.csv", "no_surrender.csv"]),
        ("hard_and_soft.csv", "18"),
    ],
)
def test_a_files_name_tells_its_section_unless_its_lines_do(name, hand):
    assert list(rows(read(f"18,{TWELVE}", name))) == [hand]
    assert list(rows(read(f"18,{TWELVE}\nPairs\n9,{TWELVE}", name))) == ["18", "9,9"]


def test_a_chart_may_be_a_list_of_files():
    files = {"hard": f"12,{TWELVE}", "soft": f"18,{TWELVE}", "splits": "8" + ",Y" * 10}
    files["surrender"] = HEADING + "16,N,N,N,N,N,N,N,Y,Y,Y"
    files["indexes"] = "hand,up,index,action\n12,2,3,S"
    text = f"chart = {[f'{stem}.csv' for stem in files]}"
    file = read(text, "s.toml", **files)
    assert list(rows(file)) == ["12", "16", "A,7", "6,6", "8,8"]
    assert (rows(file)["16"], plays(file)) == (
        "- - - - - - - r r r",
        ["12 v 2: stand from +3"],
    )
    with pytest.raises(InputError, match=r"soft.csv: line 2: two rows give A,7 different"):
        read(text, "s.toml", **files | {"soft": f"18,{TWELVE}\n18" + ",S" * 10})


@pytest.mark.parametrize(
    "text",
    [
        f"Player,Two,Three,Four,Five,Six,Seven,Eight,Nine,Ten,Ace\n12,{TWELVE}",
        f",ace,two,three,four,five,six,seven,eight,nine,ten,jack,queen,king\n12,H,{TWELVE},H,H",
        f"x,2,3,4,5,6,7,8,9,10/J/Q/K,A (11)\n12,{TWELVE}",
        f'total,1,2,3,4,5,6,7,8,9,"10,J,Q,K",11\n12,H,{TWELVE}',
        f"#,{','.join(f'dealer_{up}' for up in 'A23456789T')}\n12,H,{TWELVE[:-2]}",
        f"hand,{','.join(f'{up}.0' for up in range(2, 12))}\n12.0,{TWELVE}",
        f"Hand,2,3,4,5,6,7,8,9,10,A,Notes\n12,{TWELVE},never split tens",
        f"Soft\nTotal,2,3,4,5,6,7,8,9,10,A,Soft?\n12,{TWELVE},FALSE",
        f"Pairs\ntotal,soft,2,3,4,5,6,7,8,9,10,A\n12,0,{TWELVE}",
        f"Soft totals\n12,{TWELVE},hard",
        f"Soft\nHard totals,12,{TWELVE}",
        f"Soft\n12,hard,{TWELVE}",
        f"Soft\nH,12,{TWELVE}",
        f"0,{'H,' * 10}\n12,{TWELVE}\n21,{'-,' * 10}\n22,{'S,' * 10}\n23,{'S,' * 10}",
        f"12,{TWELVE}\nBJ,{'S,' * 10}\n22+,{'S,' * 10}\nsoft 2-11,{'H,' * 10}",
        "## Hard\n| **Hand** | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 | T | A |\n|:--|--|\n|**12**|"
        + TWELVE.replace(",", "|"),
        "12: " + TWELVE.replace(",", " "),
        f'"12,{TWELVE}";;;',
        f"H - Hit S - Stand D - Double P - Split R - Surrender\n12,{TWELVE}\nH,Hit,S,Stand",
        f"4-8 decks\n3:2\nBlackjack\nInsurance pays 2 to 1\nPlayer v Dealer\n12,{TWELVE}",
        f"Dealer{',Dealer' * 10}\n12,{TWELVE}\n# 16 v 10: stand from 0",
        f"1, 2, 4, 6, 8 decks\nInsurance 2:1\nT = 10, J, Q, K\n12,{TWELVE}",
        f"Hand,{','.join(f'Dealer shows {up}' for up in 'A23456789T')}\n12,H,{TWELVE[:-2]}",
        f",{HEADING}0,12,{TWELVE} # as pandas writes it",
        f"Split: up to 4 hands\nDecks,6\nDAS,Yes\n12,{TWELVE}",
        f"Late surrender\n12,{TWELVE}",
        f"TC,Bet{',' * 9}\n0,10{',' * 9}\n{HEADING[4:]}12,{TWELVE}",
    ],
)
def test_one_row_in_many_layouts(text):
    file = read(text)
    assert (rows(file), plays(file)) == ({"12": "h s s s s h h h h h"}, [])


@pytest.mark.parametrize(
    "text",
    [
        "Player Total,Dealer Upcard,Is Soft,Action\n12,3,no,Stand\n18,Ace,yes,Stand",
        "move;dealer_card;hand_type;player_sum;ev\nS;3;H;12;-0,25\nS;11;S;18;-0,1",
        "hand,dealer,action\n12,3,S\nA,7,A,S",
        "PlayerTotal,DealerCard,HandType,Action\n12,3,Hard,Stand\n18,A,Soft,Stand",
        "sum,dealer,UsableAce,action\n12,3,False,Action.STAND\n18,1,True,Action.STAND",
        "hard,12,3,S\nsoft,18,A,S",
        "12\t3\tstand\nA7\tA\tstand",
        "kind total dealer move\nhard 12 3 S\nsoft 18 A S",
        "Hard\nplayer,dealer,play\n12,3,S\nSoft\n18,1,S",
    ],
)
def test_one_cell_on_each_line(text):
    assert rows(read(text)) == {"12": ". s . . . . . . . .", "A,7": ". . . . . . . . . s"}


@pytest.mark.parametrize(
    ("code", "spellings"),
    [
        ("r", "Sr|SR|Su|SUR|Surr|U|surrender"),
        ("rh", "Rh|Sr/H|SrH|H/R|Sur/Hit|surrender or hit|SURRENDER_OR_HIT"),
        (
            "ds",
            "Ds|D/S|S/D|Dbl/Std|Double else stand|DoubleOrStand|Double if allowed, otherwise stand",
        ),
        ("d", "DD|Db|Dbl|Double down|double-down"),
        ("p", "SP|Spl|Y|TRUE|Split"),
        ("rp", "Rp|P/R|Sur/Sp"),
    ],
)
def test_the_spellings_of_a_move(code, spellings):
    for spelling in spellings.split("|"):
        assert rows(read("8,8" + f";{spelling}" * 10)) == {"8,8": " ".join([code] * 10)}, spelling


@pytest.mark.parametrize(
    ("hands", "labels"),
    [
        ("A,7", "A:7|A_7|7-A|Ace Seven|ace and 7|(A, 7)|['A', '7']|18s|18 (soft)|Soft-18"),
        ("8,8", "8:8|88|eights|P8|pair of 8s|Pair 8|8 & 8"),
        ("A,A", "AA|1,1|11-11|aces|Ace-Ace"),
        ("16", "H16|hard_16|16h|16 hard"),
        ("4 5 6", "2-6|0 to 6|6 or less|< 7"),
        ("20 21", "20-22|20 through 30|20+"),
        ("A,8 A,9 A,10", "A,8-10|A8-A10|soft 19+"),
        ("A,A 8,8", "A,A 8,8|aces and eights"),
    ],
)
def test_the_spellings_of_a_hand(hands, labels):
    for label in labels.split("|"):
        assert " ".join(map(hand_text, hand_rows(label.lower()) or ())) == hands, label


@pytest.mark.parametrize(
    ("text", "hands"),
    [
        (f"Soft\n2,{TWELVE}\n7,{TWELVE}", "A,2 A,7"),
        (f"Pairs\n8{',H' * 10}\n16{',Y' * 10}\n22{',Y' * 10}", "A,A 4,4 8,8"),
        (f"{HEADING}19+,Stand\nAlways split aces", "19 20 21"),
        (f"8-Aug,{TWELVE}\n5/6/2026,{TWELVE}\n2026-09-10,{TWELVE}", "5 6 9 10 8,8"),
    ],
)
def test_a_label_is_read_in_its_setting(text, hands):
    chart = read(text).strategy.chart
    assert " ".join(dict.fromkeys(hand_text(cell.row) for cell in chart if cell.moves)) == hands


def test_blank_cells_of_surrenders_follow_the_headings_columns():
    file = read("Surrender,,2,3,4,5,6,7,8,9,10,A\n15,,,,,,,,,,SUR,")
    assert rows(file) == {"15": "- - - - - - - - r -"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("13,1,1,1,1,1,0,0,0,0,0", "'1' for 13 v 2 is not a move"),
        ("13,S,S,S,S,S,X,X,X,X,X", "'x' for 13 v 7"),
        ("13,S,S,S,S,S,H,H,H,H,H¹", "for 13 v A is not a move"),
        (f"25,{TWELVE}", "'25' is not a hand"),
        (f"113,{TWELVE}", "'113' is not a hand"),
        (f"13,{TWELVE},H", "'h' is in no column"),
        (f"13,{TWELVE},,A2,{TWELVE}", "'a2' is in no column"),
        (f"13,{TWELVE},stand at +2", "is in no column"),
        ("15,S,S,S,S,H,H,H,4+,H", "has 9 of its 10 moves"),
        ("13 S S S", "not a row"),
        ("8,8,P,P,P,P,P,P,P,P,P", "'8' for 8 v 2"),
        ("13: stand on 2-6, else hit", "not a row"),
        (f"{HEADING[:-1]},,{HEADING}", "each dealer's card once"),
        ("16 v 10: stnd at 0", "write a play as"),
        ("16 v 10", "needs a move"),
        ("16 v 10,4,stand", "may end in a card or a count"),
        ("12 v 3: stand - 2", "write a play as"),
        ("16 v 10: stand if RC >= 0", 'set true_count = "running"'),
        ("Split tens at +5", "not a row or a play"),
        ("16-10 stand 0+", "not a row or a play"),
        ("TC 2: bet $30", "not a row or a play"),
        ("10,10 v 5: don't split below 5", "write a play as"),
        ("Insurance below 3", "from a count up"),
        ("10,10,4,double", "has 3 of its 10 moves"),
        ("2 = 60", "not a row or a play"),
        ("count,hilow", "did you mean 'hi-lo'"),
        ("A7,S,D,D,D,D,S,S,H,H,1+", "needs its move"),
        ("hand,dealer,H17 index,S17 index", "another column holds"),
    ],
)
def test_a_line_of_data_never_passes_for_a_title(line, message):
    with pytest.raises(InputError, match=f"^c.csv: line 3: .*({message})"):
        read(f"{HEADING}12,{TWELVE}\n{line}")


def test_a_table_of_surrenders_needs_its_blank_cells_or_a_heading_of_its_own():
    assert rows(read("Surrender\nHand,9,10,A\n15,,R,")) == {"15": ". . . . . . . - r -"}
    assert plays(read("Surrender\n15 v 10: 0")) == ["15 v 10: surrender from 0"]
    for row in ("16 SUR SUR SUR", "15 SUR"):
        with pytest.raises(InputError, match=r"line 3: .*(of its 10 moves|not a row)"):
            read(f"Surrender\n2 3 4 5 6 7 8 9 10 A\n{row}")


def test_tens_and_face_cards_must_agree():
    with pytest.raises(InputError, match="line 2: two columns give hard 12 different moves"):
        read(f"Hand,2,3,4,5,6,7,8,9,10,J,Q,K,A\n12,{TWELVE},S,H,H")


@pytest.mark.parametrize(
    ("play", "spellings"),
    [
        (
            "12 v 3: stand from +2",
            "12 v 3: stand at +2|12 versus 3 stand 2|12v3: S >= 2|12 v 3 - stand @ 2",
        ),
        ("12 v 3: stand from +2", "Stand 12 against a 3 at TC 2 or greater|12 v 3: stand (TC > 1)"),
        (
            "12 v 3: stand from +2",
            "12 vs dealer 3, at +2: stand|12 v 3: stand if TC>=2, else hit",
        ),
        ("12 v 3: stand from +2", "12 v 3: stand above 1|12 v 3: +2 stand|12 v 3: stand, TC +2"),
        ("13 v 2: hit below -1", "13 v 2: hit at -2 or lower|13 v 2: hit <= -2|13 v 2: hit at -2-"),
        (
            "13 v 2: hit below -1",
            "13 v 2: hit if the count is less than −1|13 v 2: hit from -2 and down",
        ),
        ("12 v 4: hit below 0", "12 v 4: hit if negative|12 v 4: hit at a negative count"),
        ("9 v 2: double from +1 below +4", "9 v 2: double from 1 to 3|9 v 2: dd if tc > 0 and < 4"),
        ("10,10 v 5: split from +5", "Split tens vs five at +5|T,T v 5: P 5+"),
        (
            "insure 3",
            "insurance at +3|Insurance: 3+|Take insurance if TC > 2|insurance v A: take at 3",
        ),
    ],
)
def test_the_spellings_of_a_play(play, spellings):
    for spelling in spellings.split("|"):
        for file in (read(spelling), read(f'plays = ["{spelling}"]', "s.toml")):
            assert plays(file) == [play], spelling


@pytest.mark.parametrize("value", ['"3+"', '">= 3"', '"at +3"', '"TC 3 or more"', "3.0", "3+"])
def test_the_spellings_of_insure(value):
    assert plays(read(f"insure = {value}", "s.toml")) == ["insure 3"]


@pytest.mark.parametrize(
    ("settings", "index"),
    [("", "+1"), ('true_count = "exact"', "+0.001"), ('count = "red-7"', "+0.5")],
)
def test_above_means_from_the_next_count_that_can_come_up(settings, index):
    file = read(f'{settings}\nplays = ["16 v 10: stand above 0"]', "s.toml")
    assert plays(file) == [f"16 v 10: stand from {index}"]


@pytest.mark.parametrize(
    ("text", "play"),
    [
        ("13 v 2: hit at -2", "13 v 2: hit below -1"),
        ("hand,dealer,index,move\n13,2,-1,hit", "13 v 2: hit below -1"),
        ("Rank,Play,Index\n2,16 vs 10,0", "16 v 10: stand from 0"),
        ("10,10 v 5: +5", "10,10 v 5: split from +5"),
        ("A,8 v 6: stand -1", "A,8 v 6: stand below -1"),
    ],
)
def test_a_play_may_leave_out_its_direction_or_its_move(text, play):
    assert plays(read(text)) == [play]


@pytest.mark.parametrize(
    "text",
    [
        "Play,Index,Action\nInsurance,+3,Take\nA8 v 5,+1,Double",
        "#,Player hand,Dealer card,Basic strategy,True count,Deviation\n"
        "1,Insurance,A,No,3+,Yes\n2,A,8,5,Stand,1+,Double",
        "hand,dealer,min_tc,move\nAny,A,3,Insurance\nA8,5,1,D",
        "Rank,Play,Index\n#1,Insurance,3\n#N/A,A8 v 5,1",
        "#1 Insurance: 3+\n#2 A8 vs 5: 1+",
        "Soft totals\n19 v 5 - Double - 1\nINSURANCE OR EVEN MONEY: TAKE AT 3+",
        "type;total;up;op;tc;play\n;insurance;;>;2;insure\nsoft;19;5;>=;1;Ds",
    ],
)
def test_tables_of_indexes(text):
    assert plays(read(text)) == ["A,8 v 5: double from +1", "insure 3"]


@pytest.mark.parametrize(
    ("first", "second", "is_refused"),
    [
        ("9 v 3: double from 0", "9 v 3: hit below 2", True),
        ("8,8 v 10: split from 0", "8,8 v 10: stand from 8", True),
        ("11 v A: double from 1", "11 v A: surrender from 1", False),
        ("A,6 v 3: double from -6", "A,6 v 3: stand from 19", False),  # as a plan may have them
        ("9 v 3: double from 0", "9 v 3: hit below 0", False),
        ("15 v 10: surrender from 0", "15 v 10: stand from 4", False),
    ],
)
def test_plays_that_contradict_are_refused(first, second, is_refused):
    if is_refused:
        with pytest.raises(InputError, match=r"line 2: .* contradicts"):
            read(f"{first}\n{second}")
    else:
        assert len(plays(read(f"{first}\n{second}"))) == 2


@pytest.mark.parametrize(
    ("lines", "refusal"),
    [
        ('"< 2" = 10|"TC +2" = 30|">= 3" = 60', None),
        ("<= 1 = 10|tc2 = 30|> 2 = 60", None),
        ('"1 or less" = 10|"true count 2" = 30|"3 and up" = 60', None),
        ('"-5 to 1" = 10|"2-2" = 30|"3–4" = 60', None),
        ('"up to 1" = 10|"up to 2" = 30|"over 2" = 60', None),
        ("default = 10|3 = 60|2 = 30", None),
        ('"<= 0" = 10|2 = 30|3 = 60', "line 3: '<= 0' and '2' leave .1 out"),
        ('0 = 10|"2-3" = 30|"3-4" = 60', "line 4: '2-3' and '3-4' give one count two bets"),
    ],
)
def test_the_spellings_of_a_ramp(lines, refusal):
    text = "[bets]\n" + lines.replace("|", "\n")
    if refusal:
        with pytest.raises(InputError, match=refusal):
            read(text, "s.toml")
    else:
        assert ramp(read(text, "s.toml")) == [10, 10, 10, 30, 60, 60, 60]


@pytest.mark.parametrize("text", ["bets = 1.000", "[bets]\n2 = 2.500", "bets = { 0 = 25.000 }"])
def test_a_bet_that_may_be_in_thousands_is_refused(text):
    with pytest.raises(InputError, match="is ambiguous: write thousands"):
        read(text, "s.toml")


def test_a_text_file_may_be_a_chart_a_strategy_or_weights(tmp_path):
    (tmp_path / "chart.txt").write_text(f"12,{TWELVE}")
    (tmp_path / "mine.toml.txt").write_text("insure = 3\n[bets]\n0 = 10")
    (tmp_path / "weights.txt").write_bytes(agents.load("ppo").path.read_bytes())
    (tmp_path / "chart.xlsx").write_bytes(b"PK\3\4" + bytes(99))
    with pytest.warns(UserWarning, match="fills in"):
        assert agents.load(tmp_path / "chart.txt").advise("10 2", 3).action == "stand"
    assert agents.load(tmp_path / "mine.toml.txt").bets == (10,)
    assert isinstance(agents.load(tmp_path / "weights.txt"), agents.TrainedAgent)
    with pytest.raises(InputError, match="not a whole"):
        agents.load(tmp_path / "chart.xlsx")


def test_a_chart_for_another_usual_table_gets_no_note(bjenv, tmp_path):
    bjenv("chart", "basic", "--rules", "1D H17 NDAS", "--out", tmp_path / "c.csv")
    with warnings.catch_warnings(action="error"):
        assert agents.load(tmp_path / "c.csv", "8D LS").advise("A 7", 2).action == "stand"


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("hi-lo", (0.97, 0.76)),
        ("ko", (0.98, 0.78)),
        ("zen", (0.96, 0.85)),
        ("hi-opt-ii", (0.91, 0.91)),
    ],
)
def test_correlations_match_blackjack_apprenticeships_table(bjenv, tmp_path, name, published):
    (tmp_path / "s.toml").write_text(f'count = "{name}"\ninsure = 3')
    expected = "Betting correlation {:.2f}, insurance correlation {:.2f}.".format(*published)
    assert expected in bjenv("chart", tmp_path / "s.toml")
    assert expected in bjenv("chart", "--count", name)


@pytest.mark.parametrize("system", COUNTING_SYSTEMS.values(), ids=str)
def test_tags_from_two_to_ace_are_refused_unless_they_are_given_by_card(system):
    assert CountingSystem.of(system.tags).tags == system.tags
    tags = (*system.tags[1:], system.tags[0])
    with pytest.raises(InputError, match="read ace first"):
        CountingSystem.of(tags)
    written = counting_settings(CountingMethod(CountingSystem("custom", tags)))["count"]
    assert read(f'count,"{written}"\ninsure,3').strategy.counting.system.tags == tags


@pytest.mark.parametrize(
    ("lines", "by_total"),
    [
        ("", ""),
        ("4,4", "5,5 10,10"),
        ("A,A", "5,5 8,8 10,10"),
        ("5-20|A2-A9", "3,3 4,4 5,5 6,6 7,7 8,8 9,9 10,10"),
    ],
)
def test_a_pair_with_no_row_may_play_by_its_total(lines, by_total):
    labels = ["10", "16", "20", *filter(None, lines.split("|"))]
    chart = rows(read(HEADING + "\n".join(f'"{label}"' + ",S" * 10 for label in labels)))
    assert " ".join(hand for hand, moves in chart.items() if "-" in moves) == by_total


def test_the_note_names_every_gap():
    (note,) = strategy_notes(read("5-20,2-9,H\n20,10-A,S"), Rules())
    assert "leaves out: 5 to 19 v 10, A; A,2 to A,9; A,A to 10,10" in note


def test_a_hand_that_says_no_to_surrender_is_not_surrendered(tmp_path):
    (tmp_path / "c.csv").write_text("Surrender\nHand,9,10,A\n16,N,Y,N")
    with pytest.warns(UserWarning, match="fills in"):
        agent = agents.load(tmp_path / "c.csv", "LS")
    assert [agent.advise("10 6", up).action for up in "9TA"] == ["hit", "surrender", "hit"]


@pytest.mark.parametrize(
    ("code", "cell", "keys"),
    [
        (
            "dh",
            "D",
            "D = double, otherwise hit|D: Double (hit if not allowed)|D,Double or else hit",
        ),
        ("dh", "D", "Key: H=Hit; S=Stand; D=Double, else hit|- **D** - double if you can, or hit"),
        ("dh", "D", "H - Hit S - Stand D - Double, else hit|D = double; if you can't double, hit"),
        (
            "ds",
            "D",
            "D = Stand if doubling is not allowed, otherwise double|D means double or stand",
        ),
        ("ds", "Ds", "Ds = double|T = 10, J, Q, K|Appendix Ds: split rules"),
        ("ph?", "P*", "P* = split if double after split is allowed, otherwise hit"),
        ("ph", "Ph", "Ph = split, otherwise hit"),
        ("p?", "/", "/ = split only with DAS"),
        ("r", "S", "S = Surrender|\x1b[32mS = Surrender\x1b[0m"),
        ("-", "Z", "Z = don't split|Z: do not split"),
        ("s", "0", "0 = stand, 1 = hit"),
    ],
)
def test_a_key_defines_its_code(code, cell, keys):
    row = f'{HEADING}"4,4"' + f",{cell}" * 10
    for key in keys.split("|"):
        for text in (f"{row}\n{key}", f"{key}\n{row}", f'{row},,"{key}"'):
            assert rows(read(text)) == {"4,4": " ".join([code] * 10)}, text


@pytest.mark.parametrize(
    "lines",
    [
        "D = double, else hit\nD = double, else stand",
        "D = double if the count is +1 or more, otherwise hit",
        '"4,4"' + ",Ph" * 10 + "\nPh = split if you can double afterwards, otherwise hit",
        "hand,dealer,move\n12,3,Stand (hit with 1 deck)",
        "count,zen\nCount: KO",
        "insure,2\nInsurance: +3",
        "hand,dealer,decks,move\n12,3,6,S",
        "Dealer;13;x7;20\nAce;H;S;D",
        "hand dealer move\nq9 2 H",
        "Surrender\n16,,,,,,,,S,S,S",
        "Running count,Bet\n3,10\n6,40",
        "TC,Total bet,Bet,Spots\n0,20,10,2",
    ],
)
def test_what_could_be_read_in_two_ways_is_refused(lines):
    with pytest.raises(InputError, match=r"^c.csv: line \d: "):
        read(f"{HEADING}11{',D' * 10}\n{lines}")
