"""One large file over HTTP: resumed where it stopped, and checked before it gets its name."""

import hashlib
import http.client
import logging
import urllib.error
import urllib.request
from http import HTTPStatus
from pathlib import Path

from rich.progress import DownloadColumn, TransferSpeedColumn

from ganstack.errors import GanstackError
from ganstack.files import require_room
from ganstack.progress import progress

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 60
_FRUITLESS_TRIES = 3
_BLOCK = 2**20
_NETWORK_FAULTS = (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError)


def download(url: str, md5: str, path: Path) -> None:
    """Fetch `url` to `path`. A file that is already there is only checked."""
    part = path.with_name(f"{path.name}.part")
    if not path.exists():
        log.info("Fetching %s", url)
        _fetch_rest(url, part, path)
        if _md5(part) != md5:
            part.unlink()
            raise GanstackError(
                f"{url}: what came does not have the MD5 sum {md5}, and was discarded. Try again; "
                "if it happens twice, the publisher has changed the file or a proxy is in the way."
            )
        part.replace(path)
    elif _md5(path) != md5:
        raise GanstackError(f"{path}: it does not have the MD5 sum {md5}. Delete it and try again.")


def _fetch_rest(url: str, part: Path, path: Path) -> None:
    """Keep asking for as long as each try gets further than any before it."""
    part.touch()
    furthest, tries = part.stat().st_size, 0
    while True:
        try:
            _request(url, part)
            return
        except _NETWORK_FAULTS as error:
            size = part.stat().st_size
            furthest, tries = max(furthest, size), 0 if size > furthest else tries + 1
            refused = isinstance(error, urllib.error.HTTPError)
            if refused or tries == _FRUITLESS_TRIES:
                cause = error if refused else getattr(error, "reason", error)
                raise GanstackError(
                    f"{url}: cannot fetch it ({cause}). Run the same command to go on from where "
                    f"it stopped, or save the file yourself as {path} and then run it."
                ) from error


def _request(url: str, part: Path) -> None:
    have = part.stat().st_size
    headers = {"User-Agent": "ganstack"} | ({"Range": f"bytes={have}-"} if have else {})
    try:
        request = urllib.request.Request(url, headers=headers)
        response = urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)
    except urllib.error.HTTPError as error:
        error.close()
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # There is nothing past what we have.
        raise
    with response, progress(DownloadColumn(), TransferSpeedColumn()) as bar:
        if response.status != HTTPStatus.PARTIAL_CONTENT:
            have = 0
        coming = response.length
        if coming:
            needed = coming + (have + coming)  # The rest of it, and its contents.
            remedy = "Free some space, or choose another folder with --out."
            require_room(part.parent, needed, f"Fetching and unpacking {part.stem}", remedy)
        task = bar.add_task(part.stem, total=coming and have + coming, completed=have)
        with part.open("ab" if have else "wb") as file:
            while block := response.read1(_BLOCK):
                file.write(block)
                bar.advance(task, len(block))
        if response.length:
            raise ConnectionError("the connection closed early")


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
