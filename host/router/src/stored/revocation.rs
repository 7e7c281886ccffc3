//! A stored task that is waiting ends when its key is revoked.

use skillhost_contract::Error;
use skillhost_contract::stored::Ticket;

use crate::Router;

impl Router {
    pub(crate) fn is_revoked(&self, ticket: &Ticket) -> bool {
        self.registry.keyring().caller_of(ticket).is_err()
    }

    /// To be called after any change to the keyring that may have removed a key.
    pub(crate) fn wake_revoked_tasks(&self) {
        let keyring = self.registry.keyring();
        if self
            .stored
            .has_caller(|id| keyring.find_by_id(id).is_none())
        {
            self.lines.wake_everyone();
            self.revocations.notify_waiters();
        }
    }

    pub(super) async fn until_revoked(&self, ticket: &Ticket) -> Error {
        loop {
            let revocation = self.revocations.notified();
            if let Err(error) = self.registry.keyring().caller_of(ticket) {
                return error;
            }
            revocation.await;
        }
    }
}
