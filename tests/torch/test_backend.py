"""`torch.compile(backend="relaxc")`, against eager PyTorch."""

import copy
import gc
import os
import subprocess
import sys
import threading
import warnings
import weakref

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import relaxc
from relaxc._torch import backend, compiled


@pytest.fixture(autouse=True)
def for_inference():
    backend._warned.clear()
    with torch.no_grad():
        yield


@pytest.fixture
def compilations(monkeypatch):
    modules = []

    def record(module, **options):
        modules.append(module)
        return relaxc.compile(module, **options)

    monkeypatch.setattr(compiled, "compile", record)
    return modules


def fast(function, **options):
    return torch.compile(function, backend="relaxc", dynamic=True, options={"fallback": False, **options})


def network():
    return nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.LayerNorm(32), nn.Linear(32, 8)).eval()


@torch.library.custom_op("tests::reversed_rows", mutates_args=())
def reversed_rows(x: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(x.numpy()[::-1].copy())


reversed_rows.register_fake(torch.empty_like)


def run_python(code, **environment):
    result = subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_one_compilation_serves_every_shape(compilations):
    model = network()
    ours = fast(model)
    for shape in [(2, 5, 16), (7, 3, 16), (9, 100, 16)]:
        x = torch.randn(shape)
        assert_close(ours(x), model(x))
    assert len(compilations) == 1


def test_it_is_found_with_no_import_and_compiles_once_for_all_processes(tmp_path):
    code = """if True:
        import os, torch
        torch.manual_seed(0)
        model, x = torch.nn.Linear(4, 3).requires_grad_(False), torch.ones(2, 4)
        torch.testing.assert_close(torch.compile(model, backend="relaxc", dynamic=True)(x), model(x))
        print([entry.inode() for entry in os.scandir(os.environ["RELAXC_CACHE_DIR"])])
    """
    first, second = (run_python(code, RELAXC_CACHE_DIR=str(tmp_path), RELAXC_CACHE_MB="10") for _ in range(2))
    assert first == second
    assert len(list(tmp_path.iterdir())) == 1


def test_the_cache_tells_weights_apart(tmp_path, monkeypatch):
    monkeypatch.setenv("RELAXC_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("RELAXC_CACHE_MB", "10")
    x = torch.randn(3, 16)
    with relaxc.transform.PassContext():
        for model in (network(), network()):
            assert_close(fast(model)(x), model(x))
    assert len(list(tmp_path.iterdir())) == 2


def test_importing_relaxc_leaves_pytorch_alone():
    assert run_python("import sys, relaxc.relax.frontend.torch; print('torch' in sys.modules)") == "False\n"


CHANGES = {
    "load_state_dict": lambda model: model.load_state_dict(network().state_dict()),
    "assign": lambda model: model.load_state_dict(network().state_dict(), assign=True),
    "in place": lambda model: model[0].weight.mul_(2),
    "one element": lambda model: model[0].weight[5, 5].fill_(9),
    "through data": lambda model: model[3].weight.data.mul_(2),
    "one row through data": lambda model: model[3].weight.data[3].zero_(),
    "through NumPy": lambda model: model[3].weight.detach().numpy().fill(1),
    "new data": lambda model: setattr(model[0].weight, "data", torch.randn(32, 16)),
    "new parameter": lambda model: setattr(model[0], "bias", nn.Parameter(torch.randn(32))),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_weights_never_go_stale(change):
    model, x = network(), torch.randn(3, 16)
    ours = fast(model)
    before = ours(x)
    change(model)
    assert not torch.allclose(model(x), before)
    assert_close(ours(x), model(x))


def test_weights_made_in_inference_mode_never_go_stale():
    with torch.inference_mode():
        model, x = network(), torch.randn(3, 16)
        ours = fast(model)
        ours(x)
        model[0].weight[5, 5] = 9
        assert_close(ours(x), model(x))


def mapped_from_a_file(model, path):
    torch.save(model.state_dict(), path)
    model.load_state_dict(torch.load(path, mmap=True), assign=True)


def shared_with_numpy(model, _):
    model[0].weight.data = torch.from_numpy(model[0].weight.detach().numpy().copy())


@pytest.mark.parametrize("move", [mapped_from_a_file, shared_with_numpy, lambda model, _: model.share_memory()])
def test_weights_in_memory_from_elsewhere_never_go_stale(move, tmp_path):
    model, x = network(), torch.randn(3, 16)
    move(model, tmp_path / "weights.pt")
    ours = fast(model)
    for _ in range(2):
        assert_close(ours(x), model(x))
        model[0].weight.data[7] += 1


@pytest.mark.parametrize(
    "weight", [torch.arange(8.0)[::2], torch.ones(1).expand(4), torch.polar(torch.ones(4), torch.arange(4.0))]
)
def test_weights_of_any_layout_or_complex(weight):
    model, x = nn.Module(), torch.randn(3, 4)
    model.register_buffer("weight", weight)
    model.forward = lambda x: (x * model.weight).abs()
    assert_close(fast(model)(x), model(x))


def test_reading_a_weight_does_not_undo_its_quantisation():
    model, x = nn.Sequential(nn.Linear(256, 256)), torch.randn(3, 256)
    ours = torch.compile(model, backend="relaxc", options={"quantize": "q4"})
    first = ours(x)
    for _ in range(4):
        model[0].weight.detach().numpy()
        assert torch.equal(ours(x), first)


@pytest.mark.parametrize("norm_first", [False, True])
def test_the_fused_encoder_layer(norm_first):
    model = nn.TransformerEncoderLayer(16, 2, 32, 0, "gelu", batch_first=True, norm_first=norm_first).eval()
    x, padding = torch.randn(3, 5, 16), torch.arange(5) >= torch.tensor([[5], [2], [4]])
    causal = torch.ones(5, 5, dtype=torch.bool).triu(1)
    for masks in [(), (None, padding), (causal,), (causal, padding)]:
        assert_close(fast(model)(x, *masks), model(x, *masks))


def test_a_size_can_be_rounded():
    def half(x):
        return x[: round(x.shape[0] * 0.5)]

    for n in (5, 7, 8):
        assert_close(fast(half)(torch.arange(float(n))), half(torch.arange(float(n))))


def test_weights_that_keep_changing_stop_causing_compilations(compilations):
    model, x = network(), torch.randn(3, 16)
    ours = fast(model)
    for _ in range(12):
        model[0].weight.add_(torch.randn(32, 16))
        assert_close(ours(x), model(x))
    assert len(compilations) <= 4


def test_two_modules_of_one_class_keep_their_own_weights(compilations):
    models, x = [network(), network()], torch.randn(3, 16)
    for model, ours in [(model, fast(model)) for model in models] * 2:
        assert_close(ours(x), model(x))
    assert len(compilations) == 2


def test_a_module_that_is_dropped_is_freed():
    model = network()
    fast(model)(torch.randn(3, 16))
    weight = weakref.ref(model[0].weight)
    del model
    gc.collect()
    assert weight() is None


def test_a_call_that_needs_gradients_runs_in_pytorch_with_one_warning():
    model, x = network(), torch.randn(3, 16)
    twin, ours = copy.deepcopy(model), torch.compile(model, backend="relaxc")
    with torch.enable_grad(), warnings.catch_warnings(record=True) as caught:
        for each in (x, x[:2]):
            ours(each).square().sum().backward()
            twin(each).square().sum().backward()
    assert sum("needs gradients" in str(warning.message) for warning in caught) == 1
    assert_close(model[0].weight.grad, twin[0].weight.grad)
    with torch.enable_grad(), pytest.raises(Exception, match="no_grad"):
        fast(model)(x)


def test_an_operator_that_we_lack_runs_in_pytorch_between_compiled_pieces(compilations):
    def function(x):
        return reversed_rows(x.sin() + 1).cos() * x

    x = torch.randn(5, 3)
    with pytest.warns(UserWarning, match=r"(?s)test_backend.py:\d+: `tests::reversed_rows`.*PyTorch runs them"):
        assert_close(torch.compile(function, backend="relaxc", dynamic=True)(x), function(x))
    assert len(compilations) == 2
    with pytest.raises(Exception, match="tests::reversed_rows"):
        fast(function)(x)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.randn(4, 3, dtype=torch.complex64),
        lambda: torch.randn(4, 3).to(torch.float8_e5m2),
        lambda: torch.empty(4, 3, device="meta"),
    ],
)
def test_tensors_that_we_lack_are_left_to_pytorch(make):
    def function(x, y):
        return x.to(torch.complex128).t() * 2, y + 1

    x, y = make(), torch.randn(3)
    with pytest.warns(UserWarning, match="PyTorch runs them"):
        assert_close(torch.compile(function, backend="relaxc")(x, y), function(x, y))


def test_an_unknown_option_is_named():
    with pytest.raises(Exception, match="no option `quantise`"):
        fast(torch.sin, quantise="int8")(torch.ones(3))


def test_weights_can_be_quantised():
    model, x = nn.Linear(256, 256), torch.randn(8, 256)
    error = (fast(model, quantize="int8")(x) - model(x)).norm() / model(x).norm()
    assert 1e-4 < error < 0.03


LAYOUTS = {
    "transposed": lambda x: x.transpose(1, 3),
    "channels last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "gaps": lambda x: x[:, ::2, 1:],
    "expanded": lambda x: x[:1].expand_as(x),
    "offset": lambda x: x[1:],
    "empty": lambda x: x[:0],
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_goes_in_and_eagers_comes_out(layout):
    def function(x):
        return x.exp(), x.sum(1), (x + 1).permute(3, 0, 1, 2), (x * 2)[..., ::2], x.contiguous() - 1

    x = layout(torch.randn(3, 4, 5, 6))
    assert_close(fast(function)(x), function(x), check_stride=x.numel() > 0)


def test_a_convolution_keeps_channels_last():
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.MaxPool2d(2)).to(memory_format=torch.channels_last)
    x = torch.randn(2, 3, 12, 14).contiguous(memory_format=torch.channels_last)
    assert_close(fast(model)(x), model(x), check_stride=True)


def test_results_alias_as_eagers_do():
    def function(x):
        y = x + 1
        return x, x.view(-1), x.clone(), y, y[1:], y.clone(), x + 1, x.t().t().contiguous(), torch.ones(3)

    def sharing(x, results):
        storages = [each.untyped_storage().data_ptr() for each in (x, *results)]
        return [storages.index(each) for each in storages]

    ours, x = fast(function), torch.randn(3, 4)
    assert sharing(x, ours(x)) == sharing(x, function(x))
    ours(x)[-1].zero_()
    assert_close(ours(x), function(x))


def test_results_are_ordinary_tensors():
    result = fast(torch.sin)(torch.zeros(4))
    assert type(result) is torch.Tensor
    assert result.add_(1).resize_(100)[:4].tolist() == [1] * 4
    assert result.share_memory_().is_shared()


@pytest.mark.parametrize("layout", [lambda x: x, lambda x: x.t(), lambda x: x[:, ::2]])
def test_inputs_are_updated_in_place(layout):
    def function(x, y):
        old = x.clone()
        x[1] += y
        return x.mul_(2), old

    ours = torch.randn(4, 6)
    theirs = ours.clone()
    assert_close(fast(function)(layout(ours), torch.tensor(2.0)), function(layout(theirs), torch.tensor(2.0)))
    assert_close(ours, theirs)


def test_inputs_that_overlap_are_updated_as_in_eager():
    def function(x, y):
        x.add_(1)
        return y * 2

    ours, theirs = torch.arange(6.0), torch.arange(6.0)
    assert_close(torch.compile(function, backend="relaxc")(ours[:4], ours[2:]), function(theirs[:4], theirs[2:]))
    assert_close(ours, theirs)


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.zeros(2, 16, 4))
        self.register_buffer("steps", torch.tensor(0))

    def forward(self, x, positions):
        self.rows.index_copy_(1, positions, x.tanh())
        self.steps += 1
        return self.rows.sum(1) / self.steps


