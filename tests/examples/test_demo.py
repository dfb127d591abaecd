"""The example behind `make demo`."""

import os
import runpy
import shutil
import subprocess

import numpy as np
import pytest
from cli_harness import ROOT, assert_fails_in_one_line, python
from PIL import Image

import vkops as vk

EXAMPLE = ROOT / "examples" / "photo.py"


def test_the_sample_photo_is_exact_and_saved(tmp_path):
    ran = python(EXAMPLE, cwd=tmp_path)
    assert ran.returncode == 0, ran.stderr
    assert "exact:  yes" in ran.stdout
    assert vk.default_device().name in ran.stdout
    with Image.open(tmp_path / "demo.png") as picture:
        assert picture.size == (528, 528)


@pytest.mark.parametrize("shape", [(1, 1), (3, 50), (37, 23)])
def test_any_size_gives_the_blend(tmp_path, shape):
    pixels = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "my photo.png")
    runpy.run_path(EXAMPLE)["demonstrate"](tmp_path / "my photo.png", tmp_path / "out.png")
    side = min(shape)
    top, left = ((size - side) // 2 for size in shape)
    square = pixels[top : top + side, left : left + side]
    with Image.open(tmp_path / "out.png") as picture:
        inside = np.asarray(picture)[8 : 8 + side, 8 : 8 + side]
    np.testing.assert_allclose(inside, 0.65 * square + 0.35 * square.swapaxes(0, 1), atol=1.01)


def test_a_bad_file_fails_in_one_line(tmp_path):
    assert_fails_in_one_line(python(EXAMPLE, ROOT / "LICENSE", cwd=tmp_path), "not an image")


@pytest.mark.parametrize("image", ["", "my photo.png", '-it\'s "$HOME" $(x) #1;.png'])
def test_make_passes_the_path_on_as_it_is(tmp_path, image):
    echo = tmp_path / "echo"
    echo.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    echo.chmod(0o755)
    shutil.copy(ROOT / "Makefile", tmp_path)
    skipping_set_up = ["-o", "build", "-o", ".venv/demo.stamp", "VENV_PYTHON=./echo"]
    command = ["make", "demo", *skipping_set_up, f"IMAGE={image}"]
    printed = subprocess.check_output(
        command, cwd=tmp_path, env={"PATH": os.environ["PATH"]}, text=True
    )
    assert printed.splitlines()[3:] == (["--", image] if image else [])
