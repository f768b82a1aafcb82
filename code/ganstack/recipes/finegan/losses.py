"""The FineGAN losses that no other recipe has."""

import torch
from torch import Tensor


def background_cells(boxes: Tensor, cells: int, field: int, stride: int) -> Tensor:
    """B x 1 x cells x cells: 0 where a cell's field touches the box x1, y1, x2, y2, else 1."""
    starts = stride * torch.arange(cells, device=boxes.device)
    low, high = boxes[:, :2, None], boxes[:, 2:, None]
    # A box that the crop has cut away has no width or no height left.
    columns, rows = ((starts + field >= low) & (starts <= high) & (low != high)).unbind(1)
    return (~(rows[:, None, :, None] & columns[:, None, None, :])).to(boxes.dtype)


def random_window(scenes: Tensor, boxes: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """A square of each scene, and the boxes as measured from its corner."""
    count, channels, _, size = scenes.shape
    if side == size:
        return scenes, boxes
    corners = torch.randint(size - side + 1, (count, 2), device=scenes.device)
    xs, ys = (corners[:, :, None] + torch.arange(side, device=scenes.device)).unbind(1)
    rows = scenes.gather(2, ys[:, None, :, None].expand(-1, channels, -1, size))
    windows = rows.gather(3, xs[:, None, None, :].expand(-1, channels, side, -1))
    return windows, boxes - corners.repeat(1, 2)


def looseness(parent: Tensor, child: Tensor) -> Tensor:
    """Low for two masks that are small and agree."""
    parent, child = parent.float(), child.float()
    area, difference = (parent + child).mean() / 2, (parent - child).abs().mean()
    # Painting nothing is an easy code to read. Only a logarithm reopens a mask that has shut.
    unpainted = -(parent.detach() * (child + 1e-8).log()).mean()
    return area + 2 * difference + unpainted
