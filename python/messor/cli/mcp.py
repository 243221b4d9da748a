import os
import socket
from argparse import Namespace

from messor import state
from messor.agents.context import project_root
from messor.cli.parser import Parser, needs_extra
from messor.errors import InputError

DEFAULT_PORT = 8788


def define(parser: Parser) -> None:
    add = parser.runs(_mcp, json=False).add_argument
    add("--root", metavar="FOLDER", help="the only folder that it reads (default: the current repository)")
    add("--http", action="store_true", help="serve streamable HTTP on 127.0.0.1, in place of stdio")
    add("--port", type=int, default=DEFAULT_PORT, help="0 takes a free one (default: %(default)s)")


def _mcp(options: Namespace) -> None:
    project = options.root or project_root(os.getcwd())
    root = os.path.realpath(project or ".")
    if not os.path.isdir(root):
        raise InputError(f"the root {root} is not a folder")
    if not 0 <= options.port <= 65_535:
        raise InputError(f"--port takes a number from 0 to 65535, not {options.port}")
    os.chdir(root)
    state.load()
    with needs_extra("mcp"):
        from messor.agents import mcp_server
    server = mcp_server.build(root, is_project=bool(project))
    if not options.http:
        return mcp_server.serve_stdio(server)
    with socket.create_server(("127.0.0.1", options.port)) as listener:
        print(f"Messor's MCP server is at http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
        mcp_server.serve_http(server, listener)
