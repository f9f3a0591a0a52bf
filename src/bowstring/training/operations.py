"""What regrouping must know about each operation of a traced program."""

from collections.abc import Iterable
from typing import Any

from jax.extend.core import Jaxpr, JaxprEqn, jaxprs_in_params


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


LARGEST_SMALL = 16_384
LARGEST_PLAIN_TRANSPOSE = 256

VIEWS = _names("broadcast_in_dim random_unwrap random_wrap reshape squeeze stop_gradient")
NESTS = _names("closed_call jit scan while")
MOVES = _names(
    "concatenate dynamic_slice gather optimization_barrier scatter scatter-add slice xla_metadata_call"
)
# XLA adds kernels around these, for indices and for the start of a loop.
BULKY = _names("scan scatter scatter-add while")
# In floating point, no simplification can make one of these ignore an operand.
STRICT = _names("add add_any broadcast_in_dim concatenate div exp mul neg reshape sqrt sub tanh")
PLAIN = VIEWS | _names(
    """
    abs add add_any and argmax argmin atan2 atanh bitcast_convert_type ceil clamp closed_call concatenate
    convert_element_type copy cos custom_jvp_call custom_vjp_call div dynamic_slice eq erf erf_inv exp expm1
    floor gather ge gt integer_pow iota is_finite jit le log log1p logistic lt max min mul ne neg not or pad
    pow random_bits random_fold_in random_split reduce_and reduce_max reduce_min reduce_or reduce_sum rem rev
    round rsqrt scan select_n shift_left shift_right_arithmetic shift_right_logical sign sin slice split sqrt
    square stack sub tanh tile unstack xor
    """
)


def is_large(step: JaxprEqn) -> bool:
    arrays = _arrays(step.outvars if step.primitive.name == "slice" else [*step.invars, *step.outvars])
    return any(array.size > LARGEST_SMALL for array in arrays)


def is_heavy(step: JaxprEqn) -> bool:
    """Arithmetic that is worth sharing among threads, as against reading or writing part of a store."""
    return is_large(step) and step.primitive.name not in VIEWS | NESTS | MOVES


def is_plain(step: JaxprEqn) -> bool:
    """Whether XLA's generator of whole-call kernels takes this step, and makes fast code of it."""
    sizes = [array.size for array in _arrays([*step.invars, *step.outvars])]
    if is_large(step) or 0 in sizes:
        return False
    if step.primitive.name == "transpose":
        return sizes[0] <= LARGEST_PLAIN_TRANSPOSE
    if step.primitive.name == "dot_general":
        return _multiplies_a_vector(step)
    inner = (each for part in jaxprs_in_params(step.params) for each in part.eqns)
    return step.primitive.name in PLAIN and all(map(is_plain, inner))


def kernel_count(steps: Iterable[JaxprEqn]) -> int:
    """Roughly how many kernels XLA would make."""
    return sum(3 if step.primitive.name in BULKY else step.primitive.name not in VIEWS for step in steps)


def doubtful_inputs(function: Jaxpr) -> list[Any]:
    """The inputs that XLA might find it can do without, once it has simplified `function`."""
    needed = set(map(id, function.outvars))
    for step in reversed(function.eqns):
        is_float = all(array.dtype == "float32" for array in _arrays(step.outvars))
        is_strict = step.primitive.name == "add" or (step.primitive.name in STRICT and is_float)
        if is_strict and id(step.outvars[0]) in needed:
            needed.update(map(id, step.invars))
    return [each for each in function.invars if id(each) not in needed]


def _multiplies_a_vector(step: JaxprEqn) -> bool:
    """Products of two matrices go to a library, which a whole-call kernel cannot call."""
    sides, (summed, (batched, _)) = _arrays(step.invars), step.params["dimension_numbers"]
    if batched or len(summed[0]) != 1 or any(side.dtype != "float32" for side in sides):
        return False
    return any(side.size == side.shape[axis] for side, (axis,) in zip(sides, summed, strict=True))


def _arrays(values: Iterable[Any]) -> list[Any]:
    return [each.aval for each in values]
