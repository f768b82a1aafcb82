"""Small data sets for the tests of sources. No picture is decoded, so each holds its own name."""

import io
import pickle
import tarfile
import zipfile


def contents(files):
    """`files` maps a name to text, to bytes, to a list to pickle, or to None for a picture."""
    for name, content in files.items():
        if isinstance(content, list):
            content = pickle.dumps(content, protocol=2)
        content = name if content is None else content
        yield name, content.encode() if isinstance(content, str) else content


def folder(path, files):
    for name, data in contents(files):
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(data)
    return path


def tar(path, files, top=""):
    with tarfile.open(path, "w:gz" if path.name.endswith("gz") else "w") as archive:
        for name, data in contents(files):
            info = tarfile.TarInfo(top + name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return path


def zipped(path, files, top=""):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in contents(files):
            archive.writestr(top + name, data)
    return path


def pictures(*names):
    return dict.fromkeys(names)


def summary(dataset):
    """For each split and key: the picture's content, then its captions."""
    return {
        name: {r.key: (r.picture.read().decode(), *r.captions) for r in split.records}
        for name, split in dataset.splits.items()
    }


def field(dataset, name, split="train"):
    return [getattr(record, name) for record in dataset.splits[split].records]
