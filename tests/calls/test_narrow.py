from itertools import pairwise

import messor
import pytest
from calling import ask, ask_claude, tool, without_markers, words

THINGS = ["invoice", "ticket", "parcel", "coupon", "review", "account", "warehouse", "supplier", "contract"]
TOOLS = [
    tool("get_weather", "Gives the weather forecast for a city", city="string"),
    tool("file_refund", "Pays a customer back", amount="number"),
    tool("find_order", "Looks an order up", order="string"),
    tool("translate", "Turns text into another language", text="string"),
    *(
        tool(f"{verb}_{thing}", f"{verb}s one {thing}. {words(60, len(thing))}", key="string")
        for thing in THINGS
        for verb in ("create", "delete", "archive", "export")
    ),
]
WEATHER = [{"role": "user", "content": "What is the weather in Oslo?"}]


def calls(name, arguments="{}"):
    return {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "c", "type": "function", "function": {"name": name, "arguments": arguments}}],
    }


def offered(received):
    return [entry.get("function", entry)["name"] for entry in received.json["tools"]]


@pytest.fixture
def client(upstream):
    return messor.wrap(upstream.openai(), max_tools=5)


def test_selection_keeps_what_the_request_needs(upstream, client):
    history = [*WEATHER, calls("find_order"), {"role": "tool", "tool_call_id": "c", "content": "none"}]
    ask(
        client,
        messages=history,
        tools=TOOLS,
        tool_choice={"type": "function", "function": {"name": "file_refund"}},
    )
    assert upstream.received[0].json["tools"][:3] == TOOLS[:3]
    assert len(offered(upstream.received[0])) <= 6
    ask(client, "zzz qqq", tools=TOOLS, tool_choice="required")
    assert upstream.received[1].json["tools"] == TOOLS


def test_with_every_feature_on_a_conversation_only_grows(upstream):
    history = [{"role": "system", "content": "Be brief"}, *WEATHER]
    for turn in range(6):
        client = messor.wrap(
            upstream.openai(), max_tools=5, cache="replay", router=messor.Router(["model-o", "gpt-4o"])
        )
        ask(client, model="messor/auto", messages=history, tools=TOOLS)
        history += [
            calls("get_weather", f'{{"day": {turn}}}'),
            {"role": "tool", "tool_call_id": "c", "content": "rain"},
            {"role": "user", "content": f"Now export {THINGS[turn]}"},
        ]
    assert len(offered(upstream.received[0])) <= 6
    for earlier, later in pairwise(without_markers(received.json) for received in upstream.received):
        assert later | {"messages": later["messages"][: len(earlier["messages"])]} == earlier


def test_the_model_can_ask_for_a_tool_that_was_left_out_and_the_caller_never_sees_that(
    upstream, client, rows
):
    upstream.script.append(
        lambda received: upstream.default(
            received, message=calls("messor_find_tools", '{"need": "translate"}'), finish="tool_calls"
        )
    )
    answer = ask(client, messages=WEATHER, tools=TOOLS)
    ask(
        client,
        messages=[*WEATHER, {"role": "assistant", "content": "Regn"}, {"role": "user", "content": "Thanks"}],
        tools=TOOLS,
    )
    first, second, later = map(offered, upstream.received)
    assert ("translate" in first, "translate" in second, later, answer.choices[0].message.tool_calls) == (
        False,
        True,
        second,
        None,
    )
    assert rows()[1].baseline == 0


def test_a_model_that_keeps_asking_gets_every_tool(upstream, client):
    upstream.script.append(
        lambda received: upstream.default(
            received, message=calls("messor_find_tools", '{"need": "qqq"}'), finish="tool_calls"
        )
    )
    ask(client, messages=WEATHER, tools=TOOLS)
    assert upstream.received[1].json["tools"] == TOOLS


def test_the_providers_deferred_loading_is_used_where_it_has_one(upstream):
    schemas = [entry["function"] for entry in TOOLS]
    tools = [
        {"name": entry["name"], "description": entry["description"], "input_schema": entry["parameters"]}
        for entry in schemas
    ]
    tools[-1]["cache_control"] = {"type": "ephemeral"}
    list(
        ask_claude(
            messor.wrap(upstream.anthropic(), max_tools=3),
            model="claude-sonnet-4-6",
            messages=WEATHER,
            tools=tools,
            stream=True,
        )
    )
    messor.wrap(upstream.openai(), max_tools=3).responses.create(
        model="gpt-5.4", input=WEATHER, tools=[{"type": "function", **entry} for entry in schemas]
    )
    for received, loaded in zip(
        upstream.received, ({"get_weather", "export_contract"}, {"get_weather"}), strict=True
    ):
        *sent, search = received.json["tools"]
        assert (len(sent), search["type"][:11]) == (40, "tool_search")
        assert {entry["name"] for entry in sent if not entry.get("defer_loading")} == loaded


