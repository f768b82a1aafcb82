"""Batch norm and the gated linear unit, for maps with their channels last on the CPU."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from ganstack.nn.fast.products import on_fast_path, runs_eagerly_on_cpu

_LAST = torch.channels_last
# With channels last, the library adds pixels one by one in float32: too coarse beyond this many.
_MOST_PIXELS_IN_A_SUM = 2**14


class BatchNorm(nn.BatchNorm2d):
    """Batch norm that keeps its precision on large maps."""

    def forward(self, x: Tensor) -> Tensor:
        pixels = x.numel() // x.shape[1]
        if not (self.training and on_fast_path(x) and pixels > _MOST_PIXELS_IN_A_SUM):
            return super().forward(x)
        x = x.contiguous(memory_format=_LAST)
        mean, variance = _moments(x.detach())
        self._track(mean, variance * (pixels / (pixels - 1)))
        return _Normalise.apply(x, self.weight, self.bias, mean, variance, self.eps)

    def _track(self, mean: Tensor, variance: Tensor) -> None:
        if not self.track_running_stats:
            return
        assert self.running_mean is not None and self.running_var is not None
        assert self.num_batches_tracked is not None
        seen = self.num_batches_tracked.add_(1)
        share = 1 / int(seen) if self.momentum is None else self.momentum
        self.running_mean.lerp_(mean, share)
        self.running_var.lerp_(variance, share)


def _moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and variance, from those of each column of pixels."""
    lines = x.permute(0, 2, 3, 1).reshape(-1, x.shape[3] * x.shape[1])
    means, variances = (
        moment.view(-1, x.shape[1])
        for moment in torch.batch_norm_update_stats(lines, None, None, 0)
    )
    between, mean = torch.var_mean(means, 0, correction=0)
    return mean, variances.mean(0) + between


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        bias: Tensor,
        mean: Tensor,
        variance: Tensor,
        eps: float,
    ) -> Tensor:
        ctx.save_for_backward(x, weight, mean, (variance + eps).rsqrt())
        ctx.eps = eps
        return nn.functional.batch_norm(x, mean, variance, weight, bias, eps=eps)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, mean, scale = ctx.saved_tensors
        gradient = gradient.contiguous(memory_format=_LAST)
        gradients = torch.ops.aten.native_batch_norm_backward(
            gradient, x, weight, None, None, mean, scale, True, ctx.eps, ctx.needs_input_grad[:3]
        )
        return *gradients, None, None, None


class GLU(nn.Module):
    """The first half of the channels times the sigmoid of the second."""

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim == 4 and runs_eagerly_on_cpu(x):
            return _Gate.apply(x)
        return nn.functional.glu(x, 1)


class _Gate(torch.autograd.Function):
    """Gathers the gates so that their sigmoid is vectorised, and keeps them in place of `x`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        value, gate = x.chunk(2, 1)
        gate = gate.clone(memory_format=_LAST).sigmoid_()
        y = gate * value
        ctx.save_for_backward(gate, y)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        gate, y = ctx.saved_tensors
        batch, channels, height, width = y.shape
        both = y.new_empty(batch, height, width, 2 * channels).permute(0, 3, 1, 2)
        for_value, for_gate = both.chunk(2, 1)
        gradient = gradient.contiguous(memory_format=_LAST)
        torch.mul(gradient, gate, out=for_value)
        torch.mul(torch.addcmul(gradient, gradient, gate, value=-1), y, out=for_gate)
        return both