def test_buffers_are_state(compilations):
    model, twin = Cache(), Cache()
    ours = fast(model)
    for positions in ([0, 1, 2], [3, 4, 5, 6, 7], [1, 9, 15]):
        args = torch.randn(2, len(positions), 4), torch.tensor(positions)
        assert_close(ours(*args), twin(*args))
    assert_close(model.state_dict(), twin.state_dict())
    assert len(compilations) == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.LSTM(6, 8, 2, bidirectional=True),
        lambda: nn.LSTM(6, 8, proj_size=4, bias=False),
        lambda: nn.GRU(6, 8, 2, batch_first=True),
        lambda: nn.RNN(6, 8, nonlinearity="relu", bidirectional=True),
    ],
)
def test_recurrent_layers_take_any_length(make, compilations):
    model = make().eval()
    ours = fast(model)
    for x in (torch.randn(5, 3, 6), torch.randn(17, 2, 6)):
        assert_close(ours(x), model(x), check_stride=True)
    assert len(compilations) == 1


def test_other_back_ends_still_get_the_real_recurrent_layer():
    model, x = nn.GRU(6, 8).eval(), torch.randn(5, 3, 6)
    assert_close(torch.compile(model, backend="aot_eager", fullgraph=True)(x), model(x))
    assert_close(torch.export.export(model, (x,)).run_decompositions().module()(x), model(x))


