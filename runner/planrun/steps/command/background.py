"""`background`: a server that stays alive for the steps that need it."""

from __future__ import annotations

import contextlib
import socket
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from planrun.engine.context import StepContext
from planrun.errors import StepError, StepFailed
from planrun.host.process.base import Child, describe_exit
from planrun.plan.fields import field, record
from planrun.steps.command.watch import OutputSearch, Watch

BACKGROUND = record(
    "Keep the command running until the steps that need it have ended. `timeout` bounds the wait for `ready`.",
    {"ready": {"port": 8000}},
    {
        "ready": record(
            "How to tell that it is up. All that are given must hold.",
            {"url": "http://127.0.0.1:8000/health"},
            {
                "url": field(
                    "string",
                    "Answers GET with a status below 400.",
                    "http://127.0.0.1:8000/health",
                    pattern=r"^https?://[^\s/]+\S*$",
                    **{"x-expected": "an http:// or https:// URL"},
                ),
                "port": field("integer", "Takes a connection on 127.0.0.1 or ::1.", 8000, minimum=1, maximum=65535),
                "stdout": field(
                    "string",
                    "Text that it prints, to stdout or stderr. A regular expression works too.",
                    "Listening",
                    minLength=1,
                ),
            },
            minProperties=1,
        )
    },
    required=["ready"],
)
_CONNECT_SECONDS = 2.0
_ASK_EVERY_SECONDS = 0.1
_DETACH_SECONDS = 0.3  # for a starter that says "started" as its last act
_LOOPBACK: tuple[str, ...] = ("127.0.0.1", "::1")  # "localhost" often names only one of them


def background_problems(options: Mapping[str, Any]) -> Iterator[str]:
    if "background" in options:
        for name in (name for name in ("expect", "junit", "crosscheck") if options.get(name, False) is not False):
            yield f"`{name}` judges a command that has ended, so it cannot go with `background`"


class Server:
    def __init__(self, step: StepContext, watches: tuple[Watch, Watch]) -> None:
        self._step = step
        self._ready: Mapping[str, Any] = step.options["background"]["ready"]
        self._watches = watches
        self._next_ask = 0.0
        self._detached_when_ready = False
        self._searches = [watch.add(each) for watch in watches for each in _searches(self._ready.get("stdout"), step)]
        # Otherwise a stranger's server would be tested in this one's place.
        for name, answers in (("port", _port_is_open), ("url", _url_answers)):
            if name in self._ready and answers(self._ready[name]):
                raise StepError(f"something already answers on the {name} {self._ready[name]}")

    def await_ready(self, child: Child) -> None:
        try:
            code = self._step.wait_until(child, self._is_ready)
        except StepFailed as timeout:
            if ending := self._watches[0].ending or self._watches[1].ending:
                raise ending from None
            wanted = ", ".join(f"{name} {value}" for name, value in self._ready.items())
            raise StepFailed(f"{timeout.message} without becoming ready ({wanted})") from None
        if code is not None:
            raise StepFailed(f"it {describe_exit(code)} before it was ready")
        if self._ready.keys() == {"stdout"}:
            deadline = time.monotonic() + min(_DETACH_SECONDS, self._step.seconds_left)
            self._step.wait_until(child, lambda: child.detached or time.monotonic() >= deadline)
        self._detached_when_ready = child.detached

    def fault(self, child: Child) -> StepFailed | None:
        """Return a failure if the server has died, even though a helper process of its step is still alive."""
        if not child.detached:
            return None
        if "port" in self._ready:
            hosts, port = _LOOPBACK, self._ready["port"]
        elif "url" in self._ready:
            url = urlsplit(self._ready["url"])
            hosts, port = (url.hostname or "",), url.port or (443 if url.scheme == "https" else 80)
        elif self._detached_when_ready:
            return None
        else:
            return StepFailed(
                "it exited with code 0 while it was still needed",
                remedy="If what it left running is the server, give `ready` a `port` or a `url`.",
            )
        if _port_is_open(port, hosts):
            return None
        return StepFailed(f"it closed the port {port} while it was still needed")

    def _is_ready(self) -> bool:
        if time.monotonic() < self._next_ask:
            return False
        self._next_ask = time.monotonic() + _ASK_EVERY_SECONDS
        for watch in self._watches:
            watch.catch_up()
        return (
            (not self._searches or any(search.value is not None for search in self._searches))
            and ("port" not in self._ready or _port_is_open(self._ready["port"]))
            and ("url" not in self._ready or _url_answers(self._ready["url"]))
        )


def _searches(text: str | None, step: StepContext) -> Iterator[OutputSearch]:
    """Search for the text as it is, and as a pattern if it is one that some output fails to match."""
    if not text:
        return
    yield OutputSearch(text, literal=True)
    import regex  # slow to import

    try:
        search = OutputSearch(text)
    except (regex.error, ValueError, OverflowError, RecursionError):
        return
    search.scan("", step)
    if search.value is None:
        yield search


def _port_is_open(port: int, hosts: Iterable[str] = _LOOPBACK) -> bool:
    for host in hosts:
        with contextlib.suppress(OSError), socket.create_connection((host, port), _CONNECT_SECONDS):
            return True
    return False


def _url_answers(url: str) -> bool:
    import http.client  # slow to import, and seldom needed
    import urllib.request

    try:
        # A proxy's answer would say nothing of the server.
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=_CONNECT_SECONDS).close()
    except (OSError, ValueError, http.client.HTTPException):
        return False
    return True
