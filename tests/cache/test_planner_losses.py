import pytest
from calling import words
from messor.replay import replay as replaying
from messor.replay.traces import Function, Message, ToolCall, Trace


def parallel_calls(run, width):
    messages = [Message("system", words(1500)), Message("user", f"Task {run}")]
    for turn in range(6):
        calls = [ToolCall(f"call-{run}-{turn}-{index}", Function("look")) for index in range(width)]
        results = [Message("tool", words(30, turn), tool_call_id=call.id) for call in calls]
        messages += [Message("assistant", tool_calls=calls), *results]
    return Trace([*messages, Message("assistant", "Done")], run)


@pytest.mark.parametrize("width", [1, 30, 100])
def test_a_turn_of_many_tool_calls_continues_its_conversation(width):
    result = replaying.replay([parallel_calls(run, width) for run in range(5)], "wide", model="gpt-5.6-sol")
    [unaided] = result.alternatives.values()
    assert result.receipt.total.cost <= unaided
    assert result.receipt.total.baseline == pytest.approx(unaided, rel=0.01)


def test_no_premium_is_paid_for_a_marker_that_must_expire_first(monkeypatch):
    calls = replaying.calls_of

    def with_short_marker(*arguments):
        for request, answer in calls(*arguments):
            system = {"type": "text", "text": request["system"], "cache_control": {"type": "ephemeral"}}
            yield request | {"system": [system]}, answer

    monkeypatch.setattr(replaying, "calls_of", with_short_marker)
    result = replaying.replay([parallel_calls(run, 3) for run in range(5)], "slow", gap=400, run_gap=400)
    assert result.receipt.total.cost <= result.alternatives["no cache markers"]
