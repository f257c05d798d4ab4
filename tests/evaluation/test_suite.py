"""From hand-written tables to the page, for data that lacks one thing or another."""

import os
import re
import shutil
import subprocess

import pytest

from medcon.config.load import load_settings
from medcon.evaluation.audit import audit
from medcon.evaluation.contenders import contenders
from medcon.evaluation.scorecard import Scorecard
from medcon.evaluation.suite import evaluate, gather_knowledge
from medcon.report.findings import Findings
from medcon.report.page import render, sections_of

HOSTILE = "</script><b>x"


def report(hospital, noise, name="word2vec"):
    settings = load_settings(None, ["evaluate.tsne_iterations=50", "evaluate.resamples=100"])
    corpus, (trajectories, visits) = hospital.corpus(), hospital.tables()
    models, knowledge = {name: noise(corpus)}, gather_knowledge(corpus, {}, {})
    results = evaluate(corpus, contenders(models, corpus, 0), knowledge, settings)
    findings = Findings(
        card=Scorecard(results.scores),
        results=results,
        corpus=corpus,
        knowledge=knowledge,
        checks=audit(trajectories, visits, corpus, models, 0),
        models=models,
        visits=visits,
        descriptions=[HOSTILE] * len(corpus.tokens),
        build={"accounts": {}, "coverage": {}},
        is_synthetic=False,
        diseases=None,
    )
    return render(findings, sections_of(findings))


def test_a_page_with_every_figure_refers_to_nothing_outside_itself(ward, noise):
    page = report(ward, noise)
    assert all(f"Figure {number})" in page for number in (4, 6, 7, 8, 9))
    assert all(re.match(r"data:|#", url) for url in re.findall(r'(?:src|href)="(.*?)"', page))
    assert "Long stay, at 24 h; Long stay, at 48 h: no stay in the data records" in page
    assert HOSTILE not in page


@pytest.mark.parametrize("name", ["glove", "ppmi"])
def test_bare_codes_without_times_outcomes_or_test_patients(hospital, noise, name):
    hospital.admit("a", "train", None, None, [(f"c{n}", None, None) for n in range(15)])
    page = report(hospital, noise, name)
    assert "no stay in the data records this outcome" in page
    assert "no test stay holds a DIA token" in page
    assert "does not apply: no times" in page
    assert "Other codes" in page


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_code_map_finds_a_code_and_keeps_its_title_as_text(ward, noise, tmp_path):
    typing = "const box = document.getElementById('search'); box.value = 'i25.1'; box.oninput();"
    page = tmp_path / "report.html"
    page.write_text(report(ward, noise).replace("</body>", f"<script>{typing}</script></body>"))
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync", "dump-dom"]
    flags += ["disable-background-networking", "disable-component-update"]
    flags += [f"user-data-dir={tmp_path / 'profile'}"] + ["no-sandbox"] * (os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags), page.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    details = re.search(r'<div id="details".*', shown)[0]
    assert "<h3>DIA_I251</h3><p>&lt;/script&gt;&lt;b&gt;x</p>" in details
    assert details.count("<button>") == 8
