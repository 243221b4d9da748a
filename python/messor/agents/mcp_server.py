"""Serves the tools over MCP."""

import socket
from typing import Any

import anyio
import msgspec
import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings

from messor import _core
from messor.agents.tools import READ_ONLY, TOOLS, Hydrate, Tool
from messor.errors import InputError, MessorError


def build(root: str, *, is_project: bool = True) -> Server[Any]:
    """An agent may be started anywhere, such as in the home folder. Only a project's files are read."""

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(name, tool) for name, tool in TOOLS.items()])

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if params.name not in TOOLS:
                raise InputError(f"there is no tool named {params.name!r}")
            call = msgspec.convert(params.arguments or {}, TOOLS[params.name])
            if isinstance(call, Hydrate) and not is_project:
                raise InputError(
                    "this folder is in no repository: the user can name one with `messor mcp --root`"
                )
            text, is_error = await anyio.to_thread.run_sync(call.run, root), False
        except (MessorError, msgspec.ValidationError) as error:
            text, is_error = str(error), True
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)

    return Server("messor", version=_core.VERSION, on_list_tools=list_tools, on_call_tool=call_tool)


def serve_stdio(server: Server[Any]) -> None:
    async def serve() -> None:
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    anyio.run(serve)


def serve_http(server: Server[Any], listener: socket.socket) -> None:
    # Any web page can send to loopback. The SDK's default would trust those of every other local port.
    hosts = [f"{name}:{listener.getsockname()[1]}" for name in ("127.0.0.1", "localhost")]
    security = TransportSecuritySettings(
        allowed_hosts=hosts, allowed_origins=[f"http://{host}" for host in hosts]
    )
    app = server.streamable_http_app(stateless_http=True, transport_security=security)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5)).run([listener])


def _described(name: str, tool: type[Tool]) -> types.Tool:
    schema = msgspec.json.schema(tool)["$defs"][tool.__name__]
    return types.Tool(
        name=name,
        description=schema["description"],
        input_schema={key: schema[key] for key in ("type", "properties", "required") if schema[key]},
        annotations=types.ToolAnnotations(read_only_hint=True) if tool in READ_ONLY else None,
    )
