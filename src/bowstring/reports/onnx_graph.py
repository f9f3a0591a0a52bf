"""An ONNX graph under construction, and the walk that turns a JAX function into its nodes."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from bowstring.core.errors import UsageError

OPSET = 18
# Few runtimes compute in these, so they travel as float32 and are rounded where JAX would round them.
HALF_FLOATS = {jnp.dtype(jnp.bfloat16): TensorProto.BFLOAT16, jnp.dtype(jnp.float16): TensorProto.FLOAT16}

Shape = Sequence[Any]
"""Whole numbers, and multiples of JAX's symbolic sizes for the axes that are left free."""


class Value(NamedTuple):
    name: str
    shape: tuple[Any, ...]
    dtype: np.dtype


class Call(NamedTuple):
    """One use of a JAX primitive."""

    inputs: list[Value]
    params: dict[str, Any]
    shapes: list[tuple[Any, ...]]
    """Of the results."""
    dtype: np.dtype
    """Of the first result."""

    @property
    def names(self) -> list[str]:
        return [value.name for value in self.inputs]


Rule = Callable[["Graph", Call], str | list[str]]


class Unsupported(UsageError):
    def __init__(self, operation: str) -> None:
        super().__init__(
            f"The policy uses JAX's {operation}, which Bowstring cannot write as ONNX. "
            "Express that step of the network with other operations."
        )


