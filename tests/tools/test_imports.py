"""What `lint-imports` leaves open, as it compares only the layers."""

import graphlib
import subprocess
import sys

import grimp

GRAPH = grimp.build_graph("vkops", cache_dir=None)


def test_no_modules_import_each_other():
    imports = {module: GRAPH.find_modules_directly_imported_by(module) for module in GRAPH.modules}
    for module in GRAPH.find_descendants("vkops._runtime"):
        imports[module].discard("vkops")  # for _native
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("vkops._tensor") < order.index("vkops._ops.engine")


def test_only_users_of_the_ops_import_the_whole_package():
    layers = {name.split(".")[1] for name in GRAPH.find_modules_that_directly_import("vkops")}
    layers.discard("_runtime")  # for _native
    assert layers <= {"_bench", "_cli", "_model", "_tuning", "onnx", "testing", "tflite"}


def test_importing_vkops_loads_no_topic_that_it_does_not_need():
    script = "import sys, vkops; print(*(m for m in sys.modules if m.startswith('vkops._ops.')))"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {name.split(".")[2] for name in loaded} == {
        "creation",
        "decorators",
        "engine",
        "operands",
        "views",
    }
