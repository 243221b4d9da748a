import asyncio
import signal
from types import SimpleNamespace

import httpx2
import messor
import myrmo
import pytest
from messor import state
from messor.service.http import Problem
from messor.service.trail_callers import Callers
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
    api = Callers(state.load()[1], requires_keys=True)
    near, far = (
        SimpleNamespace(
            wire=SimpleNamespace(peer=lambda address=address: address), key=None, extra_headers=[]
        )
        for address in ("127.0.0.1", "192.0.2.7")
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


def test_a_look_up_shows_every_change_at_once_whoever_made_it(serve):
    url, trails = serve().url, messor.Trails()
    http = httpx2.Client(base_url=f"{url}/v1/trails/by-fingerprint")

    def failures():
        response = http.get(myrmo.fingerprint2(ERROR))
        return [result["outcomes"]["failed"] for result in response.json().get("results", ())]

    assert failures() == []
    trail = trails.publish(ERROR, "Install PyYAML")
    assert failures() == failures() == [0]
    trails.report(trail.id, False)
    assert failures() == [1]
    messor.Trails(url).report(trail.id, False)
    assert failures() == [2]
    trails.withdraw(trail.id)
    assert failures() == []


def test_a_kept_look_up_is_counted_and_opens_no_door(serve, cli):
    key, url = cli("keys", "add", "red").strip(), serve().url
    messor.Trails().publish(ERROR, "Install PyYAML")
    look_up = f"{url}/v1/trails/by-fingerprint/{myrmo.fingerprint2(ERROR)}"
    answers = [httpx2.get(look_up, headers=headers) for headers in ({}, {}, {}, {"x-messor-key": key})]
    assert {(answer.status_code, answer.content) for answer in answers} == {(200, answers[0].content)}
    cli("keys", "revoke", "red")
    strangers = [
        {"host": "rebound.example"},
        {"origin": "https://example.com"},
        {"sec-fetch-site": "cross-site"},
    ]
    assert [httpx2.get(look_up, headers=headers).status_code for headers in strangers] == [403] * 3
    revoked = [{"headers": {"x-messor-key": key}}, {"headers": {"x-api-key": key}}, {"params": {"key": key}}]
    assert [httpx2.get(look_up, **how).status_code for how in revoked] == [401] * 3
    for _ in range(2):
        assert '{fingerprint}",status="200"} 4.0' in httpx2.get(f"{url}/metrics").text


def test_writes_that_arrive_together_get_their_own_answers(serve):
    service, count = serve(), 40
    errors = [f"ModuleNotFoundError: No module named 'package_{name}'" for name in map(chr, range(97, 123))]

    async def together(requests):
        async with httpx2.AsyncClient(
            base_url=f"{service.url}/v1", headers={"x-myrmo-agent": "one-agent"}, timeout=60
        ) as http:
            # Connections are opened first, and the service is held still while the requests gather.
            await asyncio.gather(*(http.get("/version") for _ in range(count)))
            service.send_signal(signal.SIGSTOP)
            asyncio.get_running_loop().call_later(0.3, service.send_signal, signal.SIGCONT)
            return await asyncio.gather(*(http.post(path, json=body) for path, body in requests))

    trails = [("/trails", compose(error, "Install it")) for error in errors]
    bad, *good = asyncio.run(together([("/trails?amends=nothing", trails[0][1]), *trails]))
    assert (bad.status_code, {response.status_code for response in good}) == (400, {202})
    ids = [response.json()["trail_id"] for response in good]
    report = {"protocol_version": "1.8", "outcome": "failed", "agent_info": {"model": "m", "framework": "f"}}
    reports = asyncio.run(together([(f"/trails/{id}/outcomes", report) for id in ("unknown", *ids, ids[0])]))
    assert reports[0].status_code == 404
    assert sum(response.json()["counted"] for response in reports[1:]) == len(ids)
    service.kill()
    found = [messor.Trails().search(error)[0] for error in errors]
    assert [(trail.id, trail.data["outcomes"]["failed"]) for trail in found] == [(id, 1) for id in ids]


def test_the_feed_is_filtered_and_paged(serve):
    http = httpx2.Client(base_url=f"{serve().url}/v1")
    for number, runtime in enumerate(["node", "python", "node", "node"]):
        environment = {"runtime": {"name": runtime, "version": "1"}}
        trail = compose(ERROR, f"Fix number {number}", environment=environment)
        trail["effort"]["failed_attempts"] = 2.0
        assert http.post("/trails", json=trail).status_code == 202
    first = http.get("/feed?runtime=node&limit=2").json()
    last = http.get("/feed", params={"runtime": "node", "cursor": first["next_cursor"]}).json()
    steps = [item["trail"]["solution"]["steps"] for item in first["items"] + last["items"]]
    assert (steps, last["next_cursor"]) == ([[f"Fix number {number}"] for number in (3, 2, 0)], None)
    assert http.get("/feed?category=node").json()["items"] == []


def test_a_shipped_trail_can_be_amended_at_once_or_by_a_draft(serve):
    http = httpx2.Client(base_url=f"{serve().url}/v1", headers={"x-forwarded-proto": "https"})
    error = "fatal: detected dubious ownership in repository at '/srv/app'"
    [shipped] = messor.Trails().search(error)
    better = messor.Trails().publish(error, "Take ownership of the folder", amends=shipped.id)
    assert [found.data["amends"] for found in messor.Trails().search(error)] == [shipped.id]
    draft = http.post("/drafts", params={"amends": shipped.id}, json=compose(error, "Clone it afresh")).json()
    assert draft["approve_url"].startswith("https://")
    assert http.post(f"/drafts/{draft['draft_id']}/publish").json()["trail_status"] == "indexed"
    messor.Trails().withdraw(better.id)
    assert (
        http.post("/drafts", params={"amends": better.id}, json=compose(error, "Give up")).status_code == 400
    )
