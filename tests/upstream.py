"""A provider on loopback that speaks all four APIs, for the real SDKs to call."""

import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic
import openai
from google import genai

HANG = 120
"""A delay that outlasts its test, however slow the machine. Closing the upstream ends it."""


@dataclass
class Received:
    path: str
    headers: dict
    raw: bytes

    @property
    def json(self):
        return json.loads(self.raw)


@dataclass
class Reply:
    """A list of events is sent as a stream. An event of None drops the connection."""

    body: object
    status: int = 200
    delay: float = 0
    event_delay: float = 0
    headers: dict = field(default_factory=dict)


def event(data, named=False):
    text = data if isinstance(data, str) else json.dumps(data)
    return (f"event: {data['type']}\n" if named else "") + f"data: {text}\n\n"


def chat(sent, text="ok", usage=(1000, 100), finish="stop", message=None):
    if isinstance(usage, tuple):
        usage = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
    head = {"id": "c1", "created": 1, "model": sent.get("model")}
    message = {"role": "assistant", "content": text} | (message or {})
    if not sent.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return Reply(head | {"object": "chat.completion", "choices": [choice], "usage": usage})
    head["object"] = "chat.completion.chunk"
    chunks = [
        head | {"choices": [{"index": 0, "delta": delta, "finish_reason": end}]}
        for delta, end in ((message, None), ({}, finish))
    ]
    if sent.get("stream_options", {}).get("include_usage"):
        chunks.append(head | {"choices": [], "usage": usage})
    return Reply([*map(event, chunks), event("[DONE]")])


def responses(sent, text="ok", usage=(1000, 100), output=None):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    whole = {
        "id": "resp_1", "object": "response", "model": sent["model"], "status": "completed",
        "output": output or [{"type": "message", "id": "m1", "role": "assistant", "content": content}],
        "usage": {"input_tokens": usage[0], "output_tokens": usage[1], "total_tokens": sum(usage)},
    }  # fmt: skip
    if not sent.get("stream"):
        return Reply(whole)
    events = [
        {"type": "response.output_text.delta", "delta": text},
        {"type": "response.completed", "response": whole},
    ]
    return Reply([event(data, named=True) for data in events])


def messages(sent, text="ok", usage=(1000, 100), finish="end_turn", content=None):
    if isinstance(usage, tuple):
        usage = {"input_tokens": usage[0], "output_tokens": usage[1]}
    head = {"id": "m1", "type": "message", "role": "assistant", "model": sent["model"]}
    if not sent.get("stream"):
        return Reply(
            head
            | {"content": content or [{"type": "text", "text": text}], "stop_reason": finish, "usage": usage}
        )
    events = [
        {"type": "message_start", "message": head | {"content": [], "usage": usage | {"output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *(
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": piece}}
            for piece in text.split("|")
        ),
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": finish},
            "usage": {"output_tokens": usage["output_tokens"]},
        },
        {"type": "message_stop"},
    ]
    return Reply([event(data, named=True) for data in events])


def gemini(streamed, text="ok", usage=(1000, 100), parts=None):
    whole = {
        "candidates": [
            {"content": {"role": "model", "parts": parts or [{"text": text}]}, "finishReason": "STOP"}
        ],
        "usageMetadata": {"promptTokenCount": usage[0], "candidatesTokenCount": usage[1]},
    }
    return Reply([event(whole).replace("\n", "\r\n")] if streamed else whole)


class Upstream:
    def __init__(self):
        self.received = []
        self.script = deque()
        """Replies, or functions of the request that give one, for the next requests."""
        self.respond = self.default
        self.disconnected, self.closed = threading.Event(), threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.upstream = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def use_tls(self, context):
        self._server.tls = context
        self.url = self.url.replace("http:", "https:")

    def default(self, received, **options):
        options.setdefault("text", f"answer {len(self.received)}")
        path = received.path.partition("?")[0]
        if path.endswith(("count_tokens", "input_tokens", "countTokens")):
            return Reply({"error": {"message": "not found"}}, 404)
        if path.endswith("embeddings"):
            data = [{"object": "embedding", "index": 0, "embedding": [0.5, 0.25]}]
            return Reply(
                {
                    "object": "list",
                    "data": data,
                    "model": received.json["model"],
                    "usage": {"prompt_tokens": 1000, "total_tokens": 1000},
                }
            )
        if "enerateContent" in path:
            return gemini("stream" in path, **options)
        return {"completions": chat, "responses": responses, "messages": messages}[path.rpartition("/")[2]](
            received.json, **options
        )

    def always(self, delay=0, **options):
        def respond(received):
            reply = self.default(received, **options)
            reply.delay = delay
            return reply

        self.respond = respond

    def openai(self, kind=openai.OpenAI, **options):
        return kind(**{"api_key": "key-red", "base_url": f"{self.url}/v1", "max_retries": 0} | options)

    def anthropic(self, kind=anthropic.Anthropic, **options):
        return kind(**{"api_key": "key-red", "base_url": self.url, "max_retries": 0} | options)

    def gemini(self):
        return genai.Client(api_key="key-red", http_options={"base_url": self.url})

    def close(self):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    tls = None

    def get_request(self):
        connection, address = super().get_request()
        return self.tls.wrap_socket(connection, server_side=True) if self.tls else connection, address

    def handle_error(self, request, address):
        self.upstream.disconnected.set()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        upstream = self.server.upstream
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        received = Received(self.path, {name.lower(): value for name, value in self.headers.items()}, raw)
        upstream.received.append(received)
        reply = upstream.respond
        with suppress(IndexError):
            reply = upstream.script.popleft()
        reply = reply(received) if callable(reply) else reply
        upstream.closed.wait(reply.delay)
        self.send_response(reply.status)
        is_stream = isinstance(reply.body, list)
        body = (
            b""
            if is_stream
            else reply.body
            if isinstance(reply.body, bytes)
            else json.dumps(reply.body).encode()
        )
        framing = (
            {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
            if is_stream
            else {"content-type": "application/json", "content-length": len(body)}
        )
        for name, value in (framing | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        if not is_stream:
            self.wfile.write(body)
            return
        for text in [*reply.body, ""]:
            if text is None:
                self.close_connection = True
                return
            self.wfile.write(b"%x\r\n%s\r\n" % (len(text.encode()), text.encode()))
            upstream.closed.wait(reply.event_delay)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass
