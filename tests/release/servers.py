"""The daemon, and the servers that it talks to. All of them listen on loopback."""

import contextlib
import errno
import http.client
import http.server
import json
import os
import re
import shutil
import socket
import socketserver
import subprocess
import threading
import time
import unittest

from program import HERE, command

PATIENCE_SECONDS = 60
POLL_SECONDS = 0.02


def wait_for(condition, explain=str):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting\n{explain()}"
        time.sleep(POLL_SECONDS)
    return value


class Process(contextlib.AbstractContextManager):
    """A child that logs to a file, and that the kernel ends if the test dies."""

    def __init__(self, arguments, log):
        self.log = log
        with log.open("w") as output:
            self.child = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *arguments],
                stdout=output,
                stderr=output,
                env=os.environ | {"no_proxy": "*"},
            )

    def __exit__(self, error_type, error, traceback):
        self.child.terminate()
        status = self.child.wait(PATIENCE_SECONDS)
        if error:
            error.add_note(self.log.read_text())
        else:
            self.check_exit(status)

    def check_exit(self, status):
        pass

    def wait_for(self, condition):
        def holds():
            assert self.child.poll() is None, f"it has exited:\n{self.log.read_text()}"
            return condition()

        return wait_for(holds, self.log.read_text)

    def logged_port(self, words):
        return int(self.wait_for(lambda: re.search(words + r"127\.0\.0\.1:(\d+)\s", self.log.read_text()))[1])


class Daemon(Process):
    """`lacuna serve` on the state directory `folder`/state. `settings` is the rest of its configuration."""

    def __init__(self, folder, settings):
        folder.mkdir(exist_ok=True)
        (folder / "lacuna.toml").write_text(
            "listen.http = '127.0.0.1:0'\nstate.directory = 'state'\nmodel.backend = 'cpu'\n"
            f"window.bin = '5m'\nwindow.lateness = '0s'\n{settings}"
        )
        super().__init__(command("serve", "--config", folder / "lacuna.toml"), folder / "log")
        self.port = self.logged_port("serving on http://")
        self.wait_for(lambda: self.request("GET", "/readyz")[0] == 200)

    def check_exit(self, status):
        assert status == 0, self.log.read_text()

    def request(self, method, target, body=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, PATIENCE_SECONDS)) as connection:
            connection.request(method, target, body)
            answer = connection.getresponse()
            return answer.status, answer.read().decode()

    def api(self, route, body=None):
        """Gets the route, or posts to it if there is a body."""
        status, text = self.request("POST" if body else "GET", f"/api/v1/{route}", body)
        assert status in (200, 201), f"{route}: {status} {text}"
        return json.loads(text)

    def metric(self, name, label=""):
        """The sum of the metric's series whose labels hold the text `label`."""
        series = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.request("GET", "/metrics")[1], re.MULTILINE)
        return sum(float(value) for labels, value in series if label in labels)

    def wait_for_metric(self, name, value, label=""):
        self.wait_for(lambda: self.metric(name, label) == value)

    def send_datagram(self, payload):
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.sendto(payload, ("127.0.0.1", self.logged_port("receiving flows on udp://")))


class Webhook(contextlib.AbstractContextManager):
    """Notes the status and the incident's id of each message that it takes."""

    # The state remembers a webhook by its URL, so the address is fixed. Tests take turns at it.
    ADDRESS = ("127.76.67.78", 29730)
    SETTINGS = "[[notify.webhook]]\nurl = 'http://{}:{}/'\n".format(*ADDRESS)

    def __init__(self):
        self.told = []
        self.is_down = False
        webhook = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if not webhook.is_down:
                    webhook.told.append((message["status"], message["incident"]["id"]))
                self.send_response(503 if webhook.is_down else 200)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *arguments):
                pass

        class Server(socketserver.TCPServer):
            allow_reuse_address = True

        def listen():
            try:
                return Server(self.ADDRESS, Handler)
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise

        self.server = wait_for(listen, lambda: f"{self.ADDRESS} is in use")
        threading.Thread(target=self.server.serve_forever, args=[POLL_SECONDS], daemon=True).start()

    def __exit__(self, *error):
        self.server.shutdown()
        self.server.server_close()


class Broker(Process):
    """A NATS server, with a client that can publish and that hears what edges publish."""

    def __init__(self, folder, most_message_bytes):
        program = shutil.which("nats-server", path=f"{HERE}/../../.tools/peers/usr/sbin:{os.environ['PATH']}:/usr/sbin")
        if program is None:
            assert "peers" not in os.environ.get("LACUNA_REQUIRE", ""), "nats-server is missing"
            raise unittest.SkipTest("nats-server is missing; `scripts/setup peers` fetches it")
        folder.mkdir()
        (folder / "nats.conf").write_text(
            f'listen: "127.0.0.1:-1"\nmax_payload: {most_message_bytes}\njetstream {{ store_dir: "{folder}" }}\n'
        )
        super().__init__([program, "--config", folder / "nats.conf"], folder / "log")
        self.port = self.logged_port("client connections on ")
        self.socket = socket.create_connection(("127.0.0.1", self.port), PATIENCE_SECONDS)
        self.lines = self.socket.makefile("rb")
        self.socket.sendall(b'CONNECT {"verbose":false,"echo":false}\r\nSUB lacuna.bins.* 1\r\n')
        self.take_heard()

    def __exit__(self, *error):
        self.lines.close()
        self.socket.close()
        super().__exit__(*error)

    def publish(self, messages):
        """Sends them in one write. Each is a subject and its bytes."""
        self.socket.sendall(b"".join(b"PUB %s %d\r\n%s\r\n" % (to.encode(), len(data), data) for to, data in messages))

    def take_heard(self):
        """The messages that others have published since the last call."""
        self.socket.sendall(b"PING\r\n")
        messages = []
        while (words := self.lines.readline().split())[0] != b"PONG":
            if words[0] == b"PING":
                self.socket.sendall(b"PONG\r\n")
            elif words[0] == b"MSG":
                messages.append((words[1].decode(), self.lines.read(int(words[-1]) + 2)[:-2]))
        return messages
