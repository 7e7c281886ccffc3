//! One open connection, and the statements that it has prepared.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use futures_util::future::{join, try_join_all};
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Statement};

use super::{is_data_error, sets};
use crate::sql::{Param, RowWrite};

/// A plan that was made for a small table may read all of one that has since grown.
const PLAN_LIFE: Duration = Duration::from_secs(1);

pub(super) struct Session {
    pub client: Client,
    statements: HashMap<String, Statement>,
    pub holds_lock: bool,
    pub planned: Instant,
}

impl Session {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            statements: HashMap::new(),
            holds_lock: false,
            planned: Instant::now(),
        }
    }

    pub fn has_fresh_plans(&self) -> bool {
        self.planned.elapsed() < PLAN_LIFE
    }

    /// Sends every statement before it reads an answer. The inner error means that the server
    /// rejected a value: none of `writes` is applied, and the transaction can continue.
    pub async fn write_rows(
        &mut self,
        writes: &[&RowWrite],
    ) -> Result<Result<Vec<bool>, tokio_postgres::Error>, tokio_postgres::Error> {
        let sets = sets::gather(writes);
        let columns = Vec::from_iter(sets.iter().map(sets::Set::columns));
        let mut calls = Vec::new();
        for (set, columns) in sets.iter().zip(&columns) {
            let (values, types): (Vec<_>, _) = columns.iter().map(sets::Column::typed).unzip();
            let define = || (set.statement(columns.len()), types);
            calls.push((self.prepare_as(set.sql, define).await?, values));
        }
        let queries = calls
            .iter()
            .map(|(statement, values)| self.client.query(statement, values));
        // Each is sent when it is first polled, and they are first polled in order.
        let savepoint = self.client.batch_execute("SAVEPOINT row_writes");
        let (saved, answers) = join(savepoint, try_join_all(queries)).await;
        saved?;
        let answers = match answers {
            Err(error) if is_data_error(&error) => {
                let rollback = self.client.batch_execute("ROLLBACK TO row_writes");
                return rollback.await.map(|()| Err(error));
            }
            answers => answers?,
        };
        let mut changed = vec![false; writes.len()];
        for (set, rows) in sets.iter().zip(&answers) {
            let ids = rows.iter().map(|row| row.try_get(0));
            let ids: HashSet<&str> = ids.collect::<Result<_, _>>()?;
            for (place, write) in &set.writes {
                changed[*place] = ids.contains(&*write.id);
            }
        }
        Ok(Ok(changed))
    }

    /// `define` is asked only the first time that this connection sees `key`.
    async fn prepare_as(
        &mut self,
        key: &str,
        define: impl FnOnce() -> (String, Vec<Type>),
    ) -> Result<Statement, tokio_postgres::Error> {
        if let Some(statement) = self.statements.get(key) {
            return Ok(statement.clone());
        }
        let (sql, types) = define();
        let statement = self.client.prepare_typed(&sql, &types).await?;
        self.statements.insert(key.into(), statement.clone());
        Ok(statement)
    }

    pub async fn prepare(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
    ) -> Result<Statement, tokio_postgres::Error> {
        let type_of = |param: &Param<'_>| match param {
            Param::Integer(_) => Type::INT8,
            Param::Text(_) => Type::TEXT,
            Param::Bytes(_) => Type::BYTEA,
        };
        let define = || (sql.replace('?', "$"), params.iter().map(type_of).collect());
        self.prepare_as(sql, define).await
    }
}
