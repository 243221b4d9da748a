import messor
import pytest

ERROR = "ModuleNotFoundError: No module named 'yaml'"


@pytest.mark.parametrize("how", ["report", "publish"])
def test_a_trail_that_made_room_comes_back_with_a_success(how):
    trails = messor.Trails()
    first, *_ = (trails.publish(ERROR, f"Try remedy {number}") for number in range(65))

    def found():
        return [trail.id for trail in trails.search(ERROR, limit=100)]

    assert (len(found()), first.id in found()) == (64, False)
    trails.report(first.id, True) if how == "report" else trails.publish(ERROR, first.fix)
    assert (len(found()), first.id in found()) == (64, True)


def test_a_messor_key_is_redacted(cli):
    key = cli("keys", "add", "red").strip()
    trail = messor.Trails().publish(f"{ERROR}\nwith {key}", "Install it", commands=[f"deploy {key}"])
    assert key not in str(trail.data)
