import json
import subprocess
import sys

import pytest

from bowstring.cli.flags import split_flags
from bowstring.cli.main import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(line):
        status = main([*line.split(), "--json"])
        output = capsys.readouterr()
        return status, json.loads(output.out), output.err

    return call


def test_flags_become_settings():
    words = "dqn X --n-step=3 --double --no-noisy --hidden 8 8 --lr 1e-3:0 --v-min -5 --out 007 --risk none"
    words += " --bonus.beta 0.1 --bonus count --env-kwargs size=4 name=a --dueling false"
    assert split_flags(words.split()) == (
        ["dqn", "X"],
        {
            "n_step": 3,
            "double": True,
            "noisy": False,
            "hidden": [8, 8],
            "lr": "1e-3:0",
            "v_min": -5,
            "out": "007",
        }
        | {
            "risk": None,
            "bonus": {"name": "count", "beta": 0.1},
            "env_kwargs": {"size": 4, "name": "a"},
            "dueling": False,
        },
    )


def test_train_resume_and_evaluate(run):
    status, trained, progress = run("train q-learning FrozenLake-v1 --steps 1e3 --no-preset")
    assert (status, trained["steps"], trained["out"]) == (0, 1000, "runs/q-learning-FrozenLake-v1-1")
    assert "step" in progress
    assert run("train q-learning FrozenLake-v1 --steps 10 --no-preset")[1]["out"].endswith("-2")
    resumed = run(f"resume {trained['out']} --steps 2e5")[1]
    assert (resumed["resumed_from_step"], resumed["steps"]) == (1000, 200_000)
    scored = run(f"evaluate {trained['out']} --episodes 200")[1]
    assert scored["exact"]["optimum"]["value"] == pytest.approx(0.74419, abs=1e-5)
    assert scored["mean"] == pytest.approx(scored["exact"]["value"], abs=0.1)


def test_a_users_module_is_imported_only_when_named(run, tmp_path):
    (tmp_path / "my_lake.py").write_text(
        "import gymnasium\nprint('noise')\ndef make():\n    return gymnasium.make('FrozenLake-v1')\n"
    )
    assert run("train q-learning my_lake:make --steps 50 --out mine")[0] == 0
    assert "--env" in run("evaluate mine")[1]["error"]
    assert run("evaluate mine --env my_lake:make --episodes 2")[1]["episodes"] == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trian", "Did you mean train"),
        ("train dqn", "Name an agent and an environment"),
        ("train dqn CartPole-v1 --n-stpe 3", "Did you mean n_step"),
        ("train dqn CartPole-v1 --steps many", "whole number"),
        ("train dqn CartPole-v1 --config absent.yaml", "Cannot read absent.yaml"),
        ("resume nowhere", "does not exist"),
        ("evaluate nowhere --episodes some", "--help"),
        ("explain rainbo", "Did you mean rainbow"),
    ],
)
def test_mistakes_exit_with_2_and_a_message(run, line, message):
    status, result, error = run(line)
    assert status == 2
    assert message in result["error"]
    assert "Traceback" not in error


def test_help_lists_an_agents_settings(run):
    assert "--n-step [3]" in run("train rainbow --help")[1]["help"]


def test_quick_commands_do_not_import_jax():
    script = (
        "import sys; from bowstring.cli.main import main\n"
        "for words in (['--help'], ['list'], ['explain', 'sac']): assert main(words) == 0\n"
        "assert 'jax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
