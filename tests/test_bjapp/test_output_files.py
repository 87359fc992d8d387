"""A command replaces only an earlier output of its own kind."""

import lzma
import shutil

import pytest
from support import RELEASED

LAST_RELEASE = RELEASED.parent / "e0716ec"
PLAN = ["plan", "--plays", 0, "--out"]
CHART = ["chart", "basic", "--out"]
STATS = ["stats", "--out"]
REPORT = ["evaluate", "basic", "--rounds", 2000, "--regret-shoes", 0, "--report"]
OUTPUTS = [
    (PLAN, ".toml"),
    (CHART, ".csv"),
    (CHART, ".png"),
    (CHART, ".pdf"),
    (STATS, ".csv"),
    (STATS, ".json"),
    (REPORT, ".html"),
]
OTHER_FILES = {
    "rules": b"decks = 2\n",
    "a page": b"<!doctype html><title>Holidays</title>",
    "a letter": b"%PDF-1.4\n/Creator (Writer)",
    "weights": (LAST_RELEASE / "ppo.safetensors").read_bytes(),
    "saved play": lzma.decompress((LAST_RELEASE / "play.sqlite3.xz").read_bytes()),
}


@pytest.mark.parametrize(("command", "suffix"), OUTPUTS)
def test_a_file_of_another_kind_is_kept_even_behind_a_link(bjenv, tmp_path, command, suffix):
    file, link = tmp_path / f"file{suffix}", tmp_path / f"link{suffix}"
    link.symlink_to(file)
    for content in OTHER_FILES.values():
        file.write_bytes(content)
        for name in (file, link):
            assert "cannot replace" in bjenv(*command, name, status=2)
        assert file.read_bytes() == content


@pytest.mark.parametrize(("command", "suffix"), OUTPUTS)
def test_a_command_replaces_its_own_output_and_no_other_does(bjenv, tmp_path, command, suffix):
    file = tmp_path / f"out{suffix}"
    if command is PLAN:  # planning is slow
        shutil.copy(LAST_RELEASE / "plan.toml", file)
    else:
        file.touch()
        bjenv(*command, file)
    with file.open("ab") as earlier:
        earlier.write(b"the earlier one")
    for other, other_suffix in OUTPUTS:
        if other is not command and other_suffix == suffix:
            assert "cannot replace" in bjenv(*other, file, status=2)
    bjenv(*command, file)
    assert b"the earlier one" not in file.read_bytes()


def test_a_command_does_not_replace_its_input(bjenv, tmp_path):
    chart, plan = (
        shutil.copy(LAST_RELEASE / name, tmp_path) for name in ("chart.csv", "plan.toml")
    )
    (tmp_path / "link.csv").symlink_to(chart)
    for out in (chart, tmp_path / "link.csv"):
        assert "cannot replace" in bjenv("chart", chart, "--out", out, status=2)
    assert str(plan) in bjenv("plan", "--rules", plan, "--out", plan, status=2)
