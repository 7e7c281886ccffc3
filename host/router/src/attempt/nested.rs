//! The calls that a guest makes to other task types, and to its MCP client.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Instant;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use serde_json::value::RawValue;
use skillhost_contract::grant::Source;
use skillhost_contract::tool::client::{ClientCall, Notice};
use skillhost_contract::{
    Code, Constraints, Grant, HostRule, Key, Name, Outcome, Result, TaskId, TaskRequest,
};
use skillhost_sandbox::{Calls, NestedAnswer};

use super::{McpClient, client};
use crate::Router;
use crate::observe::NestedLog;
use crate::recording::NestedAnswers;
use crate::task::Task;

impl Router {
    /// Runs a task that another is waiting for. Boxed, as it may lead back here.
    pub(super) fn run_child<'a>(&'a self, child: &'a mut Task) -> BoxFuture<'a, Result<Outcome>> {
        Box::pin(async move {
            self.policy.load().check_depth(child)?;
            Ok(self.climb(child, None).await?.outcome)
        })
    }
}

pub(super) struct NestedCalls {
    pub log: NestedLog,
    /// While the call is being recorded.
    pub answers: Option<NestedAnswers>,
    router: Router,
    parent_id: TaskId,
    /// Each nested task is this one with its own request, id and deadline.
    template: Task,
    constraints: Option<Box<Constraints>>,
    grant: Arc<Grant>,
    client: Option<Arc<dyn McpClient>>,
    asked: AtomicBool,
    /// The calls that may have had a side effect, those in flight among them.
    effect_count: AtomicU32,
}

impl NestedCalls {
    pub fn new(router: &Router, parent: &Task, grant: &Arc<Grant>, is_recorded: bool) -> Self {
        let mut template = parent.child(parent.request.clone(), parent.id);
        template.isolated |= grant.variant.is_some();
        // The callee keeps to the request's limits, and must not be a way round a variant's.
        let mut constraints = parent
            .request
            .constraints
            .as_deref()
            .map(Constraints::restrictions)
            .unwrap_or_default();
        if grant.sandboxed_by.is_some() {
            constraints.sandbox_compatible = Some(true);
        }
        if grant.network.is_closed_by_choice() {
            constraints.network_access = Some(false);
        }
        let lists = [
            constraints.allowed_hosts.take(),
            grant.network.list_from(Source::Variant),
        ];
        constraints.allowed_hosts = lists
            .into_iter()
            .flatten()
            .reduce(|first, second| HostRule::within_both(&first, &second));
        Self {
            router: router.clone(),
            log: NestedLog::default(),
            answers: is_recorded.then(|| NestedAnswers::under(grant)).flatten(),
            parent_id: parent.id,
            template,
            constraints: (!constraints.is_empty()).then(|| constraints.into()),
            grant: grant.clone(),
            client: parent.client.clone(),
            asked: false.into(),
            effect_count: 0.into(),
        }
    }

    /// Whether the guest has received a response from its MCP client.
    pub fn has_client_input(&self) -> bool {
        self.asked.load(Ordering::Relaxed)
    }

    pub fn may_have_side_effects(&self) -> bool {
        self.effect_count.load(Ordering::Relaxed) > 0 || self.has_client_input()
    }

    /// A nested call needs the caller's own permission, unless the operator has delegated it.
    fn check_permission(&self, task_type: &Name) -> Result<()> {
        let (caller, catalog) = (&self.template.caller, self.router.registry.catalog());
        let is_permitted_by_request = || {
            self.template
                .request
                .may_call
                .clone()
                .is_none_or(|patterns| {
                    let restricted = Key {
                        may_call: Some(patterns),
                        ..Key::clone(caller)
                    };
                    catalog.is_callable_by(&restricted, task_type)
                })
        };
        if self.grant.delegated_calls.contains(task_type)
            || (catalog.is_callable_by(caller, task_type) && is_permitted_by_request())
        {
            return Ok(());
        }
        Err(Code::Forbidden.because(
            self.grant
                .explain_missing_delegation(&caller.name, task_type),
        ))
    }
}

#[async_trait]
impl Calls for NestedCalls {
    async fn call(
        &self,
        task_type: &Name,
        nth: u32,
        payload: String,
        deadline: Instant,
    ) -> Result<NestedAnswer> {
        if let Some(call) = ClientCall::of(task_type) {
            let result = client::ask(self.client.as_deref(), &self.grant, call, &payload).await?;
            self.asked.store(true, Ordering::Relaxed);
            return Ok(NestedAnswer {
                result,
                canned: false,
            });
        }
        self.check_permission(task_type)?;
        let payload = RawValue::from_string(payload).map_err(|error| {
            Code::InvalidInput.because(format!("the payload is not JSON: {error}"))
        })?;
        let request = TaskRequest {
            constraints: self.constraints.clone(),
            may_call: self.template.request.may_call.clone(),
            ..TaskRequest::new(task_type.clone(), payload)
        };
        let child = self
            .template
            .child(request.into(), self.parent_id.child(task_type, nth));
        let (id, mut child) = (
            child.id,
            Task {
                depth: self.template.depth,
                deadline,
                ..child
            },
        );
        let request = child.request.clone();
        // Counted first, as this future is dropped if the guest is stopped while it waits.
        self.effect_count.fetch_add(1, Ordering::Relaxed);
        let outcome = self
            .log
            .record(id, task_type, self.router.run_child(&mut child))
            .await;
        if !child.may_have_side_effects {
            self.effect_count.fetch_sub(1, Ordering::Relaxed);
        }
        if let Some(answers) = &self.answers {
            answers.note(&request, &outcome);
        }
        let outcome = outcome?;
        Ok(NestedAnswer {
            result: Box::<str>::from(outcome.result).into(),
            canned: outcome.route.canned,
        })
    }

    fn notify(&self, notice: Notice) {
        if let Some(client) = &self.client {
            client.notify(notice);
        }
    }
}
