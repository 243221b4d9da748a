"""Short ways to make the calls that many tests make."""

from messor import MessorWarning

HELLO = [{"role": "user", "content": "Name a river"}]

# For scripts: posts through the pipeline without the second that importing an SDK takes.
PLAIN_CLIENT = """
import sys, httpx2, messor
from messor import state
from messor.calls.engine import Engine
from messor.calls.pipeline import Pipeline
from messor.sdk.transport import Transport
http = httpx2.Client(base_url=sys.argv[1], transport=Transport(httpx2.HTTPTransport(), Pipeline(Engine(*state.load())), lambda error: error))
def post(text="Name a river", **fields):
    body = {"model": "model-a", "max_tokens": 3000, "messages": [{"role": "user", "content": text}]} | fields
    return http.post("/v1/messages", json=body, timeout=60).raise_for_status().json()
"""


def ask(client, text=None, **options):
    messages = [{"role": "user", "content": text}] if text else HELLO
    return client.chat.completions.create(**{"model": "model-o", "messages": messages} | options)


def ask_claude(client, **options):
    return client.messages.create(**{"model": "model-a", "max_tokens": 3000, "messages": HELLO} | options)


def words(count, seed=0):
    return " ".join(
        f"{('river', 'stone', 'cloud', 'field')[(index + seed) % 4]}{index * (seed + 1) % 97}"
        for index in range(count)
    )


def tool(name, description="Does a thing", **properties):
    schema = {"type": "object", "properties": {field: {"type": kind} for field, kind in properties.items()}}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


def finished(process):
    output, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    return output


def without_markers(value):
    """A request as the provider's cache sees it: no markers, and text always in blocks."""
    if isinstance(value, list):
        return [without_markers(item) for item in value]
    if not isinstance(value, dict):
        return value
    as_blocks = {
        key: [{"type": "text", "text": item}]
        for key, item in value.items()
        if key in ("content", "system") and isinstance(item, str)
    }
    return {
        key: without_markers(item)
        for key, item in (value | as_blocks).items()
        if key not in ("cache_control", "prompt_cache_breakpoint")
    }


def ours(caught):
    """`pytest.warns` also records whatever else is warned of meanwhile, such as a socket that is collected."""
    return [warning for warning in caught if warning.category is MessorWarning]
