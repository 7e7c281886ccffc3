//! A plain HTTP client, so that the tests check the wire and not the host's own types.

use reqwest::header::HeaderMap;
use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Api {
    http: reqwest::Client,
    pub url: String,
    pub token: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// Null when the text is not JSON.
    pub json: Value,
}

impl Answer {
    /// An error means that no whole answer came.
    pub async fn to(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await?;
        Ok(Self {
            status,
            headers,
            json: serde_json::from_str(&text).unwrap_or_default(),
            text,
        })
    }

    /// The body of a 2xx.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(
            (200..300).contains(&self.status),
            "{} {:.2000}",
            self.status,
            self.text
        );
        self.json
    }

    /// The result of a task that succeeded.
    #[track_caller]
    pub fn result(self) -> Value {
        let mut outcome = self.ok();
        assert_eq!(outcome["status"], "succeeded", "{outcome}");
        outcome["result"].take()
    }

    /// The problem document of a refusal with this status and code, whose detail holds `saying`.
    #[track_caller]
    pub fn refused(self, status: u16, code: &str, saying: &str) -> Value {
        assert_eq!(
            (self.status, self.json["code"].as_str()),
            (status, Some(code)),
            "{:.2000}",
            self.text
        );
        assert_eq!(self.headers["content-type"], "application/problem+json");
        assert!(
            self.json["detail"].as_str().unwrap().contains(saying),
            "{:.2000}",
            self.text
        );
        self.json
    }
}

impl Api {
    pub fn new(url: &str, token: &str) -> Self {
        #[expect(deprecated)]
        rustls::crypto::ring::default_provider()
            .install_default()
            .ok();
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            // A test that blocks on building a guest does not see the host close an idle connection.
            .pool_idle_timeout(std::time::Duration::from_secs(5))
            .timeout(5 * super::PATIENCE)
            .build()
            .unwrap();
        Self {
            http,
            url: url.into(),
            token: token.into(),
        }
    }

    /// A path with no leading slash is below `/api/v1/`.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let prefix = if path.starts_with('/') {
            ""
        } else {
            "/api/v1/"
        };
        self.http
            .request(method, format!("{}{prefix}{path}", self.url))
            .bearer_auth(&self.token)
    }

    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::GET, path)).await.unwrap()
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        Answer::to(self.request(Method::POST, path).json(&body))
            .await
            .unwrap()
    }

    pub async fn put(&self, path: &str, body: Value) -> Answer {
        Answer::to(self.request(Method::PUT, path).json(&body))
            .await
            .unwrap()
    }

    pub async fn delete(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::DELETE, path))
            .await
            .unwrap()
    }

    pub async fn invoke(&self, task_type: &str, payload: Value) -> Answer {
        self.post(
            "invoke",
            json!({"task_type": task_type, "payload": payload}),
        )
        .await
    }

    pub fn upload(manifest: impl AsRef<[u8]>, component: Option<&[u8]>) -> Form {
        let form = Form::new().part("manifest", Part::bytes(manifest.as_ref().to_vec()));
        component.into_iter().fold(form, |form, wasm| {
            form.part("component", Part::bytes(wasm.to_vec()))
        })
    }

    pub async fn register(&self, manifest: impl AsRef<[u8]>, component: Option<&[u8]>) -> Answer {
        Answer::to(
            self.request(Method::POST, "skills")
                .multipart(Self::upload(manifest, component)),
        )
        .await
        .unwrap()
    }

    /// A client with a new key.
    pub async fn key(&self, key: Value) -> Self {
        Self {
            token: self.post("keys", key).await.ok()["token"]
                .as_str()
                .unwrap()
                .into(),
            ..self.clone()
        }
    }

    /// The sum of the samples whose line starts with `series`.
    pub async fn metric(&self, series: &str) -> f64 {
        let page = self.get("/metrics").await.text;
        let samples: Vec<f64> = page
            .lines()
            .filter(|line| line.starts_with(series))
            .map(|line| line.rsplit(' ').next().unwrap().parse().unwrap())
            .collect();
        assert!(!samples.is_empty(), "no {series} in {page}");
        samples.iter().sum()
    }
}
