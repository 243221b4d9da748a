"""Makes the store that a release leaves behind: `MESSOR_HOME=tests/release/stores/VERSION python tests/release/make_store.py`."""

import httpx2
import messor
import openai
from messor.cli import main
from messor.trails.history import Step

ANSWER = {
    "choices": [{"message": {"content": "Nile"}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 1000, "completion_tokens": 100},
}
ERROR = "ModuleNotFoundError: No module named 'yaml'"

main(["budget", "set", "team", "--usd", "5"])
main(["keys", "add", "red", "--models", "gpt-4o"])
http = httpx2.Client(transport=httpx2.MockTransport(lambda request: httpx2.Response(200, json=ANSWER)))
client = messor.wrap(
    openai.OpenAI(api_key="made-up", base_url="http://provider.invalid/v1", http_client=http)
)
with messor.run("job", budget_usd=1) as run, run.tool("search"):
    client.chat.completions.create(
        model="gpt-4o", messages=[{"role": "user", "content": "Name a river"}], max_tokens=100, temperature=0
    )
    run.outcome(True)
trails = messor.Trails()
trails.report(trails.publish(ERROR, "Install PyYAML").id, True, "It was quick")
trails.draft([Step("make", "KeyError: 'build_dir'"), Step("./configure"), Step("make")])
messor.Router(["gpt-4o"]).observe("Name a river", "gpt-4o", 1, task_type="rivers")
messor.Plans().put("Book a flight to Rome", ["search"])
