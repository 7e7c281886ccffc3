"""Prints pydantic.json: one model before and after each edit. Needs pydantic 2."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, create_model


def order(
    *, address: str = "Address", most: int = 10, note: Any = None, recipient: Any = str
) -> dict[str, Any]:
    place = create_model(address, city=(str, ...), zip=(str | None, None))
    card: Any = create_model("Card", kind=(Literal["card"], ...), billing=(place, ...))
    cash: Any = create_model("Cash", kind=(Literal["cash"], ...))
    extra: dict[str, Any] = {} if note is None else {"note": (note, None)}
    model: type[BaseModel] = create_model(
        "Order",
        recipient=(recipient, ...),
        count=(int, Field(ge=1, le=most)),
        speed=(Literal["slow", "fast"], "slow"),
        address=(place | None, None),
        payment=(Annotated[card | cash, Field(discriminator="kind")], ...),
        tags=(dict[str, float], {}),
        parts=(list["Order"], []),  # type: ignore[name-defined]  # noqa: F821
        **extra,
    )
    return model.model_json_schema()


schemas = {
    "base": order(),
    "optional_field": order(note=str | None),
    "wider_bound": order(most=100),
    "renamed_definition": order(address="Place"),
    "changed_type": order(recipient=list[str]),
}
lines = [f"  {json.dumps(name)}: {json.dumps(it)}" for name, it in schemas.items()]
print("{\n" + ",\n".join(lines) + "\n}")
