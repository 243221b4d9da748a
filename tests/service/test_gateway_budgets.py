import httpx2
import openai
import pytest
from calling import ask
from serving import CHAT, gpt
from upstream import Reply


@pytest.mark.parametrize(("spent", "stated_later"), [("usd", "tokens"), ("tokens", "usd")])
def test_stating_one_budget_does_not_lift_the_other(serve, upstream, spent, stated_later):
    service = serve()
    for kind, amount in ((spent, "0"), (stated_later, "100000")):
        with pytest.raises(openai.RateLimitError):
            ask(gpt(service, x_messor_run="job", **{f"x_messor_budget_{kind}": amount}), max_tokens=10)
    assert not upstream.received


def test_a_runs_budget_holds_after_a_restart(serve):
    first = serve()
    ask(gpt(first, x_messor_run="job", x_messor_budget_usd="0.002"), max_tokens=100)
    first.kill()
    with pytest.raises(openai.RateLimitError, match=r"\$0.0018 of \$0.002"):
        ask(gpt(serve(), x_messor_run="job"), max_tokens=100)


def test_a_budget_refuses_what_cannot_be_priced(serve, upstream):
    service = serve()
    upstream.respond = lambda received: Reply({"created": 1, "data": []})
    budgeted = gpt(service, x_messor_run="job", x_messor_budget_usd="5")
    with pytest.raises(openai.RateLimitError, match="cannot price /v1/images/generations"):
        budgeted.images.generate(prompt="A river")
    budgeted.moderations.create(input="A river")
    gpt(service).images.generate(prompt="A river")
    assert [received.path for received in upstream.received] == ["/v1/moderations", "/v1/images/generations"]


def test_a_budget_holds_on_every_node_though_its_own_call_was_refused(either_store, serve, upstream):
    one, other = serve(), serve()
    ask(gpt(one, x_messor_run="job"))
    with pytest.raises(openai.RateLimitError):
        ask(gpt(other, x_messor_run="job", x_messor_budget_usd="0"))
    for node in (one, serve()):
        with pytest.raises(openai.RateLimitError):
            ask(gpt(node, x_messor_run="job"))
    assert len(upstream.received) == 1


def test_a_request_that_cannot_be_shaped_holds_no_money(serve, cli):
    cli("budget", "set", "team", "--usd", "0.10")
    body = b'{"model": "model-o", "messages": [], "stream": true, "stream_options": {"x": 1e999}}'
    assert httpx2.post(f"{serve().url}/v1/chat/completions", content=body).status_code == 400
    assert cli("budget", "status", "team", "--json")["held_usd"] == 0


def test_a_tuned_model_does_not_pass_a_budget(serve, upstream):
    headers = {"x-messor-run": "job", "x-messor-budget-usd": "5"}
    url = f"{serve().url}/v1beta/tunedModels/mine:generateContent"
    assert (httpx2.post(url, json=CHAT, headers=headers).status_code, upstream.received) == (429, [])
