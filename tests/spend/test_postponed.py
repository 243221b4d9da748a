import resource

import messor
import pytest
from calling import PLAIN_CLIENT, ask, finished
from upstream import chat


def test_a_call_that_ends_on_a_full_disk_is_settled_once_there_is_room(upstream, rows, cli):
    cli("budget", "set", "team", "--usd", "0.10")
    client, limits = messor.wrap(upstream.openai()), resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_the_disk(received):
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
        return chat(received.json)

    upstream.script.append(fill_the_disk)
    try:
        with pytest.warns(messor.MessorWarning, match="reach the ledger only if"):
            ask(client)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [row.status for row in rows()] == ["ok"]
    ask(client)
    status = cli("budget", "status", "team", "--json")
    assert ([row.status for row in rows()], status["spent_usd"], status["held_usd"]) == (
        ["ok"] * 2,
        0.0036,
        0,
    )


def test_a_row_that_waits_is_written_at_exit(upstream, python, rows):
    script = """
import resource, warnings
warnings.simplefilter("ignore")
post()
resource.setrlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
post()
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
"""
    finished(python(PLAIN_CLIENT + script, upstream.url))
    assert len(rows()) == 2
