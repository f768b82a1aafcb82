"""Live windows on a visdom server, sent by a thread that training never waits for.

Each message replaces a whole window, so a server that comes back needs no replay. They are posted
directly, as visdom's own client has no read timeout and blocks while it connects.
"""

import html
import http.client
import json
import logging
import math
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from PIL.Image import Image

from ganstack.errors import GanstackError
from ganstack.monitor.curves import Curves, thinned
from ganstack.monitor.events import Preview, Sink
from ganstack.monitor.inline import data_uri

log = logging.getLogger(__name__)

DEFAULT_PORT = 8097
SECONDS_BETWEEN_SENDS = 2.0
_SECONDS_FOR_AN_ANSWER = 5.0
_SECONDS_FOR_THE_LAST_SEND = 2.0

# Windows by the tags that they show.
_PLOTS = {
    "G_loss": r"G_loss(\d*|/.*)",
    "D_loss": r"D_loss(\d*|/.*)",
    "KL_loss": r"KL_loss(/.*)?",
    "inception_score": r"Inception_mean(/.*)?",
    "r_precision": r"r_precision.*",
}
_PICTURES = {"real_img": "real_im", "samples": "fake_im"}

Message = dict[str, Any]


def server_address(host: str, port: int) -> str:
    """`host` as visdom's users write it: with or without a scheme or a port."""
    try:
        parts = urlsplit(host if "//" in host else f"//{host or '127.0.0.1'}", "http")
        if parts.scheme not in ("http", "https") or not re.fullmatch(r"[\w.:\[\]-]+", parts.netloc):
            raise ValueError(host)
        place = parts.netloc if parts.port else f"{parts.netloc}:{port or DEFAULT_PORT}"
    except ValueError:
        raise GanstackError(f"VISDOM_HOST is {host!r}. Give a name such as localhost.") from None
    return f"{parts.scheme}://{place}{parts.path.rstrip('/')}"


class Visdom(Sink):
    def __init__(self, address: str, environment: str, history: Curves) -> None:
        self._address = address
        self._environment = re.sub(r"[^\w.-]|_", "-", environment)  # visdom nests at underscores.
        self._curves: Curves = {}
        self._windows: dict[str, Callable[[], Message]] = {}
        self._sent: dict[str, Callable[[], Message]] = {}
        self._closing = threading.Event()
        for tag, points in history.items():
            self._extend(tag, points)
        self._thread = threading.Thread(target=self._keep_sending, name="visdom", daemon=True)
        self._thread.start()
        log.info("visdom: %s/env/%s", address, self._environment)

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        for tag, value in values.items():
            if math.isfinite(value):
                self._extend(tag, [(step, value)])

    def previews(self, step: int, previews: Sequence[Preview]) -> None:
        claimed = {preview.windows[0] for preview in previews if preview.windows}
        for preview in previews:
            usual = _PICTURES.get(preview.tag, "")
            spare = preview.tag if usual in claimed else usual
            picture, text = preview.windows or (spare, "captions")
            if picture:
                self._windows[picture] = partial(_image, preview.picture, step)
            if preview.captions:
                self._windows[text] = partial(_text, preview.captions)

    def close(self) -> None:
        self._closing.set()
        self._thread.join(_SECONDS_FOR_THE_LAST_SEND)

    def _extend(self, tag: str, points: Sequence[tuple[int, float]]) -> None:
        for window, pattern in _PLOTS.items():
            if re.fullmatch(pattern, tag, re.IGNORECASE):
                self._curves.setdefault(tag, []).extend(points)
                self._windows[window] = partial(self._plot, window)

    def _plot(self, window: str) -> Message:
        traces, curves = [], self._curves.copy()
        if any(tag.startswith(f"{window}/") for tag in curves):
            curves.pop(window, None)  # Its series begin with their total.
        for tag, points in curves.items():
            if re.fullmatch(_PLOTS[window], tag, re.IGNORECASE):
                steps, values = zip(*thinned(points[:]), strict=True)
                mode = "lines" if len(steps) > 20 else "lines+markers"
                name = html.escape(tag)
                traces.append(
                    {"type": "scatter", "mode": mode, "name": name, "x": steps, "y": values}
                )
        layout = {"title": window, "showlegend": True, "xaxis": {"title": "step"}}
        return {"data": traces, "layout": layout}

    def _keep_sending(self) -> None:
        answering, last = True, False
        while not last:
            last = self._closing.wait(SECONDS_BETWEEN_SENDS)
            try:
                self.send_changes()
                answering = True
            except (OSError, http.client.HTTPException):
                if answering:
                    log.warning("visdom at %s does not answer. Training goes on.", self._address)
                answering = False
                self._sent.clear()

    def send_changes(self) -> None:
        if self._sent and self._post("win_exists", {"win": next(iter(self._sent))}) != b"true":
            self._sent.clear()  # The server was restarted between two sends.
        for window, message in self._windows.copy().items():
            if self._sent.get(window) is not message:
                self._post("events", {"win": window, "opts": {"title": window}, **message()})
                self._sent[window] = message

    def _post(self, route: str, message: Message) -> bytes:
        url = urlsplit(self._address)
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        with closing(kind(url.netloc, timeout=_SECONDS_FOR_AN_ANSWER)) as connection:
            body = json.dumps({"eid": self._environment, **message})
            connection.request("POST", f"{url.path}/{route}", body)
            response = connection.getresponse()
            if response.status != http.client.OK:
                raise http.client.HTTPException(response.status)
            return response.read()


def _image(picture: Image, step: int) -> Message:
    content = {"src": data_uri(picture), "caption": f"step {step}"}
    return {"data": [{"type": "image", "content": content}]}


def _text(lines: Sequence[str]) -> Message:
    return {"data": [{"type": "text", "content": "<br>".join(map(html.escape, lines))}]}
