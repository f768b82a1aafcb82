"""Listening on a port."""

import ipaddress
import logging
import socket
from collections.abc import Sequence

from waitress.server import create_server

from ganstack.api.pipeline import Pipeline
from ganstack.api.prompts import make_prompts, whole_number
from ganstack.errors import GanstackError
from ganstack.inference.sampler import Prompt
from ganstack.inference.shots import Shot
from ganstack.serve.app import MAX_BODY_BYTES, make_app

log = logging.getLogger(__name__)


class Playground:
    """Takes connections from the moment that it is made, and answers them in `run`."""

    def __init__(self, pipeline: Pipeline, menu: Sequence[Prompt], host: str, port: int) -> None:
        # A missing text encoder or damaged weights should stop the command, not the first visitor.
        first, *_ = menu or make_prompts(pipeline.sampler, "a")
        pipeline.picture(pipeline.inputs(Shot(first, 0, 0, 1)))
        listener = _listen(host, whole_number("--port", port, 0, 65535))
        bound, port = listener.getsockname()[:2]
        address, names = ipaddress.ip_address(bound), [host]
        if not address.is_loopback:
            log.warning("The playground has no password: anyone who reaches %s can use it.", host)
            names.append(socket.gethostname())
        shown = f"[{address}]" if address.version == 6 else str(address)
        self.url = f"http://{'localhost' if address.is_unspecified else shown}:{port}/"
        # Requests are meant to queue, since they share one model.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._server = create_server(
            make_app(pipeline, menu, names),
            sockets=[listener],
            max_request_body_size=16 * MAX_BODY_BYTES,
            ident="ganstack",
        )

    def run(self) -> None:
        """Until Ctrl-C."""
        self._server.run()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # A name that cannot be encoded is a TypeError.
        cause = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0]
        raise GanstackError(
            f"Cannot listen on {host}, port {port}: {cause}. "
            "Choose another --port (0 takes any free one), or check --host."
        ) from None
