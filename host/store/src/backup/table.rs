//! Reads and copies any table of the store, a page at a time.

use sha2::{Digest, Sha256};
use skillhost_contract::Result;

use crate::sql::{Param, Row, Sql, params, unavailable};

const PAGE_ROWS: usize = 1000;

/// A page has at least one row, however large that is.
const PAGE_BYTES: usize = 4 << 20;

pub(super) struct Table {
    pub name: String,
    pub columns: Vec<Column>,
}

pub(super) struct Column {
    pub name: String,
    pub kind: Kind,
    /// Its place in the primary key, from 1; 0 if it has none.
    key: usize,
}

#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "UPPERCASE")]
pub(super) enum Kind {
    Bigint,
    /// A number that the database hands out.
    Integer,
    Text,
    Bytea,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Cell {
    Number(Option<i64>),
    Text(Option<String>),
    Bytes(Vec<u8>),
}

impl Cell {
    fn read(row: &mut Row, kind: Kind) -> Result<Self> {
        Ok(match kind {
            Kind::Bigint | Kind::Integer => Self::Number(row.optional(Row::integer)?),
            Kind::Text => Self::Text(row.optional(Row::text)?),
            Kind::Bytea => Self::Bytes(row.bytes()?),
        })
    }

    fn param(&self) -> Param<'_> {
        match self {
            Self::Number(number) => Param::Integer(*number),
            Self::Text(text) => Param::Text(text.as_deref()),
            Self::Bytes(bytes) => Param::Bytes(bytes),
        }
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn names<'a>(columns: impl Iterator<Item = &'a Column>) -> String {
    Vec::from_iter(columns.map(|column| quoted(&column.name))).join(", ")
}

fn placeholders(count: usize) -> String {
    Vec::from_iter((1..=count).map(|number| format!("?{number}"))).join(", ")
}

impl Table {
    /// Taken from an SQLite database's own schema, so that a new table cannot be left out.
    pub fn all(sqlite: &mut dyn Sql) -> Result<Vec<Self>> {
        let tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'migrations' AND name NOT GLOB 'sqlite_*' ORDER BY name";
        // Which host runs a task means nothing in another store, where it starts with none.
        let columns = "SELECT name, type, pk FROM pragma_table_info(?1) WHERE (?1, name) <> ('tasks', 'owner') ORDER BY cid";
        let column = |row: &mut Row| {
            Ok(Column {
                name: row.text()?,
                kind: row.parsed()?,
                key: row.integer()?,
            })
        };
        let names = sqlite.all(tables, &[], Row::text)?.into_iter();
        names
            .map(|name| {
                Ok(Self {
                    columns: sqlite.all(columns, params![name], column)?,
                    name,
                })
            })
            .collect()
    }

    pub fn is_empty(&self, sql: &mut dyn Sql) -> Result<bool> {
        Ok(sql
            .query(
                &format!("SELECT 1 FROM {} LIMIT 1", quoted(&self.name)),
                &[],
            )?
            .is_empty())
    }

    /// Gives every row, in the order of the primary key.
    pub fn scan(
        &self,
        sql: &mut dyn Sql,
        mut take: impl FnMut(&[Cell]) -> Result<()>,
    ) -> Result<()> {
        let mut key =
            Vec::from_iter((0..self.columns.len()).filter(|index| self.columns[*index].key > 0));
        key.sort_by_key(|index| self.columns[*index].key);
        let (order, all) = (
            names(key.iter().map(|index| &self.columns[*index])),
            names(self.columns.iter()),
        );
        let long = self
            .columns
            .iter()
            .filter(|column| matches!(column.kind, Kind::Text | Kind::Bytea));
        let size: String = long
            .map(|column| format!(" + COALESCE(octet_length({}), 0)", quoted(&column.name)))
            .collect();
        let (mut last, mut page_end_keys) = (Vec::<Cell>::new(), Vec::new());
        loop {
            let after = match last.len() {
                0 => String::new(),
                count => format!("WHERE ({order}) > ({})", placeholders(count)),
            };
            let mut select = |what: &str, limit: usize| {
                let query = format!(
                    "SELECT {what} FROM {} {after} ORDER BY {order} LIMIT ?{}",
                    quoted(&self.name),
                    last.len() + 1
                );
                let values = last
                    .iter()
                    .map(Cell::param)
                    .chain([Param::Integer(Some(limit as i64))]);
                sql.query(&query, &Vec::from_iter(values))
            };
            let (mut rows, mut bytes) = (0, 0);
            for mut row in select(&format!("0{size}"), PAGE_ROWS)? {
                bytes += row.integer::<usize>()?;
                rows += usize::from(rows == 0 || bytes <= PAGE_BYTES);
            }
            if rows == 0 {
                return Ok(());
            }
            for mut row in select(&all, rows)? {
                let cells = self
                    .columns
                    .iter()
                    .map(|column| Cell::read(&mut row, column.kind));
                let cells = cells.collect::<Result<Vec<_>>>()?;
                take(&cells)?;
                last = key.iter().map(|index| cells[*index].clone()).collect();
            }
            // With a damaged index, the same pages could repeat without end.
            if page_end_keys.contains(&last) {
                let name = &self.name;
                return Err(unavailable(format!("the index of {name} is damaged")));
            }
            page_end_keys.push(last.clone());
        }
    }

    pub fn insert(&self, sql: &mut dyn Sql, cells: &[Cell]) -> Result<()> {
        let insert = format!(
            "INSERT INTO {} ({}) VALUES ({})",
            quoted(&self.name),
            names(self.columns.iter()),
            placeholders(cells.len())
        );
        sql.execute(&insert, &Vec::from_iter(cells.iter().map(Cell::param)))
            .map(drop)
    }

    pub fn copy(&self, from: &mut dyn Sql, to: &mut dyn Sql) -> Result<()> {
        self.scan(from, |cells| self.insert(to, cells))?;
        // PostgreSQL would go on to hand out the numbers that were just copied.
        for column in self
            .columns
            .iter()
            .filter(|column| column.kind == Kind::Integer)
        {
            if to.is_shared() {
                let table = quoted(&self.name);
                let skip = format!(
                    "SELECT setval(pg_get_serial_sequence(?1, ?2), MAX({})) FROM {table}",
                    quoted(&column.name)
                );
                to.execute(&skip, params![table, column.name])?;
            }
        }
        Ok(())
    }
}

/// Of every name and value in an SQLite database, cut to what fits its header.
pub(super) fn checksum(sqlite: &mut dyn Sql) -> Result<i32> {
    let mut hash = Sha256::new();
    let mut add = |bytes: Option<&[u8]>| {
        hash.update(
            bytes
                .map_or(u64::MAX, |bytes| bytes.len() as u64)
                .to_be_bytes(),
        );
        hash.update(bytes.unwrap_or_default());
    };
    for table in Table::all(sqlite)? {
        add(Some(
            format!("{} {}", table.name, names(table.columns.iter())).as_bytes(),
        ));
        table.scan(sqlite, |cells| {
            for cell in cells {
                match cell {
                    Cell::Number(number) => add(number
                        .map(i64::to_be_bytes)
                        .as_ref()
                        .map(|bytes| &bytes[..])),
                    Cell::Text(text) => add(text.as_deref().map(str::as_bytes)),
                    Cell::Bytes(bytes) => add(Some(bytes)),
                }
            }
            Ok(())
        })?;
    }
    let [a, b, c, d, ..]: [u8; 32] = hash.finalize().into();
    Ok(i32::from_be_bytes([a, b, c, d]))
}
