"""Builds .tflite files of any number of ops, and compares vkops with LiteRT on them."""

import io
import zipfile

import flatbuffers
import litert
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

import vkops as vk
from vkops.testing import Quantized, assert_matches, reference
from vkops.tflite._builtins import BUILTINS

# Builtins that share the options table of one that `litert` knows.
_SAME_OPTIONS = {"REDUCE_ANY": "SUM", "REDUCE_ALL": "SUM"}


class Builder:
    """Methods return tensor indices. `model` and `graph` are there to be tampered with."""

    def __init__(self):
        self.model, self.graph, self.feeds = schema.ModelT(), schema.SubGraphT(), []
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.graph.tensors, self.graph.operators = [], []
        self.graph.inputs, self.graph.outputs, self.index = [], [], 0

    def subgraph(self):
        """A builder for another graph of this model. Its `index` names it in options."""
        other = Builder()
        other.model, other.index = self.model, len(self.model.subgraphs)
        self.model.subgraphs.append(other.graph)
        return other

    def _tensor(self, dtype, shape, quant):
        name = f"t{len(self.graph.tensors)}"
        self.graph.tensors.append(litert._tensor(name, dtype, shape, quant))
        return len(self.graph.tensors) - 1

    def input(self, value):
        item = litert.operand(value)
        self.feeds.append(np.asarray(item.data))
        self.graph.inputs.append(self._tensor(value.dtype, value.shape, item))
        return self.graph.inputs[-1]

    def constant(self, value):
        """An array or a Quantized; Python's numbers become int32 or float32."""
        if not hasattr(value, "dtype"):
            value = np.asarray(value)
            value = value.astype(np.float32 if value.dtype.kind == "f" and value.size else np.int32)
        item = litert.operand(value)
        index = self._tensor(value.dtype, value.shape, item)
        self.store(index, item.data)
        return index

    def variable(self, shape, dtype="float32", quant=None):
        index = self._result((dtype, quant))
        self.graph.tensors[index].shape, self.graph.tensors[index].isVariable = shape, True
        return index

    def store(self, index, data):
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(np.asarray(data).tobytes(), np.uint8)

    def op(self, builtin, operands, *results, **options):
        """Each result is a dtype, or a dtype and a Quant."""
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, builtin)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = options.pop("version", 1)
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs = [-1 if index is None else index for index in operands]
        operator.outputs = [self._result(result) for result in results]
        litert._set_options(operator, _SAME_OPTIONS.get(builtin, builtin), options)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        self.graph.outputs = list(operator.outputs)
        return operator.outputs[0] if results else None

    def custom(self, name, operands, *results, options=b""):
        """`options` are bytes, or a dict for a FlexBuffers map."""
        self.op("CUSTOM", operands, *results)
        self.model.operatorCodes[-1].customCode = name
        encoded = flexbuffers.Dumps(options) if isinstance(options, dict) else options
        self.graph.operators[-1].customOptions = list(encoded)
        return self.graph.outputs[0]

    def composite(self, name, decomposition, operands, *results, **attributes):
        self.op("STABLEHLO_COMPOSITE", operands, *results)
        operator, table = self.graph.operators[-1], schema.StableHLOCompositeOptionsT()
        table.name, table.decompositionSubgraphIndex = name, decomposition.index
        table.compositeAttributes = list(flexbuffers.Dumps(attributes))
        operator.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
        operator.builtinOptions2 = table
        return operator.outputs[0]

    def handle(self, name):
        index = self.op("VAR_HANDLE", [], "int32", shared_name=name, container="")
        self.graph.tensors[index].type = schema.TensorType.RESOURCE
        return index

    def sign(self, key, inputs, outputs):
        """Make this graph a signature. `inputs` and `outputs` map names to tensors."""
        signature = schema.SignatureDefT(signatureKey=key, subgraphIndex=self.index)
        signature.inputs, signature.outputs = (
            [schema.TensorMapT(*pair) for pair in end.items()] for end in (inputs, outputs)
        )
        self.model.signatureDefs = [*(self.model.signatureDefs or ()), signature]

    def _result(self, result):
        dtype, quant = result if isinstance(result, tuple) else (result, None)
        scale, zero_point = (None, 0) if quant is None else (quant.scale, quant.zero_point)
        return self._tensor(dtype, (), litert.Output(dtype, scale, zero_point))

    def bytes(self):
        return litert.packed(self.model)

    def agree(self, resolver="reference", *, fixed_shapes=True, **tolerance):
        """Run the model in vkops and in LiteRT's reference kernels, and compare."""
        data = self.bytes()
        expected = litert.invoke(litert.load(data, resolver), self.feeds)
        model = vk.tflite.load(data)
        results = model(*self.feeds)
        assert not fixed_shapes or [y.spec for y in results] == list(model.outputs.values())
        assert_matches([result.numpy() for result in results], expected, **tolerance)
        return results


