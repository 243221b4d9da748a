import gc
import os
import signal
import time
from argparse import Namespace

from messor import state
from messor.cli.parser import Parser
from messor.errors import InputError

DEFAULT_PORT = 8787
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_SIGNAL_POLL_SECONDS = 0.1


def define(parser: Parser) -> None:
    parser.runs(_serve, json=False)
    parser.add_argument(
        "--host", default="127.0.0.1", help="any address but loopback needs keys (default: 127.0.0.1)"
    )
    parser.add_argument(
        "--port", type=int, default=DEFAULT_PORT, help=f"0 takes a free one (default: {DEFAULT_PORT})"
    )
    parser.add_argument(
        "--store", metavar="URL", help="a Valkey server to share state through, such as valkey://host:6379"
    )
    parser.add_argument(
        "--require-keys", action="store_true", help="need keys on loopback too, as behind a proxy"
    )
    parser.add_argument("--otel", action="store_true", help="export a span for each call over OTLP")
    parser.add_argument("--quiet", action="store_true", help="log errors only")


def _serve(options: Namespace) -> None:
    from messor.service import keys, server
    from messor.service.access import is_loopback
    from messor.service.app import App
    from messor.service.telemetry import log

    if options.store:
        os.environ["MESSOR_STORE"] = options.store
    requires_keys = options.require_keys or not is_loopback(options.host)
    if requires_keys and not keys.issued(state.load()[0]):
        raise InputError(
            f"serving on {options.host} needs keys, and there are none: run `messor keys add NAME`"
        )
    app = App(requires_keys=requires_keys, quiet=options.quiet, otel=options.otel)
    # What start-up made stays for good, so the collector need not walk it again and again.
    gc.freeze()
    # Nor need it stop for what the calls in flight hold, nearly all of which they free.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    with server.serving(app, options.host, options.port) as url:
        stops: list[int] = []

        def stop(number: int, _frame: object) -> None:
            stops.append(number)
            # A second one does not wait for calls in flight.
            signal.signal(number, signal.SIG_DFL)

        signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGTERM, stop)
        print(f"Messor is at {url}", flush=True)
        # A signal may be given to another thread, and then wakes nothing here.
        while not stops:
            time.sleep(_SIGNAL_POLL_SECONDS)
        log("stopping")
