"""Conversations that the provider keeps, whose later requests hold only what is new.

The planner goes by prefixes, which it cannot see here. Anthropic caches nothing of a thread unless
each request asks, and the request-wide marker is left alone because a thread fixes some fields.
"""

from msgspec import Struct

from messor._core import Request
from messor.bounded import Recent
from messor.cache.prompt_rules import Rules
from messor.spend.usage import Usage

REASON = "marked the end of a thread, as threads like it go on"
# Second turns are tallied apart from later ones, since many threads end there.
_LAST_TALLIED_TURN = 3
_FADING = 0.98
# A marker looks 20 blocks back, and the model's last turn has about as many as its results.
_MOST_BLOCKS_FOR_ONE_MARKER = 8


class Turn(Struct, gc=False):
    number: int
    is_left_to_us: bool
    """No request of its conversation had a marker of the caller's, so all that is cached is Messor's doing."""
    has_hosted_tools: bool = False
    tool_calls: tuple[tuple[str, int], ...] = ()
    """These two hold for all of one of Anthropic's threads, whose later requests leave the tools out."""
    blocks_to_mark: tuple[int, ...] = ()
    tokens: int = 0
    """The size of the conversation, once the turn has ended."""
    is_cached: bool = False


class _Tally(Struct, gc=False):
    reached: float = 0
    went_on: float = 0


class Threads:
    def __init__(self) -> None:
        self.ended: Recent[str, Turn] = Recent()
        """By the id of the response."""
        self._tallies: Recent[tuple[str, int], _Tally] = Recent(1000)

    def begin(self, request: Request, previous_id: str | None, model: str, rules: Rules | None) -> Turn:
        """Without `rules`, nothing is marked."""
        may_mark = rules is not None and rules.style == "markers" and not request.markers
        if (earlier := self.ended.get(previous_id or "")) is None:
            return Turn(1, may_mark and not previous_id)
        turn = Turn(
            earlier.number + 1,
            may_mark and earlier.is_left_to_us,
            earlier.has_hosted_tools,
            earlier.tool_calls,
        )
        if rules and turn.is_left_to_us:
            chance = self._chance_to_go_on(model, turn.number)
            pays = earlier.is_cached or chance * (1 - rules.read) > rules.write - 1
            if pays and earlier.tokens + request.prompt_bytes >= rules.minimum_tokens:
                blocks = request.markable_blocks()
                is_long = len(blocks) > _MOST_BLOCKS_FOR_ONE_MARKER
                turn.blocks_to_mark = (blocks[0], blocks[-1]) if is_long else tuple(blocks[-1:])
        return turn

    def end(self, turn: Turn, response_id: str, usage: Usage, tokens: int | None) -> None:
        turn.tokens, turn.is_cached = tokens or usage.prompt + usage.output, usage.input * 10 < usage.prompt
        self.ended[response_id] = turn

    def _chance_to_go_on(self, model: str, number: int) -> float:
        """Also counts this turn. A thread that has come back once is at first expected to come back again."""
        self._tally(model, number - 1).went_on += 1
        tally = self._tally(model, number)
        chance = (tally.went_on + 1) / (tally.reached + 1)
        tally.reached, tally.went_on = tally.reached * _FADING + 1, tally.went_on * _FADING
        return chance

    def _tally(self, model: str, number: int) -> _Tally:
        return self._tallies.setdefault((model, min(number, _LAST_TALLIED_TURN)), _Tally())
