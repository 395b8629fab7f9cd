"""How a long call tells its caller where it is."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[float, str], None]  # the share done, and the step that starts


def silent(done: float, step: str) -> None:
    pass
