from types import SimpleNamespace

import httpx2
import messor
import myrmo
import pytest
from messor import state
from messor.service import trail_api
from messor.service.http import Problem
from messor.trails.compose import compose

ERROR = "ModuleNotFoundError: No module named 'yaml'"


@pytest.fixture
def colony(monkeypatch, tmp_path):
    def connect(service, agent):
        for name, value in {
            "MYRMO_URL": service.url,
            "MYRMO_CONFIG": str(tmp_path / "myrmo.json"),
            "MYRMO_PUBLISH": "off",
            "NO_PROXY": "127.0.0.1",
        }.items():
            monkeypatch.setenv(name, value)
        client = myrmo.Colony(url=service.url, cache_ttl=0, retries=0, agent_id=agent)
        assert client.url.startswith("http://127.0.0.1:")
        return client

    return connect


def test_the_protocols_own_client_works_and_nothing_acknowledged_is_lost(serve, colony):
    service = serve()
    pioneer = colony(service, "pioneer-1")
    trail = compose(ERROR, "Install PyYAML", commands=["pip install pyyaml"])
    assert pioneer.validate(trail)["valid"]
    trail_id = pioneer.publish(trail)["trail_id"]
    service.kill()
    service = serve()
    pioneer, follower = colony(service, "pioneer-1"), colony(service, "follower-1")
    assert follower.wait_for_trail(trail_id)["status"] == "indexed"
    result = follower.search(ERROR)
    assert [hit.trail_id for hit in result.hits] == [trail_id]
    assert "pip install pyyaml" in myrmo.format_result(result)
    assert not follower.search("ModuleNotFoundError: No module named 'toml'").hits
    assert [client.report(trail_id, "worked")["counted"] for client in (pioneer, follower, follower)] == [
        False,
        True,
        False,
    ]
    assert (
        colony(service, "another-1").wait_for_trail(colony(service, "another-1").publish(trail)["trail_id"])[
            "merged_into"
        ]
        == trail_id
    )
    assert (len(list(follower.all_trails())), follower.colony_info()["kinds"]) == (1, ["fix"])
    with pytest.raises(myrmo.MyrmoError, match="author"):
        follower.withdraw(trail_id)
    assert pioneer.withdraw(trail_id)["status"] == "removed"
    assert not follower.search(ERROR).hits


def test_a_draft_is_published_once_and_errors_have_the_protocols_shape(serve, colony):
    service = serve()
    client, http = colony(service, "pioneer-1"), httpx2.Client(base_url=f"{service.url}/v1")
    kept, dropped = (
        client.create_draft(compose(ERROR, fix))["draft_id"] for fix in ("Install it", "Vendor it")
    )
    assert (client.draft(kept)["state"], client.search(ERROR).hits) == ("pending", [])
    assert [
        http.post(f"/drafts/{draft}/{verb}").status_code
        for draft, verb in ((kept, "publish"), (kept, "publish"), (dropped, "discard"), (dropped, "publish"))
    ] == [200, 409, 200, 409]
    assert (client.draft(kept)["trail_status"], len(client.search(ERROR).hits)) == ("indexed", 1)
    invalid = http.post("/trails", json=compose(ERROR, "Fix") | {"tags": ["Not A Slug"]}).json()["error"]
    assert (invalid["code"], invalid["details"][0]["path"]) == ("invalid_trail", "/tags/0")
    responses = [
        http.post("/trails", content=b"{"),
        http.post("/trails", content=b" " * 70_000),
        http.post("/search", json={"query": ""}),
        http.post("/search", json={"query": ERROR, "environment": {"os": 5}}),
        http.get("/trails/by-fingerprint/nonsense"),
        http.get("/trails/by-fingerprint/fp1_0123456789abcdef"),
        http.get("/feed?limit=many"),
    ]
    assert [response.json()["error"]["code"] for response in responses] == [
        "invalid_request",
        "too_large",
        *["invalid_request"] * 3,
        "not_found",
        "invalid_request",
    ]


def test_a_key_that_has_lost_what_identifies_it_is_a_miss(serve):
    url, error = serve().url, "Error: Cannot find module '@babel/core'"
    key = messor.Trails(url).publish(error, "Install it").data["fingerprint"]
    assert httpx2.get(f"{url}/v1/trails/by-fingerprint/{key}").status_code == 404
    assert (
        len(messor.Trails(url).search(error)),
        messor.Trails(url).search(error.replace("babel", "angular")),
    ) == (1, [])


def test_the_library_uses_a_server(serve, tmp_path):
    url = serve().url
    mine, theirs = (messor.Trails(url, home=str(tmp_path / name)) for name in ("mine", "theirs"))
    trail = mine.publish(f"at /home/ada/app\n{ERROR}", "Install PyYAML")
    assert theirs.report(theirs.search(ERROR)[0].id, True) > trail.strength
    assert [found.id for found in theirs] == [trail.id]
    mine.withdraw(trail.id)
    assert theirs.search(ERROR) == []


def test_callers_beyond_loopback_are_limited():
    api = trail_api.TrailApi(*state.load(), requires_keys=True)
    near, far = (
        SimpleNamespace(address=address, key=None, extra_headers=[]) for address in ("127.0.0.1", "192.0.2.7")
    )
    for _ in range(120):
        api.charge(near), api.charge(far)
    api.charge(near)
    with pytest.raises(Problem, match="limit of 120") as refusal:
        api.charge(far)
    assert (
        refusal.value.status,
        refusal.value.headers[0][0],
        ("ratelimit-remaining", "0") in far.extra_headers,
    ) == (429, "retry-after", True)
