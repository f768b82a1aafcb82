"""Convolutions as matrix products between sparse maps, for the CPU.

Matrix products run near the processor's peak in all three passes, which the library's
convolutions do not, and two of these forms also need fewer multiplications. Autograd derives the
gradients, of any order.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from ganstack.nn.fast.pixelmap import PixelMap

# Winograd's tiles are 4 x 4 outputs: larger ones lose too much precision in float32.
_TILE = 4
_POINTS = (0, 1, -1, 2, -2)
# Large maps go a few images at a time, which bounds the sparse maps and the pieces that they make.
_PIXELS_AT_ONCE = 2**16


def runs_eagerly_on_cpu(x: Tensor) -> bool:
    """GPUs, compilers and exporters get ordinary layers."""
    return x.is_cpu and not torch.compiler.is_compiling() and not torch.jit.is_tracing()


def on_fast_path(x: Tensor) -> bool:
    """Whether all of the CPU forms apply. Most are too coarse, or no faster, in 16 bits."""
    return (
        runs_eagerly_on_cpu(x)
        and x.dtype in (torch.float32, torch.float64)
        and not torch.is_autocast_enabled("cpu")
    )


class Window(NamedTuple):
    """How a square kernel moves over its input."""

    kernel: int
    stride: int
    padding: int

    def outputs(self, length: int) -> int:
        return (length + 2 * self.padding - self.kernel) // self.stride + 1


def by_patches(x: Tensor, weight: Tensor, window: Window) -> Tensor:
    """One product of the weights with a row for each patch."""
    height, width = x.shape[2:]
    size = (window.outputs(height), window.outputs(width))
    # Patches have their channels last and weights their taps: reorder whichever is smaller.
    few_patches = len(x) * size[0] * size[1] < len(weight)
    matrix = (weight if few_patches else weight.permute(0, 2, 3, 1)).flatten(1).T

    def convolve(part: Tensor) -> Tensor:
        patches = _map(_patches, window, height, width, len(part), x.dtype).gather(part).squeeze(0)
        if few_patches:
            patches = patches.unflatten(1, (window.kernel**2, -1)).mT.flatten(1)
        return (patches @ matrix).view(len(part), *size, -1).permute(0, 3, 1, 2)

    return _in_parts(convolve, x, height * width)


def by_winograd(x: Tensor, weight: Tensor, window: Window) -> Tensor:
    """Winograd's minimal filtering (Lavin and Gray, 2016).

    It needs 1/4 of the multiplications for 3 x 3. A 4 x 4 kernel with stride 2 is a 2 x 2 one
    over the input's four phases, and needs 25/64.
    """
    return by_prepared_winograd(x, winograd_matrices(weight, window), window)


def winograd_matrices(weight: Tensor, window: Window) -> Tensor:
    outputs, inputs = weight.shape[:2]
    taps = weight.transpose(0, 1).reshape(inputs * outputs, -1)
    matrices = _winograd_kernel(window, weight.dtype) @ taps.T
    return matrices.view(-1, window.stride**2 * inputs, outputs)


def by_prepared_winograd(x: Tensor, matrices: Tensor, window: Window) -> Tensor:
    height, width = x.shape[2:]

    def convolve(part: Tensor) -> Tensor:
        shape = (window, height, width, len(part), x.dtype)
        pieces = _map(_winograd_inputs, *shape).gather(part)
        return _map(_winograd_outputs, *shape).scatter(torch.bmm(pieces, matrices))

    return _in_parts(convolve, x, height * width)


def doubled(x: Tensor, weight: Tensor) -> Tensor:
    """3 x 3 after nearest-neighbour doubling, with 1/4 of the multiplications.

    Each tap multiplies each pixel once, before the doubling; its four copies are added in place.
    """
    inputs, height, width = x.shape[1:]
    matrix = weight.permute(2, 3, 0, 1).reshape(-1, inputs).T

    def convolve(part: Tensor) -> Tensor:
        products = part.permute(0, 2, 3, 1).reshape(-1, inputs) @ matrix
        pixels = _map(_doubled_taps, Window(3, 1, 1), height, width, len(part), x.dtype)
        return pixels.scatter(products[None])

    return _in_parts(convolve, x, 4 * height * width)


def by_spreading(y: Tensor, weight: Tensor, window: Window) -> Tensor:
    """The transpose of `by_patches`: each pixel adds a patch to a larger map."""
    size = [(side - 1) * window.stride + window.kernel - 2 * window.padding for side in y.shape[2:]]
    matrix = weight.permute(0, 2, 3, 1).flatten(1)

    def convolve(part: Tensor) -> Tensor:
        patches = part.permute(0, 2, 3, 1).reshape(-1, len(weight)) @ matrix
        return _map(_patches, window, *size, len(part), y.dtype).scatter(patches[None])

    return _in_parts(convolve, y, size[0] * size[1])


def _in_parts(convolve: Callable[[Tensor], Tensor], x: Tensor, pixels: int) -> Tensor:
    images = max(1, _PIXELS_AT_ONCE // pixels)
    if len(x) <= images:
        return convolve(x)
    return torch.cat([convolve(part) for part in x.split(images)])


@lru_cache(maxsize=128)
def _map(
    along: Callable[[Window, int], Tensor],
    window: Window,
    height: int,
    width: int,
    images: int,
    dtype: torch.dtype,
) -> PixelMap:
    return PixelMap(along(window, height).to(dtype), along(window, width).to(dtype), images)


def _windows(count: int, span: int, step: int, padding: int, length: int) -> Tensor:
    """count x span x length: 1 where a place in a window lies on that pixel."""
    places = step * torch.arange(count)[:, None] + torch.arange(span) - padding
    return (places[..., None] == torch.arange(length)).double()


def _patches(window: Window, length: int) -> Tensor:
    return _windows(window.outputs(length), *window, length)[:, None]


def _doubled_taps(window: Window, length: int) -> Tensor:
    reads = _windows(2 * length, *window, 2 * length).unflatten(2, (length, 2)).sum(3)
    return reads.permute(2, 1, 0)[:, None]


def _evaluation(window: Window, terms: int) -> Tensor:
    """Evaluates a polynomial at each of Winograd's points, of which the last is infinity."""
    points = torch.tensor(_POINTS[: _TILE + window.kernel // window.stride - 2]).double()
    return torch.cat([torch.vander(points, terms, increasing=True), torch.eye(terms)[-1:]])


def _tiles(window: Window, length: int) -> int:
    return -(-window.outputs(length) // _TILE)


def _winograd_inputs(window: Window, length: int) -> Tensor:
    kernel, stride, padding = window
    points = _TILE + kernel // stride - 1
    interpolation = torch.linalg.inv(_evaluation(window, points))
    interpolation[interpolation.abs() < 1e-9] = 0
    tiles = _windows(_tiles(window, length), points * stride, _TILE * stride, padding, length)
    return torch.einsum("jp,tjfl->tpfl", interpolation, tiles.unflatten(1, (points, stride)))


def _winograd_outputs(window: Window, length: int) -> Tensor:
    tiles = _windows(_tiles(window, length), _TILE, _TILE, 0, window.outputs(length))
    return (_evaluation(window, _TILE) @ tiles)[:, :, None]


@cache
@torch.inference_mode(False)  # A later training pass may save this for its gradient.
def _winograd_kernel(window: Window, dtype: torch.dtype) -> Tensor:
    """(points * phases) x taps."""
    taps = torch.eye(window.kernel).double().unflatten(0, (-1, window.stride))
    along = torch.einsum("pj,jfk->pfk", _evaluation(window, len(taps)), taps)
    return torch.kron(along.contiguous(), along.contiguous()).flatten(0, 1).to(dtype)
