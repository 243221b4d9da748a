import json

import messor
import pydantic
import pytest
from calling import ask, ask_claude
from messor.routing.drafts import Draft, final_answer
from upstream import chat, messages

POOL = [
    messor.Model("small", input_usd=0.15, output_usd=0.6),
    messor.Model("large", input_usd=3, output_usd=15),
]
EASY = [{"role": "user", "content": "What is the capital of France?"}]


def test_a_failed_check_escalates_and_the_rejected_draft_is_a_loss(upstream):
    upstream.respond = lambda sent: (
        chat(sent.json, "Rome", (1000, 4000)) if sent.json["model"] == "small" else chat(sent.json, "Paris")
    )
    client = messor.wrap(
        upstream.openai(), router=messor.Router(POOL, check=lambda draft: draft.text == "Paris")
    )
    with messor.run() as run:
        assert ask(client, model="messor/auto", messages=EASY).choices[0].message.content == "Paris"
    assert (run.receipt().baseline_usd, run.receipt().saved_usd) == pytest.approx((0.0045, -0.00255))


@pytest.mark.parametrize(
    ("one", "other", "agree"),
    [
        ("The answer is (x+1)(x+2)", "The answer is (x+1)(x-7)", False),
        ("Answer: f(2) = 5", "Answer: f(2) = 9", False),
        ('{"answer": "yes", "amount": 5}', '{"answer": "yes", "amount": 900}', False),
        ("The answer is as follows:\nParis", "The answer is as follows:\nRome", False),
        ("So the answer is (B). It fits best.", "**Answer:** B", True),
        ('The answer is "3.5".', "Answer: 3.5", True),
    ],
)
def test_only_equal_answers_agree(one, other, agree):
    key = final_answer(Draft(one))
    assert (key is not None and key == final_answer(Draft(other))) == agree


def test_reasoning_stays_with_its_model_when_the_system_prompt_changes(upstream):
    thought = [
        {"type": "thinking", "thinking": "Easy", "signature": "sig"},
        {"type": "text", "text": "Paris"},
    ]
    upstream.respond = lambda sent: messages(sent.json, content=thought)
    client = messor.wrap(upstream.anthropic(), router=messor.Router(POOL, quality=0.8))
    later = [*EASY, {"role": "assistant", "content": thought}, {"role": "user", "content": "Go on"}]
    for minute, history in enumerate((EASY, later)):
        ask_claude(client, model="messor/auto", system=f"It is 10:0{minute}", messages=history)
    assert [sent.json["model"] for sent in upstream.received] == ["small", "small"]


def test_another_path_on_the_same_host_does_not_get_the_clients_key(upstream):
    model = messor.Model("small", input_usd=1, output_usd=1, base_url=f"{upstream.url}/other/v1")
    ask(messor.wrap(upstream.openai(), router=messor.Router([model])), model="messor/auto")
    assert "key-red" not in str(upstream.received[0].headers)


class Item(pydantic.BaseModel):
    stars: int = pydantic.Field(le=5)


class Order(pydantic.BaseModel):
    items: list[Item]
    total: int | None


GEMINI = {"type": "OBJECT", "properties": {"size": {"type": "STRING", "enum": ["S"], "nullable": True}}}


@pytest.mark.parametrize(
    ("schema", "answer", "fits"),
    [
        (Order.model_json_schema(), '{"items": [{"stars": 5}], "total": null}', True),
        (Order.model_json_schema(), '{"items": [{"oops": "x"}], "total": 1}', False),
        (Order.model_json_schema(), '{"items": [{"stars": 99}], "total": 1}', False),
        (Order.model_json_schema(), '{"items": [], "total": "lots"}', False),
        ({"additionalProperties": {"type": "integer"}}, '{"a": true}', False),
        (GEMINI, '{"size": null}', True),
        (GEMINI, '{"size": "XL"}', False),
        ({"type": "no such type"}, "{}", True),
        ({"$ref": "UPSTREAM/schema"}, "{}", True),
    ],
)
def test_a_cascade_climbs_past_an_answer_that_breaks_its_schema(upstream, schema, answer, fits):
    upstream.always(text=answer)
    schema = json.loads(json.dumps(schema).replace("UPSTREAM", upstream.url))
    client = messor.wrap(upstream.openai(), router=messor.Router(POOL, cascade="validity"))
    ask(
        client,
        model="messor/auto",
        messages=EASY,
        response_format={"type": "json_schema", "json_schema": {"name": "n", "schema": schema}},
    )
    assert [sent.json["model"] for sent in upstream.received] == ["small", "large"][: 1 if fits else 2]
