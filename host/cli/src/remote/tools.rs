//! `tools`.

use anyhow::Result;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use skillhost_contract::tool::{ToolFormat, ToolQuery};
use skillhost_contract::{Name, VersionRange};

use super::Remote;

#[derive(Args)]
pub struct Tools {
    /// [default: every type that the key may call]
    task_type: Vec<Name>,
    /// The model API to write them for
    #[arg(long, value_parser = PossibleValuesParser::new(ToolFormat::NAMES).try_map(|name| name.parse::<ToolFormat>()))]
    format: ToolFormat,
    /// A range such as 2.1 or ^2 [default: the default major]
    #[arg(long)]
    version: Option<VersionRange>,
    #[command(flatten)]
    remote: Remote,
}

impl Tools {
    pub async fn run(self) -> Result<()> {
        let Self {
            task_type,
            format,
            version,
            remote,
        } = self;
        let list = remote
            .client()?
            .tools(&ToolQuery {
                format,
                task_type,
                version,
            })
            .await;
        remote.format.show(list, |list| {
            serde_json::to_string_pretty(&list.tools).unwrap_or_default()
        })
    }
}
