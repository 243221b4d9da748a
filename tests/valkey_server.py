"""A real Valkey or Redis server of the test's own, and a link to it that can fail."""

import shutil
import socket
import socketserver
import subprocess
import threading
from contextlib import suppress

from serving import until

PROGRAM = shutil.which("valkey-server") or shutil.which("redis-server")
PASSWORD = "hunter-two"


class ValkeyServer:
    def __init__(self, folder, certificate=None):
        """With a certificate, it speaks only TLS."""
        # It never listens. It keeps other tests from being given the port while the server is down.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("", 0))
        self.port = self._reservation.getsockname()[1]
        self._folder, self._scheme, self._listening = folder, "valkey", f"--port {self.port}"
        if certificate:
            certificate.private_key_and_cert_chain_pem.write_to_path(folder / "own.pem")
            self._scheme = "valkeys"
            self._listening = f"--port 0 --tls-port {self.port} --tls-cert-file own.pem --tls-key-file own.pem --tls-auth-clients no"
        self.start()

    def url(self, port=None, **options):
        query = "&".join(f"{name}={value}" for name, value in options.items())
        return f"{self._scheme}://:{PASSWORD}@127.0.0.1:{port or self.port}/0?{query}"

    def start(self):
        log = self._folder / "log"
        log.write_text("")
        settings = f"--bind 127.0.0.1 {self._listening} --requirepass {PASSWORD} --appendonly yes --appendfsync always"
        self.process = subprocess.Popen([PROGRAM, *settings.split(), "--logfile", log], cwd=self._folder)
        until(lambda: "Ready to accept" in log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        self._reservation.close()

    def command(self, line):
        with socket.create_connection(("127.0.0.1", self.port), 10) as connection:
            connection.sendall(f"AUTH {PASSWORD}\r\n{line}\r\nQUIT\r\n".encode())
            assert b"".join(iter(lambda: connection.recv(999), b"")) == b"+OK\r\n" * 3


class LossyLink(socketserver.ThreadingTCPServer):
    """Passes requests on. While `losses` lasts, one that holds `marker` is carried out but not answered."""

    daemon_threads = True

    def __init__(self, port, marker):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target, self.marker, self.losses = port, marker, 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        link, self.is_cut = self.server, False
        with suppress(OSError), socket.create_connection(("127.0.0.1", link.target)) as server:
            threading.Thread(target=self._pass_replies, args=(server,), daemon=True).start()
            while request := self.request.recv(65536):
                if link.losses and link.marker in request:
                    link.losses, self.is_cut = max(link.losses - 1, 0), True
                server.sendall(request)
            server.shutdown(socket.SHUT_RDWR)

    def _pass_replies(self, server):
        with suppress(OSError):
            while (reply := server.recv(65536)) and not self.is_cut:
                self.request.sendall(reply)
            self.request.shutdown(socket.SHUT_RDWR)
