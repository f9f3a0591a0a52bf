"""A policy as an ONNX file, from raw observations to the environment's own actions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import onnx
import onnxruntime
from gymnasium import spaces
from jaxtyping import Array

from bowstring.core.actions import Controls
from bowstring.core.errors import BowstringError
from bowstring.core.files import replacing, writing_to
from bowstring.core.observations import MASK_KEY, Part
from bowstring.core.spaces import categories, is_bounded
from bowstring.core.task import Codec
from bowstring.reports.onnx_graph import Graph, Value
from bowstring.reports.onnx_rules import RULES
from bowstring.training.runtime import running_on
from bowstring.training.trained_policy import TrainedPolicy

OUTPUT = "action"
CHECKED_OBSERVATIONS = 256
CHECKED_NUMBERS = 4_000_000
# Runtimes round differently, which can tip a near tie between two actions.
LEAST_AGREEMENT = 0.99
# Of half the range of a real-valued action. bfloat16 keeps under three digits, and layers compound that.
TOLERANCE, HALF_FLOAT_TOLERANCE = 1e-3, 5e-2


class Port(NamedTuple):
    """An input or output of the file. A free size is given by its name."""

    shape: list[int | str]
    dtype: str


@dataclass(frozen=True)
class Export:
    path: Path
    inputs: dict[str, Port]
    outputs: dict[str, Port]
    checked: int
    """How many random observations onnxruntime and the policy were both given."""
    agreement: float
    """The share of the entries of their actions that matched."""

    def summary(self) -> dict[str, Any]:
        ports = {
            side: {name: port._asdict() for name, port in getattr(self, side).items()}
            for side in ("inputs", "outputs")
        }
        return {"onnx": self.path, **ports, "checked": self.checked, "agreement": self.agreement}


def write_onnx(policy: TrainedPolicy, path: Path) -> Export:
    """Nothing is written unless onnxruntime gives the policy's actions."""
    graph = Graph(RULES)
    inputs = _declare_inputs(graph, policy.codec)
    with running_on("cpu"):
        action = _action(graph, policy, inputs)
    model = graph.model({OUTPUT: action})
    onnx.checker.check_model(model)
    content = model.SerializeToString()
    checked, agreement = _compare(
        policy, content, inputs, HALF_FLOAT_TOLERANCE if graph.has_half_floats else TOLERANCE
    )
    if agreement < LEAST_AGREEMENT:
        raise BowstringError(
            f"The ONNX model matched only {agreement:.1%} of the policy's actions on {checked} observations, "
            "so it was not written. A policy must treat each observation of a batch by itself."
        )
    with writing_to(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_bytes(content)
    return Export(
        path, {each.name: _port(each) for each in inputs}, {OUTPUT: _port(action)}, checked, agreement
    )


def _action(graph: Graph, policy: TrainedPolicy, inputs: list[Value]) -> Value:
    codec = policy.codec
    # JAX computes in 32 bits; the file takes and gives whole numbers in 64, as Gymnasium does.
    narrowed = [
        Value(graph.cast(value.name, dtype), value.shape, dtype)
        for value, (_, dtype) in zip(inputs, codec.arrays, strict=True)
    ]
    (action,) = graph.trace(lambda *arrays: _act(policy, arrays), *narrowed)
    dtype = np.dtype(np.float32 if isinstance(codec.action.actions, Controls) else np.int64)
    return Value(graph.cast(action.name, dtype), action.shape, dtype)


def _declare_inputs(graph: Graph, codec: Codec) -> list[Value]:
    batch, entities = jax.export.symbolic_shape("batch, entities")
    frames = (codec.frame_stack,) if codec.frame_stack > 1 else ()

    def freed(shape: tuple[int, ...]) -> tuple[Any, ...]:
        return (entities, *shape[1:]) if codec.interface.entities else shape

    inputs = [
        graph.input(
            ".".join(map(str, ["observation", *part.path])),
            (batch, *frames, *freed(part.shape)),
            part.dtype if isinstance(part.space, spaces.Box) else np.int64,
        )
        for part in codec.observation.parts
    ]
    if codec.observation.mask_size:
        inputs.append(graph.input(MASK_KEY, (batch, *freed(codec.arrays[-1][0])), bool))
    return inputs


def _as_frames(codec: Codec, inputs: Any) -> list[Any]:
    """The file's inputs as a policy takes them: all with an axis of frames, even the mask."""
    stacked = len(codec.observation.parts) if codec.frame_stack > 1 else 0
    return [array if index < stacked else array[:, None] for index, array in enumerate(inputs)]


def _act(policy: TrainedPolicy, inputs: tuple[Array, ...]) -> Array:
    """The policy is traced on one observation and then vectorised, so its own code meets no free size."""
    codec, weights = policy.codec, jax.tree.map(jnp.asarray, policy.weights)

    def act_once(*frames: Array) -> Array:
        return codec.action.decode(weights.act(codec, [array[None] for array in frames]), 1)[0]

    def act_for_entity(*frames: Array) -> Array:
        return act_once(*(array[:, None] for array in frames))[0]

    act = jax.vmap(act_for_entity, in_axes=1) if codec.interface.entities else act_once
    return jax.vmap(act)(*_as_frames(codec, inputs))


def _compare(
    policy: TrainedPolicy, content: bytes, inputs: list[Value], tolerance: float
) -> tuple[int, float]:
    codec, random = policy.codec, np.random.default_rng(0)
    numbers = codec.frame_stack * sum(int(np.prod(shape)) for shape, _ in codec.arrays)
    count = int(np.clip(CHECKED_NUMBERS // numbers, 2, CHECKED_OBSERVATIONS))
    leading = (count, codec.frame_stack) if codec.frame_stack > 1 else (count,)
    samples = [_sample(part, leading, random) for part in codec.observation.parts]
    if codec.observation.mask_size:
        samples.append(random.random((count, *codec.arrays[-1][0])) < 0.7)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    feed = {value.name: sample.astype(value.dtype) for value, sample in zip(inputs, samples, strict=True)}
    (exported,) = session.run([OUTPUT], feed)
    expected = np.array(policy.act_on_frames(_as_frames(codec, samples)))
    errors = np.abs(exported - expected).reshape(count, -1)
    allowed = tolerance * codec.action.scale if isinstance(codec.action.actions, Controls) else 0
    return count, float((errors <= allowed).mean())


def _sample(part: Part, leading: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    shape = (*leading, *part.shape)
    if not isinstance(part.space, spaces.Box):
        sizes, first = categories(part.space)
        return (first + random.integers(sizes, size=shape)).astype(part.dtype)
    low, high = part.space.low.astype(float), part.space.high.astype(float)
    bounded = is_bounded(low, high)
    within = random.uniform(np.where(bounded, low, 0), np.where(bounded, high, 0), shape)
    values = np.where(bounded, within, random.normal(size=shape).clip(low, high))
    return (values if part.dtype.kind == "f" else values.round()).astype(part.dtype)


def _port(value: Value) -> Port:
    return Port([size if isinstance(size, int) else str(size) for size in value.shape], value.dtype.name)
