import messor
import pytest
from calling import ask
from upstream import chat, responses


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("refusal", [None, "I will not"])
def test_a_refusal_is_not_stored(upstream, stream, refusal):
    client = messor.wrap(upstream.openai())
    part = {"type": "refusal", "refusal": refusal} if refusal else {"type": "output_text", "text": "ok"}
    output = [{"type": "message", "id": "m", "role": "assistant", "content": [part]}]
    upstream.respond = lambda sent: (
        chat(sent.json, message={"refusal": refusal})
        if "chat" in sent.path
        else responses(sent.json, output=output)
    )
    for _ in range(2):
        list(ask(client, temperature=0, stream=stream))
        list(client.responses.create(model="model-o", input="Hi", temperature=0, stream=stream))
    assert len(upstream.received) == (4 if refusal else 2)


@pytest.mark.parametrize(
    "fields",
    [
        {"data_sources": [{"type": "azure_search"}]},
        {"search_parameters": {"mode": "on"}},
        {"enable_search": True},
        {"model": "sonar-pro"},
    ],
    ids=str,
)
def test_an_answer_from_a_providers_search_is_not_stored(upstream, fields):
    for _ in range(2):
        ask(messor.wrap(upstream.openai()), temperature=0, extra_body=fields)
    assert len(upstream.received) == 2


def test_a_password_in_the_base_url_is_not_stored(upstream, home):
    ask(
        messor.wrap(upstream.openai(base_url=upstream.url.replace("//", "//bob:hunter-two@") + "/v1")),
        temperature=0,
    )
    assert not any(b"hunter-two" in path.read_bytes() for path in home.glob("*.*"))


@pytest.mark.parametrize(("cache", "calls"), [("auto", 2), ("replay", 1)])
def test_a_retry_gets_past_an_empty_or_misshapen_answer(upstream, cache, calls):
    form = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"required": ["river"]}}}
    client = messor.wrap(upstream.openai(), cache=cache)
    for useless, options in (("", {}), ('{"lake": 1}', {"response_format": form})):
        upstream.received.clear()
        upstream.always(text='{"river": "Po"}')
        upstream.script.append(chat({}, useless, usage=(1000, len(useless))))
        for _ in range(3):
            ask(client, temperature=0, **options)
        assert len(upstream.received) == calls
