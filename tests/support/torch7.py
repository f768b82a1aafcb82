"""Writing the binary format of Torch7, as far as a captions file needs it."""

import struct
from itertools import count

import numpy as np


def torch7(value):
    """Dicts and lists become tables, and arrays become CUDA tensors."""
    index = count(1)

    def string(text):
        return struct.pack("<i", len(text)) + text

    def instance(kind):
        return struct.pack("<ii", 4, next(index)) + string(b"V 1") + string(kind)

    def write(value):
        if isinstance(value, int):
            return struct.pack("<id", 1, value)
        if isinstance(value, str):
            return struct.pack("<i", 2) + string(value.encode())
        if isinstance(value, np.ndarray):
            array = np.ascontiguousarray(value, "<f4")
            layout = np.array([*array.shape, *np.array(array.strides) // 4, 1], "<i8")
            tensor = instance(b"torch.CudaTensor") + struct.pack("<i", array.ndim)
            storage = instance(b"torch.CudaStorage") + struct.pack("<q", array.size)
            return tensor + layout.tobytes() + storage + array.tobytes()
        pairs = value.items() if isinstance(value, dict) else enumerate(value, 1)
        head = struct.pack("<iii", 3, next(index), len(value))
        return head + b"".join(write(key) + write(item) for key, item in pairs)

    return write(value)


def captions_file(rows, captions):
    return torch7({"raw_txt": list(captions), "fea_txt": [row[None] for row in rows]})
