"""Endpoints that a provider bills and that Messor cannot price."""

import re

UNMETERED = "unmetered"
"""Stands for the API of any of them, in the ledger's row of a refusal."""

_BILLED = re.compile(
    r"""(?:
        /images/(?:generations|edits|variations) | /audio/(?:speech|transcriptions|translations)
        | /videos(?:/edits|/extensions|/[^/]+/remix)?
        | /realtime/calls(?:/[^/]+/accept)? | /live/sessions/[^/]+/(?:accept|fork)
        | /batches | /batchPredictionJobs | :batchGenerateContent | :asyncBatchEmbedContent
        | /fine_tuning/jobs(?:/[^/]+/resume)? | /graders/run | /tuningJobs | /tunedModels
        | :validateReinforcementTuningReward
        | /runs | /submit_tool_outputs | /sessions(?:/[^/]+/events)? | /interactions | /cachedContents
        # Hosted agents' work, started now or on a schedule.
        | /agents/automations(?:/[^/]+/(?:invocations|resume))? | /v1/deployments(?:/[^/]+/(?:run|unpause))?
        | /v1/dreams | /triggers(?:/[^/]+/executions)?
        # Containers are billed from their start, and Gemini's file search for what it indexes.
        | /containers | /agents/environments | :uploadToFileSearchStore | :importFile
        | :predict | :predictLongRunning | (?<!count-tokens):rawPredict | :streamRawPredict | /v1/complete
        # Tuned models, and those on endpoints of their own.
        | :generateContent | :streamGenerateContent
    )/?$""",
    re.VERBOSE,
)


def is_billed(method: str, path: str) -> bool:
    return method == "POST" and bool(_BILLED.search(path))
