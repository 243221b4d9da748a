import gzip
import json
import time
from pathlib import Path

import messor
import pytest
from calling import ask, ask_claude
from messor import state
from messor.spend.catalogue import Catalogue
from messor.spend.usage import Usage
from upstream import Reply, chat, gemini, responses


def cost_of(call):
    with messor.run() as run:
        call()
    return run.receipt().cost_usd


@pytest.mark.parametrize(
    "model", ["model-z", "model-o-ultra", "claude-sonnet-4-5-ultra", "gemini-2.5-pro-max"]
)
def test_an_unknown_model_gets_neither_a_zero_nor_a_guess(upstream, rows, model):
    client = messor.wrap(upstream.openai())
    with messor.run() as run:
        ask(client, model=model), ask(client, model=model)
    assert [(row.cost, row.usage.input) for row in rows()] == [(None, 1000)] * 2
    assert "The cost is unknown.\n2 calls unpriced" in str(run.receipt())
    assert "unknown" in str(run.receipt())
    with messor.run(budget_usd=100), pytest.raises(messor.BudgetExceeded, match=r"input_usd.*messor\.toml"):
        ask(client, model=model)
    assert len(upstream.received) == 2


@pytest.mark.parametrize("setting", ["input_usd = 0\noutput_usd = 0", "local = true"])
def test_a_price_of_zero_is_valid(upstream, setting):
    Path("messor.toml").write_text(f"[models.free]\n{setting}")
    with messor.run(budget_usd=0) as run:
        ask(messor.wrap(upstream.openai()), model="free")
    assert (run.receipt().calls, run.receipt().unpriced) == (1, 0)


@pytest.mark.parametrize(
    ("model", "usd"),
    [
        ("gpt-4o", 0.0035),
        ("gpt-4o-2024-08-06", 0.0035),
        ("claude-sonnet-4-5-20250929", 0.0045),
        ("gemini-2.5-pro", 0.00225),
    ],
)
def test_listed_prices(upstream, model, usd):
    assert cost_of(lambda: ask(messor.wrap(upstream.openai()), model=model)) == usd


def test_one_listed_price_can_be_overridden(upstream):
    Path("messor.toml").write_text('[models."gpt-4o"]\noutput_usd = 20')
    assert cost_of(lambda: ask(messor.wrap(upstream.openai()), model="gpt-4o")) == 0.0045


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("usage", "usd"),
    [
        (
            {
                "input_tokens": 100,
                "cache_read_input_tokens": 10_000,
                "cache_creation_input_tokens": 3000,
                "output_tokens": 500,
                "cache_creation": {"ephemeral_5m_input_tokens": 1000, "ephemeral_1h_input_tokens": 2000},
            },
            0.0177,
        ),
        ((200_000, 1000), 0.41),
        ((200_001, 1000), 0.815004),
        ({"input_tokens": 50_000, "cache_read_input_tokens": 160_000, "output_tokens": 1000}, 0.279),
        ({"input_tokens": 1000, "output_tokens": 100, "server_tool_use": {"web_search_requests": 2}}, 0.023),
        ({"input_tokens": 1000, "output_tokens": 100, "inference_geo": "us"}, 0.0033),
        ((1000, 100), 0.003),
    ],
)
def test_each_anthropic_token_is_priced_once_at_its_own_rate(upstream, usage, usd, stream):
    upstream.always(usage=usage)
    client, tools = messor.wrap(upstream.anthropic()), [{"type": "web_search_20250305", "name": "web_search"}]
    assert cost_of(lambda: list(ask_claude(client, stream=stream, tools=tools))) == usd


@pytest.mark.parametrize(
    ("usage", "usd"),
    [
        (
            {
                "prompt_tokens_details": {"cached_tokens": 8000},
                "completion_tokens_details": {"reasoning_tokens": 600},
            },
            0.012,
        ),
        ({"prompt_cache_hit_tokens": 8000, "prompt_tokens_details": {"cached_tokens": 8000}}, 0.012),
        ({"total_tokens": 12_000}, 0.026),
        ({"cost": 0.5}, 0.5),
    ],
)
def test_each_openai_token_is_priced_once_and_a_reported_cost_wins(upstream, usage, usd):
    upstream.always(usage={"prompt_tokens": 10_000, "completion_tokens": 1000} | usage)
    assert cost_of(lambda: ask(messor.wrap(upstream.openai()))) == usd


