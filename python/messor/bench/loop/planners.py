"""The planner's side of the loop: a scripted one, or any server that speaks OpenAI's chat API."""

import itertools
import re
from dataclasses import dataclass, field
from typing import Annotated

import httpx2
from msgspec import DecodeError, Meta, Struct, json

from messor.bench.loop.registry import Json
from messor.bench.loop.scenarios import SCENARIOS
from messor.cache.prompt_rules import Rules
from messor.errors import InputError
from messor.replay.provider import SimulatedProvider
from messor.replay.traces import Function, Message, ToolCall
from messor.tools.registry import FINDER

_STEPS = {step.text: step for scenario in SCENARIOS for step in scenario.steps}
_BASE_URL = re.compile(r"https?://(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?(?:/[^\s?#]*)?")
_SECONDS_BETWEEN_CALLS = 5
TIMEOUT_SECONDS = 300


class PlannerFailed(Exception):
    """The run fails, and the benchmark goes on."""


@dataclass(frozen=True)
class Planner:
    model: str
    base_url: str | None = None
    """None for the scripted planner, which is billed as `model`."""
    api_key: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.base_url is not None and not _BASE_URL.fullmatch(self.base_url):
            raise InputError(f"--base-url must be like https://HOST/v1, not {self.base_url!r}")

    @property
    def url(self) -> str:
        return f"{(self.base_url or 'http://simulated.invalid/v1').rstrip('/')}/chat/completions"

    def transport(self, rules: Rules | None) -> httpx2.BaseTransport:
        return _Remote() if self.base_url else _Scripted(rules)

    def ask(self, http: httpx2.Client, messages: list[Json], tools: list[Json]) -> Message:
        headers = {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}
        body = {"model": self.model, "messages": messages, "tools": tools}
        try:
            response = http.post(self.url, json=body, headers=headers, timeout=TIMEOUT_SECONDS)
        except httpx2.HTTPError as error:
            raise PlannerFailed(f"the planner could not be reached ({type(error).__name__})") from error
        if not response.is_success:
            raise PlannerFailed(f"the planner answered with status {response.status_code}")
        try:
            return json.decode(response.content, type=_Completion).choices[0].message
        except DecodeError as error:
            raise PlannerFailed(f"the planner's answer is no chat completion ({error})") from error


class _Choice(Struct):
    message: Message


class _Completion(Struct):
    choices: Annotated[list[_Choice], Meta(min_length=1)]


class _Remote(httpx2.BaseTransport):
    """Sends through a client, as a bare transport ignores the environment's proxies."""

    def __init__(self) -> None:
        self._http = httpx2.Client()

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        return self._http.send(request, stream=True)

    def close(self) -> None:
        self._http.close()


class _Scripted(SimulatedProvider):
    """Makes each step's right call if it is offered the tool. If not, it asks for one where it can."""

    def __init__(self, rules: Rules | None) -> None:
        super().__init__(rules)
        self._ids = itertools.count()

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        sent = json.decode(request.read())
        offered = {tool["function"]["name"] for tool in sent["tools"]}
        step = _STEPS[next(turn for turn in reversed(sent["messages"]) if turn["role"] == "user")["content"]]
        if step.tool in offered:
            self.next_answer = self._calling(Function(step.tool, step.arguments))
        elif FINDER in offered:
            self.next_answer = self._calling(Function(FINDER, {"need": step.text}))
        else:
            self.next_answer = Message("assistant", "None of these tools fits.")
        self.now += _SECONDS_BETWEEN_CALLS
        return super().handle_request(request)

    def _calling(self, function: Function) -> Message:
        return Message("assistant", tool_calls=[ToolCall(f"call_{next(self._ids)}", function)])
