import gzip
import json
import os
import time
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from messor import Trails

START = 1_800_000_000
ERROR = "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\nModuleNotFoundError: No module named 'yaml'"
TOKENS = ("input_tokens", "cache_write_tokens", "cache_read_tokens", "output_tokens")


def stamp(second):
    return datetime.fromtimestamp(START + second, UTC).isoformat()


def write(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def answer(id, at=0, fresh=0, written=0, read=0, output=0, content=(), model="model-a", **fields):
    usage = {
        "input_tokens": fresh,
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": read,
        "output_tokens": output,
    }
    message = {"id": id, "model": model, "usage": usage, "content": content}
    return {
        "type": "assistant",
        "sessionId": "s",
        "cwd": "/p",
        "timestamp": stamp(at),
        "message": message,
    } | fields


def conversation(name, *steps, at=0):
    """Each call reads 100,000 tokens and writes 10,000: $0.045 with `model-a`."""
    records = []
    for turn, step in enumerate([*steps, None]):
        id = f"{name}-{turn}"
        uses = [{"type": "tool_use", "id": id, "name": step[0], "input": step[1]}] if step else []
        records.append(answer(id, at + turn, read=100_000, written=10_000, content=uses, sessionId=name))
        if step:
            result = {
                "type": "tool_result",
                "tool_use_id": id,
                "content": step[2],
                "is_error": step[2].startswith("Traceback"),
            }
            records.append({"type": "user", "sessionId": name, "message": {"content": [result]}})
    return records


def bash(command, output="ok"):
    return "Bash", {"command": command}, output


def codex(kind, at=0, **payload):
    return {"timestamp": stamp(at), "type": kind, "payload": payload}


def rollout(id, totals, at=0, **meta):
    counts = (
        codex(
            "event_msg", at + second, type="token_count", info={"total_token_usage": {"input_tokens": total}}
        )
        for second, total in enumerate(totals)
    )
    return [codex("session_meta", id=id, cwd="/p", **meta), codex("turn_context", model="model-o"), *counts]


def totals(audit):
    return (audit["total"]["calls"], *(audit["total"][name] for name in TOKENS))


def inputs(audit):
    return {group["name"]: group["input_tokens"] for group in audit["by"]["conversation"]}


def waste(audit):
    return {kind["kind"]: kind["cost_usd"] for kind in audit["waste"]}


@pytest.fixture
def logs(tmp_path):
    return tmp_path / "logs"


@pytest.fixture
def audit(cli, logs):
    def run(*records, options=()):
        if records:
            write(logs / "log.jsonl", *records)
        return cli("audit", logs, "--json", *options)

    return run


@pytest.mark.parametrize("ids", [{}, {"requestId": "req_1"}])
def test_a_message_logged_several_times_counts_once(audit, logs, ids):
    for name in "ab":
        write(
            logs / f"{name}.jsonl", *(answer("msg_7", fresh=50, output=count, **ids) for count in (4, 4, 220))
        )
    time.sleep(0.05)
    first, second = audit(), audit()
    assert totals(first) == totals(second) == (1, 50, 0, 0, 220)
    assert (first["cached_files"], second["cached_files"]) == (0, 2)


def test_counts_that_another_tool_wrote_as_decimals_or_text_are_read(audit):
    assert totals(audit(answer("m", fresh=1200.0, output="30"))) == (1, 1200, 0, 0, 30)


def test_a_replay_is_no_new_call_but_another_request_is(audit):
    replay = answer("m", fresh=900, requestId="r2", isSidechain=True)
    own = [answer("m", fresh=50, requestId="r1"), answer("m", fresh=7, requestId="r3")]
    assert totals(audit(*own, replay, answer("x", fresh=5, model="<synthetic>"))) == (2, 57, 0, 0, 0)


def test_running_totals_are_not_added_up(audit, logs):
    write(logs / "z.jsonl", *rollout("parent", [1000, 1000, 2500]))
    write(logs / "a.jsonl", *rollout("fork", [1000, 1000, 2500, 3200], 60, forked_from_id="parent"))
    assert inputs(audit()) == {"parent": 2500, "fork": 700}
    write(logs / "b.jsonl", *rollout("twin", [1000, 2500, 3200], 90, forked_from_id="parent"))
    write(logs / "c.jsonl", *rollout("stranger", [1000]))
    assert inputs(audit()) == {"parent": 2500, "fork": 700, "twin": 700, "stranger": 1000}


def test_forks_of_a_missing_log_share_its_history(audit, logs):
    write(logs / "a.jsonl", *rollout("a", [1000, 1500], forked_from_id="gone"))
    write(logs / "b.jsonl", *rollout("b", [1000, 1200], 60, forked_from_id="gone"))
    assert inputs(audit()) == {"a": 1500, "b": 200}


@pytest.mark.parametrize("order", [1, -1])
def test_codex_reports_a_call_in_two_ways(audit, order):
    usage = {
        "input_tokens": 1000,
        "cached_input_tokens": 400,
        "output_tokens": 50,
        "reasoning_output_tokens": 20,
    }
    count = codex(
        "event_msg", type="token_count", info={"total_token_usage": usage, "last_token_usage": usage}
    )
    record = codex("token_usage_record", response_id="r", usage=usage)
    result = audit(*rollout("a", []), *[count, record][::order], record)
    assert totals(result) == (1, 600, 0, 400, 50)
    assert result["total"]["cost_usd"] == 0.0011


def test_gemini_restates_and_rewinds_messages(audit, logs):
    tokens = {"input": 100, "cached": 30, "output": 5, "thoughts": 7}
    first, second = ({"id": id, "type": "gemini", "model": "model-o", "tokens": tokens} for id in "12")
    header = {"sessionId": "g", "projectHash": "abc"}
    chats = logs / "shop" / "chats"
    write(
        chats / "session-1.jsonl", header, first, {"$set": {"messages": [first]}}, second, {"$rewindTo": "2"}
    )
    (chats / "session-1.json").write_text(json.dumps(header | {"messages": [first]}, indent=1))
    result = audit()
    assert totals(result) == (2, 140, 0, 60, 24)
    assert (result["by"]["project"][0]["name"], result["unknown_lines"], result["torn_lines"]) == (
        "shop",
        0,
        0,
    )


def test_agents_folders_are_found_and_compressed_logs_read(cli, tmp_path):
    def zstd_frame(text):
        return b"\x28\xb5\x2f\xfd\x00\x58" + (len(text) << 3 | 1).to_bytes(3, "little") + text

    assert "No logs were found" in cli("audit")
    write(tmp_path / ".claude/projects/chats/s/subagents/agent-1.jsonl", answer("a", fresh=1))
    plain = write(tmp_path / ".codex/sessions/2027/rollout.jsonl", *rollout("c", [20, 300]))
    plain.with_suffix(".jsonl.zst").write_bytes(
        b"".join(map(zstd_frame, plain.read_bytes().splitlines(True)))
    )
    plain.unlink()
    assert inputs(cli("audit", "--json")) == {"s": 1, "c": 300}


def test_each_call_is_priced_by_its_own_size_and_cache_lifetime(audit):
    long_lived = answer("c", written=1000)
    long_lived["message"]["usage"]["cache_creation"] = {"ephemeral_1h_input_tokens": 600}
    small = [answer(id, fresh=200_000) for id in "ab"]
    result = audit(*small, long_lived, answer("d", fresh=200_001), answer("e", fresh=9, model="mystery"))
    assert result["total"]["cost_usd"] == pytest.approx(0.8 + 0.0034 + 0.800004)
    assert result["unpriced_models"] == ["mystery"]
    assert result["by"]["model"][1]["cost_usd"] is None


def test_a_period_leaves_other_calls_out(audit):
    calls = [answer(str(day), day * 86_400, fresh=10**day) for day in range(3)]
    result = audit(*calls, options=["--since", stamp(86_400), "--until", stamp(2 * 86_400)])
    assert [(day["name"], day["input_tokens"]) for day in result["by"]["day"]] == [("2027-01-16", 10)]


@pytest.mark.parametrize(("idle", "expected"), [(200, {}), (1200, {"cache_rewrite": 0.23})])
def test_a_rewrite_costs_the_write_less_the_read(audit, idle, expected):
    assert waste(audit(answer("a", written=100_000), answer("b", idle, written=101_000))) == expected


def test_a_file_read_again_is_paid_for_until_compaction(audit):
    read = ("Read", {"file_path": "/p/big.py"}, "x" * 4000)
    records = conversation("s", read, bash("a"), read, bash("b"), bash("c"))
    result = audit(*records)
    assert waste(result) == {"reread": 0.0029}
    assert "`Read /p/big.py` returned about 1,000 tokens" in result["findings"][0]["evidence"]
    boundary = {"type": "system", "subtype": "compact_boundary", "sessionId": "s"}
    assert waste(audit(*records[:8], boundary, *records[8:])) == {"reread": 0.0025}
    assert waste(audit(*records[:2], boundary, *records[2:])) == {}
    assert waste(audit(*conversation("s", read, (*read[:2], "y" * 4000)))) == {}


def test_only_the_excess_of_a_large_result_is_waste_and_copies_add_none(audit, logs):
    records = conversation("s", bash("make", "x" * 40_000), bash("a"))
    write(logs / "copy.jsonl", *records)
    result = audit(*records)
    assert waste(result) == {"large_result": 0.0162}
    assert result["waste"][0]["cases"] == 1


def test_a_loop_is_waste_and_testing_after_each_edit_is_not(audit):
    assert waste(audit(*conversation("s", *[bash("make")] * 5))) == {"loop": 0.135}
    tries = [step for edit in range(5) for step in (bash(f"edit {edit}"), bash("make"))]
    assert waste(audit(*conversation("s", *tries))) == {}


def test_an_error_solved_again_is_waste_and_becomes_one_draft(audit, logs):
    steps = [bash("pytest", ERROR), bash("ls"), bash("cat a.py"), bash("pip install pyyaml"), bash("pytest")]
    assert waste(audit(*conversation("first", *steps))) == {}
    write(logs / "a.jsonl", *conversation("second", *steps, at=100))
    result = audit(options=["--draft-trails"])
    assert waste(result) == {"solved_again": 0.09}
    assert result["findings"][0]["conversation"] == "second"
    assert "No module named 'yaml'" in result["findings"][0]["evidence"]
    assert list(Trails().drafts()) == result["drafts"] != []
    assert audit(options=["--draft-trails"])["drafts"] == []


def test_a_bare_patch_of_codexs_is_drafted_with_its_file(audit):
    patch = "*** Begin Patch\n*** Update File: requirements.txt\n+pyyaml\n*** End Patch"
    run = {"type": "function_call", "name": "exec_command", "arguments": json.dumps({"cmd": "pytest"})}
    steps = [
        (run, f"Exit code: 1\nOutput:\n{ERROR}"),
        ({"type": "custom_tool_call", "name": "apply_patch", "input": patch}, "Done"),
        (run, "Exit code: 0\nOutput:\nok"),
    ]
    records = rollout("a", [1000])
    for number, (call, output) in enumerate(steps):
        records.append(codex("response_item", **call, call_id=str(number)))
        records.append(
            codex("response_item", type=f"{call['type']}_output", call_id=str(number), output=output)
        )
    audit(*records, options=["--draft-trails"])
    [draft] = Trails().drafts().values()
    assert draft["solution"]["code_patches"][0]["file_path"] == "requirements.txt"


def test_a_typo_made_twice_is_not_the_same_problem(audit):
    typo = ERROR.replace(
        "ModuleNotFoundError: No module named 'yaml'", "IndentationError: expected an indented block"
    )
    steps = [bash("pytest", typo), bash("ls"), bash("cat a.py"), bash("edit"), bash("pytest")]
    assert waste(audit(*conversation("a", *steps), *conversation("b", *steps, at=100))) == {}


def test_a_codex_loop_is_seen_through_its_timings(audit):
    records = rollout("a", [])
    for turn in range(4):
        output = (
            f"Chunk ID: {turn}\nWall time: 0.{turn} seconds\nProcess exited with code 0\nOutput:\nwaiting"
        )
        records += [
            codex(
                "response_item",
                type="function_call",
                call_id=str(turn),
                name="exec",
                arguments='{"cmd": "make"}',
            ),
            codex("response_item", type="function_call_output", call_id=str(turn), output=output),
            rollout("a", [1000 * (turn + 1)])[-1],
        ]
    result = audit(*records)
    assert waste(result) == {"loop": 0.002}
    assert "`exec make`" in result["findings"][0]["evidence"]


def test_traces_without_usage_are_estimated(cli, tmp_path):
    turn = [
        {"role": "assistant", "content": "So:\n```bash\nmake\n```"},
        {"role": "user", "content": "x" * 400},
    ]
    path = tmp_path / "runs.jsonl.gz"
    path.write_bytes(
        gzip.compress(json.dumps({"id": "r", "model": "model-o", "messages": turn * 3}).encode())
    )
    result = cli("audit", path, "--json")
    assert (result["total"]["calls"], list(waste(result))) == (3, ["loop"])
    assert "estimated from the text" in result["notes"][1]


CHAT_USAGE = {
    "prompt_tokens": 1000,
    "completion_tokens": 100,
    "prompt_tokens_details": {"cached_tokens": 400},
}


@pytest.mark.parametrize(
    "usage", [CHAT_USAGE, [CHAT_USAGE], [{"input_tokens": 1000, "output_tokens": 100, "cached_tokens": 400}]]
)
@pytest.mark.parametrize(("label", "calls"), [({}, 3), ({"id": None}, 3), ({"id": "r"}, 1)])
def test_traces_count_either_usage_and_each_run_without_an_id(cli, tmp_path, usage, label, calls):
    run = {"model": "model-o", "messages": [{"role": "assistant", "content": "ok"}], "usage": usage, **label}
    path = tmp_path / "runs.jsonl"
    path.write_text(f"{json.dumps(run)}\n" * 3)
    total = cli("audit", path, "--json")["total"]
    assert (total["calls"], total["cost_usd"]) == (calls, pytest.approx(calls * 0.0015))


def test_the_cache_holds_no_text_and_follows_the_log(audit, logs, home):
    path = write(logs / "log.jsonl", *conversation("s", bash("secret-command", "secret-output " * 3000)))
    time.sleep(0.05)
    first = audit()
    assert audit() == first | {"cached_files": 1}
    (digest,) = (home / "audit").iterdir()
    assert b"secret" not in digest.read_bytes()
    digest.write_bytes(digest.read_bytes()[:-1] + b"?")
    assert audit() == first
    path.write_text(path.read_text().replace("10000,", "20000,"))
    assert audit()["total"]["cache_write_tokens"] == 40_000


def test_logged_text_stays_text(cli, logs):
    key = "sk-ant-api03-" + "a1B2c3D4" * 11
    write(logs / "log.jsonl", *conversation("<script>\x1b[2J", bash(f"<img>\x1b[2J {key}", "x" * 40_000)))
    text, page = cli("audit", logs), cli("audit", logs, "--html")
    assert "API-equivalent" in text and "<img>" in text and "\x1b" not in text
    assert "<svg" in page and "&lt;img&gt;" in page and "<script" not in page and "<img" not in page
    assert key[:30] not in text + page


def test_bad_lines_and_files_are_counted_and_bad_arguments_refused(cli, audit, logs):
    path = write(logs / "log.jsonl", answer("a", fresh=5), {"type": "novel"}, [1])
    path.write_bytes(path.read_bytes() + b"\n\xff\n" + json.dumps(answer("b", fresh=7)).encode()[:-9])
    (logs / "broken.jsonl.zst").write_bytes(b"not compressed")
    result = audit()
    assert (totals(result), result["torn_lines"], result["unknown_lines"]) == ((1, 5, 0, 0, 0), 2, 2)
    assert [file["file"] for file in result["unreadable"]] == [str(logs / "broken.jsonl.zst")]
    assert "no such file" in cli("audit", logs / "missing", status=2)
    assert "from 1" in cli("audit", "--top", "0", status=2)
    assert "would write over" in cli("audit", "--html", path, status=2)


ODD_VALUES = st.sampled_from(
    [None, True, -1, 2**39, 2**70, 1.5, "", "\ud800", "0000-01-01T00:00:00Z", [], {}, [[]]]
)


@settings(max_examples=60)
@given(st.data())
def test_any_field_may_drift(audit, data):
    def drifted(value):
        if not isinstance(value, dict | list) or not value or data.draw(st.integers(0, 5)) == 5:
            return data.draw(ODD_VALUES)
        key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value[key] = drifted(value[key])
        return value

    records = json.loads(
        json.dumps(conversation("s", *[bash("make", "x" * 20_000)] * 3) + rollout("c", [5, 9]))
    )
    result = audit(*map(drifted, records), answer("whole", fresh=3, sessionId="whole"))
    assert inputs(result)["whole"] == 3
    assert 0 <= result["waste_usd"] <= result["total"]["cost_usd"]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("claude-code/split-responses.jsonl", (7, 84, 66741, 157550, 3281)),
        ("claude-code/compaction.jsonl", (12, 102, 649094, 654807, 2038)),
        ("claude-code/subagent-progress.jsonl", (30, 9469, 62315, 1073943, 2105)),
        ("claude-code/placeholder-output.jsonl", (18, 146, 136728, 2257455, 40)),
        ("gemini-cli/session-legacy.json", (4, 48965 - 35330, 0, 35330, 70 + 232)),
    ],
)
def test_real_logs(cli, data, path, expected):
    result = cli("audit", data / "logs" / path, "--json")
    assert (totals(result), result["unpriced_models"], result["unknown_lines"]) == (expected, [], 0)


