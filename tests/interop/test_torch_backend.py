"""torch.compile(module, backend="vkops"), against PyTorch's own results."""

import copy
import gc

import numpy as np
import pytest
import torch
from torch import nn

import vkops as vk
from vkops._torch import graphs

pytestmark = [
    pytest.mark.usefixtures("lavapipe"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning"),  # its own
]


@pytest.fixture(autouse=True)
def _fresh():
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad():
        yield


def counted(monkeypatch, name):
    calls, function = [], getattr(graphs, name)
    monkeypatch.setattr(graphs, name, lambda *given: calls.append(0) or function(*given))
    return calls


def compiled(function, **options):
    return torch.compile(function, backend="vkops", **options)


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5)


def test_a_network_of_convolutions():
    layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()
    module, x = nn.Sequential(*layers, nn.Linear(72, 5)), torch.randn(2, 3, 8, 8)
    module(x)  # so that the norm has statistics
    assert_close(compiled(module.eval())(x), module(x))


@pytest.mark.slow
def test_a_transformer_takes_new_lengths_with_no_new_export(monkeypatch):
    exports = counted(monkeypatch, "exported")
    module = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True, activation="gelu").eval()
    fast = compiled(module, dynamic=True)
    for length in 5, 7, 9, 30:
        x = torch.randn(3, length, 16)
        with torch.inference_mode():
            assert_close(fast(x), module(x))
    assert len(exports) == 1


@pytest.mark.slow
@pytest.mark.parametrize("norm_first", [False, True])
def test_pytorchs_fused_layers_with_masks(norm_first):
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True, norm_first=norm_first).eval()
    x, padding = torch.randn(3, 5, 16), torch.arange(5) >= torch.tensor([[5], [2], [4]])
    later = torch.ones(5, 5, dtype=torch.bool).triu(1)

    def function(x):
        results = layer(x, src_key_padding_mask=padding), layer(x, later, padding)
        return *results, *layer.self_attn(x, x, x, attn_mask=later)

    assert_close(compiled(function)(x), function(x))


def test_weights_are_uploaded_once_and_again_when_they_change(monkeypatch):
    loads, module, x = counted(monkeypatch, "with_weights"), nn.Linear(4, 3), torch.randn(2, 4)
    fast = compiled(module)

    def loads_after(change):
        change()
        for _ in range(2):
            assert_close(fast(x), copy.deepcopy(module)(x))
        return len(loads)

    assert loads_after(lambda: None) == loads_after(lambda: module(x)) == 1
    assert loads_after(lambda: module.weight.mul_(2)) == 2
    assert loads_after(lambda: module.weight.data[1, 2].add_(1)) == 3
    assert loads_after(lambda: setattr(module.bias, "data", torch.ones(3))) == 4
    assert loads_after(lambda: module.load_state_dict(nn.Linear(4, 3).state_dict())) == 5
    shared = module.weight.detach().numpy()
    assert loads_after(lambda: None) == 5
    assert loads_after(lambda: np.negative(shared, out=shared)) == 6


def test_modules_of_one_class_keep_their_own_weights(lavapipe):
    modules, x = [nn.Sequential(nn.Linear(256, 256)) for _ in range(3)], torch.randn(1, 256)
    for each in modules * 2:
        assert_close(compiled(each)(x), each(x))
    before = lavapipe.memory_stats().in_use
    del modules[:2]
    gc.collect()
    assert before - lavapipe.memory_stats().in_use >= 2 * 256 * 256 * 4


def test_writes_to_inputs_and_buffers_happen():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.total = nn.Buffer(torch.zeros(3))

        def forward(self, x):
            self.total += x.mul_(2)
            return self.total + 1

    module, x = Counter(), torch.ones(3)
    fast = compiled(module)
    assert [fast(x).tolist() for _ in range(2)] == [[3] * 3, [7] * 3]
    assert (x.tolist(), module.total.tolist()) == ([4] * 3, [6] * 3)


def test_views_numbers_and_dtypes_come_back_as_in_pytorch():
    def function(x, k):
        y = x.exp()
        views = x.T[1:], y[:, 1:], y.T, y[0].expand(2, -1)
        return *views, (x > 0).sum(0) * k, x.bfloat16(), x.double() + 1, x.shape[0] * 2

    fast = compiled(function, dynamic=True)
    for shape, k in ((3, 4), 2), ((5, 6), 7):
        x = torch.randn(shape)
        found, expected = fast(x, k), function(x, k)
        assert_close(found, expected)
        assert [each.stride() for each in found[:-1]] == [each.stride() for each in expected[:-1]]


def test_a_call_that_needs_gradients_names_the_cure():
    module, x = nn.Linear(4, 3), torch.randn(2, 4)
    fast = compiled(module)
    with torch.enable_grad():
        with pytest.raises(vk.ArgumentError, match=r"torch.no_grad\(\)"):
            fast(x)
        assert_close(compiled(module.requires_grad_(False))(x), module(x))
