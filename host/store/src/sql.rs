//! The little that the queries need from a database.

use std::fmt::Display;
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;
use skillhost_contract::{Code, Error, KeyId, Name, Result};

pub(crate) fn unavailable(error: impl Display) -> Error {
    Code::StorageUnavailable.because(format!("the store is unavailable: {error}"))
}

/// Logs a fault that a retry would not fix, and returns it as `internal`.
pub(crate) fn report_internal(operation: &str, source: impl Display) -> Error {
    tracing::error!(%source, "cannot {operation}");
    Code::Internal.because(format!("cannot {operation}: {source}"))
}

/// Whether a statement's `error` ends the whole transaction, and not only that statement.
pub(crate) fn is_transaction_lost(error: &Error) -> bool {
    error.code == Code::StorageUnavailable
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Param<'a> {
    Integer(Option<i64>),
    Text(Option<&'a str>),
    Bytes(&'a [u8]),
}

pub(crate) trait ToParam {
    fn param(&self) -> Param<'_>;
}

macro_rules! to_param {
    ($($type:ty => |$value:ident| $param:expr;)*) => {$(
        impl ToParam for $type {
            fn param(&self) -> Param<'_> {
                let $value = self;
                $param
            }
        }
    )*};
}

to_param! {
    i64 => |value| Param::Integer(Some(*value));
    Option<i64> => |value| Param::Integer(*value);
    str => |value| Param::Text(Some(value));
    String => |value| Param::Text(Some(value));
    Name => |value| Param::Text(Some(value));
    KeyId => |value| Param::Text(Some(value));
    Option<String> => |value| Param::Text(value.as_deref());
    Vec<u8> => |value| Param::Bytes(value);
    bytes::Bytes => |value| Param::Bytes(value);
}

impl<T: ToParam + ?Sized> ToParam for &T {
    fn param(&self) -> Param<'_> {
        T::param(self)
    }
}

macro_rules! params {
    ($($value:expr),*) => {
        &[$($crate::sql::ToParam::param(&$value)),*]
    };
}
pub(crate) use params;

#[derive(Debug)]
pub(crate) enum Value {
    Null,
    Integer(i64),
    Text(String),
    Bytes(Vec<u8>),
}

/// Columns are taken from left to right.
pub(crate) struct Row(std::vec::IntoIter<Value>);

fn damaged(what: impl Display) -> Error {
    unavailable(format!("a record is damaged: {what}"))
}

impl Row {
    pub fn new(values: Vec<Value>) -> Self {
        Self(values.into_iter())
    }

    /// Reads a column that may be NULL.
    pub fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        if matches!(self.0.as_slice().first(), Some(Value::Null)) {
            self.0.next();
            return Ok(None);
        }
        read(self).map(Some)
    }

    pub fn integer<T: TryFrom<i64>>(&mut self) -> Result<T> {
        match self.0.next() {
            Some(Value::Integer(value)) => value
                .try_into()
                .map_err(|_| damaged("a number is out of range")),
            _ => Err(damaged("expected a number")),
        }
    }

    pub fn text(&mut self) -> Result<String> {
        match self.0.next() {
            Some(Value::Text(value)) => Ok(value),
            _ => Err(damaged("expected text")),
        }
    }

    pub fn bytes(&mut self) -> Result<Vec<u8>> {
        match self.0.next() {
            Some(Value::Bytes(value)) => Ok(value),
            _ => Err(damaged("expected bytes")),
        }
    }

    pub fn parsed<T: FromStr<Err: Display>>(&mut self) -> Result<T> {
        self.text()?.parse().map_err(damaged)
    }

    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        serde_json::from_str(&self.text()?).map_err(damaged)
    }
}

pub(crate) fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| report_internal("serialize a record", error))
}

/// Where a [`RowWrite`]'s SQL would have its `FROM`. To SQLite it is a comment.
pub(crate) const FOR_EACH_ROW: &str = "/* for each row */";

/// An `INSERT … SELECT` or an `UPDATE` of at most one row, whose `id` is `?1`. It has its own copy
/// of its parameters, so that it can wait in a queue.
pub(crate) struct RowWrite {
    pub sql: &'static str,
    pub id: String,
    pub others: Vec<Owned>,
}

pub(crate) enum Owned {
    Integer(Option<i64>),
    Text(Option<String>),
}

impl RowWrite {
    pub fn params(&self) -> impl Iterator<Item = Param<'_>> {
        let others = self.others.iter().map(|value| match value {
            Owned::Integer(value) => value.param(),
            Owned::Text(value) => value.param(),
        });
        std::iter::once(self.id.param()).chain(others)
    }
}

impl Owned {
    pub fn integer(value: impl Into<i64>) -> Self {
        Self::Integer(Some(value.into()))
    }

    pub fn text(value: impl Into<String>) -> Self {
        Self::Text(Some(value.into()))
    }

    pub fn as_integer(&self) -> Option<i64> {
        match self {
            Self::Integer(value) => *value,
            Self::Text(_) => None,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(value) => value.as_deref(),
            Self::Integer(_) => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
    /// A write transaction that may use the disk space in reserve.
    ReservedWrite,
}

/// Parameters are written `?1`, `?2` and so on.
pub(crate) trait Sql {
    /// Gives the number of rows changed.
    fn execute(&mut self, sql: &str, params: &[Param<'_>]) -> Result<u64>;

    fn query(&mut self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Row>>;

    /// Returns for each write whether it changed its row, or why the database rejected that row
    /// alone. Writes to one row are done in order.
    fn write_rows(&mut self, writes: &[&RowWrite]) -> Result<Vec<Result<bool>>> {
        let write_row =
            |write: &&RowWrite| match self.execute(write.sql, &Vec::from_iter(write.params())) {
                Err(error) if is_transaction_lost(&error) => Err(error),
                result => Ok(result.map(|row_count| row_count == 1)),
            };
        writes.iter().map(write_row).collect()
    }

    /// Runs statements that take no parameters.
    fn script(&mut self, sql: &str) -> Result<()>;

    /// Runs statements that define tables, written as SQLite takes them.
    fn define(&mut self, sql: &str) -> Result<()>;

    fn begin(&mut self, access: Access) -> Result<()>;

    fn commit(&mut self) -> Result<()>;

    /// Ends a write transaction that failed.
    fn rollback(&mut self) {
        self.script("ROLLBACK").ok();
    }

    /// Whether a write may fail for lack of disk space, unless it is an [`Access::ReservedWrite`].
    fn is_space_low(&self) -> bool {
        false
    }

    /// Until this transaction ends, no other host runs a write that has also asked for this.
    fn exclude_other_hosts(&mut self) -> Result<()>;

    /// Whether other hosts may use the same database.
    fn is_shared(&self) -> bool;

    /// Gives the space of deleted rows back to the file system.
    fn reclaim(&mut self) -> Result<()>;
}

impl dyn Sql + '_ {
    pub fn all<T>(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.query(sql, params)?.iter_mut().map(read).collect()
    }

    pub fn first<T>(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        read: impl FnOnce(&mut Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.query(sql, params)?.first_mut().map(read).transpose()
    }
}