def test_gemini_declarations_are_narrowed(upstream):
    config = {"tools": [{"function_declarations": [entry["function"] for entry in TOOLS]}]}
    messor.wrap(upstream.gemini(), max_tools=3).models.generate_content(
        model="gemini-2.5-flash", contents="Weather in Oslo?", config=config
    )
    assert [
        entry["name"]
        for group in upstream.received[0].json["tools"]
        for entry in group["functionDeclarations"]
    ] == ["get_weather", "messor_find_tools"]


def test_geminis_own_tool_outlives_the_group_that_it_shares_an_entry_with(upstream):
    weather = [entry["function"] for entry in TOOLS if entry["function"]["name"] == "get_weather"]
    others = [entry["function"] for entry in TOOLS if entry["function"] not in weather]
    tools = [{"functionDeclarations": weather}, {"functionDeclarations": others, "googleSearch": {}}]
    # The SDK would merge the groups. Other clients reach the gateway with them apart.
    config = {"http_options": {"extra_body": {"tools": tools}}}
    messor.wrap(upstream.gemini(), max_tools=3).models.generate_content(
        model="gemini-2.5-flash", contents="Weather in Oslo?", config=config
    )
    assert upstream.received[0].json["tools"][1] == {"googleSearch": {}}


def test_a_warm_prefix_is_not_given_up_for_a_small_saving(upstream, client, rows):
    for city in ("Oslo", "Lima"):
        ask(
            client,
            model="gpt-5",
            messages=[
                {"role": "system", "content": words(6000)},
                {"role": "user", "content": f"Weather in {city}?"},
            ],
            tools=TOOLS,
        )
    assert upstream.received[1].json["tools"] == TOOLS
    assert "fewer would cost more after cache pricing" in rows()[1].notes


def test_the_saving_is_priced_as_the_dropped_tools_would_have_been(upstream, client, rows):
    upstream.always(usage=(200, 0))
    for city in ("Oslo", "Lima"):
        ask(client, f"Weather in {city}?", tools=TOOLS)
    cold, warm = rows()
    assert cold.cost == warm.cost < warm.baseline < 0.3 * cold.baseline


def test_streams_small_registries_and_unreadable_ones_go_out_whole(upstream, client):
    list(ask(client, messages=WEATHER, tools=TOOLS, stream=True))
    ask(client, messages=WEATHER, tools=TOOLS[:5])
    ask(client, messages=WEATHER, tools=TOOLS * 2)
    assert [received.json["tools"] for received in upstream.received] == [TOOLS, TOOLS[:5], TOOLS * 2]
    with pytest.raises(messor.InputError, match="max_tools"):
        messor.wrap(upstream.openai(), max_tools=0)


FLAT = [{"type": "function", **entry["function"]} for entry in TOOLS]
CLAUDES = [
    {"name": entry["name"], "description": entry["description"], "input_schema": entry["parameters"]}
    for entry in FLAT
]


def test_the_finder_is_not_offered_where_its_call_could_reach_the_caller(upstream, client):
    ask(client, messages=WEATHER, tools=TOOLS, n=2)
    client.responses.create(model="model-o", input=WEATHER, tools=FLAT, background=True)
    assert [received.json["tools"] for received in upstream.received] == [TOOLS, FLAT]


def test_a_call_to_the_finder_in_an_unknown_shape_gets_every_tool(upstream, client):
    message = calls("messor_find_tools") | {"content": [{"type": "text", "text": "Let me look"}]}
    upstream.script.append(lambda received: upstream.default(received, message=message))
    assert ask(client, messages=WEATHER, tools=TOOLS).choices[0].message.tool_calls is None
    assert upstream.received[1].json["tools"] == TOOLS


def test_a_list_with_a_search_of_its_own_gets_no_second_one(upstream, client):
    lists = [
        [*TOOLS, tool("messor_find_tools")],
        [*CLAUDES, {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}],
        [*FLAT, {"type": "tool_search"}],
    ]
    ask(client, messages=WEATHER, tools=lists[0])
    claude = messor.wrap(upstream.anthropic(), max_tools=5)
    ask_claude(claude, model="claude-sonnet-4-6", messages=WEATHER, tools=lists[1])
    client.responses.create(model="gpt-5.4", input=WEATHER, tools=lists[2])
    assert [without_markers(received.json["tools"]) for received in upstream.received] == lists


