"""Fetches the classic data sets from their publishers, into layouts that training reads."""

import logging
import shutil
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from ganstack.data.reading.storage import ARCHIVE_FAULTS, check_expansion, stream_members
from ganstack.data.tools.download import download
from ganstack.errors import GanstackError
from ganstack.files import PARTIAL_SUFFIX, inside, require_folder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Archive:
    url: str
    md5: str
    prefix: str = ""
    """Only members whose names start so are unpacked."""


@dataclass(frozen=True)
class ByHand:
    """A part on Google Drive, which has no stable address for programs."""

    what: str
    url: str
    steps: str
    result: str
    """A path in the data folder that exists once it is done."""


@dataclass(frozen=True)
class Published:
    credit: str
    archives: tuple[Archive, ...]
    by_hand: tuple[ByHand, ...] = ()


_COCO = "http://images.cocodataset.org"
CATALOGUE = {
    "birds": Published(
        "Caltech-UCSD Birds-200-2011 (Wah et al. 2011), with captions by Reed et al. 2016. "
        "Terms: https://www.vision.caltech.edu/datasets/cub_200_2011/",
        (
            Archive(
                "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz?download=1",
                "97eceeb196236b17998738112f37df78",
                "CUB_200_2011/",
            ),
        ),
        (
            ByHand(
                "The captions and the published split, from AttnGAN",
                "https://drive.google.com/open?id=1O_LtUP9sch09QH3s_EBAgLEctBQ5JBSJ",
                "Unzip it, and move what is in its birds folder into the data folder",
                "train/filenames.pickle",
            ),
            ByHand(
                "Only for StackGAN's published models: the char-CNN-RNN embeddings",
                "https://drive.google.com/open?id=0B3y_msrWZaXLT1BZdVdycDY5TEE"
                "&resourcekey=0-sZrhftoEfdvHq6MweAeCjA",
                "Unzip it, and merge its train and test folders into the data folder",
                "train/char-CNN-RNN-embeddings.pickle",
            ),
        ),
    ),
    "flowers": Published(
        "Oxford-102 Flowers (Nilsback and Zisserman 2008), with captions by Reed et al. 2016. "
        "Terms: https://www.robots.ox.ac.uk/~vgg/data/flowers/102/",
        (
            Archive(
                "https://www.robots.ox.ac.uk/~vgg/data/flowers/102/102flowers.tgz",
                "52808999861908f626f3c1f4e79d11fa",
            ),
        ),
        (
            ByHand(
                "The captions",
                "https://drive.google.com/file/d/0B0ywwgffWnLLcms2WWJQRFNSWXM/view"
                "?resourcekey=0-Av8zFbeDDvNcF1sSjDR32w",
                "Unpack it, and move its text_c10 folder into the data folder",
                "text_c10",
            ),
        ),
    ),
    "coco": Published(
        "COCO 2014 (Lin et al. 2014), with captions by Chen et al. 2015. "
        "Terms: https://cocodataset.org/#termsofuse",
        (
            Archive(
                f"{_COCO}/annotations/annotations_trainval2014.zip",
                "0a379cfc70b0e71301e0f377548639bd",
                "annotations/captions_",
            ),
            Archive(f"{_COCO}/zips/train2014.zip", "0da8c0bd3d6becc4dcb32757491aca88"),
            Archive(f"{_COCO}/zips/val2014.zip", "a3d79f5ed8d289b7a7554ce06a5782b3"),
        ),
    ),
}


def get(published: Published, out: Path) -> str:
    """Do whatever is not done yet, and return what is left for the user to do."""
    require_folder(out)
    log.info("%s", published.credit)
    work = out / ".downloads"  # Hidden, so that it is no part of the data.
    try:
        work.mkdir(parents=True, exist_ok=True)
        with FileLock(work / "lock", timeout=0):
            for archive in published.archives:
                path = work / PurePosixPath(urlsplit(archive.url).path).name
                done = work / f"{path.name}.done"
                if not done.exists():
                    download(archive.url, archive.md5, path)
                    _extract(path, archive.prefix, out)
                    done.touch()
                path.unlink(missing_ok=True)
    except Timeout as error:
        raise GanstackError(f"{out}: another process is fetching into it. Let it end.") from error
    except OSError as error:
        raise GanstackError(
            f"{out}: the download stopped ({error.strerror or error}). "
            "Run the same command to go on from there, or choose another folder with --out."
        ) from error

    missing = [part for part in published.by_hand if not (out / part.result).exists()]
    if not missing:
        return f"{out} is complete."
    steps = [
        f"{part.what}\n  {part.url}\n  {part.steps}, so that {out / part.result} exists."
        for part in missing
    ]
    return "\n\n".join(
        [f"The pictures are in {out}. Fetch the rest by hand, in a browser:", *steps]
    )


def _extract(archive: Path, prefix: str, out: Path) -> None:
    """Files that exist stay as they are, so this too goes on from where it stopped."""
    log.info("Unpacking %s", archive.name)
    partial = archive.with_name(f"member{PARTIAL_SUFFIX}")
    packed, expanded = archive.stat().st_size, 0
    try:
        for name, size, content in stream_members(archive):
            expanded += size
            check_expansion(archive, packed, expanded)
            path = inside(out, name)
            if name.removeprefix("./").startswith(prefix) and not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                with partial.open("wb") as file:
                    shutil.copyfileobj(content, file)
                partial.replace(path)
    except ARCHIVE_FAULTS as error:
        raise GanstackError(
            f"{archive}: cannot unpack it ({error}). Delete it and try again."
        ) from error
