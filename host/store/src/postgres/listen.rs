//! The connection on which other hosts wake this one.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio_postgres::AsyncMessage;

use crate::address::Address;

const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

/// Passes on each NOTIFY of some channels for as long as `signal` has another owner.
pub(crate) async fn listen(address: Arc<Address>, channels: [String; 2], signal: Arc<Notify>) {
    let subscribe = channels
        .map(|channel| format!("LISTEN {channel};"))
        .concat();
    while Arc::strong_count(&signal) > 1 {
        if let Ok((client, mut connection)) = address.connect().await {
            let messages = async {
                while let Some(Ok(message)) =
                    std::future::poll_fn(|context| connection.poll_message(context)).await
                {
                    if matches!(message, AsyncMessage::Notification(_)) {
                        signal.notify_one();
                    }
                }
            };
            tokio::join!(client.batch_execute(&subscribe), messages)
                .0
                .ok();
        }
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
}
