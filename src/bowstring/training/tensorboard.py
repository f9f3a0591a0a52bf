"""The log, for TensorBoard."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from bowstring.core.errors import import_extra
from bowstring.training.session import Callback, Session


@contextmanager
def tensorboard_callback(folder: Path, first_step: int) -> Iterator[Callback]:
    """TensorBoard drops whatever a killed process wrote beyond `first_step`."""
    module = import_extra("tensorboardX", "tensorboard")
    with closing(
        module.SummaryWriter(str(folder / "tensorboard"), purge_step=first_step + 1, flush_secs=5)
    ) as writer:

        def write(session: Session) -> None:
            for name, value in session.metrics.items():
                if name != "step" and not math.isnan(value):
                    writer.add_scalar(name, value, session.steps)

        yield write
