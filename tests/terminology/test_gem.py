import sys
import zipfile

import pytest

from medcon.errors import MedconError
from medcon.storage import locate
from medcon.terminology import gem

ALTERNATIVES = [("1", target, "10000") for target in ("A012", "A011", "C00")]
COMBINATION = [("2", "X001", "10111"), ("2", "X002", "10111"), ("2", "Y00", "10112")]


def test_the_commonest_target_wins_and_else_what_the_equals_share():
    assert gem.choose_targets(ALTERNATIVES, {"A012": 2, "C00": 3}) == {"1": ("C00",)}
    assert gem.choose_targets(ALTERNATIVES, {"A012": 2, "A011": 2}) == {"1": ("A01",)}
    assert gem.choose_targets(ALTERNATIVES, {}) == {}


def test_a_combination_gives_one_code_from_each_list():
    entries = [*COMBINATION, ("2", "Z00", "10000")]
    assert gem.choose_targets(entries, {"X002": 5, "Y00": 4, "Z00": 3}) == {"2": ("X002", "Y00")}
    assert gem.choose_targets(entries, {"X002": 5, "Y00": 2, "Z00": 3}) == {"2": ("Z00",)}
    assert gem.choose_targets(entries, {}) == {}
    assert gem.choose_targets(COMBINATION, {}) == {"2": ("X00", "Y00")}


def test_without_evidence_a_code_says_only_what_every_alternative_says(shared):
    for entries in (gem.diagnosis_gem(), gem.procedure_gem(shared / "terminology/gem_i9pcs.txt")):
        chosen = gem.choose_targets(entries, {})
        alternatives = [(code, it) for code, it, flags in entries if flags[1:3] == "00"]
        checked = [it.startswith(chosen[code]) for code, it in alternatives if code in chosen]
        assert len(checked) > 10_000 and all(checked)


def test_the_diagnosis_gem():
    targets = gem.choose_targets(gem.diagnosis_gem(), {})
    assert (targets["4019"], targets["0010"]) == (("I10",), ("A000",))
    assert "V6441" not in targets  # NoDx


def test_a_stored_map_reads_back(tmp_path):
    code_map = {"0744": ("0GBF0ZZ",), "744": ("B", "A")}
    (tmp_path / "map.csv").write_bytes(gem.format_code_map(code_map))
    assert gem.read_code_map(locate(tmp_path / "map.csv")) == code_map


def test_installing_the_procedure_gem_from_a_zip(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    with zipfile.ZipFile(tmp_path / "gems.zip", "w") as archive:
        archive.writestr("gem_pcsi9.txt", "6A750Z4 0001  10000\r\n")
        archive.writestr("gem_i9pcs.txt", "0001  6A750Z4 10000\r\n0016  NoPCS   11000\r\n")
    assert gem.installed_procedure_gem() is None
    gem.install_procedure_gem(tmp_path / "gems.zip")
    entries = gem.procedure_gem(gem.installed_procedure_gem())
    assert gem.choose_targets(entries, {}) == {"0001": ("6A750Z4",)}


@pytest.mark.parametrize(
    "text", ["0010  A000    00000\n", "<html>", "", "0001 6A750Z4 10000\n0002 6A"]
)
def test_another_file_is_not_taken_for_the_procedure_gem(tmp_path, text):
    (tmp_path / "gem.txt").write_text(text)
    with pytest.raises(MedconError, match="is not CMS's procedure GEM"):
        gem.procedure_gem(tmp_path / "gem.txt")
