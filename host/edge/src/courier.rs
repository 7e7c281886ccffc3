//! Takes each waiting task to the hub.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::Method;
use jiff::Timestamp;
use skillhost_contract::stored::{TaskView, Ticket};
use skillhost_contract::{Code, Error, Key, Result, TaskRequest, TaskStatus};
use skillhost_router::{Provenance, TraceContext};
use skillhost_store::{Outgoing, Stage};

use crate::Edge;
use crate::hub::{self, Miss};

/// Enough to share the syncs at both ends, and few enough not to flood a hub that has just returned.
const AT_ONCE: usize = 16;

/// What a busy hub asks for in `Retry-After`.
const BUSY_PAUSE: Duration = Duration::from_secs(1);

/// The request as whoever runs it gets it.
pub(crate) fn parcel(ticket: &Ticket, timeout_ms: Option<u64>) -> (TaskRequest, Provenance) {
    let request = TaskRequest {
        task_id: Some(ticket.id),
        timeout_ms,
        ..TaskRequest::clone(&ticket.request)
    };
    (
        request,
        Provenance {
            depth: ticket.depth - 1,
            trace: TraceContext::from_ticket(ticket),
            client: None,
        },
    )
}

/// What is left of a timeout that the caller chose. The default one starts where the task is run.
pub(crate) fn time_left(ticket: &Ticket) -> Option<i64> {
    let left = ticket.deadline.duration_since(Timestamp::now()).as_millis() as i64;
    ticket.request.timeout_ms.map(|_| left)
}

pub(crate) fn ended(view: &TaskView, status: TaskStatus, error: Option<&Error>) -> TaskView {
    TaskView {
        status,
        error: error.map(Error::summary),
        finished_at: Some(Timestamp::now()),
        ..view.clone()
    }
}

pub(crate) fn failed(view: &TaskView, error: &Error) -> TaskView {
    ended(view, TaskStatus::Failed, Some(error))
}

/// Whether the same task may be accepted later. A retired skill's `no_provider` is final.
pub(crate) fn is_busy(error: &Error) -> bool {
    error.code.is_transient() && error.code != Code::NoProvider
}

impl Edge {
    pub(crate) async fn make_rounds(&self) {
        let mut link = self.hub.changes();
        let mut followed = None::<Instant>;
        loop {
            let reached = self.hub.probe().await.map_err(Error::from);
            if let Err(error) = &reached {
                tracing::warn!(failures = self.hub.failures(), "{error}");
            }
            let was_autonomous = self.is_autonomous();
            let mut pause = self.retry_interval();
            // Rounds come oftener while the hub is busy, and this takes a request for each task.
            let follows = reached.is_ok() && followed.is_none_or(|at| at.elapsed() >= pause);
            let round = self.round(reached.is_ok(), follows).await;
            if follows {
                followed = Some(Instant::now());
            }
            if let Err(error) = &round {
                tracing::warn!("tasks are still waiting: {error}");
            }
            let was_busy = round.as_ref().is_err_and(is_busy);
            if was_busy {
                pause = pause.min(BUSY_PAUSE);
            }
            // Another request may be the one to find the hub back, or to fail for the last time.
            let news = async {
                let mut was_cut_off = reached.is_err() || self.hub.failures() > 0;
                while was_autonomous || !self.is_autonomous() {
                    link.changed().await.ok();
                    if std::mem::replace(&mut was_cut_off, self.hub.failures() > 0) && !was_cut_off
                    {
                        break;
                    }
                }
            };
            tokio::select! {
                () = tokio::time::sleep(pause) => {}
                () = self.hurry.notified(), if !was_busy => {}
                () = news => {}
            }
        }
    }

    /// Each step is taken even if the one before it failed.
    async fn round(&self, reached: bool, follows_hub: bool) -> Result<()> {
        let waiting = self.each(Stage::Waiting, |task| async move {
            match reached {
                true => self.deliver_or_fail(&task).await,
                false => self.hold(&task).await,
            }
        });
        let follow = |task| async move { self.look(task, Duration::ZERO).await.map(drop) };
        let steps = [
            waiting.await,
            self.each(Stage::Withheld, |task| async move {
                self.hand_over(&task).await
            })
            .await,
            self.each(Stage::AtEdge, follow).await,
            match follows_hub {
                true => self.each(Stage::AtHub, follow).await,
                false => Ok(()),
            },
            self.store().purge_outgoing(self.kept_since()).await,
        ];
        steps.into_iter().collect()
    }

