"""A counter-based random generator that XLA compiles to one small kernel for each use.

JAX's own generators are ciphers of many rounds. On a CPU they split into dozens of kernels, which took about
half of a run's compilation. This one hashes a counter twice under a 64-bit key: ample for simulation, and
not for secrets. Keys made with it work with all of `jax.random` that does not insist on Threefry.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.random import define_prng_impl
from jaxtyping import Array, UInt32

from bowstring.core.calls import on_cpu, set_apart

GOLDEN_RATIO = np.uint32(0x9E3779B9)
# These keep a key's numbers, its children by `split` and its children by `fold_in` apart.
BITS, SPLIT, FOLD = np.uint32(0), np.uint32(0x3C6EF372), np.uint32(0xA54FF53A)

Key = UInt32[Array, "2"]


def _mix(word: Array) -> Array:
    """A bijection in which each input bit flips each output bit half the time (Wellons's hash prospector)."""
    word = (word ^ (word >> 16)) * np.uint32(0x21F0AAAD)
    word = (word ^ (word >> 15)) * np.uint32(0x735A2D97)
    return word ^ (word >> 15)


def _words(key: Key, use: np.uint32, shape: tuple[int, ...], first: Array | int = 0) -> Array:
    def hashed() -> Array:
        counter = first + jax.lax.iota(np.uint32, math.prod(shape)).reshape(shape)
        return _mix(_mix(counter * GOLDEN_RATIO + key[0]) ^ (key[1] + use))

    # Unless it is set apart, XLA repeats the hashing inside every kernel that reads the result.
    return set_apart(hashed)() if on_cpu() else jax.lax.optimization_barrier(hashed())


GENERATOR = define_prng_impl(
    key_shape=(2,),
    seed=lambda seed: jnp.array([0, seed], np.uint32),
    split=lambda key, shape: _words(key, SPLIT, (*shape, 2)),
    fold_in=lambda key, number: _words(key, FOLD, (2,), 2 * number),
    random_bits=lambda key, width, shape: _words(key, BITS, shape).astype(f"uint{width}"),
    name="bowstring",
    tag="bow",
)