class Const:
    """Marks an array or a Quantized as one that the file holds."""

    def __init__(self, value):
        self.value = value


def one_op(builtin, operands, *results, **options):
    """Arrays are the model's inputs; lists, numbers and `Const`s are its constants.

    The result is like the first input unless given.
    """
    builder = Builder()
    inputs = [each for each in operands if isinstance(each, np.ndarray | Quantized)]

    def index(value):
        if isinstance(value, np.ndarray | Quantized):
            return builder.input(value)
        return None if value is None else builder.constant(getattr(value, "value", value))

    builder.op(builtin, list(map(index, operands)), *(results or [like(inputs[0])]), **options)
    return builder


def like(value):
    return value.dtype, getattr(value, "quant", None)


def agree(builtin, operands, *results, tolerance=None, waits=False, **options):
    """Compare one op with LiteRT: on the device and, where it can be, as shape arithmetic.

    With `waits`, NumPy refuses these values, so shape arithmetic waits for the device.
    """
    builder = one_op(builtin, operands, *results, **options)
    found = builder.agree(**(tolerance or {}))
    tensors = builder.graph.tensors
    plain = not any(tensor.quantization for tensor in tensors)
    sizes = [np.prod(tensor.shape) for tensor in tensors] + [result.size for result in found]
    if BUILTINS[builtin].on_host and plain and found[0].size and max(sizes) <= 1024:
        as_shape_arithmetic(builder).agree(fixed_shapes=not waits, **(tolerance or {}))
    return found


def as_shape_arithmetic(b):
    """Make the inputs constants, and derive an axis from the output, so that the host needs it."""
    for index, feed in zip(b.graph.inputs, b.feeds, strict=True):
        b.store(index, feed)
    b.graph.inputs, b.feeds, outputs = [], [], b.graph.outputs
    flat = b.op("RESHAPE", [b.op("CAST", outputs[:1], "int32"), b.constant([-1])], "int32")
    zero = b.op("MUL", [b.op("SUM", [flat, b.constant(0)], "int32"), b.constant(0)], "int32")
    b.op("EXPAND_DIMS", [b.input(np.float32([1])), zero], "float32")
    b.graph.outputs += outputs
    return b


def classifier(side=8, classes=5):
    """A small int8 network with a uint8 input: convolutions, a residual, pooling and softmax."""
    rng, b = np.random.default_rng(0), Builder()
    hidden, pixels = ("int8", vk.Quant(0.04, -9)), vk.Quant(1 / 128, 128)

    def weights(shape, axis, scale):
        scales = rng.uniform(0.002, 0.004, shape[axis])
        w = Quantized(rng.integers(-127, 128, shape, np.int8), vk.Quant(scales, axis=axis))
        bias = Quantized(
            rng.integers(-99, 99, shape[axis], np.int32), vk.Quant(scales * scale, axis=0)
        )
        return b.constant(w), b.constant(bias)

    x = b.input(Quantized(rng.integers(0, 256, (1, side, side, 3), np.uint8), pixels))
    x = b.op("QUANTIZE", [x], ("int8", vk.Quant(1 / 128)))
    x = b.op("PAD", [x, b.constant([[0, 0], [1, 0], [1, 0], [0, 0]])], ("int8", vk.Quant(1 / 128)))
    x = b.op(
        "CONV_2D", [x, *weights((4, 3, 3, 3), 0, 1 / 128)], hidden, padding="VALID", stride_h=2
    )
    y = b.op("DEPTHWISE_CONV_2D", [x, *weights((1, 3, 3, 4), 3, 0.04)], hidden)
    x = b.op("ADD", [x, y], hidden, fused_activation_function="RELU")
    x = b.op("MEAN", [x, b.constant([1, 2])], hidden, keep_dims=True)
    x = b.op("RESHAPE", [x, b.constant([-1, 4])], hidden)
    x = b.op("FULLY_CONNECTED", [x, *weights((classes, 4), 0, 0.04)], ("int8", vk.Quant(0.01)))
    b.op("SOFTMAX", [x], ("int8", vk.Quant(1 / 256, -128)))
    return b


