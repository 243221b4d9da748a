"""Clients for other hosts, and servers that bend the formats."""

import multiprocessing
import threading

import anthropic
import messor
import openai
import pytest
from calling import HELLO, ask, ask_claude, finished, words
from google import genai
from google.oauth2.credentials import Credentials
from messor.runs.scope import CURRENT
from openai.providers import bedrock
from upstream import Reply, chat, gemini, messages, responses

CLAUDE = "claude-sonnet-4-5@20250929"


def vertex_claude(upstream):
    upstream.respond = lambda received: (
        Reply({"input_tokens": 10})
        if "count-tokens" in received.path
        else messages(received.json | {"model": "claude-sonnet-4-5-20250929"})
    )
    return messor.wrap(
        anthropic.AnthropicVertex(region="global", project_id="p", access_token="t", base_url=upstream.url)
    )


def call_vertex_claude(upstream):
    ask_claude(vertex_claude(upstream), model=CLAUDE)


def stream_vertex_claude(upstream):
    list(ask_claude(vertex_claude(upstream), model=CLAUDE, stream=True))


def call_foundry(upstream):
    ask_claude(messor.wrap(anthropic.AnthropicFoundry(api_key="k", base_url=upstream.url)))


def call_mantle(upstream):
    client = anthropic.AnthropicBedrockMantle(api_key="k", aws_region="us-east-1", base_url=upstream.url)
    ask_claude(messor.wrap(client))


def call_azure(upstream):
    ask(messor.wrap(openai.AzureOpenAI(api_key="k", azure_endpoint=upstream.url, api_version="2024-10-21")))


def call_vertex_gemini(upstream):
    options = {"project": "p", "location": "global", "http_options": {"base_url": upstream.url}}
    client = messor.wrap(genai.Client(vertexai=True, credentials=Credentials("t"), **options))
    client.models.generate_content(model="gemini-2.5-flash", contents="Hi")


@pytest.mark.parametrize(
    ("call", "cost"),
    [
        (call_vertex_claude, 4_500_000),
        (stream_vertex_claude, 4_500_000),
        (call_foundry, 3_000_000),
        (call_mantle, 3_000_000),
        (call_azure, 1_800_000),
        (call_vertex_gemini, 550_000),
    ],
)
def test_every_hosts_client_is_metered_and_capped(upstream, rows, call, cost):
    call(upstream)
    with messor.run(budget_usd=0), pytest.raises(messor.BudgetExceeded, match="could need"):
        call(upstream)
    assert ([row.cost for row in rows()], len(upstream.received)) == ([cost, 0], 1)


def test_counting_tokens_on_vertex_is_free_and_tightens_a_bound(upstream, rows):
    client = vertex_claude(upstream)
    client.messages.count_tokens(model=CLAUDE, messages=HELLO)
    with messor.run(budget_tokens=3000):
        ask_claude(client, model=CLAUDE, max_tokens=100, system=words(1500))
    own, ours, _ = upstream.received
    assert (ours.path, ours.json.keys() - {"system"}, len(rows())) == (own.path, own.json.keys(), 1)


def test_a_client_that_cannot_be_metered_is_refused(upstream):
    client = anthropic.AnthropicBedrock(api_key="k", aws_region="us-east-1", base_url=upstream.url)
    with pytest.raises(messor.InputError, match="AnthropicBedrockMantle"):
        messor.wrap(client)


@pytest.mark.parametrize(
    "kind", [anthropic.AnthropicAWS, anthropic.AsyncAnthropicAWS, anthropic.AnthropicBedrockMantle]
)
def test_an_anthropic_client_that_signs_its_requests_is_refused(upstream, kind):
    place = {"aws_region": "us-east-1", "base_url": upstream.url}
    place |= {} if kind is anthropic.AnthropicBedrockMantle else {"workspace_id": "w"}
    with pytest.raises(messor.InputError, match=r"SigV4.*API key"):
        messor.wrap(kind(aws_access_key="a", aws_secret_key="s", **place))
    assert isinstance(messor.wrap(kind(api_key="k", **place)), kind)


@pytest.mark.parametrize("kind", [openai.OpenAI, openai.AsyncOpenAI])
def test_an_openai_client_that_signs_its_requests_is_refused(upstream, kind):
    place = {"region": "us-east-1", "base_url": upstream.url}
    with pytest.raises(messor.InputError, match=r"SigV4.*API key"):
        messor.wrap(kind(provider=bedrock(access_key_id="a", secret_access_key="s", **place)))
    assert isinstance(messor.wrap(kind(provider=bedrock(api_key="k", **place))), kind)


@pytest.mark.parametrize("number", [float, str])
def test_counts_are_read_however_they_are_spelled(upstream, rows, number):
    sent, limit, usage = {"model": "model-o"}, number(100), (number(1000), number(100))
    in_responses, in_chat = responses(sent, output=[{"type": "new", "action": "x"}]), chat(sent)
    in_responses.body["usage"] = {"input_tokens": usage[0], "output_tokens": usage[1]}
    in_chat.body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    in_chat.body["choices"][0]["index"] = None
    upstream.script += [in_chat, in_responses, messages(sent, usage=usage), gemini(False, usage=usage)]
    client, google = messor.wrap(upstream.openai()), messor.wrap(upstream.gemini())
    with messor.run(budget_usd=1):
        ask(client, max_tokens=limit)
        client.responses.create(model="model-o", input="Hi", max_output_tokens=limit)
        ask_claude(messor.wrap(upstream.anthropic()), model="model-o", max_tokens=limit, timeout=9)
        google.models.generate_content(model="model-o", contents="Hi")
    assert [(row.status, row.cost, row.estimated) for row in rows()] == [("ok", 1_800_000, False)] * 4


@pytest.mark.parametrize("model", ["gpt-4o-search-preview-2025-03-11", "gpt-5-search-api", "gpt-4o:online"])
def test_a_model_that_searches_is_never_answered_from_the_cache(upstream, model):
    client = messor.wrap(upstream.openai())
    ask(client, model=model, seed=1), ask(client, model=model, seed=1)
    assert len(upstream.received) == 2


def test_a_refusal_advises_a_reset_only_when_there_is_something_to_reset(upstream, cli):
    client = messor.wrap(upstream.openai())
    with messor.run("job", budget_usd=0.005):
        with pytest.raises(messor.BudgetExceeded) as first:
            ask(client, max_tokens=1000)
        ask(client, max_tokens=100)
        with pytest.raises(messor.BudgetExceeded, match="messor budget reset 'job'"):
            ask(client, max_tokens=1000)
    assert "reset" not in str(first.value)
    cli("budget", "reset", "job")


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_worker_with_its_own_run_method_inherits_the_run(python, tmp_path, method):
    (tmp_path / "agent.py").write_text(f"""
import multiprocessing, messor
from messor.runs.scope import CURRENT
class Worker(multiprocessing.get_context({method!r}).Process):
    def run(self):
        print(CURRENT.get().run)
if __name__ == "__main__":
    with messor.run("job"):
        worker = Worker()
        worker.start()
        worker.join()
""")
    process = python(
        "import os, sys; os.execv(sys.executable, [sys.executable, sys.argv[1]])", tmp_path / "agent.py"
    )
    assert finished(process) == "job\n"


def test_a_thread_keeps_a_run_method_that_was_set_on_it():
    seen, thread = [], threading.Thread()
    thread.run = lambda: seen.append(CURRENT.get().run)
    with messor.run("job"):
        thread.start()
    thread.join()
    assert seen == ["job"]
