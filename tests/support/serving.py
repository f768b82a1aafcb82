"""`ganstack serve` on a free port, in a thread."""

import queue
import threading
from contextlib import contextmanager
from unittest.mock import patch
from urllib.request import ProxyHandler, build_opener

from waitress import wasyncore

from ganstack.cli import parser
from ganstack.serve.server import Playground

DIRECT = build_opener(ProxyHandler({}))


@contextmanager
def serving(*arguments):
    """Yields the address. The command's own code makes the server; only the waiting is moved."""
    made = queue.SimpleQueue()
    with patch.object(Playground, "run", lambda self: made.put(self)):
        args = parser().parse_args(["serve", *map(str, arguments), "--port", "0"])
        args.run(args)
    playground = made.get_nowait()
    thread = threading.Thread(target=playground.run, daemon=True)
    thread.start()
    try:
        yield playground.url
    finally:
        server = playground._server
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: wasyncore.close_all(server._map))
        thread.join()
