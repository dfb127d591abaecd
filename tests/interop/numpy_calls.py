"""Calls of all that NumPy dispatches to tensors, made from a table of values for each parameter."""

import inspect
import operator
from dataclasses import dataclass, field

import numpy as np

import vkops as vk
from vkops import _interop

# Each pair of dtypes builds a kernel, so only these few get every keyword and second operand.
THOROUGH_DTYPES = ["uint8", "int16", "float32"]
OTHER_DTYPES = ["bool", "uint32", "float16", "int64", "float64"]
_NUMBERS = np.array([[200.5, -3, 0], [300, 2.5, 100]])
_MASK = np.array([True, False, True])


def sample(dtype):
    """Values that each narrower dtype changes."""
    numbers = np.abs(_NUMBERS) if dtype == "uint32" else _NUMBERS  # bincount has a bin for each
    if dtype.startswith("c"):
        return (numbers / 50 + [[0.5j, -1j, 0], [2j, 0, -3j]]).astype(dtype)
    return (numbers if dtype.startswith("f") else numbers.astype(int)).astype(dtype)


@dataclass
class OnDevice:
    """An argument that NumPy gets as an array, and vkops as a tensor."""

    array: np.ndarray


@dataclass
class Call:
    function: object
    args: tuple
    kwargs: dict = field(default_factory=dict)

    def run(self, place):
        def placed(value):
            if isinstance(value, OnDevice):
                return place(value.array)
            if isinstance(value, np.ndarray):
                return value.copy()
            return list(map(placed, value)) if isinstance(value, list) else value

        keywords = {name: placed(value) for name, value in self.kwargs.items()}
        args = list(map(placed, self.args))
        result = self.function(*args, **keywords)
        return args[0] if result is None else result  # it assigns


