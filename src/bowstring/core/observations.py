"""From any supported observation space to the one form that agents see."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from gymnasium import Space, spaces
from jaxtyping import Array, Bool, Float

from bowstring.core.errors import UsageError
from bowstring.core.spaces import categories

MASK_KEY = "action_mask"
MAX_FEATURES = 1_000_000
MIN_IMAGE_SIDE = 8
THUMBNAIL_SIDE = 16


class Observation(NamedTuple):
    values: Float[Array, "*batch columns"]
    """Real numbers, and categories as their index. Stacked frames lie side by side, oldest first."""
    images: tuple[Array, ...] = ()
    """Each `[*batch, height, width, channels]`, in the type that the environment gave."""
    mask: Bool[Array, "*batch choices"] | None = None


class Image(NamedTuple):
    shape: tuple[int, int, int]
    dtype: str
    brightest: float | None
    """None if the bounds are too wide to say; the normaliser then finds the scale."""


@dataclass(frozen=True)
class Layout:
    """What the columns and images of an `Observation` hold."""

    categories: tuple[int, ...]
    """How many values each column can take, or 0 for a real number."""
    low: tuple[float, ...]
    high: tuple[float, ...]
    images: tuple[Image, ...] = ()
    mask_size: int = 0

    def blank(self) -> Observation:
        return Observation(
            jnp.zeros(len(self.categories)),
            tuple(jnp.zeros(image.shape, image.dtype) for image in self.images),
            jnp.zeros(self.mask_size, bool) if self.mask_size else None,
        )

    @property
    def bytes(self) -> int:
        pixels = sum(math.prod(image.shape) * np.dtype(image.dtype).itemsize for image in self.images)
        return 4 * (len(self.categories) + self.mask_size) + pixels

    @property
    def n_features(self) -> int:
        return sum(max(size, 1) for size in self.categories)

    @property
    def n_flat(self) -> int:
        pixels = (
            len(range(0, h, _stride(h))) * len(range(0, w, _stride(w))) * c for (h, w, c), *_ in self.images
        )
        return self.n_features + sum(pixels)

    def features(self, observation: Observation) -> Float[Array, "*batch features"]:
        """The columns, with each category spread out one-hot."""
        if not any(self.categories):
            return observation.values
        widths = np.maximum(self.categories, 1)
        column = np.repeat(np.arange(len(widths)), widths)
        index = np.arange(len(column)) - (np.cumsum(widths) - widths)[column]
        spread = observation.values if len(widths) == 1 else observation.values[..., column]
        return jnp.where(np.array(self.categories)[column] > 0, spread == index, spread)

    def pixels(self, observation: Observation) -> list[Array]:
        """The images as floats of at most 1. They are scaled here and nowhere else."""
        pairs = zip(observation.images, self.images, strict=True)
        return [pixels.astype(jnp.float32) / (image.brightest or 1) for pixels, image in pairs]

    def flat(self, observation: Observation) -> Float[Array, "*batch flat"]:
        """The features and a thumbnail of each image as one vector, to hash or to predict."""
        thumbnails = [_thumbnail(image) for image in self.pixels(observation)]
        return jnp.concatenate([self.features(observation), *thumbnails], axis=-1)


class Part(NamedTuple):
    """One array of a possibly nested observation."""

    path: tuple[Any, ...]
    space: Space
    shape: tuple[int, ...]
    dtype: np.dtype
    is_image: bool


class ObservationCodec:
    """Splits an environment's observation into arrays, and joins batches of those into an `Observation`.

    With `entities`, the first axis of the observation lists like things, and each becomes a row of its own.
    """

    def __init__(self, space: Space, frame_stack: int, entities: bool, mask_size: int) -> None:
        self.frame_stack, self.entities, self.mask_size = frame_stack, entities, mask_size
        self.parts = [_part(path, leaf, entities) for path, leaf in _leaves(space) if path != (MASK_KEY,)]
        self.is_one_array = [part.path for part in self.parts] == [()]
        columns = [_columns(part, entities) for part in self.parts if not part.is_image]
        table = np.tile(np.concatenate([np.zeros((3, 0)), *columns], axis=1), frame_stack)
        sizes, low, high = table.tolist()
        images = tuple(self._image(part) for part in self.parts if part.is_image)
        self.layout = Layout(tuple(map(int, sizes)), tuple(low), tuple(high), images, mask_size)
        if self.layout.n_features > MAX_FEATURES:
            raise UsageError(
                f"The observation has {self.layout.n_features:,} features; the limit is {MAX_FEATURES:,}. "
                "Describe the state by its parts, with MultiDiscrete or Box."
            )

    def split(self, observation: Any) -> list[Any]:
        return [reduce(getitem, part.path, observation) for part in self.parts]

    def join(self, frames: Sequence[Array]) -> Observation:
        """Each array is `[envs, frames, ...]`, in the order of `parts` and then the mask, if there is one."""
        if self.entities:
            frames = [_entity_rows(array) for array in frames]
        rows = len(frames[0])
        columns, images = [], []
        for part, array in zip(self.parts, frames, strict=False):
            if part.is_image:
                images.append(_channels_last(array))
                continue
            if not isinstance(part.space, spaces.Box):
                array = array - categories(part.space)[1].astype(np.int32)
            columns.append(array.astype(jnp.float32).reshape(rows, self.frame_stack, -1))
        values = jnp.concatenate(columns, axis=-1).reshape(rows, -1) if columns else jnp.zeros((rows, 0))
        mask = frames[-1][:, -1].reshape(rows, self.mask_size) != 0 if self.mask_size else None
        return Observation(values, tuple(images), mask)

    def _image(self, part: Part) -> Image:
        assert isinstance(part.space, spaces.Box)
        height, width = (part.shape[axis] for axis in _spatial_axes(part.shape))
        channels = self.frame_stack * math.prod(part.shape) // (height * width)
        brightest = max(abs(float(part.space.low.min())), abs(float(part.space.high.max())))
        return Image((height, width, channels), part.dtype.name, brightest if brightest <= 255 else None)


def _leaves(space: Space, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key in sorted(space.keys(), key=str) if isinstance(space, spaces.Dict) else range(len(space)):
            yield from _leaves(space.spaces[key], (*path, key))  # type: ignore[index]
    else:
        yield path, space


def _part(path: tuple[Any, ...], space: Space, entities: bool) -> Part:
    shape = space.shape or ()
    if not isinstance(space, spaces.Box):
        return Part(path, space, shape, np.dtype(np.int32), False)
    is_bytes = space.dtype in (np.uint8, np.bool_)
    is_image = (
        not entities
        and len(shape) in ((2, 3, 4) if is_bytes else (3, 4))
        and min(shape[axis] for axis in _spatial_axes(shape)) >= MIN_IMAGE_SIDE
    )
    return Part(path, space, shape, np.dtype(np.uint8 if is_image and is_bytes else np.float32), is_image)


def _columns(part: Part, entities: bool) -> np.ndarray:
    """The number of categories, the lower bound and the upper bound of each column, as three rows."""
    if isinstance(part.space, spaces.Box):
        low, high = part.space.low, part.space.high
        low, high = (low.min(axis=0), high.max(axis=0)) if entities else (low.ravel(), high.ravel())
        return np.stack([np.zeros(len(low)), low, high])
    sizes = categories(part.space)[0].ravel()
    return np.stack([sizes, np.zeros(len(sizes)), sizes - 1])


def _entity_rows(array: Array) -> Array:
    envs, frames, entities, features = array.shape
    return array.swapaxes(1, 2).reshape(envs * entities, frames, features)


def _spatial_axes(shape: Sequence[int]) -> tuple[int, int]:
    """The neighbouring axes that span the most pixels; the others hold colours or frames."""
    first = max(range(len(shape) - 1), key=lambda axis: shape[axis] * shape[axis + 1])
    return first, first + 1


def _channels_last(frames: Array) -> Array:
    image = jnp.moveaxis(frames, [axis + 2 for axis in _spatial_axes(frames.shape[2:])], (1, 2))
    return image.reshape(*image.shape[:3], -1)


def _stride(side: int) -> int:
    return -(-side // THUMBNAIL_SIDE)


def _thumbnail(image: Array) -> Array:
    *batch, height, width, channels = image.shape
    down, across = _stride(height), _stride(width)
    padded = jnp.pad(image, [*[(0, 0)] * len(batch), (0, -height % down), (0, -width % across), (0, 0)])
    blocks = padded.reshape(*batch, -(-height // down), down, -(-width // across), across, channels)
    return blocks.mean(axis=(-4, -2)).reshape(*batch, -1)
