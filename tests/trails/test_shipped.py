import json
import re
import time
from pathlib import Path

import messor
import pytest
from messor import state
from messor.bench.trails.breakage import load
from messor.trails import local
from messor.trails.compose import compose

GO_SUM = "cmd/api.go:9:2: missing go.sum entry for module providing package {} (imported by shop); to add:"
ESM = "Error [ERR_REQUIRE_ESM]: require() of ES Module /w/node_modules/{}/source/index.js from /w/a.js not supported."
ELSEWHERE = {
    "class-version": 'Exception in thread "main" java.lang.UnsupportedClassVersionError: com/shop/Api has been compiled by a more recent version of the Java Runtime (class file version 61.0)',
    "custom-ca": "curl: (60) SSL certificate problem: unable to get local issuer certificate",
    "git-ownership": "fatal: detected dubious ownership in repository at '/workspace/shop'",
    "go-sum": GO_SUM.format("gopkg.in/yaml.v3"),
    "hydration-locale": "Error: Hydration failed because the server rendered text didn't match the client.",
    "libpq-scram": "psycopg2.OperationalError: SCRAM authentication requires libpq version 10 or above",
    "numpy-distutils": "ModuleNotFoundError: No module named 'distutils'",
    "pnpm-lockfile": 'ERR_PNPM_OUTDATED_LOCKFILE  Cannot install with "frozen-lockfile" because pnpm-lock.yaml is not up to date with apps/web/package.json',
    "require-esm": ESM.format("chalk"),
    "rust-borrow": "error[E0502]: cannot borrow `self.map` as immutable because it is also borrowed as mutable",
    "uv-path": "/bin/sh: 1: uv: not found",
    "webpack-openssl": "Error: error:0308010C:digital envelope routines::unsupported",
}


@pytest.mark.parametrize("name", load())
def test_a_new_users_first_search_hits(name):
    (found,) = messor.Trails().search(ELSEWHERE[name])
    assert found.fix == "\n".join(load()[name].trail.steps)
    assert found.risk == "low" and found.fix.splitlines()[-1] in found.for_model()


def test_shipped_trails_fit_nothing_else_and_name_no_machine():
    trails = messor.Trails()
    for error in (
        "bash: uvx: command not found",
        "No module named 'yaml'",
        "error[E0382]: use of moved value: `a`",
    ):
        assert trails.search(error) == []
    assert list(trails) == []
    assert not re.search(r"/tmp|/home|/root|/usr|messor-bench|://|redacted", Path(local.SHIPPED).read_text())


def test_a_fix_covers_other_packages_only_if_it_says_so_and_its_kind_allows():
    trails = messor.Trails()
    pinned = trails.publish(ESM.format("chalk"), "Pin chalk 4")
    own_file = trails.publish(
        "Error [ERR_REQUIRE_ESM]: require() of ES Module /w/b.js from /w/a.js", "Rename it"
    )
    trails.publish(trail={**compose("No module named 'yaml'", "Install PyYAML"), "tags": ["any-subject"]})
    assert [found.id for found in trails.search(ESM.format("chalk"))] == [pinned.id]
    assert {found.id for found in trails.search(ESM.format("nanoid"))}.isdisjoint({pinned.id, own_file.id})
    assert trails.search("No module named 'toml'") == []
    general = trails.publish(
        trail={**compose(GO_SUM.format("a.example/b"), "Run make deps"), "tags": ["any-subject"]}
    )
    assert [found.id for found in trails.search(GO_SUM.format("c.example/d"))] == [general.id]


def test_failures_weaken_a_shipped_trail_and_time_does_not(monkeypatch):
    trails, error = messor.Trails(), ELSEWHERE["uv-path"]
    (fresh,), later = trails.search(error), time.time() + 10 * 365 * 86_400
    monkeypatch.setattr("time.time", lambda: later)
    assert trails.search(error)[0].strength == fresh.strength > 0.1
    assert 0 < trails.report(fresh.id, False) < fresh.strength


def test_a_new_edition_replaces_the_old_one(monkeypatch, tmp_path):
    trails = messor.Trails()
    trails.report(trails.search(ELSEWHERE["uv-path"])[0].id, True)
    lines = Path(local.SHIPPED).read_text().splitlines()
    (tmp_path / "next").write_text(
        next(line for line in lines if json.loads(line)["trail"]["tags"] == ["uv-path"])
    )
    monkeypatch.setattr(local, "SHIPPED", str(tmp_path / "next"))
    state._stores.clear()
    assert messor.Trails().search(ELSEWHERE["go-sum"]) == []
    assert messor.Trails().search(ELSEWHERE["uv-path"])[0].data["outcomes"]["worked"] == 1


def test_an_imported_trail_still_amends_a_shipped_one(tmp_path):
    trails, error = messor.Trails(), ELSEWHERE["uv-path"]
    (shipped,) = trails.search(error)
    better = trails.publish(error, "Install uv with pipx", amends=shipped.id)
    (tmp_path / "export").write_bytes(b"".join(trails.export()))
    elsewhere = messor.Trails(home=str(tmp_path / "elsewhere"))
    elsewhere.import_file(str(tmp_path / "export"))
    assert elsewhere.get(better.id).data.get("amends") == shipped.id
