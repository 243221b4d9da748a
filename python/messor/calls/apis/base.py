"""What the pipeline needs to know about an API."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Annotated
from urllib.parse import unquote

from msgspec import Meta, Struct, field, json

from messor._core import Request
from messor.spend.prices import STANDARD
from messor.spend.usage import Usage

Count = Annotated[int, Meta(ge=0, le=10**10)] | None
ModelName = Annotated[str, Meta(min_length=1, max_length=512)]
Fields = dict[str, bytes]
"""Top-level fields to set, as raw JSON."""
OtherCall = tuple[str, int]
"""A model that reads the prompt on the provider's side, and the most that it may write."""


class Options(Struct, gc=False):
    """What a request asks for, besides its prompt."""

    model: str
    output_limit: int | None = None
    choices: int = 1
    tier: str = STANDARD
    repeatable: bool = False
    stateful: bool = False
    """Its answer depends on, or changes, something that the provider keeps."""
    hosted_tools: bool = False
    hidden_input: bool = False
    """Part of its prompt is kept by the provider."""
    is_kept: bool = False
    """The provider keeps its response, for a later request to name as `previous_id`."""
    previous_id: str | None = None
    most_hidden_tokens: int | None = None
    """If the hidden input is only the earlier part of this answer."""
    fallbacks: tuple[OtherCall, ...] = ()
    """Attempts that the provider may go on to make."""
    tool_calls: tuple[OtherCall, ...] = ()
    """Calls that its hosted tools may make."""
    unbounded_by: str = ""
    """A field that leaves its cost without any bound."""
    streamed: bool = False
    hides_usage: bool = False
    """It is a stream that will report no usage unless that is asked for."""
    premium: float = 1.0
    media_output: bool = False
    in_background: bool = False
    """The provider goes on with it, and bills it, after its caller has left."""


class Reading(Struct):
    """What has been read from a response so far."""

    usage: Usage | None = None
    is_final: bool = False
    """The usage is the provider's last word."""
    finished: bool = False
    """The model stopped of its own accord."""
    failed: bool = False
    refused: bool = False
    model: str | None = None
    id: str | None = None
    tier: str | None = None
    premium: float = 1.0
    reported_usd: float | None = None
    extra_calls: list[tuple[str | None, Usage]] = field(default_factory=list)
    """Model calls that the provider made and that `usage` leaves out."""
    unbilled_models: tuple[str, ...] = ()
    """Those that declined in a way that is free if they wrote nothing."""
    context_tokens: int | None = None
    """The size of the conversation, if `usage` sums several passes over it."""
    output_chars: int = 0
    usage_is_next: bool = False
    """The last event ended the answer, and left its usage to the next."""
    open_choices: set[int] = field(default_factory=set)


class Api(ABC):
    name: str
    marked_cache = False
    takes_cache_key = False
    text_type = "text"
    least_output_limit = 1

    @abstractmethod
    def options(self, request: Request, url: str) -> Options: ...

    @abstractmethod
    def read_body(self, body: bytes, reading: Reading) -> None: ...

    def read_event(self, data: bytes, reading: Reading) -> bool:
        """Reads one event of a stream. True if the event holds nothing but usage."""
        self.read_body(data, reading)
        return False

    def output_limit_fields(self, request: Request, tokens: int, provider: str) -> Fields:
        return {}

    def usage_fields(self, request: Request) -> Fields:
        return {}

    def count_request(self, request: Request, url: str) -> tuple[str, bytes] | None:
        """The URL and body that ask the provider to count this request's tokens, which is free."""
        return None


def only_fields(request: Request, names: Iterable[str]) -> bytes:
    members = ((name, request.field(name)) for name in names)
    return b"{%s}" % b",".join(b'"%s":%s' % (name.encode(), value) for name, value in members if value)


def with_member(raw_object: bytes | None, name: str, value: object) -> bytes:
    return json.encode((json.decode(raw_object or b"null") or {}) | {name: value})


def model_in(url: str) -> str:
    """Google's URLs end in `/models/NAME:METHOD`."""
    return unquote(url.partition("?")[0].rpartition("/models/")[2].partition(":")[0])


def with_path_suffix(url: str, suffix: str) -> str:
    path, mark, query = url.partition("?")
    return f"{path}{suffix}{mark}{query}"
