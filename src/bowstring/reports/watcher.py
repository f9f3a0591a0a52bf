"""The callback that shows a policy while it learns."""

from bowstring.core.errors import UsageError
from bowstring.reports.film import GIF_PANEL, WINDOW_PANEL, Film, cameras, write_gif
from bowstring.reports.window import Window
from bowstring.training.session import Session
from bowstring.training.sources import Source

GIF_FOLDER = "watch"


class Watcher:
    """Plays a greedy episode at the first row of the log after each `every` steps, always from one start.

    It plays in a window where there is a display. Elsewhere, or once that is closed, it writes GIFs.
    """

    def __init__(self, source: Source, every: int, has_folder: bool) -> None:
        """Whatever would stop the show is found here, before any training."""
        self._source, self._every, self._shown = source.spare(), every, 0
        self._window: Window | None = None
        try:
            self._window = Window()
        except UsageError as error:
            if not has_folder:
                raise UsageError(
                    "watch_every needs a display and the watch extra, or else a folder for GIFs: set out."
                ) from error
        with cameras(self._source):
            pass

    def __call__(self, session: Session) -> None:
        due, steps = session.steps // self._every, session.steps
        if due <= self._shown or not (self._window or session.folder):
            return
        self._shown = due
        with cameras(self._source) as (env,):
            players = {f"{session.spec.agent} after {steps:,} steps": env}
            side = WINDOW_PANEL if self._window else GIF_PANEL
            film = Film(session.policy, players, 1, session.options.seed, None, side)
            if self._window:
                self._window = self._window if self._window.show(film, film.fps) else None
            elif session.folder:
                write_gif(film, film.fps, session.folder.path / GIF_FOLDER / f"step-{steps:010d}.gif")