def test_a_tool_that_a_later_turn_forces_is_not_left_deferred(upstream):
    claude = messor.wrap(upstream.anthropic(), max_tools=3)
    later = [*WEATHER, {"role": "assistant", "content": "Rain"}, {"role": "user", "content": "Pay me"}]
    for messages, choice in ((WEATHER, {"type": "auto"}), (later, {"type": "tool", "name": "file_refund"})):
        ask_claude(claude, model="claude-sonnet-4-6", messages=messages, tools=CLAUDES, tool_choice=choice)
    assert [received.json["tools"][1].get("defer_loading") for received in upstream.received] == [True, None]


@pytest.mark.parametrize("model", ["model-a", "claude-sonnet-4-6"])
@pytest.mark.parametrize("prompt_tokens", [600, 40_000])
def test_no_more_is_claimed_than_the_whole_registry_could_cost(upstream, rows, model, prompt_tokens):
    upstream.always(usage=(prompt_tokens, 10))
    ask_claude(messor.wrap(upstream.anthropic(), max_tools=3), model=model, messages=WEATHER, tools=CLAUDES)
    (row,) = rows()
    nanos_per_token = {"model-a": 2000, "claude-sonnet-4-6": 3000}[model]
    assert 0 < row.baseline - row.cost <= len(str(CLAUDES)) / 4 * nanos_per_token


@pytest.mark.parametrize("model", ["gpt-4o", "gpt-5.4"])
def test_a_conversation_that_the_provider_keeps_is_narrowed_alike_on_every_turn(upstream, model):
    things = [
        "weather",
        "refund",
        "order",
        "flight",
        "hotel",
        "invoice",
        "email",
        "calendar",
        "stock",
        "music",
    ]
    described = {
        f"{verb}_{thing}": f"{verb} the {thing}. " + "Details follow here. " * 30
        for thing in things
        for verb in ("get", "set", "drop", "list")
    }
    tools = [
        {"type": "function", "name": name, "description": text, "parameters": {}}
        for name, text in described.items()
    ]
    create = messor.wrap(upstream.openai(), max_tools=4).responses.create
    first = create(model=model, input="get the weather in Oslo", tools=tools)
    for earlier in (first.id, "resp_unknown"):
        create(model=model, input="And Rome?", tools=tools, previous_response_id=earlier)
    opening, known, unknown = (sent.json["tools"] for sent in upstream.received)
    assert opening == known != unknown == tools


def test_a_twin_that_needs_more_tools_does_not_change_the_others(upstream, client):
    turn = [calls("get_weather"), {"role": "tool", "tool_call_id": "c", "content": "rain"}]
    upstream.script.append(lambda received: upstream.default(received, message=turn[0], finish="tool_calls"))
    ask(client, messages=WEATHER, tools=TOOLS)
    asking = calls("messor_find_tools", '{"need": "translate"}')
    upstream.script.append(lambda received: upstream.default(received, message=asking, finish="tool_calls"))
    ask(client, messages=WEATHER, tools=TOOLS)
    ask(client, messages=WEATHER + turn, tools=TOOLS)
    first, _, widened, second = map(offered, upstream.received)
    assert first == second != widened


def test_geminis_fields_are_read_in_snake_case_too(upstream):
    forced = {"function_calling_config": {"mode": "ANY", "allowed_function_names": ["translate"]}}
    body = {
        "tools": [{"function_declarations": [entry["function"] for entry in TOOLS]}],
        "tool_config": forced,
    }
    messor.wrap(upstream.gemini(), max_tools=3).models.generate_content(
        model="gemini-2.5-flash", contents="Weather in Oslo?", config={"http_options": {"extra_body": body}}
    )
    sent = upstream.received[0].json["tools"][0]["function_declarations"]
    assert [entry["name"] for entry in sent] == ["get_weather", "translate"]


def test_a_call_is_learned_for_the_message_that_led_to_it(client):
    asked, result = {"role": "user", "content": "umbrella needed"}, {"role": "tool", "content": "rain"}
    later = {"role": "user", "content": "cancel my subscription"}
    ask(client, messages=[asked, calls("get_weather"), result | {"tool_call_id": "c"}, later], tools=TOOLS)
    index = messor.ToolIndex(TOOLS)
    assert [index.select(message["content"]) for message in (asked, later)] == [["get_weather"], []]
