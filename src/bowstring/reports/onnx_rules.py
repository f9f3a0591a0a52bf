"""How each of JAX's primitives is written in ONNX, so that no network is described twice."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from bowstring.reports.onnx_graph import Call, Graph, Rule, Unsupported, Value

SAME_NAME = "abs acos acosh add asin asinh atan atanh ceil cos cosh div erf exp floor log max min mul neg sign sin sinh sqrt sub tan tanh"  # noqa: E501
RENAMED = {
    "add_any": "Add",
    "eq": "Equal",
    "ge": "GreaterOrEqual",
    "gt": "Greater",
    "le": "LessOrEqual",
    "logistic": "Sigmoid",
    "lt": "Less",
}
UNCHANGED = "copy device_put name optimization_barrier sharding_constraint stop_gradient"
NESTED = "checkpoint closed_call custom_jvp_call custom_vjp_call jit remat2"
# Each in terms of primitives that ONNX does have.
FORMULAS: dict[str, Callable[..., Any]] = {
    "clamp": lambda low, x, high: jnp.minimum(jnp.maximum(x, low), high),
    "erfc": lambda x: 1 - lax.erf(x),
    "exp2": lambda x: jnp.exp(math.log(2) * x),
    "expm1": lambda x: jnp.exp(x) - 1,
    "is_finite": lambda x: jnp.abs(x) < jnp.inf,
    "log1p": lambda x: jnp.log(1 + x),
    "ne": lambda x, y: ~(x == y),
    "one_minus_square": lambda x: (1 - x) * (1 + x),
    "rsqrt": lambda x: 1 / jnp.sqrt(x),
    "square": lambda x: x * x,
}


def _direct(kind: str) -> Rule:
    return lambda graph, call: graph.op(kind, *call.names)


def _logical(kind: str) -> Rule:
    return lambda graph, call: graph.op(kind if call.dtype == bool else f"Bitwise{kind}", *call.names)


def _formula(function: Callable[..., Any]) -> Rule:
    return lambda graph, call: graph.trace(function, *call.inputs)[0].name


def _nested(graph: Graph, call: Call) -> list[str]:
    program = call.params.get("jaxpr") or call.params["call_jaxpr"]
    return [value.name for value in graph.translate(program, call.inputs)]


def _cond(graph: Graph, call: Call) -> list[str]:
    """Every branch is computed, and one is kept."""
    index, *operands = call.inputs
    outcomes = [graph.translate(branch, operands) for branch in call.params["branches"]]
    return [_select(graph, index, cases) for cases in zip(*outcomes, strict=True)]


def _select(graph: Graph, index: Value, cases: Sequence[Value]) -> str:
    is_boolean = cases[0].dtype == bool  # which onnxruntime's Where does not take
    chosen, *others = (graph.cast(case.name, np.int32) if is_boolean else case.name for case in cases)
    for number, other in enumerate(others, 1):
        matches = index.name
        if index.dtype != bool:
            matches = graph.op("Equal", index.name, graph.constant(number, index.dtype))
        chosen = graph.op("Where", matches, other, chosen)
    return graph.cast(chosen, bool) if is_boolean else chosen


def _integer_pow(graph: Graph, call: Call) -> str:
    return graph.op("Pow", *call.names, graph.constant(call.params["y"], call.dtype))


def _round(graph: Graph, call: Call) -> str:
    if call.params["rounding_method"] == lax.RoundingMethod.TO_NEAREST_EVEN:
        return graph.op("Round", *call.names)
    return graph.trace(lambda x: jnp.sign(x) * jnp.floor(jnp.abs(x) + 0.5), *call.inputs)[0].name


def _reshape(graph: Graph, call: Call) -> str:
    return graph.reshape(graph.transpose(call.names[0], call.params.get("dimensions") or ()), call.shapes[0])


def _spread(graph: Graph, name: str, sizes: dict[int, Any], shape: Sequence[Any]) -> str:
    """Broadcast an array whose axes become those that `sizes` lists."""
    aligned = [sizes.get(axis, 1) for axis in range(len(shape))]
    name = graph.reshape(name, aligned)
    return name if aligned == list(shape) else graph.op("Expand", name, graph.sizes(shape))


def _broadcast(graph: Graph, call: Call) -> str:
    sizes = dict(zip(call.params["broadcast_dimensions"], call.inputs[0].shape, strict=True))
    return _spread(graph, call.names[0], sizes, call.shapes[0])


def _iota(graph: Graph, call: Call) -> str:
    axis, shape = call.params["dimension"], call.shapes[0]
    end = graph.reshape(graph.sizes([shape[axis]]), [])
    numbers = graph.op("Range", graph.constant(0), end, graph.constant(1))
    return _spread(graph, graph.cast(numbers, call.dtype), {axis: shape[axis]}, shape)


def _concatenate(graph: Graph, call: Call) -> str:
    filled = (value.name for value in call.inputs if 0 not in value.shape)
    return graph.op("Concat", *filled, axis=call.params["dimension"])


def _stack(graph: Graph, call: Call) -> str:
    axis = call.params["axis"]
    return graph.op(
        "Concat", *(graph.op("Unsqueeze", name, graph.constant([axis])) for name in call.names), axis=axis
    )


def _split(graph: Graph, call: Call) -> list[str]:
    """Also `unstack`, whose pieces are one long and lose the axis."""
    axis, sizes = call.params["axis"], call.params.get("sizes", [1] * len(call.shapes))
    pieces = graph.ops(len(sizes), "Split", call.names[0], graph.sizes(sizes), axis=axis)
    return [graph.reshape(piece, shape) for piece, shape in zip(pieces, call.shapes, strict=True)]


def _slice(graph: Graph, call: Call) -> str:
    return graph.slice(
        call.names[0], *(call.params[name] for name in ("start_indices", "limit_indices", "strides"))
    )


def _dynamic_slice(graph: Graph, call: Call) -> str:
    (operand, *starts), sizes = call.inputs, call.shapes[0]
    wanted = graph.op("Concat", *(graph.reshape(start.name, [1]) for start in starts), axis=0)
    first = _clamped(graph, wanted, [whole - size for whole, size in zip(operand.shape, sizes, strict=True)])
    return graph.op("Slice", operand.name, first, graph.op("Add", first, graph.sizes(sizes)))


def _clamped(graph: Graph, indices: str, highest: Sequence[Any]) -> str:
    return graph.op(
        "Min", graph.op("Max", graph.cast(indices, np.int64), graph.constant(0)), graph.sizes(highest)
    )


def _reverse(graph: Graph, call: Call) -> str:
    axes = call.params["dimensions"]
    backwards, before_first = graph.constant([-1] * len(axes)), graph.constant([-(2**62)] * len(axes))
    return graph.op("Slice", call.names[0], backwards, before_first, graph.constant(axes), backwards)


def _pad(graph: Graph, call: Call) -> str:
    before, after, between = zip(*call.params["padding_config"], strict=True)
    if any(between):
        raise Unsupported("'pad' between elements")
    return graph.op("Pad", call.names[0], graph.constant(before + after), call.names[1])


def _reduction(kind: str) -> Rule:
    def rule(graph: Graph, call: Call) -> str:
        axes = graph.constant(call.params["axes"])
        operand = graph.cast(call.names[0], np.int32) if call.dtype == bool else call.names[0]
        reduced = graph.op(kind, operand, axes, keepdims=0, noop_with_empty_axes=1)
        return graph.cast(reduced, bool) if call.dtype == bool else reduced

    return rule


def _position(kind: str) -> Rule:
    def rule(graph: Graph, call: Call) -> str:
        operand = graph.cast(call.names[0], np.int32) if call.inputs[0].dtype == bool else call.names[0]
        return graph.cast(graph.op(kind, operand, axis=call.params["axes"][0], keepdims=0), call.dtype)

    return rule


def _cumsum(graph: Graph, call: Call) -> str:
    axis = graph.constant(call.params["axis"])
    return graph.op("CumSum", call.names[0], axis, reverse=int(call.params["reverse"]))


def _sort(graph: Graph, call: Call) -> list[str]:
    if call.params["num_keys"] > 1:
        raise Unsupported("'sort' by several keys")
    axis = call.params["dimension"]
    _, order = graph.ops(2, "TopK", call.names[0], graph.sizes([call.shapes[0][axis]]), axis=axis, largest=0)
    return [graph.op("GatherElements", name, order, axis=axis) for name in call.names]


def _top_k(graph: Graph, call: Call) -> list[str]:
    count, axis = graph.constant([call.params["k"]]), call.params.get("axis", -1)
    values, places = graph.ops(2, "TopK", call.names[0], count, axis=axis)
    return [values, graph.cast(places, np.int32)]


def _other_axes(rank: int, *taken: Sequence[int]) -> list[int]:
    return [axis for axis in range(rank) if not any(axis in axes for axes in taken)]


def _dot(graph: Graph, call: Call) -> str:
    """Any contraction is a stack of matrix products, once the axes are gathered into three groups."""

    def grouped(value: Value, batch: Sequence[int], *groups: Sequence[int]) -> str:
        sizes = [math.prod(value.shape[axis] for axis in group) for group in groups]
        ordered = graph.transpose(graph.cast(value.name, call.dtype), [*batch, *groups[0], *groups[1]])
        return graph.reshape(ordered, [*(value.shape[axis] for axis in batch), *sizes])

    left, right = call.inputs
    (left_sum, right_sum), (left_batch, right_batch) = call.params["dimension_numbers"]
    product = graph.op(
        "MatMul",
        grouped(left, left_batch, _other_axes(len(left.shape), left_sum, left_batch), left_sum),
        grouped(right, right_batch, right_sum, _other_axes(len(right.shape), right_sum, right_batch)),
    )
    return graph.reshape(product, call.shapes[0])


def _pads(padding: Sequence[tuple[int, int]]) -> list[int]:
    return [int(pair[end]) for end in (0, 1) for pair in padding]


def _convolution(graph: Graph, call: Call) -> str:
    params = call.params
    if max(params["lhs_dilation"]) > 1 or params["batch_group_count"] > 1:
        raise Unsupported("transposed or batch-grouped convolution")
    image_order, kernel_order, result_order = params["dimension_numbers"]
    maps = graph.op(
        "Conv",
        graph.transpose(call.names[0], image_order),
        graph.transpose(call.names[1], kernel_order),
        strides=params["window_strides"],
        pads=_pads(params["padding"]),
        dilations=params["rhs_dilation"],
        group=params["feature_group_count"],
    )
    return graph.transpose(maps, np.argsort(result_order).tolist())


def _pooling(kind: str) -> Rule:
    def rule(graph: Graph, call: Call) -> str:
        params, shape = call.params, call.inputs[0].shape
        window, strides, padding = params["window_dimensions"], params["window_strides"], params["padding"]
        if max(*params["base_dilation"], *params["window_dilation"]) > 1:
            raise Unsupported("dilated pooling")
        moving = [
            axis
            for axis in range(len(shape))
            if (window[axis], strides[axis], *padding[axis]) != (1, 1, 0, 0)
        ] or [len(shape) - 1]
        still = _other_axes(len(shape), moving)
        planes = graph.reshape(
            graph.transpose(call.names[0], still + moving),
            [math.prod(shape[axis] for axis in still), 1, *(shape[axis] for axis in moving)],
        )
        pooled = graph.op(
            kind,
            planes,
            kernel_shape=[window[axis] for axis in moving],
            strides=[strides[axis] for axis in moving],
            pads=_pads([padding[axis] for axis in moving]),
            **({"count_include_pad": 1} if kind == "AveragePool" else {}),
        )
        if kind == "AveragePool":
            pooled = graph.op("Mul", pooled, graph.constant(math.prod(window), call.dtype))
        pooled = graph.reshape(pooled, [call.shapes[0][axis] for axis in still + moving])
        return graph.transpose(pooled, np.argsort(still + moving).tolist())

    return rule


def _gather(graph: Graph, call: Call) -> str:
    """Indexing of any kind, as GatherND of `[batch axes, indexed axes, other axes]`."""
    (operand, starts), axes, sizes = call.inputs, call.params["dimension_numbers"], call.params["slice_sizes"]
    batch, indexed = list(axes.operand_batching_dims), list(axes.start_index_map)
    rest = _other_axes(len(operand.shape), batch, indexed)
    lookups = [*axes.start_indices_batching_dims]
    lookups += _other_axes(len(starts.shape) - 1, lookups)
    highest = [operand.shape[axis] - sizes[axis] for axis in indexed]

    # Each start grows into the indices of its whole window.
    window = np.indices([sizes[axis] for axis in indexed]).reshape(len(indexed), -1).T
    first = graph.transpose(_clamped(graph, starts.name, highest), [*lookups, len(lookups)])
    indices = graph.op("Add", graph.op("Unsqueeze", first, graph.constant([-2])), graph.constant(window))
    trimmed = [size if axis in batch + indexed else sizes[axis] for axis, size in enumerate(operand.shape)]
    source = graph.transpose(graph.slice(operand.name, [0] * len(trimmed), trimmed), batch + indexed + rest)
    found = graph.op("GatherND", source, indices, batch_dims=len(batch))

    kept = _other_axes(len(operand.shape), batch, axes.collapsed_slice_dims)
    lookup_places = _other_axes(len(call.shapes[0]), axes.offset_dims)
    places = [lookup_places[axis] for axis in lookups]
    places += [axes.offset_dims[kept.index(axis)] for axis in indexed + rest if axis in kept]
    found = graph.reshape(found, [call.shapes[0][place] for place in places])
    found = graph.transpose(found, np.argsort(places).tolist())
    if call.params["mode"] != lax.GatherScatterMode.FILL_OR_DROP:
        return found

    def filled(starts: Any, found: Any) -> Any:
        inside = ((starts >= 0) & (starts <= np.array(highest))).all(axis=-1)
        return jnp.where(jnp.expand_dims(inside, axes.offset_dims), found, call.params["fill_value"])

    return graph.trace(filled, starts, Value(found, call.shapes[0], call.dtype))[0].name


RULES: dict[str, Rule] = {
    **{name: _direct(name.title()) for name in SAME_NAME.split()},
    **{name: _direct(kind) for name, kind in RENAMED.items()},
    **{name: _logical(name.title()) for name in ("and", "not", "or", "xor")},
    **{name: _formula(function) for name, function in FORMULAS.items()},
    **dict.fromkeys(UNCHANGED.split(), lambda graph, call: call.names),
    **dict.fromkeys(NESTED.split(), _nested),
    "argmax": _position("ArgMax"),
    "argmin": _position("ArgMin"),
    "broadcast_in_dim": _broadcast,
    "concatenate": _concatenate,
    "cond": _cond,
    "conv_general_dilated": _convolution,
    "convert_element_type": lambda graph, call: graph.cast(call.names[0], call.dtype),
    "cumsum": _cumsum,
    "dot_general": _dot,
    "dynamic_slice": _dynamic_slice,
    "gather": _gather,
    "integer_pow": _integer_pow,
    "iota": _iota,
    "pad": _pad,
    "pow": _direct("Pow"),
    "reduce_and": _reduction("ReduceMin"),
    "reduce_max": _reduction("ReduceMax"),
    "reduce_min": _reduction("ReduceMin"),
    "reduce_or": _reduction("ReduceMax"),
    "reduce_prod": _reduction("ReduceProd"),
    "reduce_sum": _reduction("ReduceSum"),
    "reduce_window_max": _pooling("MaxPool"),
    "reduce_window_sum": _pooling("AveragePool"),
    "rem": lambda graph, call: graph.op("Mod", *call.names, fmod=1),
    "reshape": _reshape,
    "rev": _reverse,
    "round": _round,
    "select_n": lambda graph, call: _select(graph, call.inputs[0], call.inputs[1:]),
    "slice": _slice,
    "sort": _sort,
    "split": _split,
    "squeeze": lambda graph, call: graph.reshape(call.names[0], call.shapes[0]),
    "stack": _stack,
    "tile": lambda graph, call: graph.op("Tile", call.names[0], graph.sizes(call.params["reps"])),
    "top_k": _top_k,
    "transpose": lambda graph, call: graph.transpose(call.names[0], call.params["permutation"]),
    "unstack": _split,
}