    /// After an error nothing more is begun, and what has begun is finished.
    async fn each<F: Future<Output = Result<()>>>(
        &self,
        stage: Stage,
        step: impl Fn(Outgoing) -> F,
    ) -> Result<()> {
        let step = &step;
        for ids in self.store().outgoing_at(stage).await?.chunks(AT_ONCE) {
            let steps = ids.iter().copied().map(|id| async move {
                match self
                    .store()
                    .outgoing(id)
                    .await?
                    .filter(|task| task.stage == stage)
                {
                    Some(task) => step(task).await,
                    None => Ok(()),
                }
            });
            futures_util::future::join_all(steps.collect::<Vec<_>>())
                .await
                .into_iter()
                .collect::<Result<()>>()?;
        }
        Ok(())
    }

    fn kept_since(&self) -> Timestamp {
        self.router.config().queue.kept_since(Timestamp::now())
    }

    pub(crate) fn key_of(&self, ticket: &Ticket) -> Result<Arc<Key>> {
        self.router.registry().keyring().caller_of(ticket)
    }

    /// Ends a task that was never sent, and is too late or has lost its key. True if it did.
    pub(crate) async fn expire(&self, task: &Outgoing) -> Result<bool> {
        let late = time_left(&task.ticket).is_some_and(|left| left <= 0);
        let late =
            late.then(|| Code::Timeout.because("the hub was out of reach for all of timeout_ms"));
        match late
            .or(self.key_of(&task.ticket).err())
            .filter(|_| !task.possibly_sent)
        {
            Some(error) => {
                self.move_unsent(Stage::Ended, &failed(&task.view, &error))
                    .await
            }
            None => Ok(false),
        }
    }

    async fn deliver_or_fail(&self, task: &Outgoing) -> Result<()> {
        if self.expire(task).await? {
            return Ok(());
        }
        let refusal = match task.possibly_sent && task.ticket.created_at < self.kept_since() {
            true => Some(Code::OutcomeUnknown.because(
                "the task may have reached the hub, too long ago for the hub to know it again (queue.retention_ms)",
            )),
            false => self.deliver(task).await?,
        };
        match refusal {
            Some(error) => {
                self.record(Stage::Waiting, Stage::Ended, &failed(&task.view, &error))
                    .await
            }
            None => Ok(()),
        }
    }

    /// Gives the hub's final refusal, if there is one. After an error the task is still waiting.
    pub(crate) async fn deliver(&self, task: &Outgoing) -> Result<Option<Error>> {
        let (ticket, store) = (&task.ticket, self.store());
        // A task whose key is gone gets here only if it had been let through for an earlier send.
        let lent = match self.key_of(ticket) {
            Ok(caller) => self.hub.lend_to(&caller).await,
            Err(_) => Ok(()),
        };
        match lent {
            Err(Miss::Refused(error)) => return Ok(Some(error)),
            lent => lent?,
        }
        let Some(timeout_ms) = store
            .begin_send(ticket.id, time_left(ticket).map(|left| left.max(1)))
            .await?
        else {
            return Ok(None);
        };
        let (mut request, origin) = parcel(ticket, timeout_ms);
        // At the hub all of this edge's callers are one key, whose secret they must not share.
        if request.callback_url.is_some() {
            request.callback_secret = Some(self.router.select_callback_secret(ticket));
        }
        let request = hub::from(
            &origin,
            self.hub.request(Method::POST, "tasks", Duration::ZERO),
        )
        .json(&request);
        match self
            .hub
            .send(request)
            .await
            .and_then(|answer| answer.json())
        {
            Ok(view) => self.seen(task, Stage::AtHub, view).await.map(|_| None),
            Err(Miss::Refused(error)) if task.possibly_sent && error.code == Code::Conflict => {
                Ok(Some(Code::OutcomeUnknown.because(format!(
                    "the task may have reached the hub under an earlier key of this edge's: {error}"
                ))))
            }
            // The hub gives these before it stores anything.
            Err(Miss::Refused(error))
                if matches!(error.code, Code::RateLimited | Code::Overloaded) =>
            {
                store.undo_send(ticket.id).await.and(Err(error))
            }
            // After an internal error the hub may have stored the task, so it is sent again.
            Err(Miss::Refused(error)) if !is_busy(&error) && error.code != Code::Internal => {
                Ok(Some(error))
            }
            Err(Miss::Unsent(error)) => store.undo_send(ticket.id).await.and(Err(error)),
            Err(miss) => Err(miss.into()),
        }
    }
}
