"""Captioning a data set from Python."""

from os import fspath
from pathlib import Path

from ganstack.api.configs import StrPath, gpu_ids
from ganstack.data.sources import open_dataset
from ganstack.data.tools.caption import add_captions, editable_copy
from ganstack.data.tools.captioners import Captioner, FromNames, VisionLanguageModel
from ganstack.errors import GanstackError
from ganstack.runtime.devices import choose_device


def caption_data(
    data: StrPath,
    out: StrPath,
    *,
    model: StrPath | None = None,
    prompt: str | None = None,
    from_names: bool = False,
    gpu: int | str | None = None,
    name: str = "",
    skip_bad: bool = False,
) -> Path:
    """Copy `data` into the folder `out`, and caption the pictures that have none. Returns `out`.

    Called again, it goes on from where it stopped.

    Args:
        data: A folder or file in any layout, or a folder that this has written.
        out: A new folder, or the one to go on with.
        model: A vision-language chat model: a Hugging Face name, or a folder.
        prompt: What to ask the model. The first sentence of its answer is the caption.
        from_names: Take the words from the names of files, folders and classes, with no model.
        gpu: A GPU's id, or -1 for the CPU. By default a GPU is used if there is one.
        name: DATASET_NAME, where the data leaves a choice.
        skip_bad: Leave out broken pictures and files that are not read.
    """
    if from_names and (model or prompt):
        raise GanstackError("--from_names uses no model. Leave out --model and --prompt.")
    captioner: Captioner = FromNames()
    if not from_names:
        device = choose_device(gpu_ids(gpu), insist=gpu is not None)
        captioner = VisionLanguageModel(fspath(model) if model else None, prompt, device)
    folder = Path(out).expanduser()
    editable_copy(open_dataset(fspath(data), name, skip_unread=skip_bad), folder, skip_bad)
    add_captions(open_dataset(folder, skip_unread=skip_bad), captioner)
    return folder
