"""Regrouping a program's operations so that XLA runs it as a few kernels, on one thread.

On a CPU, XLA makes a kernel of nearly every result, and wakes its threads whenever over eight are ready to
run. Around a small network, both cost more than the arithmetic. So the plain operations between two matrix
products become one call, which is marked to compile as one kernel, and long lists are nested in short ones.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Var, jaxpr_as_fun
from jaxtyping import Array

from bowstring.core.calls import set_apart
from bowstring.training.operations import NESTS, doubtful_inputs, is_heavy, is_large, is_plain, kernel_count

# This leaves room for the copies that XLA adds to a list.
LONGEST_LIST = 6

Steps = list[JaxprEqn]


def regrouped(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, for `jax.jit` with `keep_unused` and the options in `runtime`."""

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        program, shapes = jax.make_jaxpr(lambda: function(*arguments), return_shape=True)()
        return jax.tree.unflatten(jax.tree.structure(shapes), jaxpr_as_fun(_regrouped(program))())

    return call


def _regrouped(program: ClosedJaxpr) -> ClosedJaxpr:
    jaxpr = program.jaxpr
    if jaxpr.effects:
        return program
    steps = _replaced(jaxpr, _stages(jaxpr), _as_kernel)
    # Nesting would stop heavy steps from fusing, and beside them a change of thread costs little.
    if not any(map(is_heavy, steps)):
        while kernel_count(steps) > 1 and len(steps) > 1:
            steps = _replaced(jaxpr, _short_lists(steps), _as_list)
    return ClosedJaxpr(jaxpr.replace(eqns=steps), program.consts)


def _stages(jaxpr: Jaxpr) -> list[Steps]:
    """Plain steps and others by turns. Each goes as late as it can, so that it stays beside its readers."""
    stages: dict[int, Steps] = defaultdict(list)  # counted back from the end; the even ones are plain
    needed_by = {id(result): 0 for result in jaxpr.outvars}
    next_large = 0
    for step in reversed(jaxpr.eqns):
        deadlines = [needed_by[id(result)] for result in step.outvars if id(result) in needed_by]
        if not deadlines:
            continue
        # Large steps keep their order: a store that was read after its next write would have to be copied.
        keeps_order = is_large(step)
        stage = max(*deadlines, next_large if keeps_order else 0)
        stage += stage % 2 == is_plain(step)
        next_large = stage if keeps_order else next_large
        stages[stage].append(step)
        for each in step.invars:
            needed_by[id(each)] = max(needed_by.get(id(each), 0), stage)
    return [stages[stage][::-1] for stage in sorted(stages, reverse=True)]


def _short_lists(steps: Steps) -> list[Steps]:
    lists: list[Steps] = [[]]
    for step in steps:
        if kernel_count([*lists[-1], step]) > LONGEST_LIST:
            lists.append([])
        lists[-1].append(step)
    return lists


def _replaced(jaxpr: Jaxpr, groups: list[Steps], replace: Callable[[Jaxpr], Steps]) -> Steps:
    """Put `replace(group)` for each group, which it gets as a function of its inputs."""
    needed, steps = set(map(id, jaxpr.outvars)), Steps()
    for group in reversed(groups):
        made = dict.fromkeys(result for step in group for result in step.outvars)
        read = dict.fromkeys(each for step in group for each in step.invars if isinstance(each, Var))
        inputs, outputs = (
            [each for each in read if each not in made],
            [each for each in made if id(each) in needed],
        )
        steps[:0] = replace(
            Jaxpr([], inputs, outputs, group, debug_info=jaxpr.debug_info.with_unknown_names())
        )
        needed.update(map(id, inputs))
    return steps


def _as_kernel(stage: Jaxpr) -> Steps:
    if kernel_count(stage.eqns) < 2 or not is_plain(stage.eqns[0]):
        return [_with_bodies_regrouped(step) if step.primitive.name in NESTS else step for step in stage.eqns]
    # XLA aborts on a kernel that has no use left for an input, so an extra result reads the doubtful ones.
    if doubtful := doubtful_inputs(stage):
        reading = _step_of(_read_each, [each.aval for each in doubtful]).replace(invars=doubtful)
        stage = stage.replace(eqns=[*stage.eqns, reading], outvars=[*stage.outvars, *reading.outvars])
    return [_call(stage, is_kernel=True)]


def _as_list(group: Jaxpr) -> Steps:
    return [_call(group, is_kernel=False)] if len(group.eqns) > 1 else group.eqns


def _with_bodies_regrouped(step: JaxprEqn) -> JaxprEqn:
    bodies: dict[str, Any] = {
        name: _regrouped(body) for name, body in step.params.items() if isinstance(body, ClosedJaxpr)
    }
    return step.replace(params=step.params | bodies)


def _call(body: Any, is_kernel: bool) -> JaxprEqn:
    blank = _blank_call(is_kernel)
    params = blank.params | {"jaxpr": ClosedJaxpr(body, [])}
    return blank.replace(invars=body.invars, outvars=body.outvars, params=params)


@functools.cache
def _blank_call(is_kernel: bool) -> JaxprEqn:
    return _step_of(set_apart(lambda: 0, **({"xla_cpu_small_call": "true"} if is_kernel else {})), [])


def _step_of(function: Callable[..., Any], shapes: Sequence[Any]) -> JaxprEqn:
    return jax.make_jaxpr(function)(*shapes).eqns[0]


@jax.jit
def _read_each(*arrays: Array) -> Array:
    def first(array: Array) -> Array:
        array = jax.random.key_data(array) if jnp.issubdtype(array.dtype, jax.dtypes.prng_key) else array
        if array.size > 1:
            array = jax.lax.slice(array, (0,) * array.ndim, (1,) * array.ndim)
        return jax.lax.convert_element_type(jax.lax.reshape(array, ()), bool)

    return functools.reduce(jax.lax.bitwise_or, map(first, arrays))
