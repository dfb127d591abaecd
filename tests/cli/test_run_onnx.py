"""`vkops run` on an .onnx file."""

import numpy as np
import onnx
import pytest
from onnx_graphs import graph
from PIL import Image

from vkops._cli import main


@pytest.mark.parametrize("channels", ["3", "c"])
def test_photo_goes_in_channels_first(lavapipe, tmp_path, capsys, channels):
    ends = f"(float[n, {channels}, h, w] x) => (float[n, 3] y)"
    model = graph(ends, "g = GlobalAveragePool(x) y = Flatten(g)")
    onnx.save(model, path := tmp_path / "colour.onnx")
    Image.new("RGB", (6, 4), (10, 20, 30)).save(photo := tmp_path / "photo.png")
    command = ["run", str(path), str(photo), "--mean", "0", "--std", "10"]
    assert main([*command, "--output", str(tmp_path / "y.npy")]) == 0
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), [[1, 2, 3]], rtol=1e-6)
    assert main([*command, "--signature", "serve"]) != 0
    assert "leave --signature out" in capsys.readouterr().err
