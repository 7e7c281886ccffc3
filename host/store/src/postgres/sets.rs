//! Turns many writes of one row each into a few statements over arrays. Starting a statement and
//! answering it costs the server more than writing a small row does.

use std::collections::HashSet;

use tokio_postgres::types::{ToSql, Type};

use crate::sql::{FOR_EACH_ROW, Owned, RowWrite};

/// A larger statement saves nothing more, and the server refuses one of a gigabyte.
const MOST_BYTES: usize = 1 << 20;

/// Writes that share their SQL, each to a row of its own.
pub(super) struct Set<'w> {
    pub sql: &'static str,
    /// Each with its place among all the writes.
    pub writes: Vec<(usize, &'w RowWrite)>,
}

/// Running the sets in order keeps the order of the writes to each row.
pub(super) fn gather<'w>(writes: &[&'w RowWrite]) -> Vec<Set<'w>> {
    let (mut sets, mut first_open) = (Vec::<Set<'_>>::new(), 0);
    let (mut ids, mut bytes) = (HashSet::new(), 0);
    for (place, write) in writes.iter().copied().enumerate() {
        if bytes > MOST_BYTES || ids.contains(&write.id) {
            (first_open, bytes) = (sets.len(), 0);
            ids.clear();
        }
        ids.insert(&write.id);
        bytes += write
            .others
            .iter()
            .filter_map(Owned::as_text)
            .map(str::len)
            .sum::<usize>();
        match sets[first_open..]
            .iter_mut()
            .find(|set| set.sql == write.sql)
        {
            Some(set) => set.writes.push((place, write)),
            None => sets.push(Set {
                sql: write.sql,
                writes: vec![(place, write)],
            }),
        }
    }
    sets
}

/// One parameter of every write in a set.
pub(super) enum Column<'w> {
    Integers(Vec<Option<i64>>),
    Texts(Vec<Option<&'w str>>),
}

impl Column<'_> {
    pub fn typed(&self) -> (&(dyn ToSql + Sync), Type) {
        match self {
            Self::Integers(values) => (values, Type::INT8_ARRAY),
            Self::Texts(values) => (values, Type::TEXT_ARRAY),
        }
    }
}

impl<'w> Set<'w> {
    /// The statement over [`Self::columns`], which gives the id of each row that it changed.
    pub fn statement(&self, columns: usize) -> String {
        let list = |mark: char| Vec::from_iter((1..=columns).map(|nth| format!("{mark}{nth}")));
        let rows = format!(
            "FROM unnest({}) AS given({})",
            list('$').join(", "),
            list('p').join(", ")
        );
        self.sql.replace('?', "p").replace(FOR_EACH_ROW, &rows) + " RETURNING id"
    }

    pub fn columns(&self) -> Vec<Column<'w>> {
        let writes = || self.writes.iter().map(|(_, write)| *write);
        let ids = Column::Texts(writes().map(|write| Some(&*write.id)).collect());
        let column = |(nth, first): (usize, &Owned)| {
            let values = writes().map(|write| write.others.get(nth));
            match first {
                Owned::Integer(_) => {
                    Column::Integers(values.map(|value| value?.as_integer()).collect())
                }
                Owned::Text(_) => Column::Texts(values.map(|value| value?.as_text()).collect()),
            }
        };
        let others = writes()
            .take(1)
            .flat_map(|first| first.others.iter().enumerate());
        std::iter::once(ids).chain(others.map(column)).collect()
    }
}
