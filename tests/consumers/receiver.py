"""A webhook on loopback, and flags to send to it."""

import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "s3cr3t-token"
HANG_UP = 0


def flag(thread="t1", text="the bridge is down", age_s=0):
    return {
        "type": "rumour.flag",
        "id": f"rumour.flag:{thread}:1:5",
        "thread_id": thread,
        "time": (datetime.now(UTC) - timedelta(seconds=age_s)).isoformat(),
        "n": 5,
        "p_rumour": 0.87,
        "posts": [{"post_id": "p", "stance": "support", "p_rumour": 0.5, "text": text}],
    }


class Receiver(ThreadingHTTPServer):
    """Answers with each of `statuses` in turn, and then with 200."""

    def __init__(self, *statuses, headers=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.statuses, self.reply_headers, self.requests = list(statuses), headers or {}, []
        self.url = f"http://127.0.0.1:{self.server_port}/{SECRET}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def keys(self):
        return [headers["Idempotency-Key"] for headers, _ in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        self.server.requests.append((self.headers, body))
        if status != HANG_UP:
            self.send_response(status)
            for name, value in {"Content-Length": "0", **self.server.reply_headers}.items():
                self.send_header(name, value)
            self.end_headers()

    def log_message(self, *_):
        pass
