"""How `make test` provides the drivers and tools."""

import os
from unittest import mock

import pytest

from ci import with_tools


@pytest.fixture(autouse=True)
def environment():
    with mock.patch.dict(os.environ, clear=True):
        yield


def test_a_driver_joins_the_systems_own(tmp_path):
    with_tools.add_driver(tmp_path / "a.json")
    assert (os.environ["VK_ADD_DRIVER_FILES"], os.getenv("VK_DRIVER_FILES")) == (
        f"{tmp_path}/a.json",
        None,
    )


def test_a_driver_joins_those_that_the_user_chose(tmp_path):
    os.environ["VK_DRIVER_FILES"] = "gpu.json"
    with_tools.add_driver(tmp_path / "a.json")
    with_tools.add_driver(tmp_path / "a.json")
    assert os.environ["VK_DRIVER_FILES"] == f"{tmp_path}/a.json:gpu.json"


def test_a_tool_out_of_reach_is_left_out_unless_required(monkeypatch, capsys, tmp_path):
    os.environ["PATH"] = str(tmp_path)  # so there is no apt
    monkeypatch.setattr("toolchain.CACHE", tmp_path)
    monkeypatch.setattr("sys.argv", ["with_tools", "true"])
    monkeypatch.setattr("os.execvp", execvp := mock.Mock())
    tools = "glslang", "actionlint", "quantizer", "gpu_compilers"
    for name in ("lavapipe", "validation_layer", *tools):
        monkeypatch.setattr(with_tools, name, mock.Mock())
    with_tools.main()
    execvp.assert_called_once_with("true", ["true"])
    assert "Going on without swiftshader" in capsys.readouterr().err

    os.environ.update(PATH=str(tmp_path), VKOPS_TEST_REQUIRE_ALL="1")
    with pytest.raises(SystemExit, match="swiftshader is required"):
        with_tools.main()
