"""The benchmark's tools: ten that work on the repository, and those of other services around them."""

from collections.abc import Iterator, Mapping
from typing import Any

Json = dict[str, Any]

_PATH = "The path of the file, from the root of the repository."
WORKING_TOOLS: dict[str, tuple[str, dict[str, str]]] = {
    "list_files": ("Lists the path of every file in the repository.", {}),
    "read_file": ("Reads a file of the repository and returns its whole content.", {"path": _PATH}),
    "search_code": (
        "Searches all source code for a piece of text, and returns each matching line with its place.",
        {"text": "The exact text to look for. It is not a regular expression."},
    ),
    "write_file": (
        "Creates a new file in the repository, or overwrites one that exists.",
        {"path": _PATH, "content": "Everything that the file will hold."},
    ),
    "replace_text": (
        "Edits a file by replacing every occurrence of a piece of text with another.",
        {"path": _PATH, "old": "The exact text to replace.", "new": "The text that takes its place."},
    ),
    "delete_file": ("Deletes a file from the repository.", {"path": _PATH}),
    "move_file": (
        "Moves a file to another folder or name. Imports of it are not updated.",
        {"source": _PATH, "destination": "The path that the file will have."},
    ),
    "run_linter": ("Checks the Python files for syntax errors and broken imports.", {}),
    "git_diff": ("Shows the uncommitted changes as a unified diff.", {}),
    "git_commit": ("Commits all changes in the working tree.", {"message": "A summary of what changed."}),
}
_READ_ONLY = {"list_files", "read_file", "search_code", "run_linter", "git_diff"}
_RECORDS = {
    "issue": ("bug tracker", "title", "assignee"),
    "pull_request": ("code review service", "title", "branch"),
    "release": ("package registry", "version", "notes"),
    "pipeline": ("build server", "branch", "trigger"),
    "deployment": ("hosting platform", "environment", "image"),
    "wiki_page": ("team wiki", "title", "content"),
    "chat_message": ("team chat", "channel", "text"),
    "calendar_event": ("shared calendar", "title", "start"),
    "alert_rule": ("monitoring service", "metric", "threshold"),
    "dashboard": ("monitoring service", "title", "layout"),
    "feature_flag": ("flag service", "key", "rollout"),
    "support_ticket": ("help desk", "subject", "priority"),
    "invoice": ("billing system", "customer", "amount"),
    "dns_record": ("domain registrar", "host", "target"),
    "database_snapshot": ("backup service", "database", "retention"),
    "drive_file": ("cloud drive", "name", "folder"),
    "team_member": ("staff directory", "email", "role"),
    "webhook": ("integration hub", "url", "events"),
}


def function(name: str, description: str, parameters: Mapping[str, str]) -> Json:
    """A tool in OpenAI's shape, whose parameters are all required text."""
    properties = {key: {"type": "string", "description": text} for key, text in parameters.items()}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


def declared(tool: Json) -> Json:
    """The tool as the runtime knows it. A provider would refuse the extra key."""
    return {**tool, "read_only": tool["function"]["name"] in _READ_ONLY}


def _other_tools() -> Iterator[Json]:
    for key, (service, *names) in _RECORDS.items():
        record = key.replace("_", " ")
        identifier = {"id": f"The identifier of the {record}, as the {service} gave it."}
        fields = {name: f"The {name} of the {record}." for name in names}
        page = {"filter": f"Words that each {record} must match.", "cursor": "Where the last page ended."}
        yield function(
            f"list_{key}s", f"Searches the {service} for {record}s, and lists the newest first.", page
        )
        yield function(f"get_{key}", f"Reads one {record} from the {service}, with its history.", identifier)
        yield function(
            f"create_{key}", f"Creates a new {record} in the {service}, and returns its id.", fields
        )
        yield function(
            f"update_{key}", f"Changes an existing {record} in the {service}.", identifier | fields
        )
        yield function(f"delete_{key}", f"Deletes one {record} from the {service} for good.", identifier)


TOOLS = [*(function(name, *tool) for name, tool in WORKING_TOOLS.items()), *_other_tools()]
"""A registry of any size is the start of this list."""
