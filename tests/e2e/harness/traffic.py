"""Clients that stream chat completions over keep-alive connections, and never retry."""

import json
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, Self

import requests

from tests.e2e.harness.process import eventually


@dataclass
class Exchange:
    """One request. It is `cut` when a 200 began and the stream did not end properly."""

    started: float
    ended: float = 0
    outcome: Literal["answered", "failed", "cut"] = "failed"
    text: str = ""
    error: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)


class Traffic:
    """`with Traffic(url, model) as traffic:` runs until the block ends, or for `limit` seconds at most."""

    def __init__(
        self,
        url: str,
        model: str,
        *,
        clients: int = 3,
        api_key: str | None = None,
        prompt: str = "What is the capital of France?",
        max_tokens: int = 16,
        pause: float = 0.3,
        timeout: float = 60,
        limit: float = 900,
    ) -> None:
        self.api_key = api_key
        self.exchanges: list[Exchange] = []
        self._url = f"{url.removesuffix('/v1')}/v1/chat/completions"
        self._body = {
            "model": model,
            "messages": [{"role": "user", "content": prompt}],
            "max_tokens": max_tokens,
            "temperature": 0,
            "stream": True,
        }
        self._pause, self._timeout, self._limit = pause, timeout, limit
        self._stop = threading.Event()
        self._clients = [threading.Thread(target=self._client, daemon=True) for _ in range(clients)]

    def __enter__(self) -> Self:
        self._began = time.monotonic()
        for client in self._clients:
            client.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        overran = time.monotonic() - self._began > self._limit
        self._stop.set()
        for client in self._clients:
            client.join()
        assert failure or not overran, f"traffic stopped after {self._limit} s, before the scenario ended"

    @property
    def answered(self) -> list[Exchange]:
        return [exchange for exchange in self.exchanges if exchange.outcome == "answered"]

    @property
    def lost(self) -> list[Exchange]:
        """Failed requests and cut streams."""
        return [exchange for exchange in self.exchanges if exchange.outcome != "answered"]

    @property
    def cut(self) -> list[Exchange]:
        return [exchange for exchange in self.exchanges if exchange.outcome == "cut"]

    @property
    def longest_outage(self) -> float:
        """The most seconds between two answers, of the gaps in which a request was lost."""
        last = max((exchange.ended for exchange in self.exchanges), default=self._began)
        marks = [self._began, *sorted(exchange.ended for exchange in self.answered), last]
        losses = [exchange.ended for exchange in self.lost]
        return max((b - a for a, b in pairwise(marks) if any(a < loss <= b for loss in losses)), default=0)

    def wait_for_answers(self, count: int = 5, timeout: float = 120) -> None:
        """Wait until this many more requests have been answered."""
        wanted = len(self.answered) + count
        eventually(lambda: len(self.answered) >= wanted, f"{count} answers from {self._url}", timeout, every=0.2)

    def _client(self) -> None:
        with requests.Session() as session:
            session.trust_env = False
            while not self._stop.is_set() and time.monotonic() - self._began < self._limit:
                exchange = Exchange(time.monotonic())
                try:
                    self._ask(session, exchange)
                except Exception as error:  # A client that died would look like a service that lost nothing.
                    exchange.error = repr(error)
                exchange.ended = time.monotonic()
                self.exchanges.append(exchange)
                self._stop.wait(self._pause)

    def _ask(self, session: requests.Session, exchange: Exchange) -> None:
        headers = {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}
        with session.post(self._url, json=self._body, headers=headers, stream=True, timeout=self._timeout) as response:
            exchange.headers = response.headers
            if response.status_code != 200:
                exchange.error = f"{response.status_code} {response.text[:300]}"
                return
            exchange.outcome = "cut"
            finished = done = False
            # Read to the end, since a response that is left early takes its connection with it.
            for line in response.iter_lines():
                if line == b"data: [DONE]":
                    done = True
                elif line.startswith(b"data: "):
                    chunk = json.loads(line.removeprefix(b"data: "))
                    if "error" in chunk:
                        exchange.error = str(chunk["error"])
                        return
                    for choice in chunk["choices"]:
                        exchange.text += choice["delta"].get("content") or ""
                        finished = finished or choice.get("finish_reason") not in (None, "abort", "error")
            if finished and done:
                exchange.outcome = "answered"
            else:
                exchange.error = "the stream ended with no finish reason, or no [DONE]"
