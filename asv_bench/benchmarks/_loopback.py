"""A provider that answers at once, from a process of its own."""

import json
import re
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STREAM_CHUNKS = 100
_ANSWER = "Your seat is booked. " * 20
_CHAT = {"id": "chat-1", "created": 1, "model": "gpt-4o"}
_USAGE = {"prompt_tokens": 300, "completion_tokens": 100, "total_tokens": 400}
_MESSAGE = {
    "id": "msg-1",
    "type": "message",
    "role": "assistant",
    "model": "claude-sonnet-4-6",
    "content": [{"type": "text", "text": _ANSWER}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 10, "cache_read_input_tokens": 50_000, "output_tokens": 100},
}


@contextmanager
def provider() -> Iterator[str]:
    """Gives its URL. The process ends when its standard input closes."""
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-I", __file__], stdin=pipe, stdout=pipe, text=True) as process:
        yield f"http://127.0.0.1:{process.stdout.readline().strip()}"


def _response(content_type: bytes, body: str) -> bytes:
    head = b"HTTP/1.1 200 OK\r\ncontent-type: %s\r\ncontent-length: %d\r\n\r\n" % (content_type, len(body))
    return head + body.encode()


def _chat() -> str:
    choice = {"index": 0, "message": {"role": "assistant", "content": _ANSWER}, "finish_reason": "stop"}
    return json.dumps(_CHAT | {"object": "chat.completion", "choices": [choice], "usage": _USAGE})


def _chat_stream() -> str:
    chunks = [{"choices": [{"index": 0, "delta": {"content": f"{n} "}}]} for n in range(STREAM_CHUNKS)]
    chunks += [{"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}]
    chunks += [{"choices": [], "usage": _USAGE}]
    events = [json.dumps(_CHAT | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]
    return "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])


def _serve(connection: socket.socket) -> None:
    chat, stream = _response(b"application/json", _chat()), _response(b"text/event-stream", _chat_stream())
    message = _response(b"application/json", json.dumps(_MESSAGE))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with connection, connection.makefile("rb") as requests:
        while head := b"".join(iter(lambda: requests.readline().strip(), b"")):
            body = requests.read(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            is_stream = re.search(rb'"stream": ?true', body[:200] + body[-200:])
            connection.sendall(message if b"/messages" in head else stream if is_stream else chat)


def _accept(server: socket.socket) -> None:
    while True:
        threading.Thread(target=_serve, args=(server.accept()[0],), daemon=True).start()


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=_accept, args=(listener,), daemon=True).start()
    print(listener.getsockname()[1], flush=True)
    sys.stdin.read()
