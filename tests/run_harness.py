"""Runs `vkops run` on models that the tests make."""

import json
from pathlib import Path

import numpy as np
import pytest
from model_files import one_op
from PIL import Image

from vkops._cli import main

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 5, 3), np.uint8)
SCORES = np.float32([[0.1, 0.7, 0.2]])


@pytest.fixture(name="run")
def run_fixture(capsys, tmp_path, monkeypatch, lavapipe):
    """Runs the command on a model, in a folder that holds a photo and some scores."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(PIXELS).save("photo.png")
    np.save("scores.npy", SCORES)

    def command(builder, line, fails=None):
        Path("model.tflite").write_bytes(builder if isinstance(builder, bytes) else builder.bytes())
        try:
            status = main(["run", "model.tflite", *line.split()])
        except SystemExit as stop:
            status = stop.code
        out, errors = capsys.readouterr()
        if fails is None:
            assert (status, errors) == (0, "")
        else:
            assert status
            (message,) = errors.splitlines()
            assert fails in message
        return json.loads(out) if "--json" in line else out

    return command


def same(x):
    """A model that gives back what it is fed."""
    return one_op("TRANSPOSE", [x, list(range(len(x.shape)))])