@pytest.mark.parametrize(
    ("tier", "usd"), [("default", 0.018), ("flex", 0.009), ("batch", 0.009), ("priority", 0.036)]
)
def test_the_service_tier_that_served_sets_the_price(upstream, tier, usd):
    reply = chat({"model": "model-o"}, usage=(10_000, 1000))
    reply.body["service_tier"] = tier
    upstream.script.append(reply)
    assert cost_of(lambda: ask(messor.wrap(upstream.openai()), service_tier="auto")) == usd


@pytest.mark.parametrize("model", ["gemini-3.5-flash", "gemini-2.5-pro"])
def test_geminis_tiers_are_priced_and_bounded(upstream, model):
    client = messor.wrap(upstream.gemini())

    def generate(tier):
        reply = gemini(False, usage=(10, 10_000))
        reply.body["usageMetadata"]["serviceTier"] = tier
        upstream.respond = lambda received: reply
        config = {"service_tier": tier, "max_output_tokens": 10_000}
        return cost_of(lambda: client.models.generate_content(model=model, contents="Hi", config=config))

    usd = generate("standard")
    assert (generate("flex"), generate("priority")) == pytest.approx((0.5 * usd, 1.8 * usd))
    with messor.run(budget_usd=1.5 * usd), pytest.raises(messor.BudgetExceeded):
        generate("priority")


def test_a_twelve_hour_cache_write_is_priced_and_bounded(upstream, rows):
    client, reply = messor.wrap(upstream.openai()), responses({"model": "gpt-6.2-sol"})
    writes = {"ttl_12h_tokens": 60_000, "ttl_30m_tokens": 40_000}
    details = {"cache_write_tokens": 100_000, "cache_write_tokens_details": writes}
    reply.body["usage"] = {"input_tokens": 100_000, "output_tokens": 0, "input_tokens_details": details}
    upstream.respond = lambda received: (
        Reply({"input_tokens": 10_000}) if "tokens" in received.path else reply
    )

    def write(ttl):
        options = {"max_output_tokens": 16, "prompt_cache_options": {"ttl": ttl}}
        with messor.run(budget_usd=0.03):
            client.responses.create(model="gpt-6.2-sol", input=" word" * 10_000, **options)

    with pytest.raises(messor.BudgetExceeded):
        write("12h")
    write("30m")
    assert (rows()[-1].usage.cache_write_long, rows()[-1].cost) == (60_000, 60_000 * 4000 + 40_000 * 2500)


def test_a_decision_is_billed_for_its_input_alone(upstream, rows):
    usage = {"input_tokens": 100_000, "input_tokens_details": {"cached_tokens": 50_000}, "output_tokens": 9}
    upstream.respond = lambda received: Reply({"model": "gpt-6-luna", "answers": [], "usage": usage})
    client, asked = messor.wrap(upstream.openai()), {"model": "gpt-6-luna", "input": "Hi", "questions": []}
    with messor.run(budget_usd=0), pytest.raises(messor.BudgetExceeded, match="could need"):
        client.decisions.create(**asked)
    with messor.run(budget_usd=1):
        client.decisions.create(**asked)
    assert [row.cost for row in rows()] == [0, 50_000 * 100 + 50_000 * 10]
    assert [received.json for received in upstream.received] == [asked]


def test_a_gemini_decision_is_metered_and_a_file_that_it_names_is_allowed_for(upstream, rows):
    usage = {"total_input_tokens": 1000, "total_output_tokens": 0, "total_tokens": 1000}
    upstream.respond = lambda received: Reply({"answers": {}, "usage": usage})
    client, asked = messor.wrap(upstream.gemini()), {"model": "gemini-decision-2", "questions": {}}
    with messor.run(budget_usd=0.001):
        client.decisions.create(input="Hi", **asked)
        with pytest.raises(messor.BudgetExceeded):
            client.decisions.create(input=[{"type": "video", "uri": "files/f"}], **asked)
    assert [row.cost for row in rows()] == [100_000, 0]


def test_our_price_equals_each_real_bill(data):
    listing = Catalogue(state.load()[0], {}).listing(
        "https://generativelanguage.googleapis.com", "gemini-3-pro-preview", time.time()
    )
    with gzip.open(data / "traces/coding.jsonl.gz") as file:
        bills = [bill for line in file for bill in json.loads(line)["usage"] if bill["cost_usd"]]
    assert len(bills) == 9631
    for bill in bills:
        usage = Usage(
            bill["input_tokens"] - bill["cached_tokens"], bill["cached_tokens"], output=bill["output_tokens"]
        )
        assert listing.cost(usage) == round(bill["cost_usd"] * 1e9)
