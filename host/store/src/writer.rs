//! The one writer. It commits whatever is waiting as one transaction, so many writes share a sync.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread::JoinHandle;

use futures_util::FutureExt;
use futures_util::future::Map;
use skillhost_contract::{Code, Result};
use tokio::sync::oneshot;
use tokio::sync::oneshot::error::RecvError;

use crate::sql::{Access, RowWrite, Sql, is_transaction_lost, report_internal, unavailable};

/// Bounds how long the first write of a batch waits for the last.
const LARGEST_BATCH: usize = 512;

/// What a job needs of the transaction that it shares.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scope {
    /// It has written nothing when it refuses, and is right whatever other hosts do meanwhile.
    OneStatement,
    /// A refusal undoes what it wrote, and no other host runs such a job meanwhile.
    Isolated,
}

/// The disk space that a write may use.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Space {
    Free,
    /// Also the reserve. For writes that stop work or delete data, and must succeed on a full disk.
    Reserved,
}

impl Space {
    pub fn reserve_if(condition: bool) -> Self {
        if condition {
            Self::Reserved
        } else {
            Self::Free
        }
    }
}

trait Job: Send {
    /// An error spoils the whole transaction.
    fn run(&mut self, sql: &mut dyn Sql) -> Result<()>;

    fn answer(self: Box<Self>, commit: Result<()>);
}

struct Write<T, F> {
    scope: Scope,
    work: Option<F>,
    result: Option<Result<T>>,
    reply: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: FnOnce(&mut dyn Sql) -> Result<T> + Send> Job for Write<T, F> {
    fn run(&mut self, sql: &mut dyn Sql) -> Result<()> {
        if self.scope == Scope::Isolated {
            sql.exclude_other_hosts()?;
            sql.execute("SAVEPOINT job", &[])?;
        }
        let run_work = AssertUnwindSafe(|| self.work.take().map(|work| work(sql)));
        // The panic hook has logged the message.
        let outcome = catch_unwind(run_work);
        let has_panicked = outcome.is_err();
        self.result = outcome.unwrap_or_else(|_| {
            let error = Code::Internal.because("a write panicked; the cause is in the host's log");
            Some(Err(error))
        });
        match (self.scope, &self.result) {
            (Scope::OneStatement, _) if has_panicked => {
                Err(unavailable("another write of the transaction failed"))
            }
            (Scope::OneStatement, Some(Err(error))) if is_transaction_lost(error) => {
                Err(error.clone())
            }
            (Scope::OneStatement, _) => Ok(()),
            (Scope::Isolated, result) => {
                if !matches!(result, Some(Ok(_))) {
                    sql.execute("ROLLBACK TO job", &[])?;
                }
                sql.execute("RELEASE job", &[]).map(drop)
            }
        }
    }

    fn answer(self: Box<Self>, commit: Result<()>) {
        let result = match self.result {
            Some(Err(own)) => Err(own),
            result => commit
                .and_then(|()| result.unwrap_or_else(|| Err(unavailable("the write never ran")))),
        };
        self.reply.send(result).ok();
    }
}

enum Queued {
    Job(Box<dyn Job>),
    Row {
        write: RowWrite,
        changed: Result<bool>,
        reply: oneshot::Sender<Result<bool>>,
    },
}

impl Queued {
    fn row(&self) -> Option<&RowWrite> {
        match self {
            Self::Job(_) => None,
            Self::Row { write, .. } => Some(write),
        }
    }

    fn answer(self, commit: Result<()>) {
        match self {
            Self::Job(job) => job.answer(commit),
            Self::Row { changed, reply, .. } => _ = reply.send(commit.and(changed)),
        }
    }
}

type Answer<T> = Map<oneshot::Receiver<Result<T>>, fn(Result<Result<T>, RecvError>) -> Result<T>>;

pub(crate) struct Writer {
    jobs: Option<mpsc::Sender<(Space, Queued)>>,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    pub fn start(mut connection: impl Sql + Send + 'static) -> Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let thread = std::thread::Builder::new()
            .name("store-writer".into())
            .spawn(move || run_batches(&mut connection, &queue))
            .map_err(|error| report_internal("start the store's writer", error))?;
        Ok(Self {
            jobs: Some(jobs),
            thread: Some(thread),
        })
    }

