"""What the tests of the evening flow and of `serve` share."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pandas as pd
import pytest

from nextclose.tasks.report import refresh_report

QUICK_YAHOO = "[yahoo]\nrequests_per_second = 1000\npatience = 0.1\n"


def write_settings(text, folder=Path()):
    (folder / "nextclose.toml").write_text(f"{text}\n{QUICK_YAHOO}")


def stored(folder, root=Path()):
    return pd.read_parquet(root / "nextclose-store" / folder)


def last_states():
    """The state of each as-of date's last run, by the day's month and number."""
    return {f"{run.as_of:%m-%d}": run.state for run in stored("runs").itertuples()}


def skip_reports(monkeypatch):
    """Only note the preset of each report. Drawing them would take most of a test's time."""
    asked = []
    monkeypatch.setattr(refresh_report, "fn", lambda store, preset, *_, **__: asked.append(preset))
    return asked


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append(
            json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        )
        self.do_GET()

    def do_GET(self):
        self.send_response(self.server.status)
        self.send_header("Content-Type", "text/html")
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def site():
    """A web server on loopback. `received` has what was posted to it."""
    with HTTPServer(("127.0.0.1", 0), _Receiver) as server:
        server.received, server.status = [], 200
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def alerts(prefect_server, site):
    """What the webhook block "alerts" has been sent."""
    from prefect.blocks.webhook import Webhook

    Webhook(url=f"http://127.0.0.1:{site.server_port}/secret").save("alerts", overwrite=True)
    return site.received
