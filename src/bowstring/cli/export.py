"""`bowstring export`."""

from collections.abc import Sequence

from bowstring.api.export import export
from bowstring.cli.flags import named_object
from bowstring.cli.output import Result, parse


def command(run: str, /, onnx: str, agent: str | None = None) -> Result:
    """Write a policy as ONNX, normalisation included, and check it in onnxruntime.

    Args:
        run: A run folder, or a policy file from one.
        onnx: The file to write.
        agent: The run's own agent, as module:name.
    """
    result = export(run, onnx, agent=named_object(agent))
    lines = [
        f"  {side:<8}{name}: {port.dtype} [{', '.join(map(str, port.shape))}]"
        for side, ports in (("input", result.inputs), ("output", result.outputs))
        for name, port in ports.items()
    ]
    check = f"onnxruntime gave the same action for {result.agreement:.1%} of {result.checked} test inputs."
    return Result(result.summary(), "\n".join([f"Wrote {result.path}", *lines, check]))


def main(arguments: Sequence[str]) -> Result:
    return parse(command, "export", arguments)
