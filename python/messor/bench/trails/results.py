"""What happened to each breakage, and the medians."""

import os
import platform
import statistics
from collections.abc import Sequence

from msgspec import Struct, to_builtins

from messor import _core
from messor.bench.result import Result, Section, percent
from messor.display import counted

FOLLOWERS = ("without trails", "with trails")
_MEASURES = {"tokens": ",.0f", "failed_attempts": "g", "wall_seconds": ".1f"}
_TRIAL_HEADINGS = ["breakage", "role", ">solved", ">had a trail", ">tokens", ">failed attempts", ">seconds"]


class Trial(Struct, frozen=True):
    role: str
    failure: str | None
    had_trail: bool
    """Whether a search for the error would have found one, whether or not the agent searched."""
    tokens: int | None
    failed_attempts: int
    """Failed runs of `ci.sh`, with the one that first shows the error."""
    wall_seconds: float
    exit_status: int | None


class Record(Struct):
    name: str
    versions: str = ""
    skipped: str | None = None
    fails_before: bool = False
    fault: str | None = None
    """Why the reference fix did not pass."""
    finds_trail: bool = False
    trials: list[Trial] = []

    @property
    def is_verified(self) -> bool:
        return self.fails_before and not self.fault and self.finds_trail


def summarise(records: Sequence[Record], *, has_agent: bool, runs: int) -> Result:
    provoked = [record for record in records if record.fails_before]
    checks: list[list[str | int]] = [
        [record.name, "yes", _yes(not record.fault), _yes(record.finds_trail), record.versions]
        for record in provoked
    ]
    headings = ["breakage", "fails before", "passes after", "finds its trail", "toolchain"]
    tried = f"a pioneer and {counted(runs, 'pair')} of followers" if has_agent else "reference fixes"
    skips = [f"Skipped {record.name}: {record.skipped}" for record in records if record.skipped]
    faults = [
        f"The reference fix of {record.name} failed: {record.fault}" for record in records if record.fault
    ]
    result = Result(
        "trails",
        f"Breakages: {tried}",
        {"provoked": len(provoked), "verified": sum(record.is_verified for record in records)},
        [Section("Reference fixes and shipped trails", headings, checks)],
        skips + faults,
        # The agent's command is left out, since it may hold a key.
        {"environment": _environment(), "runs": runs if has_agent else 0, "breakages": to_builtins(records)},
    )
    if has_agent:
        _add_trials(result, records)
    else:
        result.notes.append("No agent ran, so this shows no saving. Give --agent to measure one.")
    return result


def _add_trials(result: Result, records: Sequence[Record]) -> None:
    groups = {record.name: record.trials for record in records}
    groups["all"] = [trial for record in records for trial in record.trials]
    rows: list[list[str | int]] = []
    for name, group in groups.items():
        for role in ("pioneer", *FOLLOWERS):
            if not (trials := [trial for trial in group if trial.role == role]):
                continue
            solved, aided = sum(not one.failure for one in trials), sum(one.had_trail for one in trials)
            medians = _medians(trials)
            cells = [format(medians[key], form) if key in medians else "-" for key, form in _MEASURES.items()]
            rows.append([name, role, f"{solved}/{len(trials)}", f"{aided}/{len(trials)}", *cells])
            if name == "all":
                result.headline[f"{role}, solved %"] = percent(solved, len(trials))
                result.headline |= {f"{role}, {key.replace('_', ' ')}": medians[key] for key in medians}
    result.sections.append(Section("Medians, failed trials included", _TRIAL_HEADINGS, rows))


def _medians(trials: Sequence[Trial]) -> dict[str, float]:
    """A measure that a trial lacks is left out: that trial may have been the dearest."""
    columns = {key: [getattr(trial, key) for trial in trials] for key in _MEASURES}
    return {key: statistics.median(values) for key, values in columns.items() if None not in values}


def _environment() -> dict[str, object]:
    return {
        "messor": _core.VERSION,
        "python": platform.python_version(),
        "platform": platform.platform(),
        "cores": os.cpu_count(),
    }


def _yes(holds: bool) -> str:
    return "yes" if holds else "no"