class Graph:
    def __init__(self, rules: Mapping[str, Rule]) -> None:
        self._rules = rules
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[ValueInfoProto] = []
        self._free_sizes: dict[str, str] = {}
        self.has_half_floats = False

    def input(self, name: str, shape: Shape, dtype: Any) -> Value:
        value = Value(name, tuple(shape), np.dtype(dtype))
        self._inputs.append(_declared(value))
        for axis, size in enumerate(shape):
            if _is_free(size) and str(size) not in self._free_sizes:
                self._free_sizes[str(size)] = self.op("Shape", name, start=axis, end=axis + 1)
        return value

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        return self.ops(1, kind, *inputs, **attributes)[0]

    def ops(self, results: int, kind: str, *inputs: str, **attributes: Any) -> list[str]:
        names = [f"{kind}_{len(self._nodes)}_{index}" for index in range(results)]
        self._nodes.append(helper.make_node(kind, inputs, names, **attributes))
        return names

    def constant(self, values: Any, dtype: Any = np.int64) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(values).astype(_carried(dtype)), name))
        return name

    def sizes(self, shape: Shape) -> str:
        """A vector of sizes, worked out from the inputs where they are free."""
        if not any(map(_is_free, shape)):
            return self.constant(shape)
        return self.op("Concat", *map(self._size, shape), axis=0)

    def cast(self, name: str, dtype: Any) -> str:
        return self.op("Cast", name, to=helper.np_dtype_to_tensor_dtype(_carried(dtype)))

    def reshape(self, name: str, shape: Shape) -> str:
        if sum(map(_is_free, shape)) == 1:
            shape = [-1 if _is_free(size) else size for size in shape]
        return self.op("Reshape", name, self.sizes(shape))

    def transpose(self, name: str, order: Sequence[Any]) -> str:
        order = [int(axis) for axis in order]
        return name if order == sorted(order) else self.op("Transpose", name, perm=order)

    def slice(self, name: str, starts: Shape, ends: Shape, steps: Sequence[int] | None = None) -> str:
        axes, steps = range(len(starts)), steps or [1] * len(starts)
        return self.op("Slice", name, *map(self.sizes, (starts, ends, axes, steps))) if axes else name

    def trace(self, function: Callable[..., Any], *inputs: Value) -> list[Value]:
        """The nodes that compute `function` of `inputs`."""
        # Without jit, loops of a fixed length unroll as they are traced.
        with jax.disable_jit():
            jaxpr = jax.make_jaxpr(function)(
                *(jax.ShapeDtypeStruct(each.shape, each.dtype) for each in inputs)
            )
        return self.translate(jaxpr, inputs)

    def translate(self, program: Any, inputs: Sequence[Value]) -> list[Value]:
        """`program` is a jaxpr, with or without constants of its own."""
        jaxpr, constants = getattr(program, "jaxpr", program), getattr(program, "consts", ())
        values = dict(zip(jaxpr.invars, inputs, strict=True))
        for variable, constant in zip(jaxpr.constvars, constants, strict=True):
            values[variable] = self._known(constant, variable.aval)

        def read(atom: Any) -> Value:
            return self._known(atom.val, atom.aval) if isinstance(atom, Literal) else values[atom]

        for equation in _needed(jaxpr):
            results = self._apply(equation, [read(atom) for atom in equation.invars])
            values.update(zip(equation.outvars, results, strict=True))
        return [read(atom) for atom in jaxpr.outvars]

    def model(self, outputs: Mapping[str, Value]) -> ModelProto:
        """The finished graph, less whatever the outputs do not depend on."""
        nodes = [helper.make_node("Identity", [value.name], [name]) for name, value in outputs.items()]
        used = {value.name for value in outputs.values()}
        for node in reversed(self._nodes):
            if used.intersection(node.output):
                used.update(node.input)
                nodes.append(node)
        declared = [_declared(value._replace(name=name)) for name, value in outputs.items()]
        constants = [constant for constant in self._constants if constant.name in used]
        return helper.make_model_gen_version(
            helper.make_graph(nodes[::-1], "policy", self._inputs, declared, constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name="bowstring",
        )

    def _apply(self, equation: Any, inputs: list[Value]) -> list[Value]:
        results = [variable.aval for variable in equation.outvars]
        if all(0 in result.shape for result in results):
            # Runtimes disagree about empty arrays, so none is ever computed.
            return [Value("", result.shape, result.dtype) for result in results]
        if (rule := self._rules.get(equation.primitive.name)) is None:
            raise Unsupported(f"'{equation.primitive.name}'")
        names = rule(self, Call(inputs, equation.params, [each.shape for each in results], results[0].dtype))
        return [
            Value(self._rounded(name, result.dtype), result.shape, result.dtype)
            for name, result in zip([names] if isinstance(names, str) else names, results, strict=True)
        ]

    def _known(self, array: Any, kind: Any) -> Value:
        return Value(self.constant(array, kind.dtype), kind.shape, kind.dtype)

    def _rounded(self, name: str, dtype: np.dtype) -> str:
        if dtype not in HALF_FLOATS:
            return name
        self.has_half_floats = True
        return self.cast(self.op("Cast", name, to=HALF_FLOATS[dtype]), np.float32)

    def _size(self, size: Any) -> str:
        """JAX spells a free size as a product, such as `3*batch*entities`."""
        factors = str(size).split("*")
        if not all(factor.isdigit() or factor in self._free_sizes for factor in factors):
            raise Unsupported(f"symbolic size {size}")
        product = self.constant([math.prod(int(factor) for factor in factors if factor.isdigit())])
        for factor in filter(self._free_sizes.__contains__, factors):
            product = self.op("Mul", product, self._free_sizes[factor])
        return product


def _needed(jaxpr: Any) -> list[Any]:
    """The equations that the results depend on. The others need not be translatable."""
    wanted, equations = {id(atom) for atom in jaxpr.outvars}, []
    for equation in reversed(jaxpr.eqns):
        if wanted.intersection(map(id, equation.outvars)):
            wanted.update(map(id, equation.invars))
            equations.append(equation)
    return equations[::-1]


def _is_free(size: Any) -> bool:
    return jax.export.is_symbolic_dim(size)


def _carried(dtype: Any) -> np.dtype:
    return np.dtype(np.float32 if np.dtype(dtype) in HALF_FLOATS else dtype)


def _declared(value: Value) -> ValueInfoProto:
    shape = [str(size) if _is_free(size) else int(size) for size in value.shape]
    return helper.make_tensor_value_info(value.name, helper.np_dtype_to_tensor_dtype(value.dtype), shape)
