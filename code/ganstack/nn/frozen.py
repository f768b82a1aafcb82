"""A faster CPU form of wide convolutions whose weights will never change."""

from torch import Tensor, nn

from ganstack.nn.products import Window, by_prepared_winograd, on_fast_path, winograd_matrices

_SAME = Window(3, 1, 1)
# Below this, transforming the maps costs more than the products save.
_WIDE = 128


def specialise(network: nn.Module) -> None:
    for name, layer in [*network.named_modules()]:
        if (
            type(layer) is nn.Conv2d
            and (layer.kernel_size, layer.stride, layer.padding) == ((3, 3), (1, 1), (1, 1))
            and (layer.groups, layer.dilation, layer.padding_mode) == (1, (1, 1), "zeros")
            and min(layer.in_channels, layer.out_channels) >= _WIDE
        ):
            network.set_submodule(name, _Prepared(layer))


class _Prepared(nn.Module):
    """Winograd's form, with the weights transformed once."""

    matrices: Tensor

    def __init__(self, plain: nn.Conv2d) -> None:
        super().__init__()
        self.plain = plain
        self.register_buffer("matrices", winograd_matrices(plain.weight, _SAME), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        if not on_fast_path(x):
            return self.plain(x)
        y, bias = by_prepared_winograd(x, self.matrices, _SAME), self.plain.bias
        return y if bias is None else y + bias[:, None, None]
