import json
import random
from pathlib import Path

import messor
import pytest
from calling import ask
from upstream import Reply

PRICES = {"small": (0.1, 0.4), "twin": (0.1, 0.5), "large": (10, 40)}


def write_table(rows=400, spoil=lambda row: None):
    """The cheap models get every easy prompt right, and a fifth of the hard ones."""
    chance, lines = random.Random(0), []
    for number in range(rows):
        kind = "hard" if number % 4 == 0 else "easy"
        right = {model: model == "large" or kind == "easy" or chance.random() < 0.2 for model in PRICES}
        outcomes = {
            model: {
                "score": int(ok),
                "input_tokens": 100,
                "output_tokens": 50,
                "answer": "4" if ok else model,
            }
            for model, ok in right.items()
        }
        split = "test" if number // 4 % 2 else "train"
        spoil(row := {"prompt": f"Sum {number}", "task_type": kind, "split": split, "outcomes": outcomes})
        lines.append(json.dumps(row))
    Path("table").mkdir()
    Path("table/rows.jsonl").write_text("\n".join(lines))
    prices = {name: {"input_usd_per_mtok": a, "output_usd_per_mtok": b} for name, (a, b) in PRICES.items()}
    Path("table/models.json").write_text(json.dumps(prices))


def test_the_corpus_is_routed_the_same_each_time_and_claims_no_quality(cli, home, rows):
    first, second = cli("bench", "--json"), cli("bench", "--compare", "--json")
    assert first["details"]["choices"] == second["details"]["choices"]
    assert set(second["details"]["change"].values()) == {0}
    assert 0 < first["headline"]["local_share_percent"] < 100
    assert "bench-local" not in {
        choice["model"] for choice in first["details"]["choices"] if choice["level"] == "long, hard"
    }
    assert "does not measure quality" in cli("bench")
    saved = [json.loads(path.read_text()) for path in sorted(home.glob("bench/*.json"))]
    assert (len(saved), saved[0], rows()) == (3, first, [])


def test_each_saving_is_against_the_model_whose_quality_is_kept_and_a_loss_is_called_one(cli):
    result = cli("bench", "--json")
    choices, headline = result["details"]["choices"], result["headline"]
    assert "bench-premium" in {choice["in_whole_pool"] for choice in choices} - {
        choice["model"] for choice in choices
    }
    assert headline["saved_percent"] > 0 and headline["whole_pool_saved_against_best_percent"] > 0
    loss = -headline["whole_pool_saved_against_standard_percent"]
    assert f"({loss}%) more than sending everything to bench-standard" in cli("bench")
    assert "whole pool" not in cli("bench", "--models", "gpt-4o-mini,gpt-4o")


def test_a_pool_is_benched_with_what_it_has_learned(cli):
    pool = [
        messor.Model("small", 0.1, 0.4),
        messor.Model("medium", 3, 15, promote_to="large"),
        messor.Model("large", 15, 75),
    ]
    router = messor.Router(pool)
    for number in range(200):
        for model in pool:
            router.observe(f"Sum {number}", model.name, model.name != "small")
    choices = [choice["model"] for choice in cli("bench", "--pool", "auto", "--json")["details"]["choices"]]
    assert choices.count("medium") >= 33


def test_a_run_is_compared_with_a_file_and_saved_as_a_report(cli):
    assert "no earlier run" in cli("bench", "--compare")
    Path("before.json").write_text(json.dumps(cli("bench", "--json")))
    assert (
        cli("bench", "--quality", 0.7, "--compare", "before.json", "--json")["details"]["change"]["saved_usd"]
        > 0
    )
    assert "missing.json" in cli("bench", "--compare", "missing.json", status=2)
    Path("messor.toml").write_text('[models."<b>|"]\ninput_usd = 1\noutput_usd = 2')
    for form, escaped in (("md", r"\<b\>\|"), ("html", "&lt;b&gt;|")):
        cli("bench", "--models", "<b>|,gpt-4o", "--save", form)
        [report] = Path().glob(f"messor-bench-*-corpus.{form}")
        assert escaped in report.read_text() and "<b>" not in report.read_text()


def test_recorded_outcomes_are_scored_against_the_best_model_and_a_random_mix(cli):
    write_table()
    result = cli("bench", "--data", "table", "--save", "html", "--json")
    headline, outage = result["headline"], result["details"]["outage"]
    assert headline["quality_percent"] > 97 and 20 < headline["cost_percent"] < 27
    assert headline["cascade_quality_percent"] > 99 and headline["cascade_cost_percent"] < 30
    assert headline["cold_quality_percent"] > 90 and headline["cold_cost_percent"] < 70
    assert result["chart"]["curves"]["random mix"][-1] == [100, 100]
    lowest = result["details"]["curves"]["one call"][0]["quality"]
    share = lowest["percent"] / 100
    assert lowest["margin"] == pytest.approx(196 * (share * (1 - share) / 199) ** 0.5, abs=0.02)
    assert outage["calls_to_leave"] <= 20 and outage["calls"][1] < outage["calls"][0] / 4
    assert "<polyline" in next(Path().glob("*.html")).read_text()
    assert ". random mix   o one call   + cascade" in cli("bench", "--data", "table")


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda row: row["outcomes"].pop("twin"), "row 1: there is no outcome for 'twin'"),
        (lambda row: row["outcomes"]["twin"].update(score=2), "score"),
        (lambda row: row.update(split="train"), "two test rows"),
        (lambda row: [outcome.update(score=0) for outcome in row["outcomes"].values()], "scores 0"),
    ],
)
def test_a_bad_table_is_refused_and_no_run_is_saved(cli, home, spoil, named):
    write_table(16, spoil)
    assert named in cli("bench", "--data", "table", status=2)
    assert not list(home.glob("bench/*"))


