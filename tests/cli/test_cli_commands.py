"""What all commands share, `vkops devices` and `vkops driver install`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from cli_harness import ROOT, assert_fails_in_one_line, python, vkops

import vkops as vk
from vkops._cli import COMMANDS
from vkops._cli.options import byte_size, plain


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(capsys, command):
    ran = vkops(capsys, command, "--help")
    assert ran.returncode == 0
    assert ran.stdout.startswith(f"usage: vkops {command}")


@pytest.mark.parametrize(
    ("argv", "phrase"),
    [
        ([], "name a command"),
        (["frobnicate"], "invalid choice"),
        (["driver"], "required"),
        (["devices", "--\x1b[2J\n"], "\\x1b[2J\\n"),
        (["check", "--seed", "-1"], "whole number"),
        (["check", "--device", "no such"], "no device matches 'no such'"),
        (["bench", "--size", "0"], "from 1K to 1G"),
        (["bench", "--size", "2G"], "from 1K to 1G"),
        (["bench", "--size", "large"], "from 1K to 1G"),
        (["bench", "--seconds", "nan"], "above 0"),
        (["bench", "no such case"], "--list"),
    ],
)
def test_bad_arguments_fail_in_one_line(capsys, argv, phrase):
    assert_fails_in_one_line(vkops(capsys, *argv), phrase)


def test_sizes_are_in_powers_of_1024():
    sizes = [byte_size(text) for text in ("4096", "64k", "1.5M", "256MiB", "1 GB")]
    assert sizes == [4096, 2**16, 3 * 2**19, 2**28, 2**30]


def test_plain_text_keeps_letters_and_spells_out_controls():
    assert plain("caf\xe9 \x1b[31m\u202e\udcff\n") == "caf\xe9 \\x1b[31m\\u202e\\udcff\\n"


def test_devices_lists_all_and_marks_the_default(capsys):
    listed = json.loads(vkops(capsys, "devices", "--json").stdout)
    assert [each["name"] for each in listed] == [device.name for device in vk.devices()]
    assert [each["default"] for each in listed] == [d is vk.default_device() for d in vk.devices()]
    assert listed[0]["limits"]["max_buffer_range"] == vk.devices()[0].limits.max_buffer_range
    assert vkops(capsys, "devices").stdout.startswith(f"0: {vk.devices()[0].name} [")


def test_no_driver_names_the_hint(tmp_path):
    ran = python("-m", "vkops", "devices", VK_DRIVER_FILES=tmp_path, XDG_CACHE_HOME=tmp_path)
    assert_fails_in_one_line(ran, "vkops driver install")


def test_import_leaves_the_command_line_and_extras_alone():
    ran = python("-c", "import sys, vkops; print(*sys.modules)")
    optional = {"PIL", "argparse", "platformdirs", "pytest", "rattler", "tflite", "tqdm"}
    assert "vkops" in ran.stdout.split()
    assert not optional & set(ran.stdout.split())


def test_a_closed_pipe_is_no_error_message():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "vkops", "devices"]
    ran = subprocess.run(command, cwd=ROOT, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ran.returncode, ran.stderr) == (141, b"")


def test_driver_install_names_the_missing_extra(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "rattler", None)
    assert_fails_in_one_line(vkops(capsys, "driver", "install"), 'pip install "vkops[cpu]"')


def test_the_installed_driver_serves_a_system_without_one(lavapipe, tmp_path):
    loaded = Path("/proc/self/maps").read_text()
    library = next(line for line in loaded.splitlines() if "libvulkan_lvp" in line)
    prefix = Path(library.split(maxsplit=5)[5]).parent.parent
    if not (prefix / "conda-meta").exists():
        pytest.skip("this lavapipe is the system's own")
    (tmp_path / "vkops").mkdir()
    (tmp_path / "vkops" / "driver").symlink_to(prefix)
    hidden = dict.fromkeys(("LD_LIBRARY_PATH", "VK_DRIVER_FILES", "VK_ADD_DRIVER_FILES"))
    nowhere = dict.fromkeys(("XDG_CACHE_HOME", "XDG_DATA_DIRS"), tmp_path)
    ran = python("-m", "vkops", "devices", VKOPS_DEVICE=None, **hidden, **nowhere)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.startswith("0: ")
