"""The claims of no loss rest on this client, so it must be able to see each kind."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from tests.e2e.harness.traffic import Traffic

WORD = b'data: {"choices": [{"delta": {"content": "Paris"}, "finish_reason": null}]}\n\n'
STOP = b'data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}\n\n'
DONE = b"data: [DONE]\n\n"


def test_failures_and_cut_streams_are_told_apart() -> None:
    script = [
        (200, WORD + STOP + DONE),
        (503, b"no replica"),
        (200, WORD),
        (200, WORD + DONE),
        (200, WORD + b'data: {"error": "engine died"}\n\n' + DONE),
    ]
    peers = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            peers.append(self.client_address)
            status, body = script.pop(0) if script else (200, WORD + STOP + DONE)
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with Traffic(f"http://127.0.0.1:{server.server_port}/v1", "model", clients=1, pause=0.01) as traffic:
            traffic.wait_for_answers(2)
        server.shutdown()

    first, *_, recovered = seen = traffic.exchanges[:6]
    assert [exchange.outcome for exchange in seen] == ["answered", "failed", "cut", "cut", "cut", "answered"]
    assert first.text == "Paris"
    assert traffic.longest_outage == recovered.ended - first.ended
    assert peers[0] == peers[1], "the connection is kept alive"
