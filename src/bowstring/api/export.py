"""Writing a policy for other runtimes."""

from pathlib import Path
from typing import TYPE_CHECKING

from bowstring.api.runs import OwnAgent, open_policy
from bowstring.core.errors import import_extra
from bowstring.reports.destinations import output_file
from bowstring.training.run import Run
from bowstring.training.trained_policy import TrainedPolicy

if TYPE_CHECKING:
    from bowstring.reports.onnx_policy import Export


def export(policy: TrainedPolicy | Run | str | Path, onnx: str | Path, *, agent: OwnAgent = None) -> "Export":
    """Write a policy's greedy action as an ONNX file, once onnxruntime has been seen to reproduce it.

    Args:
        policy: A policy, a run, a run folder or a policy file.
        onnx: The file to write.
        agent: The run's own agent, if it has one.
    """
    path = output_file(onnx, ".onnx")
    for module in ("onnx", "onnxruntime"):
        import_extra(module, "onnx")
    from bowstring.reports.onnx_policy import write_onnx

    if isinstance(policy, str | Path):
        policy = open_policy(policy, agent)[0]
    return write_onnx(policy.policy if isinstance(policy, Run) else policy, path)
