"""A real Ray cluster of one node, on the loopback interface."""

import importlib.util
import os
import signal
import socket
import sys

import gymnasium as gym
import pytest

import bowstring
from bowstring import UsageError
from bowstring.studies.cluster import packed, unpack

needs_ray = pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="needs the ray extra")
LAKE = "FrozenLake-v1"


@pytest.fixture
def loopback(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system, keeps Ray to 127.0.0.1


@pytest.fixture
def address(loopback, monkeypatch):
    from ray.cluster_utils import Cluster

    # Even with usage statistics and the dashboard off, this process asks cloud metadata services where it is.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *arguments, **options: None)
    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "include_dashboard": False, "no_monitor": True}
    cluster = Cluster(initialize_head=True, head_node_args=node)
    yield cluster.address
    cluster.shutdown()


@needs_ray
def test_a_cluster_gives_the_local_results_although_a_worker_is_killed(address, tmp_path, capsys):
    assert address.startswith("127.0.0.1:")
    steps_left, killed = [150], tmp_path / "killed"

    def kill_once(reward):
        steps_left[0] -= 1
        if not steps_left[0] and not killed.exists():
            killed.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return reward

    envs = {LAKE: LAKE, "lethal": lambda: gym.wrappers.TransformReward(gym.make(LAKE), kill_once)}
    settings = {"steps": 1000, "seeds": 2, "score_episodes": 5}
    remote = bowstring.compare("q-learning", envs, cluster=address, out=tmp_path / "study", **settings)
    assert int(killed.read_text()) != os.getpid()
    assert "A worker died during q-learning on lethal" in capsys.readouterr().err
    local = bowstring.compare("q-learning", envs, processes=0, **settings)
    assert remote.results["status"].eq("finished").all()
    assert remote.results["score"].equals(local.results["score"])
    assert remote.curves["return"].equals(local.curves["return"])
    assert [bowstring.load(folder).steps for folder in remote.results["folder"]] == [1000] * 4


@needs_ray
def test_an_address_that_is_wrong_is_named(loopback):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        with pytest.raises(UsageError, match="No Ray cluster answers"):
            bowstring.compare("sarsa", LAKE, cluster=f"127.0.0.1:{unanswered.getsockname()[1]}")
    with pytest.raises(UsageError, match="Give HOST:PORT"):
        bowstring.compare("sarsa", LAKE, cluster="127.0.0.1")


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(UsageError, match=r"pip install .*\[ray\]"):
        bowstring.compare("sarsa", LAKE, cluster="auto")


def test_a_run_that_was_under_way_travels_whole(tmp_path):
    here, there = tmp_path / "here", tmp_path / "there"
    bowstring.train("q-learning", LAKE, steps=3000, snapshot_every=30, out=here, callback=lambda run: False)
    unpack(packed(here), there)
    assert len(list(there.glob("snapshots/*"))) == 1
    assert bowstring.resume(there).resumed_from_step == 30
