"""Faults of GPUs and compilers, staged on the CPU."""

import logging
import sys
from contextlib import contextmanager, nullcontext
from unittest.mock import Mock

import pytest
import torch
from torch._dynamo.backends.common import aot_autograd

from ganstack import GanstackError
from ganstack.data.loader import Loader, normal
from ganstack.runtime.devices import choose_device
from ganstack.runtime.graphs import Graphs
from ganstack.runtime.memory import short_of_memory_in_steps
from ganstack.text.standardise import Standardiser
from ganstack.training import acceleration
from tests.support.runs import dry_run, take_steps, tiny_run

TOO_NEW = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def unusable_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", Mock(side_effect=RuntimeError(f"{TOO_NEW}\nAdvice.")))


def test_an_unusable_gpu_that_was_asked_for_is_one_line(unusable_gpu):
    with pytest.raises(GanstackError, match=rf"\A[^\n]*GPU 0 [^\n]*\({TOO_NEW}\)[^\n]*\Z"):
        choose_device("0", insist=True)


@pytest.mark.parametrize(("ids", "insist"), [("", True), ("", False), ("0", False)])
def test_otherwise_the_cpu_takes_its_place(unusable_gpu, ids, insist, caplog):
    assert choose_device(ids, insist=insist).type == "cpu"
    assert TOO_NEW in caplog.text


def test_a_cpu_build_is_named_as_the_cause(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    cause = "CPU-only build, which is what pip installs on Windows"
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "device_count", lambda: 0)
        patch.setattr(torch.backends.mps, "is_available", lambda: False)
        patch.setattr(torch.version, "cuda", None)
        patch.setattr(sys, "platform", "win32")
        choose_device("", insist=False)
        with pytest.raises(GanstackError, match=cause):
            choose_device("0", insist=True)
    assert cause in caplog.text


@pytest.mark.parametrize("fault", [RuntimeError, torch.OutOfMemoryError])
def test_a_step_that_cannot_be_recorded_is_taken_without_a_graph(fault, monkeypatch, caplog):
    expected, run = take_steps(dry_run(), 5), dry_run()
    generator = Mock()

    @contextmanager
    def failing(*args, **kwargs):
        with monkeypatch.context() as patch:
            patch.setattr(torch.Tensor, "backward", Mock(side_effect=fault("not while capturing")))
            drawn = torch.get_rng_state()
            generator.graphsafe_set_state.side_effect = lambda _: torch.set_rng_state(drawn)
            kept = [(b, b.clone()) for net in run.ctx.networks.values() for b in net.buffers()]
            try:
                yield
            finally:  # On a GPU, nothing would have run.
                for buffer, before in kept:
                    buffer.copy_(before)

    for name in ("Stream", "graph_pool_handle", "current_stream", "set_stream", "CUDAGraph"):
        monkeypatch.setattr(torch.cuda, name, Mock())
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "default_generators", [generator])
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    monkeypatch.setattr(torch.cuda, "graph", failing)
    monkeypatch.setattr(torch._C, "_cuda_endAllocateToPool", Mock(), raising=False)
    run.ctx.graphs = Graphs()
    torch.testing.assert_close(take_steps(run, 5), expected, rtol=0, atol=0)
    assert caplog.text.count("goes on without. not while capturing.") == 1
    assert "graphs" not in acceleration.describe(run.ctx)
    torch.cuda.set_stream.assert_called_once_with(torch.cuda.current_stream())
    generator.graphsafe_set_state.assert_called_once_with(generator.clone_state())


@pytest.mark.parametrize("direction", ["fw_compiler", "bw_compiler"])
def test_a_pass_that_fails_to_compile_runs_as_it_is(direction, monkeypatch, caplog):
    def failing(graph, inputs):
        raise ValueError("no such kernel")

    backend = aot_autograd(**{"fw_compiler": lambda graph, _: graph, direction: failing})
    compile_, run = torch.compile, dry_run()
    monkeypatch.setattr(torch, "compile", lambda f, **k: compile_(f, backend=backend, **k))
    torch.compiler.reset()
    run.ctx.compiler.on = True
    torch.testing.assert_close(take_steps(run, 2), take_steps(dry_run(), 2), rtol=0, atol=0)
    assert caplog.text.count("cannot compile") == 1


@pytest.mark.parametrize(("device", "at_once"), [("mps", False), ("cuda", True)])
def test_only_pinned_batches_are_copied_without_waiting(device, at_once, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
    monkeypatch.setattr(torch.Tensor, "to", to := Mock())
    Loader({"z": normal(2)}, 4, 2, 0, torch.device(device)).batch(0)
    to.assert_called_once_with(torch.device(device), non_blocking=at_once)


class WithoutFloat64(torch.Tensor):
    """As a tensor on Apple's GPU."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs)
        if function is torch.Tensor.cpu:
            return result.as_subclass(torch.Tensor)
        if function is torch.Tensor.double:
            raise TypeError("Cannot convert a MPS Tensor to float64")
        return result


def test_fine_tuning_unfolds_a_generator_without_float64_on_the_device():
    matrix = (2 * torch.eye(3)).as_subclass(WithoutFloat64)
    layer = torch.nn.Linear(3, 2)
    expected = layer.weight.detach() / 2
    layer.weight = torch.nn.Parameter(layer.weight.detach().as_subclass(WithoutFloat64))
    Standardiser(torch.zeros(3), matrix).unfold_from(layer)
    torch.testing.assert_close(layer.weight.cpu(), expected)


@pytest.mark.parametrize("allocation", ["empty", "empty_like"], ids=["weights", "moments"])
def test_networks_that_do_not_fit_name_their_widths_and_not_the_batch(
    allocation, tmp_path, monkeypatch
):
    empty = torch.empty
    monkeypatch.setattr(torch, allocation, lambda *args, **kwargs: empty(2**58))
    with pytest.raises(GanstackError, match=r"networks.*GAN\.GF_DIM \(now \d+\)") as caught:
        tiny_run(tmp_path / "run")
    assert "BATCH_SIZE" not in str(caught.value)
    assert not (tmp_path / "run").exists()


def test_apples_gpu_running_out_of_memory_is_a_message():
    with pytest.raises(GanstackError, match="GPU ran out"), short_of_memory_in_steps():
        raise RuntimeError("MPS backend out of memory (MPS allocated: 17.52 GiB)")
