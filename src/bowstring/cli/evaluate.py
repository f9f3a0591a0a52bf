"""`bowstring evaluate`."""

from collections.abc import Sequence

from bowstring.api.runs import evaluate, policy_and_source
from bowstring.cli.flags import named_object, split_flags
from bowstring.cli.output import Result, parse
from bowstring.cli.summaries import describe_exact
from bowstring.studies.appraisal import exact_value


def command(
    run: str,
    /,
    episodes: int = 100,
    seed: int = 0,
    max_steps: int | None = None,
    env: str | None = None,
    env_kwargs: tuple[str, ...] = (),
    agent: str | None = None,
) -> Result:
    """Score a policy's greedy actions on the real Gymnasium environment.

    Args:
        run: A run folder, or a policy file from one.
        episodes: How many episodes to play.
        seed: The episodes' seeds follow from it.
        max_steps: Where to cut an episode off. By default the time limit, or 10,000 if there is none.
        env: Another environment, or the run's own one as module:Name-v0 or module:function.
        env_kwargs: Arguments for the environment, as name=value.
        agent: The run's own agent, as module:name.
    """
    kwargs = split_flags(["--env-kwargs", *env_kwargs])[1]["env_kwargs"] if env_kwargs else None
    policy, source = policy_and_source(run, named_object(env), named_object(agent), kwargs)
    result = evaluate(
        policy, source.given, episodes, seed=seed, max_steps=max_steps, env_kwargs=source.kwargs
    )
    exact = exact_value(policy, source)
    return Result(
        result.summary() | {"exact": exact}, "\n".join([str(result), *describe_exact(exact)]).rstrip()
    )


def main(arguments: Sequence[str]) -> Result:
    return parse(command, "evaluate", arguments)
