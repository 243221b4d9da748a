import asyncio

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
    "container": lambda gpt, claude, gemini: gpt.containers.create(name="box"),
    "deployment": lambda gpt, claude, gemini: claude.beta.deployments.run("d"),
    "dream": lambda gpt, claude, gemini: claude.beta.dreams.create(inputs=[], model="model-a"),
    "indexing": lambda gpt, claude, gemini: gemini.file_search_stores.import_file(
        file_search_store_name="fileSearchStores/s", file_name="files/f"
    ),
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


@pytest.mark.parametrize(
    ("billed", "free"),
    [
        ("/agents/automations", "/agents"),
        ("/agents/automations/a/invocations", "/agents/automations/a"),
        ("/agents/automations/a/resume", "/agents/automations/a/pause"),
        ("/agents/environments", "/agents/environments/templates"),
        ("/fine_tuning/jobs/j/resume", "/fine_tuning/jobs/j/cancel"),
        ("/fine_tuning/alpha/graders/run", "/fine_tuning/alpha/graders/validate"),
        ("/realtime/calls/c/accept", "/realtime/calls/c/hangup"),
        ("/live/sessions", "/live/sessions/s/hangup"),
        ("/live/sessions/s/accept", "/live/sessions/s/reject"),
        ("/live/sessions/s/fork", "/live/sessions/s/refer"),
        ("/deployments", "/deployments/d/archive"),
        ("/deployments/d/unpause", "/deployments/d/pause"),
        ("/triggers", "/webhooks"),
        ("/triggers/t/executions", "/interactions/i/cancel"),
        ("/fileSearchStores/s:uploadToFileSearchStore", "/fileSearchStores"),
        ("/tuningJobs:validateReinforcementTuningReward", "/tuningJobs/j:cancel"),
    ],
)
def test_a_budget_refuses_to_start_hosted_work_and_lets_it_be_managed(upstream, billed, free):
    client = messor.wrap(upstream.openai())
    upstream.respond = lambda received: Reply({})
    with messor.run(budget_usd=0):
        with pytest.raises(messor.BudgetExceeded, match="cannot price"):
            client.post(billed, cast_to=object, body={})
        client.post(free, cast_to=object, body={})
    assert [received.path for received in upstream.received] == [f"/v1{free}"]


def test_a_gemini_resource_that_was_used_before_wrapping_is_wrapped_too(upstream):
    original, asked = upstream.gemini(), {"model": "model-o", "input": "Hi"}
    upstream.respond = lambda received: Reply({"id": "i", "status": "completed"})
    resource, _ = original.interactions, original.aio.interactions
    client = messor.wrap(original)
    with messor.run(budget_usd=0):
        with pytest.raises(messor.BudgetExceeded):
            client.interactions.create(**asked)
        with pytest.raises(messor.BudgetExceeded):
            asyncio.run(client.aio.interactions.create(**asked))
        assert upstream.received == []
        original.interactions.create(**asked)
    with pytest.raises(messor.InputError, match="takes an openai"):
        messor.wrap(resource)
