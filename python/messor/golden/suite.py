"""Records goldens, and checks them."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from msgspec import Struct, structs

from messor import state
from messor.cache.recordings import Mode, Take, secrets_in, without
from messor.display import printable
from messor.errors import InputError
from messor.golden import judge
from messor.golden.files import Folder, Golden, Measures
from messor.golden.judge import Observed
from messor.golden.masks import masked
from messor.golden.process import Processes
from messor.runs import base_urls
from messor.runs.scope import OUTERMOST

DEFAULT_RUNS = 5
# A shared machine is slow in spells, so the repeats of a short command are spread out to outlast one.
_REPEAT_SPACING_SECONDS = 0.4
# The SDKs do not start without a key, and a real one could be spent by a client that is not wrapped.
_NO_KEYS = dict.fromkeys(
    ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), "messor-replays-recorded-answers"
)
_OTHER_KEYS = ("ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY")
# No HTTP client can send to this scheme.
_NO_PROVIDER = base_urls.pointing_at("replay://no-provider")
# Without -P, a module of the project's would be imported in place of one of Messor's.
_THROUGH_GATEWAY = (sys.executable, "-P", "-m", "messor", "exec", "--quiet", "--")


class Result(Struct):
    name: str
    failures: list[str]
    measures: Measures | None = None


class Suite:
    """`live` sends the calls of goldens that have recorded answers to the provider all the same."""

    def __init__(self, folder: Folder, *, live: bool = False) -> None:
        self._folder, self._live = folder, live
        self._environment = dict(os.environ)
        self._keyless = {
            name: text for name, text in os.environ.items() if name not in _OTHER_KEYS
        } | _NO_KEYS
        self._secrets = secrets_in(os.environ, _NO_KEYS.values())
        self._scratch = tempfile.TemporaryDirectory(prefix="messor-golden-", ignore_cleanup_errors=True)
        self._processes = Processes()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._processes.close()
        self._scratch.cleanup()

    def record(self, name: str, golden: Golden) -> Measures:
        """Nothing is written unless the golden also passes on its repeats."""
        self._folder.place(name)
        self._refuse_secrets(name, golden)
        answers = self._new_path()
        first = self._observe(name, golden, "record" if golden.replay else "live", answers)
        # Its calls may have shown a key that is in no variable.
        self._refuse_secrets(name, golden)
        expected = {stream: first.output[stream] for stream in golden.streams if first.output}
        failures = [*judge.behaviour(golden, {}, first)] or [*judge.placeholder(golden, expected)]
        if golden.replay and not first.measures.calls:
            failures.append("no model call reached Messor: use messor.wrap in the program, or --gateway")
        _require_none(failures, f"{name} was not recorded")
        is_paid = first.measures.calls and not golden.replay
        runs = golden.runs or (1 if is_paid else DEFAULT_RUNS)
        times = [] if golden.replay else [first.measures.seconds or 0]
        while len(times) < runs:
            again = self._observe(name, golden, "replay" if golden.replay else "live", answers)
            _require_none(
                [*judge.behaviour(golden, expected, again)],
                f"{name} was not recorded, since it differs between runs (--mask hides volatile output)",
            )
            times.append(again.measures.seconds or 0)
        measures = structs.replace(first.measures, seconds=round(min(times), 4) if runs > 1 else None)
        self._folder.save(name, structs.replace(golden, recorded=measures), expected, answers)
        return measures

    def check(
        self,
        names: Sequence[str],
        *,
        jobs: int,
        judges_latency: bool = True,
        advance: Callable[[], None] = lambda: None,
    ) -> list[Result]:
        pool, checked = ThreadPoolExecutor(jobs), []
        try:
            for golden, result in map(self._check, names) if jobs == 1 else pool.map(self._check, names):
                checked.append((golden, result))
                advance()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        for golden, result in checked:
            if golden and judges_latency and not result.failures and not (golden.replay and self._live):
                self._judge_latency(golden, result)
        return [result for _, result in checked]

    def _refuse_secrets(self, name: str, golden: Golden) -> None:
        if any(without(self._secrets, word) != word for word in (*golden.command, *golden.masks)):
            raise NotRecorded(
                f"{name} was not recorded: its command or a mask holds a secret, which golden.json would keep. "
                "Let the command read it from the environment"
            )

    def _check(self, name: str) -> tuple[Golden | None, Result]:
        try:
            golden = self._folder.read(name)
            if golden.recorded is None:
                raise InputError(f"it is a placeholder until `messor golden update {name}` records it")
            expected = self._expected(name, golden)
            if failures := [*judge.placeholder(golden, expected)]:
                return golden, Result(name, failures)
            seen = self._rerun(name, golden)
        except InputError as error:
            return None, Result(name, [printable(str(error))])
        return golden, Result(name, [*judge.rerun(golden, expected, seen)], seen.measures)

    def _expected(self, name: str, golden: Golden) -> dict[str, str]:
        return {stream: self._folder.expected(name, stream) for stream in golden.streams}

    def _judge_latency(self, golden: Golden, result: Result) -> None:
        """Noise only ever adds time, so one run within the limit acquits. The repeats run alone."""
        then, now, runs = golden.recorded, result.measures, 2 * (golden.runs or DEFAULT_RUNS)
        assert then and now
        for repeat in range(runs - 1):
            if not judge.is_slower(golden, then, now):
                return
            if repeat:
                time.sleep(max(_REPEAT_SPACING_SECONDS - (now.seconds or 0), 0))
            again = self._rerun(result.name, golden)
            if failures := [*judge.rerun(golden, self._expected(result.name, golden), again)]:
                result.failures += failures
                return
            now.seconds = min(now.seconds or 0, again.measures.seconds or 0)
        if judge.is_slower(golden, then, now):
            result.failures.append(
                f"latency rose from {then.seconds:.3f} s to {now.seconds:.3f} s in the fastest of {runs} runs, "
                f"past the tolerance of {golden.tolerance.latency:.0%}"
            )

    def _rerun(self, name: str, golden: Golden) -> Observed:
        mode: Mode = "replay" if golden.replay and not self._live else "live"
        return self._observe(name, golden, mode, os.path.join(self._folder.place(name), "answers"))

    def _observe(self, name: str, golden: Golden, mode: Mode, answers: str) -> Observed:
        take, root = Take(mode, answers, self._new_path()), self._folder.root
        # A new run each time, or the budgets of the program's own named runs would be used up.
        scope = OUTERMOST.with_run(f"golden-{name}-{os.urandom(4).hex()}", None, None)
        environment = self._environment_for(golden, mode) | take.variables() | scope.variables()
        # What this machine has learned would be missing in CI, and a replay is neither spend nor saving.
        environment |= {state.SCRATCH: self._new_path(), state.SCRATCH_LEDGER: "1" * (mode == "replay")}
        through = _THROUGH_GATEWAY if golden.gateway else ()
        done = self._processes.run([*through, *golden.command], root, environment, golden.timeout_seconds)
        secrets = self._secrets = sorted({*self._secrets, *take.take_secrets()}, key=len, reverse=True)
        uses = take.uses()
        calls = [use for use in uses if not use.fault]
        costs = [call.cost_usd for call in calls if call.cost_usd is not None]
        cost = round(sum(costs), 9) if len(costs) == len(calls) else None
        measures = Measures(len(calls), sum(call.tokens for call in calls), cost, done.seconds)
        faults = list(dict.fromkeys(use.fault for use in uses if use.fault))
        if done.overrun:
            return Observed(done.status, {}, measures, [done.overrun, *faults])
        output = {stream: masked(text, golden, root, secrets) for stream, text in done.output.items()}
        return Observed(done.status, output, measures, faults)

    def _environment_for(self, golden: Golden, mode: Mode) -> dict[str, str]:
        if mode != "replay":
            return self._environment
        return self._keyless if golden.gateway else self._keyless | _NO_PROVIDER

    def _new_path(self) -> str:
        return os.path.join(self._scratch.name, os.urandom(8).hex())


class NotRecorded(InputError):
    """Its message has several lines, all safe to print."""


def _require_none(failures: Sequence[str], heading: str) -> None:
    if failures:
        raise NotRecorded(f"{heading}: " + "\n".join(failures))
