"""The variables that point the SDKs at the gateway of `messor exec`, and the way past it."""

import os
from collections.abc import Mapping

VARIABLES = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "anthropic": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"),
    "gemini": ("GOOGLE_GEMINI_BASE_URL",),
}
"""Each SDK's own variable, and then the one that LangChain prefers to it."""


def pointing_at(url: str) -> dict[str, str]:
    return {
        variable: f"{url}/v1" if provider == "openai" else url
        for provider, variables in VARIABLES.items()
        for variable in variables
    }


def through_gateway(url: str, upstreams: Mapping[str, str]) -> dict[str, str]:
    behind = {f"MESSOR_{provider.upper()}_URL": base for provider, base in upstreams.items()}
    return pointing_at(url) | behind | {"MESSOR_GATEWAY": url}


def past_gateway(provider: str, base_url: str) -> dict[str, str]:
    """The option that leads a client straight to the provider, if it points at the temporary gateway.

    Whatever meters its own calls takes this way, or the gateway would count and budget them again.
    """
    gateway, upstream = os.environ.get("MESSOR_GATEWAY"), os.environ.get(f"MESSOR_{provider.upper()}_URL")
    return {"base_url": upstream} if gateway and upstream and f"{base_url}/".startswith(f"{gateway}/") else {}


def chosen_by_user() -> dict[str, str]:
    """The base URLs that are set already, as the settings that make them a gateway's upstreams."""
    chosen = {}
    for provider, variables in VARIABLES.items():
        if url := next(filter(None, map(os.environ.get, variables)), None):
            chosen[f"MESSOR_{provider.upper()}_URL"] = past_gateway(provider, url).get("base_url", url)
    return chosen
