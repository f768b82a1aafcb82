"""Weights to start from, the originals' `.pth` files, and other files that a config names."""

from ganstack.data.reading.embeddings import read_embeddings
from ganstack.data.reading.pickles import read_pickle
from ganstack.files import atomic, free_paths, inside, read_text, require_folder, require_room
from ganstack.legacy.pth import Original, is_original, load_original, partner_file
from ganstack.storage.latent_file import LatentFile
from ganstack.storage.weights import load_state, number_in_name, state_under
from ganstack.training.start import Start, read_start

__all__ = [
    "LatentFile",
    "Original",
    "Start",
    "atomic",
    "free_paths",
    "inside",
    "is_original",
    "load_original",
    "load_state",
    "number_in_name",
    "partner_file",
    "read_embeddings",
    "read_pickle",
    "read_start",
    "read_text",
    "require_folder",
    "require_room",
    "state_under",
]