KEYWORDS = {
    "axis": [None, 0, -1, (0, 1), 2],
    "axes": [None, (1, 0), (-2, -1)],
    **dict.fromkeys(("axis1", "axis2", "axisa", "axisb", "axisc"), (-1, 0)),
    **dict.fromkeys(("k", "offset"), (1, -1, 2, 7)),
    **dict.fromkeys(("bias", "returned", "rowvar", "wrap"), (True, False)),
    **dict.fromkeys(("dx", "edge_order", "left", "period", "right"), (2,)),
    **dict.fromkeys(("nan", "neginf", "posinf"), (2,)),
    **dict.fromkeys(("aweights", "fweights", "x", "y"), (OnDevice(np.int16([1, 2, 4])),)),
    **dict.fromkeys(("cov", "deg", "full", "hermitian", "increasing", "upper"), (True,)),
    **dict.fromkeys(("compute_uv", "full_matrices"), (False,)),
    **dict.fromkeys(("N", "discont", "ind", "stat_length", "tol"), (1, 2)),
    "UPLO": ["L", "U"],
    "allow_pickle": [],
    "norm": ["ortho", "forward"],
    "p": [None, 1, -2, np.inf, "fro"],
    "rcond": [0.5],
    "s": [(3, 4), (1, -1)],
    "w": [OnDevice(np.int16([1, 2, 4]))],
    "writeable": [False],
    "indexing": ["ij", "xy"],
    "ndmax": [2],
    "ndmin": [0, 4],
    "optimize": [False, "greedy"],
    "ord": [None, 0, 1, -1, 2, 3, np.inf, -np.inf, "fro", "nuc"],
    "weights": [OnDevice(np.int16([1, 2, 4])), _NUMBERS.astype(np.float32)],
    "sparse": [True],
    "casting": ["no", "safe", "same_kind", "unsafe"],
    "constant_values": [7, 2.7, (1, 2)],
    "append": [7],
    "assume_unique": [False],
    "bins": [3, [0, 2, 250], "auto", "fd", "doane", "scott", "rice", "sturges", "sqrt"],
    "copy": [None, True, False],
    "correction": [1],
    "ddof": [0, 1],
    "default": [1],
    "density": [True],
    "equal_nan": [False],
    **dict.fromkeys(("atol", "rtol"), (0.5,)),
    "M": [None, 4],
    "interpolation": [],
    "invert": [True],
    "method": ["lower", "higher", "midpoint", "nearest", "hazen"],
    "max_work": [],
    "minlength": [400],
    "overwrite_input": [True],
    "range": [(0, 256)],
    **{f"return_{what}": [True] for what in ("index", "inverse", "counts")},
    "sorted": [True],
    "decimals": [0, 1, -1],
    "device": [None, "cpu"],
    "dtype": [None, "bool", "int8", "uint8", "int32", "float16", "float64", "complex64"],
    "end_values": [3],
    "include_initial": [True],
    "initial": [1000],
    "keepdims": [True, False],
    "kind": [None, "stable"],
    "like": [],  # which the creation functions are always given
    "max": [50],
    "mean": [np.float32(1)],
    "min": [1],
    "n": [0, 2],
    "mode": [
        "raise",
        "clip",
        "wrap",
        "constant",
        "edge",
        "reflect",
        "symmetric",
        "mean",
        "median",
        "maximum",
        "minimum",
        "linear_ramp",
        "complete",
        "r",
        "same",
        "valid",
    ],
    "order": [None, "C", "F", "K", "A"],
    "out": [None, OnDevice(np.zeros((2, 3), np.float32)), OnDevice(np.zeros(3, np.int16))],
    "descending": [True],
    "prepend": [OnDevice(np.int16([[4], [9]]))],
    "reflect_type": ["even", "odd"],
    "shape": [None, (4,)],
    "side": ["left", "right"],
    "sorter": [None],
    "stable": [None, True],
    "signature": [(None, None, "f")],
    "step": [2, 0.5],
    "subok": [True, False],
    "where": [True, _MASK],
}
UFUNC_KEYWORDS = ["out", "where", "casting", "order", "dtype", "subok", "signature"]
_MORE_KEYWORDS = {
    "clip": UFUNC_KEYWORDS,
    "einsum": ["dtype"],
    "pad": ["constant_values", "end_values", "reflect_type", "stat_length"],
}
_CREATION = ("arange", "array", "empty", "eye", "identity", "full", "ones", "zeros")
_OF_SQUARES = "cholesky", "det", "eig", "eigh", "eigvals", "eigvalsh", "inv", "slogdet"