    pub fn submit<T: Send + 'static, F: FnOnce(&mut dyn Sql) -> Result<T> + Send + 'static>(
        &self,
        scope: Scope,
        space: Space,
        work: F,
    ) -> impl Future<Output = Result<T>> + Send + use<T, F> {
        self.enqueue(space, |reply| {
            Queued::Job(Box::new(Write {
                scope,
                work: Some(work),
                result: None,
                reply,
            }))
        })
    }

    /// The cheapest write: neighbours in the queue go to the database together. Says whether it
    /// changed its row.
    pub fn write_row(&self, write: RowWrite) -> impl Future<Output = Result<bool>> + Send + use<> {
        self.write_row_using(Space::Free, write)
    }

    /// As [`Self::write_row`], with a choice of `space`.
    pub fn write_row_using(
        &self,
        space: Space,
        write: RowWrite,
    ) -> impl Future<Output = Result<bool>> + Send + use<> {
        self.enqueue(space, |reply| Queued::Row {
            write,
            changed: Ok(false),
            reply,
        })
    }

    fn enqueue<T: Send>(
        &self,
        space: Space,
        make: impl FnOnce(oneshot::Sender<Result<T>>) -> Queued,
    ) -> Answer<T> {
        let (reply, answer) = oneshot::channel();
        if let Some(jobs) = &self.jobs {
            jobs.send((space, make(reply))).ok();
        }
        answer.map(|answer| {
            answer.map_err(|error| report_internal("reach the store's writer", error))?
        })
    }
}

/// Commits the writes in `queue` in order, until its sender is dropped.
fn run_batches(sql: &mut dyn Sql, queue: &mpsc::Receiver<(Space, Queued)>) {
    let (mut was_failing, mut deferred) = (false, None);
    while let Some((space, first)) = deferred.take().or_else(|| queue.recv().ok()) {
        // A write that uses the reserve has its own transaction, so that no other write does.
        let is_space_low = sql.is_space_low();
        let uses_reserve = |space| is_space_low && space == Space::Reserved;
        let (access, max_batch_size) = match uses_reserve(space) {
            true => (Access::ReservedWrite, 1),
            false => (Access::Write, LARGEST_BATCH),
        };
        let take_next = || {
            deferred = deferred.take().or_else(|| queue.try_recv().ok());
            let next = deferred.take_if(|(space, _)| !uses_reserve(*space));
            next.map(|(_, queued)| queued)
        };
        let waiting = std::iter::once(first)
            .chain(std::iter::from_fn(take_next))
            .take(max_batch_size);
        let mut batch = Vec::new();
        let commit = transact(sql, access, waiting, &mut batch);
        if let Err(error) = &commit {
            if !was_failing {
                tracing::error!("{error}");
            }
            sql.rollback();
        }
        was_failing = commit.is_err();
        batch.into_iter().for_each(|job| job.answer(commit.clone()));
    }
}

/// Every entry that is taken from `waiting` ends up in `batch`, to be answered.
fn transact(
    sql: &mut dyn Sql,
    access: Access,
    mut waiting: impl Iterator<Item = Queued>,
    batch: &mut Vec<Queued>,
) -> Result<()> {
    let begun = sql.begin(access);
    let mut done = 0;
    loop {
        // Even if it did not begin, or each would wait out its own attempt to connect.
        batch.extend(&mut waiting);
        begun.clone()?;
        if done == batch.len() {
            return sql.commit();
        }
        for run in batch[done..].chunk_by_mut(|a, b| a.row().and(b.row()).is_some()) {
            if let [Queued::Job(job)] = run {
                job.run(sql)?;
                continue;
            }
            let answers = sql.write_rows(&Vec::from_iter(run.iter().filter_map(Queued::row)))?;
            for (queued, answer) in run.iter_mut().zip(answers) {
                if let Queued::Row { changed, .. } = queued {
                    *changed = answer;
                }
            }
        }
        done = batch.len();
    }
}

impl Drop for Writer {
    /// Finishes what is queued, and frees the directory for the next host.
    fn drop(&mut self) {
        self.jobs = None;
        self.thread.take().map(JoinHandle::join);
    }
}
