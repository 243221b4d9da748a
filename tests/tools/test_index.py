import gzip
import json
from statistics import mean

import messor
import pytest
from calling import ours
from hypothesis import given
from hypothesis import strategies as st
from messor import InputError, MessorWarning, ToolIndex

CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOLS = [
    {"name": "get_weather", "description": "The forecast for a city.", "parameters": CITY},
    {"name": "file_refund", "description": "Returns the money for an order."},
    {"name": "turn_on_lights", "description": "Controls the lamps."},
    {"name": "turn_off_lights", "description": "Controls the lamps."},
    {"name": "sendEmail", "description": "Sends a letter to an address."},
]


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("Will it rain in Oslo?", "get_weather"),
        ("I want this refunded", "file_refund"),
        ("turn the lights off", "turn_off_lights"),
        ("turn on the light", "turn_on_lights"),
        ("email Bo", "sendEmail"),
    ],
)
def test_the_best_tool_comes_first(query, name):
    assert ToolIndex(TOOLS).select(query, k=1) == [name]


@pytest.mark.parametrize("query", ["", "  \n", "what is it?", "zebra quartz", "\ud800"])
def test_it_abstains_when_nothing_matches(query):
    assert ToolIndex(TOOLS).select(query) == []


def test_every_shape_is_read():
    def schema(word):
        return {"type": "object", "properties": {"kind": {"anyOf": [{"enum": [word]}]}}}

    index = ToolIndex(
        [
            {"type": "function", "function": {"name": "chat", "parameters": schema("apple")}},
            {"type": "function", "name": "responses", "parameters": schema("banana")},
            {"name": "anthropic", "input_schema": schema("cherry")},
            {"functionDeclarations": [{"name": "gemini", "parameters": schema("damson")}]},
            {"name": "mcp", "inputSchema": {"$defs": {"Fruit": schema("elderberry")}}},
            {"type": "web_search"},
        ]
    )
    found = [index.select(word) for word in ("apple", "banana", "cherry", "damson", "elderberry")]
    assert found == [[name] for name in index.tools]


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ([*TOOLS, TOOLS[1]], "two tools are named 'file_refund'"),
        ([{"name": "bad", "parameters": "city"}], "tool 'bad'"),
        ([{"name": "bad", "parameters": {"properties": {"city": "string"}}}], "tool 'bad'.*'city'"),
        ([{"name": "bad", "parameters": {"items": {"enum": 3}}}], "tool 'bad'.*'enum'"),
        ([{"description": "Nameless."}], "tool 1 has no name"),
        (TOOLS[0], "a list of schemas"),
        (None, "a list of schemas"),
    ],
)
def test_bad_registries_are_refused(tools, message):
    with pytest.raises(InputError, match=message):
        ToolIndex(tools)


def test_bad_arguments_are_refused():
    index = ToolIndex(TOOLS)
    with pytest.raises(InputError, match="k must be"):
        index.select("weather", k=0)
    with pytest.raises(InputError, match="must be text"):
        index.select(None)
    with pytest.raises(InputError, match="no tool is named 'missing'"):
        index.observe("weather", "missing")


def test_a_schema_that_holds_itself_is_read():
    node = {"properties": {"colour": {}}}
    node["properties"]["child"] = node
    assert ToolIndex([{"name": "paint", "parameters": node}]).select("child colour") == ["paint"]


KEYS = st.sampled_from(["properties", "items", "enum", "anyOf", "$defs", "description", "required", "x"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


@given(JSON, st.text())
def test_any_schema_is_indexed_or_refused_by_name(schema, query):
    try:
        index = ToolIndex([{"name": "weather", "parameters": schema}, TOOLS[1]])
    except InputError as error:
        assert "'weather'" in str(error)
    else:
        assert "weather" in index.select(f"weather {query}")


def test_lessons_reach_other_processes_without_their_text(python, home):
    index = ToolIndex(TOOLS)
    assert index.select("need my umbrella?") == []
    script = f"import messor\nfor _ in range(2): messor.ToolIndex({TOOLS}).observe('bring an umbrella', 'get_weather')"
    assert python(script).wait() == 0
    assert index.select("need my umbrella?") == ["get_weather"]
    assert python(
        f"import messor; print(messor.ToolIndex({TOOLS[:2]}).select('umbrella'))"
    ).communicate() == (
        "['get_weather']\n",
        "",
    )
    assert not any(b"umbrella" in path.read_bytes() for path in home.glob("learned.db*"))


def test_a_namesake_in_another_registry_does_not_share_lessons():
    ToolIndex(TOOLS).observe("umbrella", "get_weather")
    other = [{"name": "get_weather", "description": "Solar wind."}, TOOLS[1]]
    assert ToolIndex(other).select("umbrella") == []


def test_a_broken_store_warns_once_and_selection_goes_on(tmp_path):
    (tmp_path / "file").touch()
    index = messor.ToolIndex(TOOLS, home=str(tmp_path / "file" / "state"))
    with pytest.warns(MessorWarning, match="in this process only") as warnings:
        for _ in range(3):
            index.observe("umbrella", "get_weather")
        assert index.select("umbrella") == ["get_weather"]
    assert len(ours(warnings)) == 1


def test_old_lessons_are_dropped():
    index = ToolIndex(TOOLS)
    index.observe("umbrella", "get_weather")
    assert ToolIndex(TOOLS).select("umbrella") == ["get_weather"]
    for _ in range(2**15 + 2**10):
        index.observe("chargeback", "file_refund")
    restarted = ToolIndex(TOOLS)
    assert (restarted.select("umbrella"), restarted.select("chargeback")) == ([], ["file_refund"])


@pytest.mark.parametrize(("name", "cold", "learned"), [("toole", 0.68, 0.87), ("bfcl-live", 0.90, 0.95)])
def test_recall_on_public_data(data, name, cold, learned):
    index = ToolIndex(json.loads((data / "tools" / name / "tools.json").read_bytes()))
    rows = list(
        map(
            json.loads,
            gzip.decompress((data / "tools" / name / "queries.jsonl.gz").read_bytes()).splitlines(),
        )
    )

    def recall():
        return mean(row["gold"][0] in index.select(row["query"]) for row in rows if row["split"] == "test")

    assert recall() >= cold
    for row in rows:
        if row["split"] == "train":
            index.observe(row["query"], row["gold"][0])
    assert recall() >= learned
