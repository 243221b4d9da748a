import messor
import pytest
from upstream import Reply

BILLED = {
    "image": lambda gpt, claude, gemini: gpt.images.generate(prompt="A river"),
    "speech": lambda gpt, claude, gemini: gpt.audio.speech.create(input="Hi", model="tts-1", voice="alloy"),
    "transcript": lambda gpt, claude, gemini: gpt.audio.transcriptions.create(
        file=b"RIFF", model="whisper-1"
    ),
    "batch": lambda gpt, claude, gemini: claude.messages.batches.create(requests=[]),
    "cache": lambda gpt, claude, gemini: gemini.caches.create(model="model-o", config={"contents": "Hi"}),
}


@pytest.mark.parametrize("call", BILLED.values(), ids=BILLED)
def test_a_budget_refuses_what_is_billed_and_cannot_be_priced(upstream, rows, call):
    clients = [messor.wrap(client) for client in (upstream.openai(), upstream.anthropic(), upstream.gemini())]
    upstream.respond = lambda received: Reply({})
    with messor.run("job", budget_usd=5), pytest.raises(messor.BudgetExceeded, match="cannot price"):
        call(*clients)
    assert (upstream.received, [row.status for row in rows()]) == ([], ["refused"])
    call(*clients)
    assert len(upstream.received) == 1
