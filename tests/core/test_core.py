import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.spaces.utils import flatten
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bowstring import Schedule, UsageError
from bowstring.core.actions import ActionCodec, Choices
from bowstring.core.files import read_yaml, replacing
from bowstring.core.keys import Purpose, gymnasium_seed, key_for, key_table
from bowstring.core.moments import Moments
from bowstring.core.schedules import Clock
from bowstring.core.spaces import build_space, describe_space
from bowstring.core.task import Codec, Interface

sizes, starts = st.integers(1, 4), st.integers(-3, 3)
boxes = st.builds(
    lambda n, high: spaces.Box(-1, np.full(n, high, np.float32)), sizes, st.sampled_from([1, np.inf])
)
choices = st.one_of(
    st.builds(lambda n, start: spaces.Discrete(n, start=start), sizes, starts),
    st.builds(lambda a, b, start: spaces.MultiDiscrete([a, b], start=[start, 0]), sizes, sizes, starts),
)
nested = st.recursive(
    boxes | choices,
    lambda parts: (
        st.lists(parts, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from("abc"), parts, min_size=1).map(spaces.Dict)
    ),
    max_leaves=4,
)


def codec_of(space, frame_stack=1):
    described = {
        "observation_space": describe_space(space),
        "action_space": describe_space(spaces.Discrete(2)),
    }
    return Codec(Interface(**json.loads(json.dumps(described, allow_nan=False))), frame_stack)


def encode(codec, observation):
    frames = [np.stack([array] * codec.frame_stack)[None] for array in codec.checked(observation)]
    return codec.observation.join(frames)


@given(nested)
def test_any_space_survives_json_and_encodes_as_gymnasium_flattens_it(space):
    codec = codec_of(space)
    assert codec.observation_space == space
    space.seed(0)
    observation = space.sample()
    features = jax.jit(lambda: codec.observation.layout.features(encode(codec, observation))[0])()
    np.testing.assert_allclose(features, flatten(space, observation), rtol=1e-6)


def test_the_order_of_keys_does_not_matter():
    parts = [("b", spaces.Discrete(3)), ("a", spaces.Box(0, 9, (1,)))]
    for space in (spaces.Dict(parts), spaces.Dict(parts[::-1])):
        assert encode(codec_of(space), {"b": 2, "a": [7]}).values.tolist() == [[7, 2]]


@pytest.mark.parametrize(
    ("shape", "channels"), [((12, 10, 3), 3), ((3, 12, 10), 3), ((12, 10), 1), ((4, 12, 10, 3), 12)]
)
def test_images_stay_bytes_and_are_scaled_once(shape, channels):
    codec = codec_of(spaces.Box(0, 255, shape, np.uint8), frame_stack=2)
    observation = encode(codec, np.full(shape, 51, np.uint8))
    assert (observation.images[0].shape, observation.images[0].dtype) == ((1, 12, 10, 2 * channels), np.uint8)
    layout = codec.observation.layout
    assert layout.flat(observation).shape == (1, layout.n_flat)
    np.testing.assert_allclose(layout.pixels(observation)[0], 0.2, rtol=1e-6)


def test_an_observation_that_does_not_fit_is_named():
    with pytest.raises(UsageError, match=r"of shape \(3,\) does not fit"):
        codec_of(spaces.Box(0, 1, (4,))).checked([0, 0, 0])


def test_spaces_past_the_limits_are_refused():
    deep = spaces.Discrete(2)
    for _ in range(20):
        deep = spaces.Tuple([deep])
    for refused, cause in [
        (lambda: describe_space(deep), "nested deeper"),
        (lambda: describe_space(spaces.Text(5)), "Text"),
        (lambda: codec_of(spaces.Discrete(10**9)).observation, "limit"),
        (lambda: ActionCodec(spaces.Discrete(10**9), False), "MultiDiscrete"),
        (lambda: build_space({"type": "MultiBinary", "shape": [10**6, 10**6]}), "limit"),
    ]:
        with pytest.raises(UsageError, match=cause):
            refused()


@given(choices | st.builds(spaces.MultiBinary, sizes))
def test_the_first_and_last_choices_are_in_the_space(space):
    codec = ActionCodec(space, entities=False)
    first, last = codec.members(
        np.array([[0] * len(codec.actions.sizes), np.subtract(codec.actions.sizes, 1)]), 2
    )
    assert space.contains(first)
    assert space.contains(last)
    assert np.all(first == getattr(space, "start", 0))