def sparse_model(dense, block):
    """DENSIFY of a matrix that is kept as compressed rows of 1 x `block` blocks."""
    builder, blocks = Builder(), dense.reshape(len(dense), -1, block)
    kept = blocks.any(-1)
    index = builder.constant(dense)
    builder.store(index, blocks[kept])
    sparsity = builder.graph.tensors[index].sparsity = schema.SparsityParametersT()
    rows, columns, inner = (schema.DimensionMetadataT() for _ in range(3))
    rows.denseSize, inner.denseSize, columns.format = len(dense), block, 1
    columns.arraySegmentsType, columns.arraySegments = 1, schema.Int32VectorT()
    columns.arraySegments.values = [0, *kept.sum(1).cumsum()]
    columns.arrayIndicesType, columns.arrayIndices = 3, schema.Uint8VectorT()
    columns.arrayIndices.values = kept.nonzero()[1].tolist()
    levels = 2 if block == 1 else 3
    sparsity.dimMetadata, sparsity.traversalOrder = [rows, columns, inner][:levels], range(levels)
    sparsity.blockMap = [1] * (block > 1)
    builder.op("DENSIFY", [index], dense.dtype)
    return builder


def detector(quantized=False, from_image=False, **options):
    """TFLite_Detection_PostProcess on 300 anchors, with three classes and the background."""
    rng, b = np.random.default_rng(0), Builder()
    anchors = np.hstack([rng.uniform(0.2, 0.8, (300, 2)), rng.uniform(0.1, 0.4, (300, 2))])
    values = [
        np.float32(x) for x in (rng.normal(size=(1, 300, 6)), rng.random((1, 300, 4)), anchors)
    ]
    if quantized:
        quants = vk.Quant(1 / 32, 128), vk.Quant(1 / 16), vk.Quant(1 / 256)
        values = list(map(reference.quantize, values, quants, ["uint8"] * 3))
    if from_image:
        image = b.input(np.zeros((1, 20, 15, 4), np.float32))
        scores = b.op("RESHAPE", [image, b.constant([1, 300, 4])], "float32")
        operands = [b.constant(values[0]), scores]
    else:
        operands = list(map(b.input, values[:2]))
    usual = {"num_classes": 3, "max_detections": 25, "max_classes_per_detection": 1}
    usual |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.3}
    usual |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    operands.append(b.constant(values[2]))
    b.custom("TFLite_Detection_PostProcess", operands, *["float32"] * 4, options=usual | options)
    return b


def with_metadata(builder, labels=None, mean=(), std=()):
    """The model's bytes, laid out as the metadata writer of LiteRT's support library does."""
    out = flatbuffers.Builder()

    def table(fields):
        out.StartObject(8)
        for place, value in fields.items():
            is_byte = isinstance(value, np.uint8)
            (out.PrependUint8Slot if is_byte else out.PrependUOffsetTRelativeSlot)(place, value, 0)
        return out.EndObject()

    def only(item):
        out.StartVector(4, 1, 4)
        out.PrependUOffsetTRelative(item)
        return out.EndVector()

    numbers = table(dict(enumerate(out.CreateNumpyVector(np.float32(x)) for x in (mean, std))))
    given = table({4: only(table({0: np.uint8(bool(mean)), 1: numbers}))})
    file = table({0: out.CreateString("labels.txt"), 2: np.uint8(2 * (labels is not None))})
    out.Finish(table({3: only(table({2: only(given), 3: only(table({6: only(file)}))}))}), b"M001")
    builder.model.metadata = [schema.MetadataT("TFLITE_METADATA", len(builder.model.buffers))]
    builder.model.buffers.append(schema.BufferT(np.frombuffer(out.Output(), np.uint8)))
    stream = io.BytesIO(builder.bytes())
    with zipfile.ZipFile(stream, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("labels.txt", labels or "")
    return stream.getvalue()
