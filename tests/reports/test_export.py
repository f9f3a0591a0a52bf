"""Exported policies act as the originals do. The weights are random, since training would add nothing."""

import json
import sys
from itertools import pairwise

import equinox as eqx
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from random_policies import CHOICES, VECTOR, random_policy

import bowstring
from bowstring.agents.catalogue import AGENTS
from bowstring.api.watch import SHIPPED_POLICY
from bowstring.cli.main import main
from bowstring.reports.onnx_rules import RULES

CONTROLS = spaces.Box(np.float32([-2, 10]), np.float32([2, 30]))


def exported(policy, folder):
    result = bowstring.export(policy, folder / "policy.onnx")
    session = onnxruntime.InferenceSession(result.path)
    return result, lambda feed: session.run(["action"], feed)[0]


def samples(space, count=40):
    space.seed(0)
    return [space.sample() for _ in range(count)]


@pytest.mark.parametrize("name", AGENTS)
def test_every_agent(name, tmp_path):
    policy = random_policy(name, actions=CONTROLS if name in ("ddpg", "td3", "sac") else CHOICES)
    observations = np.array(samples(VECTOR, 256))
    actions = exported(policy, tmp_path)[1]({"observation": observations})
    assert len(np.unique(actions)) > 1
    np.testing.assert_allclose(actions, policy.act_on_frames([observations[:, None]]), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "observations", "actions", "settings"),
    [
        ("ppo", VECTOR, CONTROLS, {}),
        ("ppo", spaces.MultiBinary(5), spaces.MultiBinary([2, 2]), {}),
        ("q-learning", spaces.Discrete(9, start=3), CHOICES, {}),
        ("c51", VECTOR, spaces.MultiDiscrete([2, 5], start=[1, -2]), {"risk": 0.2}),
        ("dqn", VECTOR, CHOICES, {"precision": "bfloat16"}),
        ("dqn", VECTOR, CHOICES, {"encoder": lambda shape, key: eqx.nn.MLP(shape[0], 8, 8, 1, key=key)}),
        ("dqn", spaces.Box(0, 255, (3, 40, 36), np.uint8), spaces.MultiBinary(12), {}),
    ],
)
def test_spaces_and_settings(name, observations, actions, settings, tmp_path):
    policy, seen = random_policy(name, observations, actions, **settings), samples(observations)
    result, act = exported(policy, tmp_path)
    acted = act({"observation": np.array(seen, result.inputs["observation"].dtype)})
    np.testing.assert_allclose(acted, [policy.act(each) for each in seen], atol=1e-3)
    assert all(action.astype(actions.dtype) in actions for action in acted)


def test_nested_observations_with_a_mask_and_a_frame_stack(tmp_path):
    space = spaces.Dict(
        image=spaces.Box(0, 255, (8, 8, 3), np.uint8),
        pair=spaces.Tuple([spaces.Discrete(3), VECTOR]),
        action_mask=spaces.MultiBinary(4),
    )
    policy, seen = random_policy("rainbow", space, masked=True, frame_stack=2), samples(space)
    result, act = exported(policy, tmp_path)
    assert result.inputs == {
        "observation.image": (["batch", 2, 8, 8, 3], "uint8"),
        "observation.pair.0": (["batch", 2], "int64"),
        "observation.pair.1": (["batch", 2, 3], "float32"),
        "action_mask": (["batch", 4], "bool"),
    }
    policy.act(seen[0])
    for older, newer in pairwise(seen):
        feed = {
            "observation.image": np.array([[older["image"], newer["image"]]]),
            **{f"observation.pair.{i}": np.array([[older["pair"][i], newer["pair"][i]]]) for i in (0, 1)},
            "action_mask": newer["action_mask"][None] == 1,
        }
        assert act(feed) == [policy.act(newer)]


def test_a_policy_over_entities_takes_any_number_of_them(tmp_path):
    policy = random_policy("qr-dqn", spaces.Box(-5, 5, (4, 3)), spaces.MultiDiscrete([3] * 4), 4, masked=True)
    rows, mask = np.array(samples(VECTOR, 14)).reshape(2, 7, 3), np.arange(42).reshape(2, 7, 3) % 4 > 0
    acted = exported(policy, tmp_path)[1]({"observation": rows, "action_mask": mask})
    np.testing.assert_array_equal(acted, [policy.act(*pair) for pair in zip(rows, mask, strict=True)])


class Threshold(bowstring.Policy):
    """A policy of the user's own. With `pooled`, it wrongly lets one observation sway another."""

    pooled: bool = eqx.field(static=True)

    def act(self, observation):
        first = observation.values[:, :1]
        return (first > (first.mean() if self.pooled else 0)).astype(int).reshape(len(first), 1)


def test_a_policy_of_ones_own(tmp_path):
    template = random_policy("dqn")
    alone, pooled = (
        bowstring.TrainedPolicy(template.codec, template.weights._replace(policy=Threshold(each)))
        for each in (False, True)
    )
    observations = np.float32([[-4, 0, 0], [4, 0, 0]])
    assert exported(alone, tmp_path)[1]({"observation": observations}).tolist() == [-1, 0]
    with pytest.raises(bowstring.BowstringError, match="by itself"):
        exported(pooled, tmp_path)


def test_the_command(tmp_path, capsys):
    assert main(["export", str(SHIPPED_POLICY), "--onnx", str(tmp_path / "a.onnx"), "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert answer["inputs"] == {"observation": {"shape": ["batch", 2, 37], "dtype": "float32"}}
    assert answer["outputs"] == {"action": {"shape": ["batch"], "dtype": "int64"}}


def test_a_wrong_translation_leaves_the_old_file(tmp_path, monkeypatch):
    monkeypatch.setitem(RULES, "argmax", RULES["argmin"])
    (path := tmp_path / "policy.onnx").write_text("old")
    with pytest.raises(bowstring.BowstringError, match="not written"):
        bowstring.export(random_policy("dqn"), path)
    assert path.read_text() == "old"


def test_a_file_of_another_kind_is_never_replaced(tmp_path):
    (path := tmp_path / "policy.safetensors").write_text("weights")
    with pytest.raises(bowstring.UsageError, match="left alone"):
        bowstring.export(tmp_path, path)


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(bowstring.UsageError, match=r'pip install ".\[onnx\]"'):
        bowstring.export(tmp_path, tmp_path / "policy.onnx")