def test_every_codex_record_shape_is_read(cli, data):
    result = cli("audit", data / "logs" / "codex", "--json")
    assert (result["torn_lines"], result["total"]["calls"] > 0) == (0, True)


def test_old_digests_are_looked_for_only_when_one_is_added(audit, logs, home):
    def is_kept_after_writing(name, calls):
        write(logs / name, *(answer(f"{name} {call}", fresh=5) for call in range(calls)))
        # A log that has only just changed gets no digest.
        time.sleep(0.05)
        audit()
        return old.exists()

    old = home / "audit" / "old.digest"
    is_kept_after_writing("first.jsonl", 1)
    old.touch()
    os.utime(old, (0, 0))
    assert (is_kept_after_writing("first.jsonl", 2), is_kept_after_writing("second.jsonl", 1)) == (
        True,
        False,
    )


@pytest.mark.parametrize(("region", "cost"), [("us", 0.4477), ("not_available", 0.407)])
def test_unlisted_steps_and_the_us_premium_are_priced(audit, logs, region, cost):
    record = answer("m", fresh=1000, output=100)
    record["message"]["usage"] |= {
        "inference_geo": region,
        "iterations": [
            {"type": "compaction", "input_tokens": 150_000, "output_tokens": 10_000},
            {"type": "advisor_message", "model": "model-a", "input_tokens": 2000},
            {"type": "advisor_message", "model": "unlisted", "input_tokens": 7},
            {"type": "message", "input_tokens": 1000, "output_tokens": 100},
        ],
    }
    write(logs / "resumed.jsonl", record)
    found = audit(record, record)
    assert inputs(found) == {"s": 153_007}
    assert found["total"]["cost_usd"] == pytest.approx(cost)
    assert found["unpriced_models"] == ["unlisted"]
