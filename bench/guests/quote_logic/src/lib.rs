//! The work that both sides of a comparison do: price an order.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where the rates server keeps its [`Rate`].
pub const RATE_PATH: &str = "/rate";

#[derive(Deserialize, JsonSchema)]
pub struct Order {
    #[schemars(length(min = 1, max = 50))]
    item: String,
    #[schemars(range(min = 1))]
    quantity: u32,
    #[schemars(range(min = 0))]
    unit_price: f64,
}

#[derive(Deserialize, JsonSchema)]
pub struct ForeignOrder {
    pub order: Order,
    /// The rates server, as `host:port`.
    pub rates_server: String,
}

#[derive(Deserialize)]
pub struct Rate {
    pub rate: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct Quote {
    item: String,
    total: f64,
    discounted: bool,
}

pub fn quote(order: Order, exchange_rate: f64) -> Quote {
    let discounted = order.quantity >= 10;
    let share = if discounted { 0.9 } else { 1.0 };
    let total = order.unit_price * f64::from(order.quantity) * share * exchange_rate;
    Quote {
        item: order.item,
        total: (total * 100.0).round() / 100.0,
        discounted,
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Batch {
    #[schemars(length(min = 1, max = 10_000_000))]
    note: String,
    orders: Vec<Order>,
}

#[derive(Serialize, JsonSchema)]
pub struct Quotes {
    #[schemars(length(min = 1, max = 10_000_000))]
    note: String,
    quotes: Vec<Quote>,
}

pub fn quote_all(Batch { note, orders }: Batch) -> Quotes {
    let quotes = orders.into_iter().map(|order| quote(order, 1.0)).collect();
    Quotes { note, quotes }
}
