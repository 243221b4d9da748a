import gzip
import json
import time

import messor
import pytest
from calling import ask, ask_claude, tool
from hypothesis import given
from hypothesis import strategies as st
from messor import state
from messor._core import Request
from messor.calls.engine import Engine
from messor.calls.pipeline import Pipeline
from messor.sdk.wrap import attach

FIRST, REWORDED = "What is the capital of Peru?", "Could you please tell me the capital of Peru"
PREAMBLE = " ".join(
    f"Clause {number} of the handbook covers staff conduct and travel." for number in range(300)
)
# Model-labelled pairs.
SAME = [
    (FIRST, REWORDED),
    (FIRST, "what's the capital of Peru"),
    ("Convert 12 miles to km", "Hi, can you convert 12 miles to km, please?"),
    (
        "Find all files named 'a.txt' under the current folder",
        "List files called a.txt in current directory.",
    ),
    ("Show the files that are bigger than 5 MB inside /tmp", "Find files larger than 5 MB in /tmp"),
]
DIFFERENT = [
    ("Convert 12 miles to km", "Convert 21 miles to km"),
    ("Turn on backups", "Turn off backups"),
    ("Copy staging to prod", "Copy prod to staging"),
    (f"{PREAMBLE} Who signs expenses?", f"{PREAMBLE} Who approves leave?"),
    ("List files in /tmp", "List hidden files in /tmp"),
    ("Who is the president of Peru", "Who was the president of Peru"),
    ("What is the capital of france", "What is the capital of spain"),
    ("Delete the file in /tmp", "Delete all files in /tmp"),
    ("Delete the logs", "Don't delete the logs"),
    ("Is 3 < 4", "Is 3 > 4"),
    ("What is 5!", "What is 5"),
    ("Explain cd ..", "Explain cd ."),
    ("Convert 5 mb to bits", "Convert 5 MB to bits"),
    ("Hotels under 100 dollars", "Hotels in 100 dollars"),
    ("Print report.pdf", "Find report.pdf"),
    ("Show the file notes.txt", "Find the file notes.txt"),
    ("Tell me a joke", "What is a joke"),
    ("What is the matter", "What is matter"),
    ("Can you swim", "Swim"),
    ("Are all birds able to fly", "Are birds able to fly"),
    ("How do I say thanks", "How do I say"),
    ("Who are The Who", "Who are Who"),
    ("Find the string 'the folder'", "Find the string 'directory'"),
    ("Translate the folder into French", "Translate the directory into French"),
    ("Fix this: open the folder", "Fix this: open folder"),
    ("How many letters are in folder", "How many letters are in directory"),
    ("Run it\nif x:\n  a\n  b", "Run it\nif x:\n  a\nb"),
]


def user(text):
    return [{"role": "user", "content": text}]


def key(text):
    request = Request(json.dumps({"messages": user(text)}).encode())
    return request.rewording_key(bytes(16)) or request.key(bytes(16), 0)


@pytest.fixture
def client(upstream):
    return messor.wrap(upstream.openai(), cache="similar")


@pytest.mark.parametrize(("pairs", "calls"), [(SAME, 1), (DIFFERENT, 2)])
def test_only_a_rewording_gets_the_stored_answer(upstream, client, pairs, calls):
    for seed, pair in enumerate(pairs):
        answers = {ask(client, text, seed=seed).choices[0].message.content for text in pair}
        assert len(answers) == calls, pair


def test_every_api_reuses_a_rewording_and_says_so(upstream, client, rows, home):
    claude, gemini = (messor.wrap(sdk, cache="similar") for sdk in (upstream.anthropic(), upstream.gemini()))
    for text in (FIRST, REWORDED):
        ask(client, text, temperature=0)
        client.responses.create(model="model-o", input=text, instructions="Be brief", temperature=0)
        blocks = user([{"type": "text", "text": text}])
        ask_claude(claude, messages=blocks, system="Be brief", extra_body={"temperature": 0})
        gemini.models.generate_content(model="model-o", contents=text, config={"temperature": 0})
    ask(client, FIRST, temperature=0)
    assert len(upstream.received) == 4
    assert ["rewording" in row.notes for row in rows() if row.status == "cached"] == [True] * 4 + [False]
    assert not any(b"Peru" in path.read_bytes() for path in home.iterdir() if path.is_file())


def test_all_else_must_be_equal(upstream, client):
    ask(client, FIRST, temperature=0)
    variants = [
        {"model": "model-a"},
        {"seed": 1},
        {"tools": [tool("atlas")]},
        {"extra_headers": {"anthropic-beta": "new"}},
        {"messages": [{"role": "system", "content": "Be brief"}, *user(REWORDED)]},
        {"messages": [{"role": "user", "name": "other", "content": REWORDED}]},
    ]
    for variant in variants:
        ask(client, REWORDED, temperature=0, **variant)
    ask(client.with_options(api_key="key-blue"), REWORDED, temperature=0)
    ask(messor.wrap(upstream.openai()), REWORDED, temperature=0)
    assert len(upstream.received) == 9


def test_what_is_never_reworded(upstream, client):
    history = [*user("Hello"), {"role": "assistant", "content": "Hello"}]
    translator = [{"role": "system", "content": "Rules:\nTranslate all into French"}]
    for text in (FIRST, REWORDED):
        ask(client, text)
        ask(client, messages=history + user(text), temperature=0)
        ask(client, messages=translator + user(text), temperature=0)
        client.embeddings.create(model="model-o", input=text)
    assert len(upstream.received) == 8


def test_a_failed_outcome_evicts_the_answer_for_every_wording(upstream, client):
    ask(client, FIRST, temperature=0)
    with messor.run() as run:
        ask(client, REWORDED, temperature=0)
        run.outcome(False)
    assert ask(client, FIRST, temperature=0).choices[0].message.content == "answer 2"


def test_a_rewording_expires_with_its_answer(upstream, rows, monkeypatch):
    monkeypatch.setenv("MESSOR_CACHE_TTL_SECONDS", "60")
    start = now = time.time()
    client = attach(upstream.openai(), Pipeline(Engine(*state.load(), clock=lambda: now), "similar"))
    for now, text in ((start, FIRST), (start + 40, REWORDED), (start + 70, REWORDED)):  # noqa: B007
        ask(client, text, temperature=0)
    assert [row.status for row in rows()] == ["ok", "cached", "ok"]


PIECES = "find|all|the|please|can you|folder|'|\"|.|,|!|I|é|\u2019"


@given(
    st.lists(st.sampled_from(PIECES.split("|")) | st.text(max_size=3)),
    st.sampled_from(["not", "7", "hidden", "/tmp", "Oslo"]),
    st.integers(0, 20),
)
def test_an_added_word_always_changes_the_key(words, added, at):
    assert key(" ".join(words)) != key(" ".join([*words[:at], added, *words[at:]]))


@pytest.mark.parametrize("name", ["bfcl-args", "nl2bash", "paws"])
def test_false_hits_stay_under_one_percent(data, name):
    with gzip.open(data / "pairs" / f"{name}.jsonl.gz") as lines:
        hits = [key(pair["a"]) == key(pair["b"]) for pair in map(json.loads, lines) if not pair["same"]]
    assert sum(hits) <= len(hits) / 100
