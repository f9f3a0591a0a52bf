"""Pictures in a window, as they are made."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType

from PIL import Image

from bowstring.core.errors import UsageError, import_extra

DRIVER = "SDL_VIDEODRIVER"
# What SDL falls back on when it finds no screen.
UNSEEN_DRIVERS = ("dummy", "offscreen")


class Window:
    """Making one fails at once if there is nowhere to show it."""

    def __init__(self) -> None:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        self._pygame = import_extra("pygame", "watch")
        if not _has_display(self._pygame):
            raise UsageError("There is no display for a window. Write a GIF instead, with --gif FILE.")

    def show(self, pictures: Iterable[Image.Image], fps: float) -> bool:
        """Whether the viewer stayed to the end. Escape, Q and the close button leave."""
        pygame, screen = self._pygame, None
        pygame.display.init()
        pygame.display.set_caption("Bowstring")
        clock = pygame.time.Clock()
        try:
            for picture in pictures:
                screen = screen or pygame.display.set_mode(picture.size)
                screen.blit(pygame.image.frombytes(picture.tobytes(), picture.size, "RGB"), (0, 0))
                pygame.display.flip()
                clock.tick(fps)
                for event in pygame.event.get():
                    is_key = event.type == pygame.KEYDOWN and event.key in (pygame.K_ESCAPE, pygame.K_q)
                    if is_key or event.type == pygame.QUIT:
                        return False
            return True
        finally:
            pygame.display.quit()


@contextmanager
def sdl_kept_quiet() -> Iterator[None]:
    """Gymnasium starts SDL even to draw in memory, and it prints errors when it finds no screen."""
    with ExitStack() as stack:
        if _is_headless():
            os.environ[DRIVER] = "dummy"
            stack.callback(os.environ.pop, DRIVER, None)
        yield


def _is_headless() -> bool:
    return sys.platform == "linux" and not any(map(os.environ.get, (DRIVER, "DISPLAY", "WAYLAND_DISPLAY")))


def _has_display(pygame: ModuleType) -> bool:
    if _is_headless():
        return False
    try:
        pygame.display.init()
    except pygame.error:
        return False
    driver = pygame.display.get_driver()
    pygame.display.quit()  # while it is open, SDL keeps SIGTERM to itself
    return driver not in UNSEEN_DRIVERS or driver == os.environ.get(DRIVER)
