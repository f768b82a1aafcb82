"""The fields of a batch, and the records and pictures that they read."""

from ganstack.data.canvas import Canvas, over
from ganstack.data.images.shapes import RGB, Shape
from ganstack.data.images.store import PictureStore, prepare
from ganstack.data.images.views import View
from ganstack.data.loader import Arrays, Column, Field, Loader, normal, normals, stream
from ganstack.data.pairs import classes, other_records, other_rows, sibling_records
from ganstack.data.pictures import Pictures, centre_crops
from ganstack.data.record import Attribute, Dataset, Record, RowOf, Split
from ganstack.data.splits import evaluation_split
from ganstack.storage.held_out import unseen_split
from ganstack.training.context import picture_options
from ganstack.training.run import open_data
from ganstack.training.shaping import follow_data

__all__ = [
    "RGB",
    "Arrays",
    "Attribute",
    "Canvas",
    "Column",
    "Dataset",
    "Field",
    "Loader",
    "PictureStore",
    "Pictures",
    "Record",
    "RowOf",
    "Shape",
    "Split",
    "View",
    "centre_crops",
    "classes",
    "evaluation_split",
    "follow_data",
    "normal",
    "normals",
    "open_data",
    "other_records",
    "other_rows",
    "over",
    "picture_options",
    "prepare",
    "sibling_records",
    "stream",
    "unseen_split",
]