def test_history_prices_the_ledger_on_the_standard_tier_and_a_cascade_once(cli, upstream):
    assert "no priced calls" in cli("bench", "--history", status=2)
    pool = [messor.Model("mine", local=True), messor.Model("large", 1, 10)]
    router = messor.Router(pool, check=lambda draft: draft.model == "large")
    client = messor.wrap(upstream.openai(), router=router)
    ask(client, model="messor/auto"), ask(client, model="unheard-of")
    result = cli("bench", "--history", "--json")
    assert (result["headline"]["saved_usd"], result["headline"]["local_share_percent"]) == (0.0025, 50)
    assert "no price: 1" in result["notes"][-1]


@pytest.fixture
def collect(cli, upstream):
    def run(*arguments, path="/v1", **options):
        Path("messor.toml").write_text('[pools.auto]\nmodels = ["small", "large"]')
        Path(home := messor._core.home()).mkdir(exist_ok=True)
        Path(home, "messor.toml").write_text(
            "".join(
                f'[models.{name}]\ninput_usd = {usd}\noutput_usd = {usd}\nbase_url = "{upstream.url}{path}"\n'
                for name, usd in (("small", 1), ("large", 10))
            )
        )
        return cli(
            "route", "collect", "prompts.jsonl", "--out", "table", "--max-tokens", 100, *arguments, **options
        )

    Path("prompts.jsonl").write_text(
        "\n".join(json.dumps({"prompt": f"{n} - {n} + 4?", "expected": 4}) for n in range(12))
    )
    return run


def table_rows():
    return [json.loads(line) for line in Path("table/rows.jsonl").read_text().splitlines()]


def test_collecting_stops_at_its_budget_goes_on_later_and_feeds_the_bench(cli, collect, upstream):
    answers = {"small": "5", "large": "The answer is 4."}
    upstream.respond = lambda received: upstream.default(
        received, text=answers[received.json["model"]], usage=(10, 90)
    )
    first = collect("--budget-usd", 0.005, "--json")
    assert 0 < first["added"] < 12 and first["cost_usd"] <= 0.005
    assert collect("--budget-usd", 1, "--teach", "--json")["added"] == first["left"]
    assert [row["outcomes"]["large"] for row in table_rows()] == [
        {"score": 1, "input_tokens": 10, "output_tokens": 90, "answer": "4"}
    ] * 12
    assert messor.Router.named().health()["small"]["overall"]["samples"] == first["left"]
    assert cli("bench", "--data", "table", "--json")["details"]["best_model"] == "large"
    assert "other models" in collect("--budget-usd", 1, "--models", "small", status=2)


@pytest.mark.parametrize("api", ["anthropic", "gemini"])
def test_collecting_with_a_check_of_ones_own_on_other_apis(collect, upstream, api):
    upstream.always(text="Nile")
    Path("check.py").write_text("def score(row, answer): return len(answer) / row['expected'] / 2")
    collect("--budget-usd", 1, "--api", api, "--check", "check.py:score", path="")
    assert {outcome["score"] for row in table_rows() for outcome in row["outcomes"].values()} == {0.5}


def test_collecting_refuses_bad_input_before_it_spends_and_never_scores_an_error(collect, upstream):
    assert "--budget-usd" in collect(status=2)
    assert "--budget-usd" in collect("--budget-usd", "nan", status=2)
    assert "FILE.py:FUNCTION" in collect("--budget-usd", 1, "--check", "score", status=2)
    assert "could not be loaded" in collect("--budget-usd", 1, "--check", "absent.py:score", status=2)
    assert "--max-tokens" in collect("--budget-usd", 1, "--max-tokens", 0, status=2)
    assert (upstream.received, Path("table").exists()) == ([], False)
    upstream.script.append(Reply({"error": {"message": "no"}}, 400))
    assert "small gave no answer" in collect("--budget-usd", 1, status=3)
    assert not Path("table/rows.jsonl").exists()
    Path("check.py").write_text("def score(row, answer): return 2")
    assert "check went wrong" in collect("--budget-usd", 1, "--check", "check.py:score", status=2)
    for text, named in (
        ('{"prompt": "Hi", "expected": null}', "expected"),
        ('{"prompt": " ", "expected": 4}', "is empty"),
        ('{"prompt": 4}', "must be text"),
        ("", "no prompts"),
    ):
        Path("prompts.jsonl").write_text(text)
        assert named in collect("--budget-usd", 1, status=2)


def test_a_saved_run_whose_time_is_not_in_seconds_is_named_or_skipped(cli, home):
    run = cli("bench", "--json")
    for path in (Path("edited.json"), *home.glob("bench/*.json")):
        path.write_text(json.dumps(run | {"at": run["at"] * 1e9}))
    assert "edited.json: Expected `float` <=" in cli("bench", "--compare", "edited.json", status=2)
    assert "no earlier run" in cli("bench", "--compare")
