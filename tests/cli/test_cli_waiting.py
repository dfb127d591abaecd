"""What a command shows while it waits for a first call."""

import io
import re
import time

import numpy as np
import pytest

import vkops as vk
from vkops._cli import options
from vkops._runtime.pipelines import Pipelines


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_terminal_gets_a_bar_with_a_total(lavapipe, monkeypatch, is_terminal):
    screen, backend = io.StringIO(), lavapipe._backend
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setattr(options, "_TICK_SECONDS", 0.01)
    monkeypatch.setattr(backend, "pipelines", Pipelines(backend._build_pipeline))
    with options.waiting("building"):
        vk.compile(lambda a, b: (-a, ~b))(np.ones(8, np.float32), np.ones(5, np.int32))
        deadline = time.monotonic() + (10 if is_terminal else 0.15)
        while "2/2" not in screen.getvalue() and time.monotonic() < deadline:
            time.sleep(0.01)
    shown = screen.getvalue()
    assert re.search(r"building: 2/2 \|.+\| \d\d:\d\d", shown) if is_terminal else shown == ""
