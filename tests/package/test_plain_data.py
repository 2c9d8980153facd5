"""Configs and results as JSON, in a notebook, and under type checkers and editors."""

import json
import math
import re
import textwrap
import uuid
from datetime import UTC, timedelta, timezone
from zoneinfo import ZoneInfo

import dwindle
import jedi
import mypy.api
import pandas as pd
import polars as pl
import pytest
from dwindle import (
    ConfidenceConfig,
    DecayConfig,
    DiscountConfig,
    FormatError,
    Schema,
    Tilt,
    WeightedSum,
    rank,
)
from support import FORMATS
from support.tables import NOW, ago

SAVED = [
    DecayConfig(math.inf, curve="power", domain_half_lives={"law": math.inf, "chat": 7}),
    DiscountConfig(60, prune_below=0.05),
    ConfidenceConfig(30, confirmation_cap=2),
    Tilt(0.5),
    WeightedSum(1, 2, 3),
    Schema(root="payload", id=False, tz="Europe/Paris", unit="ms"),
]
ZONES = [UTC, ZoneInfo("Asia/Tokyo"), timezone(timedelta(hours=-3.5))]


@pytest.mark.parametrize(
    "config",
    [
        *SAVED,
        Schema(id="inf"),
        Schema(time_format="%d/%m/%Y", vector="embedding", content=False),
        *(Schema(tz=zone) for zone in ZONES),
    ],
    ids=repr,
)
def test_a_config_goes_through_strict_json(config):
    kind, saved = type(config), json.loads(json.dumps(config.to_dict(), allow_nan=False))
    assert (kind.from_dict(saved), saved["format_version"], kind.from_dict({})) == (
        config,
        1,
        kind(),
    )
    for damage in (
        {"half_life": 1},
        {"format_version": 2},
        {"kind": "other"},
        {list(saved)[-1]: [1]},
    ):
        with pytest.raises(FormatError):
            kind.from_dict(saved | damage)


@pytest.mark.parametrize("config", SAVED, ids=repr)
def test_version_1_opens(config):
    saved = json.loads((FORMATS / "configs_v1.json").read_text())[type(config).__name__]
    assert type(config).from_dict(saved) == config


def test_a_ranking_as_lists():
    rows = [
        {"id": uuid.UUID(int=1), "created_at": ago(90), "pinned": True, "t": 1},
        {"id": uuid.UUID(int=2), "created_at": ago(90), "t": 1},
    ]
    lists = rank(rows, now=NOW, per="t", explain=True).to_dict()
    assert json.loads(json.dumps(lists, allow_nan=False)) == lists
    assert (lists["position"], lists["per"], lists["score"], lists["half_life_days"]) == (
        [0, 1],
        [1, 1],
        [1, 0.5],
        [None, 90],
    )
    assert pd.DataFrame(lists).shape == pl.DataFrame(lists).shape == (2, 10)
    assert list(rank([{"created_at": NOW}]).to_dict()) == ["position", "score"]


def test_a_notebook_shows_ids_as_text():
    page = rank([{"id": "<script>", "created_at": NOW}])._repr_html_()
    assert "<td>&lt;script&gt;</td>" in page


@pytest.mark.parametrize("name", dwindle.__all__)
def test_an_editor_finds_the_definition(name):
    [found] = jedi.Script(
        f"import dwindle\ndwindle.{name}", environment=jedi.InterpreterEnvironment()
    ).goto(2, 9, follow_imports=True)
    assert re.match(rf"(class|def|async def) {name}\b|{name}: Final\b", found.get_line_code())


def test_results_need_no_casts_under_strict_mypy(tmp_path):
    program = """
        import dwindle
        rows = [{"id": "a", "created_at": "2026-01-01"}]
        best = dwindle.rank(rows, explain=True, per="id")
        print(best.ids[0], best.details["factor"], [rows[hit.position] for hit in best])
        found = dwindle.search(lambda n: rows[:n], relevance="score")
        print(found.exact, found.candidates[found.indices[0]])
        best.scores = "wrong"
    """
    options = ["--strict", "--follow-imports=silent", f"--cache-dir={tmp_path}", "--config-file="]
    report, *_ = mypy.api.run([*options, "-c", textwrap.dedent(program)])
    assert re.findall(r":(\d+): error", report) == ["8"], report
