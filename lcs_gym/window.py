"""The window of `render_mode="human"`."""

import warnings
from typing import Any

import numpy as np
from gymnasium.error import DependencyNotInstalled
from numpy.typing import NDArray


def _import_pygame() -> Any:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # pygame warns of its own use of pkg_resources
            import pygame
    except ImportError as error:
        raise DependencyNotInstalled(
            'render_mode="human" needs pygame; run: pip install pygame (the window extra)'
        ) from error
    return pygame


class Window:
    """Opens on the first frame. A copy starts closed, so that tasks can be pickled."""

    def __init__(self) -> None:
        self._clock: Any = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Window, ()

    def show(self, frame: NDArray[np.uint8], fps: int) -> None:
        pygame = _import_pygame()
        picture = pygame.surfarray.make_surface(frame.swapaxes(0, 1))
        # pygame has one display, which another task may have resized or closed.
        pygame.display.init()
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != picture.get_size():
            screen = pygame.display.set_mode(picture.get_size())
            pygame.display.set_caption("lcs-gym")
        self._clock = self._clock or pygame.time.Clock()
        screen.blit(picture, (0, 0))
        pygame.event.pump()
        pygame.display.flip()
        self._clock.tick(fps)

    def close(self) -> None:
        if self._clock is not None:
            _import_pygame().display.quit()
            self._clock = None
