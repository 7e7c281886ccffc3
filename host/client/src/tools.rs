//! Task types as tools for a model.

use reqwest::header::HeaderMap;
use reqwest::{Body, Response};
use skillhost_contract::tool::{ToolList, ToolQuery};

use crate::{Client, Result};

impl Client {
    pub async fn tools(&self, query: &ToolQuery) -> Result<ToolList> {
        self.get("tools", query).await
    }

    /// Posts one MCP message, and gives the answer whatever its status. `search` asks for the
    /// search tool and the call tool in place of all the others.
    pub async fn mcp(
        &self,
        search: bool,
        headers: HeaderMap,
        message: impl Into<Body>,
    ) -> Result<Response> {
        let root = self.api.strip_suffix("/api/v1").unwrap_or(&self.api);
        let query = if search { "?tools=search" } else { "" };
        let request = self.http.post(format!("{root}/mcp{query}"));
        Ok(request.headers(headers).body(message).send().await?)
    }
}
