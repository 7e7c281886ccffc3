from dataclasses import dataclass
from typing import Annotated

from skillhost_sdk import skill


@dataclass
class Greeting:
    message: str


@skill
def greet(name: Annotated[str, {"minLength": 1}]) -> Greeting:
    """Greets someone by name.

    Args:
        name: Who to greet.
    """
    return Greeting(f"Hello, {name}!")
