"""The API's documents, as Python types."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, TypedDict

from .errors import Cancelled, StillRunning, from_code

Status = Literal["pending", "running", "succeeded", "failed", "escalated", "degraded", "cancelled"]


class TaskOptions(TypedDict, total=False):
    """A task's optional fields, named as in the HTTP API."""

    version: str
    variant: str
    constraints: Mapping[str, Any]
    timeout_ms: int
    priority: Literal["high", "normal", "low"]
    strategy: Literal["least_loaded", "round_robin", "random"]
    max_retries: int
    idempotent: bool
    callback_url: str
    callback_secret: str


@dataclass(frozen=True)
class Capability:
    """A task type that a node provides, where its name alone does not say enough."""

    task_type: str
    version: str | None = None
    constraints: Mapping[str, Any] | None = field(default=None, hash=False)
    #: Running this task type's handler twice for one task does no harm.
    idempotent: bool = False


@dataclass(frozen=True)
class _Document:
    @classmethod
    def read(cls, document: Mapping[str, Any]) -> Self:
        """Leaves out what a newer host has added."""
        return cls(**{f.name: document[f.name] for f in fields(cls) if f.name in document})


@dataclass(frozen=True)
class Assignment(_Document):
    """A task, as its provider is given it."""

    task_id: str
    task_type: str
    payload: Any
    timeout_ms: int
    version: str | None = None
    fallback: bool = False


@dataclass(frozen=True)
class Route(_Document):
    """Who gave a result: `route_to` is `local`, or a node's id."""

    route_to: str
    fallback: bool
    canned: bool
    skill: str | None = None
    version: str | None = None
    variant: str | None = None


@dataclass(frozen=True)
class Task:
    """A task as the host last showed it. `document` has every field."""

    document: Mapping[str, Any]

    @property
    def task_id(self) -> str:
        return str(self.document["task_id"])

    @property
    def status(self) -> Status:
        status: Status = self.document["status"]
        return status

    @property
    def has_ended(self) -> bool:
        return self.status not in ("pending", "running", "escalated")

    @property
    def route(self) -> Route | None:
        route = self.document.get("route")
        return Route.read(route) if route else None

    def result(self) -> Any:
        """The result of a task that succeeded. Any other status, `degraded` among them, raises."""
        if self.status == "succeeded":
            return self.document["result"]
        if not self.has_ended:
            raise StillRunning(f"the task {self.task_id} is still {self.status}", self.document)
        if self.status == "cancelled":
            raise Cancelled(f"the task {self.task_id} was cancelled", self.document)
        error = self.document["error"]
        raise from_code(error["code"], error["message"], self.document)
