"""`quote_all` of guests/quote_logic, in Python."""

from typing import Annotated, TypedDict

Note = Annotated[str, {"minLength": 1, "maxLength": 10_000_000}]


class Order(TypedDict):
    item: Annotated[str, {"minLength": 1, "maxLength": 50}]
    quantity: Annotated[int, {"minimum": 1}]
    unit_price: Annotated[float, {"minimum": 0}]


class Quote(TypedDict):
    item: str
    total: float
    discounted: bool


class Quotes(TypedDict):
    note: Note
    quotes: list[Quote]


def quote(order: Order) -> Quote:
    discounted = order["quantity"] >= 10
    total = order["unit_price"] * order["quantity"] * (0.9 if discounted else 1.0)
    return {"item": order["item"], "total": int(total * 100 + 0.5) / 100, "discounted": discounted}


def quote_all(note: Note, orders: list[Order]) -> Quotes:
    return {"note": note, "quotes": [quote(order) for order in orders]}
