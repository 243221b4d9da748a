import contextvars
from concurrent.futures import ThreadPoolExecutor

import messor
import pytest
from calling import ask


def started(name):
    def steps():
        with messor.run(name):
            yield

    next(generator := steps())
    return generator


def test_a_generator_that_ends_late_lifts_no_later_runs_budget(upstream, rows):
    client, generator = messor.wrap(upstream.openai()), started("early")
    with messor.run("late", budget_usd=0), pytest.raises(messor.BudgetExceeded):
        generator.close()
        ask(client)
    ask(client)
    assert [row.run for row in rows()] == ["early/late", ""]


def test_a_generator_from_another_context_ends_no_run_of_this_one():
    generator = contextvars.Context().run(started, "elsewhere")
    with messor.run("here"):
        generator.close()
        assert repr(messor.run("inner")) == "<messor.Run 'here/inner'>"


def test_a_pool_keeps_its_own_complaint_about_a_missing_function():
    with messor.run(), ThreadPoolExecutor() as pool, pytest.raises(TypeError, match="fn"):
        pool.submit()


def test_a_clients_class_is_refused_by_name(upstream):
    with pytest.raises(messor.InputError, match=r"call OpenAI\(\) first"):
        messor.wrap(type(upstream.openai()))
