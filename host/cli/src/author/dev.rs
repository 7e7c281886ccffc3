//! `dev`: builds a project and runs its examples, again after each save.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use clap::Args;

use super::project::MANIFEST_NAMES;
use super::{Project, Test, sources};
use crate::output::{note, report};

/// Asking works where change events do not arrive, as on a container's or a network's mount.
const LOOK_EVERY: Duration = Duration::from_millis(200);

#[derive(Args)]
pub struct Dev {
    #[command(flatten)]
    test: Test,
}

type Snapshot = Vec<(PathBuf, u64, Option<SystemTime>)>;

impl Dev {
    pub async fn run(self) -> Result<()> {
        let folder = self.test.dir.display();
        ensure!(self.test.dir.is_dir(), "{folder} is not a project's folder");
        loop {
            // Before the build, so that a save during it is not missed.
            let tested = self.snapshot();
            if let Err(error) = self.test.run().await {
                report(&error);
            }
            note(format!("Watching {folder} for changes; Ctrl-C stops"));
            self.wait_for_change(&tested).await;
            note("");
        }
    }

    /// Also waits for the files to settle, as one save may be several writes.
    async fn wait_for_change(&self, tested: &Snapshot) {
        let mut last = self.snapshot();
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let now = self.snapshot();
            if now == last && now != *tested {
                return;
            }
            last = now;
        }
    }

    fn snapshot(&self) -> Snapshot {
        let Test { dir, config, .. } = &self.test;
        // With no source, the component comes from somebody else's build.
        let prebuilt = Project::open(dir)
            .ok()
            .filter(|project| !project.has_source());
        sources::of(dir)
            .chain(MANIFEST_NAMES.map(|name| dir.join(name)))
            .chain(config.clone())
            .chain(prebuilt.and_then(|project| project.component_path()))
            .filter_map(|path| {
                let metadata = path.metadata().ok()?;
                Some((path, metadata.len(), metadata.modified().ok()))
            })
            .collect()
    }
}
