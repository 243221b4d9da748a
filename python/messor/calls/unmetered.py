"""Endpoints that a provider bills and that Messor cannot price."""

import re

UNMETERED = "unmetered"
"""Stands for the API of any of them, in the ledger's row of a refusal."""

_BILLED = re.compile(
    r"""(?:
        /images/(?:generations|edits|variations) | /audio/(?:speech|transcriptions|translations)
        | /videos(?:/edits|/extensions|/[^/]+/remix)? | /realtime/calls | /live/sessions
        | /batches | /batchPredictionJobs | :batchGenerateContent | :asyncBatchEmbedContent
        | /fine_tuning/jobs | /tuningJobs | /tunedModels
        | /runs | /submit_tool_outputs | /sessions(?:/[^/]+/events)? | /interactions | /cachedContents
        | :predict | :predictLongRunning | (?<!count-tokens):rawPredict | :streamRawPredict | /v1/complete
        # Tuned models, and those on endpoints of their own.
        | :generateContent | :streamGenerateContent
    )/?$""",
    re.VERBOSE,
)


def is_billed(method: str, path: str) -> bool:
    return method == "POST" and bool(_BILLED.search(path))