def test_controls_span_each_dimensions_own_bounds():
    space = spaces.Box(np.float32([0, -10]), np.float32([1, 30]))
    actions = ActionCodec(space, entities=False).members(np.float32([[-1, 0], [7, 0.5]]), 2)
    np.testing.assert_array_equal(actions, [[0, 10], [1, 20]])


def test_masks_of_uneven_branches():
    allowed = Choices((2, 3)).allowed(jnp.array([0, 0, 1, 0, 1], bool))
    assert allowed.tolist() == [[True, True, False], [True, False, True]]


@given(st.lists(st.lists(st.integers(990, 1010), min_size=3, max_size=3), min_size=1, max_size=6))
def test_running_moments_match_numpy(batches):
    moments = Moments.around(jnp.float32(batches[0][0]))
    for batch in batches:
        moments = jax.jit(Moments.updated)(moments, np.float32(batch))
    assert (moments.mean, moments.variance) == pytest.approx((np.mean(batches), np.var(batches)), abs=5e-3)


@pytest.mark.parametrize(
    ("written", "expected"),
    [(0.5, [0.5] * 3), ("1:0", [1, 0.75, 0]), ([1, 0, 0.5], [1, 0.5, 0]), ("1:0:0", [0] * 3)],
)
def test_schedules(written, expected):
    schedule = Schedule.model_validate(written)
    assert [schedule(Clock(0, jnp.float32(progress), None)) for progress in (0, 0.25, 1)] == expected


def test_no_two_streams_are_shared():
    seeds = {
        gymnasium_seed(seed, purpose, env) for seed in range(10) for purpose in Purpose for env in range(10)
    }
    assert len(seeds) == 100 * len(Purpose)
    steps = jnp.arange(100_000)
    keys = [
        jax.random.key_data(jax.vmap(lambda step, s=seed, p=purpose: key_for(key_table(s), p, step))(steps))
        for seed in (0, 1)
        for purpose in (Purpose.ACT, Purpose.LEARN)
    ]
    assert len(np.unique(np.concatenate(keys).view(np.uint64))) == 400_000


@pytest.mark.parametrize("source", ["one key", "fold_in", "split"])
def test_the_generator_is_even_and_independent(source):
    key, count = key_for(key_table(7), Purpose.ACT), 2**19
    keys = (
        jax.vmap(jax.random.fold_in, (None, 0))(key, jnp.arange(count))
        if source == "fold_in"
        else jax.random.split(key, count)
    )
    words = np.asarray(
        jax.random.bits(key, (count,)) if source == "one key" else jax.vmap(jax.random.bits)(keys)
    )
    for shift in (0, 14, 28):
        nibbles = (words >> shift) & 15
        for lag in (1, 2, 64):
            triples = nibbles[: -2 * lag] * 256 + nibbles[lag:-lag] * 16 + nibbles[2 * lag :]
            assert 1e-5 < stats.chisquare(np.bincount(triples, minlength=4096)).pvalue < 1 - 1e-5


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_as_people_save_it(tmp_path, encoding):
    (tmp_path / "a.yaml").write_bytes("# réglages\r\n\r\nlr: 1e-3\r\nsteps: 10_000\r\n".encode(encoding))
    assert read_yaml(tmp_path / "a.yaml") == {"lr": 0.001, "steps": 10_000}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: !!python/object/apply:print [1]", "not valid YAML"),
        ("a: 1\na: 2", "duplicate"),
        ("- 1", "name: value"),
        ("a: " + "[" * 50 + "]" * 50, "levels"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "values"),
        ("a: " + "x" * 2_000_000, "bytes"),
    ],
    ids=range(6),
)
def test_bad_yaml_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(UsageError, match=cause):
        read_yaml(tmp_path / "a.yaml")


def test_a_failed_write_leaves_the_last_copy(tmp_path):
    (tmp_path / "a").write_text("whole")
    with pytest.raises(ZeroDivisionError), replacing(tmp_path / "a") as scratch:
        scratch.write_text(f"half{scratch.write_text('half') / 0}")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "whole")]