def test_a_float_attribute_is_constant_until_it_changes(compilations):
    class Scaled(nn.Module):
        def forward(self, x):
            return x * self.scale

    model, x = Scaled(), torch.randn(3)
    ours = fast(model)
    for model.scale in (0.5, 0.5, 3.0, 1.5, 7.0):
        assert_close(ours(x), model(x))
    assert [len(module["main"].params) for module in compilations] == [1, 2]


def test_other_back_ends_still_get_a_float_attribute_as_an_argument():
    model, x, traced = nn.LeakyReLU(0.25), torch.randn(3), []

    def backend(graph, inputs):
        traced.extend(each for each in inputs if isinstance(each, torch.Tensor))
        return graph.forward

    assert_close(fast(model)(x), model(x))
    torch.compile(lambda x: x * model.negative_slope, backend=backend, dynamic=True)(x)
    assert sorted(each.ndim for each in traced) == [0, 1]


def test_numbers_go_in_and_come_out():
    def function(x, count, scale):
        return x[:count] * scale + x.shape[0] / 2, x.shape[0] * count, x.new_full((count, 2), scale)

    ours = fast(function)
    for args in [(torch.randn(9), 3, 0.5), (torch.randn(20), 5, -2.25)]:
        assert_close(ours(*args), function(*args))


