import pytest
from messor import InputError, ToolIndex, ToolSession

PATH = {"type": "object", "properties": {"path": {"type": "string"}}}
TOOLS = [
    {"name": "git_status", "description": "Shows the git status.", "annotations": {"readOnlyHint": True}},
    {"name": "read_file", "description": "Reads a file.", "parameters": PATH, "read_only": True},
    {"name": "deploy_site", "description": "Deploys the site."},
    {"name": "rotate_north", "description": "Points the antenna."},
    {"name": "rotate_south", "description": "Points the antenna."},
]


@pytest.fixture
def session():
    return ToolSession(ToolIndex(TOOLS))


def test_only_a_read_only_tool_without_arguments_skips_the_planner(session):
    routes = [session.route(step) for step in ("git status", "read the file", "deploy the site")]
    assert [(route.action, route.tool, route.schemas) for route in routes] == [
        ("run", "git_status", []),
        ("plan", "read_file", [TOOLS[1]]),
        ("plan", "deploy_site", [TOOLS[2]]),
    ]


def test_arguments_behind_a_reference_still_need_the_planner():
    tool = TOOLS[0] | {"inputSchema": {"$ref": "#/$defs/Options"}}
    assert ToolSession(ToolIndex([tool, *TOOLS[1:]])).route("git status").action == "plan"


@pytest.mark.parametrize(("step", "reason"), [("rotate it", "no clear lead"), ("", "no match")])
def test_a_fallback_carries_the_whole_registry(session, step, reason):
    route = session.route(step)
    assert (route.action, route.tool, route.schemas, route.reason) == ("fallback", None, TOOLS, reason)


def test_two_fallbacks_in_a_row_open_the_circuit_until_a_probe_succeeds(session):
    good, bad, skipped = ("git status", None), ("zebra", "no match"), ("git status", "circuit open")
    steps = [bad, good, bad, bad, skipped, skipped, bad, skipped, skipped, good, bad, good]
    assert [session.route(step).reason for step, _ in steps] == [reason for _, reason in steps]


def test_a_rejected_tool_counts_as_a_fallback(session):
    for is_open in False, True:
        session.route("deploy the site")
        assert session.reject().schemas == TOOLS
        assert session.circuit_open == is_open
    with pytest.raises(InputError, match="nothing to reject"):
        session.reject()


def test_a_shortlist_takes_the_place_of_a_fallback_and_never_runs_unplanned():
    session = ToolSession(ToolIndex([tool | {"read_only": True} for tool in TOOLS]), shortlist=2)
    route = session.route("rotate it")
    assert (route.action, route.tools, len(route.schemas)) == ("plan", ["rotate_north", "rotate_south"], 2)
    assert session.route("zebra").action == "fallback"


def test_a_long_cached_history_keeps_the_registry():
    index = ToolIndex([*TOOLS, {"name": "other", "description": "Lengthy prose. " * 2000}])
    session = ToolSession(index, cache_read=0.1)
    assert session.route("deploy the site", history_tokens=100).action == "plan"
    for _ in range(3):
        assert session.route("deploy the site", history_tokens=50_000).reason == "cached registry is cheaper"
    assert session.route("git status", history_tokens=50_000).action == "run"
    assert ToolSession(index, cache_read=1).route("deploy the site", history_tokens=50_000).action == "plan"


def test_output_is_compact_unless_verbose(session):
    route = session.route("git status")
    assert route.to_dict() == {"action": "run", "tools": ["git_status"]}
    assert route.to_dict(verbose=True)["candidates"]["git_status"] > 3.5
    assert "antenna" not in repr(session.route("rotate it"))


@pytest.mark.parametrize("options", [{"shortlist": -1}, {"probe_after": "2"}, {"cache_read": 2}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        ToolSession(ToolIndex(TOOLS), **options)


@pytest.mark.parametrize("key", ["functionDeclarations", "function_declarations"])
def test_geminis_declarations_come_back_in_a_group_that_its_sdk_takes(key):
    from google.genai import types

    session = ToolSession(ToolIndex([{key: TOOLS[2:]}]))
    for route, count in (session.route("deploy the site"), 1), (session.reject(), 3):
        [group] = types.GenerateContentConfig(tools=route.schemas).tools
        assert len(group.function_declarations) == count
