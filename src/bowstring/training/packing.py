"""A pytree as a few flat arrays. Each array costs time as it enters or leaves a compiled call or loop."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

# Larger arrays stay apart, so that they are updated in place and never copied.
LARGEST_PACKED = 2000


class Packing:
    def __init__(self, example: PyTree, largest: int = LARGEST_PACKED) -> None:
        leaves, self.structure = jax.tree.flatten(example)
        self.shapes = tuple((leaf.shape, leaf.dtype) for leaf in leaves)
        groups: dict[Any, list[int]] = {}
        for index, leaf in enumerate(leaves):
            groups.setdefault(str(leaf.dtype) if leaf.size <= largest else index, []).append(index)
        self.groups = list(groups.values())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Packing) and (self.structure, self.shapes) == (other.structure, other.shapes)

    def __hash__(self) -> int:
        return hash(self.shapes)

    def pack(self, tree: PyTree, xp: Any = jnp) -> tuple[Any, ...]:
        leaves = jax.tree.leaves(tree)
        return tuple(
            xp.concatenate([xp.asarray(leaves[index], self.shapes[index][1]).ravel() for index in group])
            if len(group) > 1
            else leaves[group[0]]
            for group in self.groups
        )

    def unpack(self, buffers: tuple[Any, ...], xp: Any = jnp) -> PyTree:
        leaves: list[Any] = [None] * len(self.shapes)
        for group, buffer in zip(self.groups, buffers, strict=True):
            if len(group) == 1:
                leaves[group[0]] = buffer
                continue
            buffer, start = buffer if xp is jnp else np.array(buffer), 0
            for index in group:
                shape = self.shapes[index][0]
                leaves[index] = buffer[start : start + math.prod(shape)].reshape(shape)
                start += math.prod(shape)
        return jax.tree.unflatten(self.structure, leaves)