def test_sizes_may_depend_on_data():
    def function(x):
        kept = x[x > 0]
        return kept.cumsum(0), torch.zeros(x.argmax().item() + 1)

    ours = torch.compile(function, backend="relaxc", dynamic=True, fullgraph=True, options={"fallback": False})
    for x in (torch.randn(20), -torch.ones(7)):
        assert_close(ours(x), function(x))


def test_a_bad_index_is_the_error_that_eager_raises():
    ours = fast(nn.Embedding(10, 4))
    with pytest.raises(IndexError, match="10"):
        ours(torch.tensor([1, 10]))
    assert ours(torch.tensor([1, 9])).shape == (2, 4)


def test_random_numbers_follow_pytorchs_seed():
    ours, x = fast(lambda x: x + torch.randn_like(x)), torch.zeros(1000)

    def drawn(seed):
        torch.manual_seed(seed)
        return torch.stack([ours(x), ours(x)])

    assert_close(drawn(1), drawn(1))
    assert not torch.equal(drawn(1), drawn(2))
    assert not torch.equal(*drawn(1))
    assert 0.9 < drawn(1).std() < 1.1


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_other_floats(dtype):
    model, x = network().to(dtype), torch.randn(3, 16, dtype=dtype)
    result = fast(model)(x)
    exact = copy.deepcopy(model).double()(x.double())
    assert result.dtype == dtype
    assert (result - exact).abs().max() <= 8 * torch.finfo(dtype).eps


def test_autocast():
    model, x = network(), torch.randn(3, 16)
    with torch.autocast("cpu", torch.bfloat16):
        assert_close(fast(model)(x), model(x), atol=0.03, rtol=0)


def test_kernels_run_on_pytorchs_threads():
    code = """if True:
        import os, time, torch
        def threads(): return len(os.listdir("/proc/self/task"))
        x = torch.randn(512, 512)
        ours = torch.compile(lambda x: x @ x, backend="relaxc")
        torch.set_num_threads(1)
        ours(x)
        alone = threads()
        torch.set_num_threads(3)
        x.exp().sum()
        with_pytorchs = threads()
        torch.testing.assert_close(ours(x), x @ x, atol=1e-3, rtol=1e-4)
        print(with_pytorchs > alone, threads() - with_pytorchs)
    """
    assert run_python(code) == "True 0\n"


def test_threads_may_call_it_at_once():
    model, inputs, results = network(), torch.randn(4, 300, 16).unbind(), {}
    ours = fast(model)
    ours(inputs[0].clone())

    @torch.no_grad()
    def work(i):
        results[i] = [ours(inputs[i].clone()) for _ in range(20)]

    threads = [threading.Thread(target=work, args=[i]) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_close(results, {i: [model(x)] * 20 for i, x in enumerate(inputs)})
