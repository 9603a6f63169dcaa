"""HTTP as registries and the hub need it: timeouts, retries, and failures that name their cause."""

import ipaddress
import json
from collections.abc import Mapping
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse, Retry

TIMEOUT = (10, 60)
BACKOFF_SECONDS = 0.5
THREADS = 8


class _Retry(Retry):
    def get_retry_after(self, response: BaseHTTPResponse) -> float | None:
        """Docker Hub asks for hours, which is a refusal and not a pause."""
        return min(super().get_retry_after(response) or 0, 10)


class UnreachableError(Exception):
    def __init__(self, error: requests.RequestException) -> None:
        self.tls = isinstance(error, requests.exceptions.SSLError)
        # The outer messages repeat the URL, whose query may hold a signature.
        cause: BaseException = error
        while inner := cause.__cause__ or cause.__context__ or getattr(cause, "reason", None):
            if not isinstance(inner, BaseException) or (isinstance(cause, OSError) and cause.strerror):
                break
            cause = inner
        named = cause.strerror if isinstance(cause, OSError) else None
        super().__init__(named or ("timed out" if isinstance(cause, TimeoutError) else type(cause).__name__))


class Reply:
    def __init__(self, response: requests.Response, body: bytes) -> None:
        self.status = response.status_code
        self.headers = response.headers
        self.next_page: str | None = response.links.get("next", {}).get("url")
        self.body = body
        self.ok = self.status < 300

    def json(self) -> dict[str, Any]:
        return json_object(self.body) or {}

    @property
    def summary(self) -> str:
        """The status and the server's own words, on one line."""
        document = self.json()
        errors = document.get("errors")
        first = errors[0] if isinstance(errors, list) and errors and isinstance(errors[0], dict) else {}
        plain = "" if document or b"<" in self.body[:20] else self.body[:200].decode(errors="replace")
        words = first.get("message") or document.get("error") or document.get("details") or plain
        words = "".join(letter for letter in " ".join(str(words).split())[:200] if letter.isprintable())
        return f"HTTP {self.status}: {words.rstrip('.')}" if words else f"HTTP {self.status}"


def json_object(data: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


@cache
def _session(backoff: float) -> requests.Session:
    retry = _Retry(
        3, other=0, backoff_factor=backoff, status_forcelist=(408, 429, 500, 502, 503, 504), raise_on_status=False
    )
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry, pool_maxsize=THREADS * THREADS))
    return session


def request(
    url: str,
    headers: Mapping[str, str],
    *,
    limit: int = 8 << 20,
    query: Mapping[str, str] | None = None,
    form: Mapping[str, str] | None = None,
) -> Reply:
    """Reads at most `limit` bytes. A redirect to another host loses the Authorization header."""
    try:
        with _session(BACKOFF_SECONDS).request(
            "POST" if form else "GET",
            url,
            params=query,
            data=form,
            headers=headers,
            # Any `auth` keeps ~/.netrc from replacing the header.
            auth=(lambda prepared: prepared) if "Authorization" in headers else None,
            proxies={"no_proxy": urlsplit(url).hostname or ""} if is_loopback(url) else None,
            timeout=TIMEOUT,
            stream=True,
        ) as response:
            body = bytearray()
            for chunk in response.iter_content(1 << 16):
                body += chunk
                if len(body) > limit:
                    break
            return Reply(response, bytes(body[:limit] if response.ok else body))
    except requests.RequestException as error:
        raise UnreachableError(error) from None
