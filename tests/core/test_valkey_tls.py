import pytest
import trustme
from calling import finished
from messor import state
from messor.errors import StoreError
from valkey_server import PASSWORD, PROGRAM, ValkeyServer

pytestmark = pytest.mark.skipif(not PROGRAM, reason="install valkey-server or redis-server")


@pytest.fixture
def secured(tmp_path):
    """Starts a server with a certificate for `host`, whose authority is in the project's ca.pem."""
    authority, started = trustme.CA(), []
    authority.cert_pem.write_to_path("ca.pem")

    def start(host="127.0.0.1"):
        started.append(ValkeyServer(tmp_path, authority.issue_cert(host)))
        return started[-1]

    yield start
    for server in started:
        server.close()


@pytest.mark.parametrize("scheme", ["valkeys", "rediss"])
def test_a_private_authority_is_trusted_also_after_a_restart(secured, monkeypatch, scheme):
    server, value = secured(), bytes(range(256)) * 999
    monkeypatch.setenv(
        "MESSOR_STORE", server.url(ca_file="ca.pem", timeout_seconds=30).replace("valkeys", scheme)
    )
    journal = state.load()[0].ledger
    journal.set("table", "name", value)
    server.kill()
    server.start()
    assert journal.get("table", "name") == value


def test_the_roots_of_the_system_are_trusted_unless_a_file_is_named(secured, monkeypatch, python):
    server, script = secured(), "from messor import state; print(state.load()[0].ledger.position('calls'))"
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    monkeypatch.setenv("MESSOR_STORE", server.url())
    assert finished(python(script)) == "0\n"
    trustme.CA().cert_pem.write_to_path("other.pem")
    monkeypatch.setenv("MESSOR_STORE", server.url(ca_file="other.pem"))
    assert "invalid peer certificate" in python(script).communicate()[1]


@pytest.mark.parametrize(
    ("host", "options", "cause"),
    [("127.0.0.1", {}, "UnknownIssuer"), ("other.example", {"ca_file": "ca.pem"}, "not valid for name")],
)
def test_an_untrusted_certificate_is_refused_with_no_wait(secured, monkeypatch, host, options, cause):
    server = secured(host)
    monkeypatch.setenv("MESSOR_STORE", server.url(timeout_seconds=3600, **options))
    with pytest.raises(StoreError, match=f"^valkeys://127.0.0.1:{server.port}/0: .*{cause}") as raised:
        state.load()[0].ledger.position("calls")
    assert PASSWORD not in str(raised.value)
