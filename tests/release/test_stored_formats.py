import shutil
from pathlib import Path

import messor
import pytest


@pytest.mark.parametrize(
    "store", sorted(Path(__file__).parent.glob("stores/*")), ids=lambda store: store.name
)
def test_what_a_release_stored_opens_whole(store, home, cli):
    shutil.copytree(store, home)
    [group] = cli("report", "--by", "tool", "--json")["groups"]
    assert (group["tool"], group["cost_usd"], cli("report", "--json")["runs_solved"]) == ("search", 0.0035, 1)
    assert [cli("budget", "status", name, "--json")["spent_usd"] for name in ("team", "job")] == [0.0035] * 2
    assert cli("cache", "stats", "--json")["entries"] == 1
    assert cli("keys", "list", "--json")[0]["models"] == ["gpt-4o"]
    [trail] = messor.Trails().search("ModuleNotFoundError: No module named 'yaml'")
    assert (
        trail.fix,
        trail.data["caveats"][0]["note"],
        len(list(messor.Trails())),
        len(messor.Trails().drafts()),
    ) == ("Install PyYAML", "It was quick", 1, 1)
    assert messor.Router(["gpt-4o"]).health()["gpt-4o"]["tasks"]["rivers"]["samples"] == 1
    assert messor.Plans().get("Book a flight to Rome").plan == ["search"]