def _required(name, x):
    """Each way of giving the function the arguments that it needs."""
    indices = [[1, -1], [9], [-9], 1, OnDevice(np.int32([[1], [-2]]))]
    beside = [x, OnDevice(sample("uint8")), sample("float32")]
    turned, vector = OnDevice(x.array.T), OnDevice(x.array.ravel()[:3])
    untied = OnDevice(x.array.ravel()[1:3])  # NumPy leaves the order of equal elements open
    pairs, along = [(x, other) for other in beside], np.int32([[2, 0], [-1, 1]])
    square = OnDevice((x.array[:, :2] * np.eye(2) + [[1, 2], [2, 9]]).astype(x.array.dtype))
    return {
        **dict.fromkeys(_OF_SQUARES, ((square,), (x,))),
        **dict.fromkeys(("solve", "tensorsolve"), ((square, x), (square, untied))),
        **dict.fromkeys(("nanpercentile", "nanquantile"), ((x, 0.3), (x, [0.5, 1]))),
        **dict.fromkeys(("roots", "vander"), ((vector,),)),
        "apply_along_axis": [(np.cumsum, 0, x), (np.sum, 1, x), (np.diag, -1, x)],
        "block": [([[x, x], [x, x]],), ([vector, 1],)],
        "compress": [(OnDevice(_MASK[:2]), x), ([0, 1, 1], x)],
        "extract": [(x, x)],
        "histogram2d": [(vector, [1, 5, 2])],
        "lstsq": [(turned, [1, 900, 4]), (x, untied), (turned, np.eye(3) + 1)],
        "multi_dot": [([x, turned, x],), ([untied, x, vector],)],
        "polyfit": [([1, 2, 4], vector, 1), (OnDevice(np.int16([1, 2, 4])), turned, 0)],
        "polyval": [(vector, x), ([1, 2.5], x)],
        "putmask": [(x, x, [1, 0]), (x, OnDevice(np.ones((2, 3), bool)), 1)],
        "sliding_window_view": [(x, (1, 2)), (x, 2), (vector, 2)],
        "tensorinv": [(square, 1)],
        **dict.fromkeys(("append", "cross", "inner", "vdot", "vecdot"), pairs),
        **dict.fromkeys(("atleast_1d", "atleast_2d", "atleast_3d"), ((x,), (vector, 1))),
        **dict.fromkeys(("broadcast_arrays", "meshgrid"), ((x, vector), (vector, 1, [[1], [2]]))),
        **dict.fromkeys(("diag", "norm", "tril", "triu"), ((x,), (vector,))),
        **dict.fromkeys(("dot", "matmul"), ((x, turned), (x, vector), (x, 2), (x, x))),
        **dict.fromkeys(("hstack", "vstack", "dstack", "column_stack"), (([x, x],), ([vector],))),
        **dict.fromkeys(("allclose", "array_equal", "isclose"), pairs),
        **dict.fromkeys(("empty", "eye", "identity"), ((3,),)),
        "array": [([[1, 2.5]],), (7,)],
        "array_split": [(x, 3), (x, [1, 5])],
        **dict.fromkeys(("kron", "setdiff1d", "union1d"), ((x, vector),)),
        **dict.fromkeys(("hsplit", "vsplit"), ((x, 2), (x, [1]))),
        **dict.fromkeys(("partition", "argpartition"), ((untied, range(2)), (x, 9))),
        "correlate": [(vector, [1, 2]), ([1, 2], OnDevice(x.array.ravel()))],
        "delete": [(x, each) for each in (1, [0, -1, 0], 9, slice(1), _MASK)],
        "digitize": [(x, [0, 100]), (x, [100, 0])],
        "insert": [(x, -1, 7), (x, 1, [7, 8]), (x, [2, -2, 2], [7, 8, 9]), (x, 9, 7)],
        "select": [([OnDevice(_MASK), True], [x, beside[1]])],
        "einsum": [("ij,kj", x, x), ("...j->...", x), ("ij,j,ij->i", x, vector, beside[1])],
        "convolve": [
            (vector, [1, 2]),
            (np.uint8([1, 2]), vector),
            (vector, OnDevice(x.array.ravel())),
        ],
        "fill_diagonal": [(x, 2), (x, [1, 0]), (x, [[1], [0], [0], [1], [1]])],
        "gradient": [(x,), (x, 2), (vector, 0.5), (vector, OnDevice(np.int16([1, 2, 6])))],
        "interp": [(x, [0, 4, 200], [1, 9, -7]), (x, [100], [5])],
        "ix_": [(OnDevice(_MASK), [1, 0])],
        "trapezoid": [
            (OnDevice(x.array % 100 if np.isrealobj(x.array) else x.array),)
        ],  # NumPy's sums would wrap
        "unravel_index": [(OnDevice(np.int32([5, 0, 11])), shape) for shape in ((2, 3, 2), 12)],
        "fill": [(x, 2), (x, 2.5)],
        "matrix_power": [(OnDevice(x.array[:, :2]), n) for n in (0, 1, 3, -1)],
        "nan_to_num": [(x,), (OnDevice(np.float16([np.nan, np.inf, -np.inf, 1])),)],
        "outer": [(vector, vector), (x, beside[1])],
        "put_along_axis": [(x, along, 5, 1), (x, along[0], [7, 8], None), (x, along, 5, 0)],
        "repeat": [(x, 2), (x, [2, 0]), (x, OnDevice(np.int32([1, 0, 2]))), (x, -1)],
        "roll": [(x, 1), (x, (-4, 1))],
        "take_along_axis": [(x, along), (x, OnDevice(along[:1] // 2)), (x, along[0])],
        "tensordot": [(x, x), (x, turned), (x, beside[1])],
        "arange": [(5,), (1, 9), (0.5, 3)],
        "astype": [(x, dtype) for dtype in ("bool", "int16", "float16")],
        "broadcast_to": [(x, (2, 2, 3))],
        "clip": [(x, 1, 50), (x, None, 2.5), (x, -300, 300), (x, 5, 1), (x, beside[1], None), (x,)],
        "copyto": [(x, other) for other in (*beside[:2], 2, 2.5)],
        **dict.fromkeys(("shares_memory", "may_share_memory"), pairs),
        "concatenate": [([x, other],) for other in beside],
        "expand_dims": [(x, 1), (x, (0, -1))],
        "full": [(3, 2.5), ((2, 1), 7), (2, True)],
        "full_like": [(x, 2.5), (x, 7), (x, [1, 2, 3])],
        "moveaxis": [(x, 0, -1)],
        "ones": [(3,)],
        "pad": [(x, 1), (x, ((0, 3), (4, 1)))],
        "reshape": [(x, (3, -1)), (x, 5)],
        "bincount": [(OnDevice(np.abs(x.array.ravel())),)],
        "isin": [(x, each) for each in (*beside, 100)],
        "percentile": [(x, 30), (x, [0, 55.5])],
        "quantile": [(x, 0.3), (x, [0.5, 1])],
        "searchsorted": [(OnDevice(np.sort(x.array, None)), each) for each in (x, 2.5, [-9, 999])],
        "split": [(x, 2), (x, [1, 5]), (x, 3)],
        "stack": [([x, other],) for other in beside],
        "swapaxes": [(x, 0, 1)],
        "take": [(x, each) for each in indices],
        "tile": [(x, 2), (x, (2, 1, 2))],
        "where": [(_MASK, x, 1), (x, 2.5, x), (x, x, beside[1]), (x, 1, 0)],
        "view": [(x, "uint8"), (x, "int16"), (x, "uint32")],
        "zeros": [(3,)],
    }.get(name, [(x,)])


def _varied(function, args, names, **fixed):
    """The call as it is, and with each value of each keyword."""
    yield Call(function, args, fixed)
    for name in names:
        for value in KEYWORDS[name]:
            is_open = name == "where" and function in (*UFUNCS, np.clip)  # without an `out`
            out = {"out": KEYWORDS["out"][1]} if is_open else {}
            yield Call(function, args, fixed | out | {name: value})


def _optional(function, given):
    """The parameters after the first `given`. One that the table lacks is a KeyError later."""
    parameters = list(inspect.signature(function).parameters.values())
    parameters = [p for n, p in enumerate(parameters) if n >= given or p.kind is p.KEYWORD_ONLY]
    kinds = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    aliases = ("a_min", "a_max", "stop")  # `_required` varies these
    return [each.name for each in parameters if each.kind in kinds and each.name not in aliases]


def function_calls(function, dtype):
    name, x = function.__name__, OnDevice(sample(dtype))
    fixed = {"like": x} if name in _CREATION else {}
    for args in _required(name, x):
        names = _optional(function, len(args))
        yield from _varied(function, args, [*names, *_MORE_KEYWORDS.get(name, ())], **fixed)
        parameters = list(inspect.signature(function).parameters.values())[len(args) :]
        by_place = list(args)  # the same values again, to check the order of the parameters
        for parameter in parameters:
            if parameter.kind is not parameter.POSITIONAL_OR_KEYWORD or parameter.name not in names:
                break
            for value in KEYWORDS[parameter.name]:
                yield Call(function, (*by_place, value), fixed)
            by_place.append(parameter.default)


def _seconds(name, dtype):
    """Second operands: of the same dtype, of others, on the host, and Python's."""
    small = np.array([[2, 1, 3], [1, 7, 2]])
    small = np.resize(small, (3, 3)) if "matmul" in name else small
    others = [OnDevice(small.astype(each)) for each in dict.fromkeys([dtype, "uint32"])]
    return [*others, small.astype("int16"), 3, 2.5]


def ufunc_calls(ufunc, dtype):
    x = OnDevice(sample(dtype))
    if ufunc.nin == 1:
        yield from _varied(ufunc, (x,), UFUNC_KEYWORDS)
        return
    first, *others = _seconds(ufunc.__name__, dtype)
    yield from _varied(ufunc, (x, first), UFUNC_KEYWORDS)
    for other in others:
        yield Call(ufunc, (x, other))
    yield Call(ufunc, (2, x))
    yield Call(ufunc, (x, 300), {"dtype": "int8"})
    yield Call(ufunc, (x, others[1]), {"dtype": "int8"})
    if ufunc.signature is None and ufunc.nout == 1:
        for method, more in [("reduce", ()), ("accumulate", ()), ("outer", (x,))]:
            yield Call(getattr(ufunc, method), (x, *more))


METHODS = [
    name
    for name, member in vars(vk.Tensor).items()
    if name[0] != "_" and callable(member) and hasattr(np.ndarray, name)
    if name != "to_device"  # NumPy's only device is none of ours
]
OPERATORS = [
    name
    for name in vars(vk.Tensor)
    if name.startswith("__") and inspect.isbuiltin(vars(operator).get(name))
    if not name.endswith(("item__", "index__", "contains__"))
]


def method_calls(name, dtype):
    def method(x, *args, **kwargs):
        return getattr(x, name)(*args, **kwargs)

    x = OnDevice(sample(dtype))
    if name == "item":
        x = OnDevice(x.array[:1, :1])
    for args in _required(name, x):
        args = args[::-1] if name == "compress" else args
        yield from _varied(method, args, _optional(getattr(np.ndarray, name), len(args)))


def operator_calls(name, dtype):
    function, x = getattr(operator, name), OnDevice(sample(dtype))
    if len(inspect.signature(function).parameters) == 1:
        yield Call(function, (x,))
        return
    for other in _seconds(name, dtype):
        yield Call(function, (x, other))
    yield Call(function, (2, x))


def _name(subject):
    name = getattr(subject, "__name__", subject)
    within = [each for each in ("linalg", "fft") if subject is vars(getattr(np, each)).get(name)]
    return ".".join([*within, name])


# NumPy never hands these to a tensor, or they read none of its values.
_NOT_DISPATCHED = """asarray asanyarray ascontiguousarray broadcast_shapes can_cast from_dlpack
indices isdtype linspace logspace geomspace result_type bartlett blackman hamming hanning
load save savez""".split()
_SHARED = [getattr(np, name, None) for name in dir(vk) if name not in _NOT_DISPATCHED]
_SHARED += [getattr(np.linalg, name) for name in vk.linalg.__all__]
_SHARED += [getattr(np.fft, name) for name in vk.fft.__all__ if "freq" not in name]
_SHARED += [np.lib.stride_tricks.sliding_window_view]
_REACHED = [
    each
    for each in dict.fromkeys(filter(callable, _SHARED))
    if not isinstance(each, type) and _interop._op_for(each) not in (None, each)
]
UFUNCS = [each for each in _REACHED if isinstance(each, np.ufunc)]
FUNCTIONS = {each: _name(each) for each in _REACHED if each not in UFUNCS}

FAMILIES = {
    f"{prefix}{_name(subject)}": (calls, subject)
    for prefix, calls, subjects in [
        ("np.", function_calls, FUNCTIONS),
        ("np.", ufunc_calls, UFUNCS),
        ("Tensor.", method_calls, METHODS),
        ("Tensor.", operator_calls, OPERATORS),
    ]
    for subject in subjects
}


def calls_of(name):
    calls, subject = FAMILIES[name]
    for dtype in THOROUGH_DTYPES:
        yield from calls(subject, dtype)
    for dtype in OTHER_DTYPES:
        yield next(calls(subject, dtype))


def real_and_complex_calls(name):
    """Each call on floats, with its twin on complex numbers."""
    calls, subject = FAMILIES[name]
    yield from zip(calls(subject, "float32"), calls(subject, "complex64"), strict=True)
    yield next(calls(subject, "float64")), next(calls(subject, "complex128"))
