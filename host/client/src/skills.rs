//! The registry.

use reqwest::Method;
use reqwest::multipart::{Form, Part};
use skillhost_contract::grant::GrantReport;
use skillhost_contract::{
    DefaultMajor, Name, Registration, SkillDetail, SkillPage, SkillQuery, SkillSummary,
    StatusChange, Version,
};

use crate::{Client, Result, read, send};

impl Client {
    /// `accept_behavior_change` is the reason for answering otherwise than the version before.
    pub async fn register(
        &self,
        manifest: Vec<u8>,
        component: Option<Vec<u8>>,
        accept_behavior_change: Option<String>,
    ) -> Result<Registration> {
        let form = Form::new().part("manifest", Part::bytes(manifest));
        let form = component
            .into_iter()
            .fold(form, |form, wasm| form.part("component", Part::bytes(wasm)));
        let form = accept_behavior_change
            .into_iter()
            .fold(form, |form, reason| {
                form.text("accept_behavior_change", reason)
            });
        read(self.request(Method::POST, "skills").multipart(form)).await
    }

    pub async fn skills(&self, query: &SkillQuery) -> Result<SkillPage> {
        self.get("skills", query).await
    }

    pub async fn skill(&self, name: &Name, version: Version) -> Result<SkillDetail> {
        read(self.request(Method::GET, &format!("skills/{name}/{version}"))).await
    }

    pub async fn component(&self, name: &Name, version: Version) -> Result<Vec<u8>> {
        Ok(
            send(self.request(Method::GET, &format!("skills/{name}/{version}/component")))
                .await?
                .bytes()
                .await?
                .into(),
        )
    }

    pub async fn grant(
        &self,
        name: &Name,
        version: Version,
        variant: Option<&Name>,
    ) -> Result<GrantReport> {
        self.get(
            &format!("skills/{name}/{version}/grant"),
            &[("variant", variant)],
        )
        .await
    }

    pub async fn set_status(
        &self,
        name: &Name,
        version: Version,
        change: &StatusChange,
    ) -> Result<SkillSummary> {
        read(
            self.request(Method::PUT, &format!("skills/{name}/{version}/status"))
                .json(change),
        )
        .await
    }

    pub async fn set_default_major(&self, name: &Name, major: u32) -> Result<DefaultMajor> {
        read(
            self.request(Method::PUT, &format!("skills/{name}/default-major"))
                .json(&DefaultMajor { major }),
        )
        .await
    }
}
