//! Python and JavaScript skills. Each component takes long to build and compile, so a language has
//! one test, and one skill that tries everything.

mod checks;

use std::fs;
use std::path::PathBuf;

use axum::response::{IntoResponse, Redirect};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Answer, Host, Ran, Upstream, run, skillhost};

struct Language {
    name: &'static str,
    extension: &'static str,
    probe: &'static str,
    /// A second module.
    neighbour: &'static str,
    broken: &'static str,
}

struct Project {
    host: Host,
    upstream: Upstream,
    /// Another origin, to which `upstream` redirects.
    elsewhere: Upstream,
    folder: TempDir,
}

async fn redirecting(elsewhere: String) -> Upstream {
    Upstream::start(move |seen| {
        std::future::ready(match &seen.path[..4] {
            "/307" => Redirect::temporary("end?q=1").into_response(),
            "/303" => Redirect::to(&elsewhere).into_response(),
            "/end" => axum::Json(json!({"answer": 42})).into_response(),
            _ => Redirect::temporary(&seen.path).into_response(),
        })
    })
    .await
}

impl Project {
    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("my skills/probe").join(name)
    }

    async fn cli(&self, args: &[&str]) -> Ran {
        let mut command = skillhost(&self.path(""));
        let command = command.args(args).env("SKILLHOST_URL", &self.host.url);
        run(command.env("SKILLHOST_TOKEN", &self.host.token)).await
    }

    async fn probe(&self, action: &str, value: Value) -> Answer {
        self.host
            .invoke("probe", json!({"do": action, "value": value}))
            .await
    }

    /// `new`, and then `test`, `run` and `build` on the template as it comes.
    async fn start(language: &Language) -> Self {
        let elsewhere = Upstream::answering(json!({"answer": 42})).await;
        let upstream = redirecting(elsewhere.url.clone()).await;
        let host = Host::with_config(format!(
            "[compile]\nmax_time_ms = 900000\n[skills.probe]\nallowed_hosts = [{:?}, {:?}]\ncalls = [\"echo\"]\n\
             config = {{ locale = \"fr\" }}\nstate_quota_mb = 1",
            upstream.url, elsewhere.url
        ));
        let project = Self {
            host: host.await,
            upstream,
            elsewhere,
            folder: TempDir::new().unwrap(),
        };
        let new = ["new", "my skills/probe", "--lang", language.name];
        run(skillhost(project.folder.path()).args(new)).await.ok();
        let config = project.host.path("skillhost.toml");
        let tested = project
            .cli(&["test", "--config", config.to_str().unwrap()])
            .await
            .ok();
        assert_eq!(tested.stdout.trim(), "2 passed, 0 failed");
        let built = fs::read(project.path("probe.wasm")).unwrap();
        let ran = project
            .cli(&["run", ".", "--input", r#"{"name": "Ada"}"#])
            .await;
        assert_eq!(ran.json(), json!({"message": "Hello, Ada!"}));
        project.cli(&["build"]).await.ok();
        assert!(
            built == fs::read(project.path("probe.wasm")).unwrap(),
            "it was built again"
        );
        project
    }

    async fn register_the_probe(&self, language: &Language) -> Value {
        let source = |name: &str| self.path(&format!("{name}.{}", language.extension));
        fs::write(source("skill"), language.broken).unwrap();
        self.cli(&["build"]).await.failed("no_such_module");

        fs::write(source("skill"), language.probe).unwrap();
        fs::write(source("neighbour"), language.neighbour).unwrap();
        let hosts = [&self.upstream.url, &self.elsewhere.url];
        let constraints = json!({"allowed_hosts": hosts, "max_execution_time_ms": 60_000});
        let own = json!({
            "name": "probe", "version": "1", "component": "probe.wasm",
            "calls": ["echo"], "config": ["locale"], "state": true,
            "runtime_constraints": constraints,
            "variants": {"fixed": {"deterministic": true}},
        });
        fs::write(self.path("skill.yaml"), own.to_string()).unwrap();
        let progress = self.cli(&["register"]).await.ok().stderr;
        assert!(
            progress.contains("Building skill.") && progress.contains("Waiting for the host"),
            "{progress}"
        );
        assert!(
            self.cli(&["register"])
                .await
                .ok()
                .stdout
                .contains("already registered")
        );
        let skill = self.host.get("skills/probe/1.0.0").await.ok();
        assert_eq!(skill["description"], "Tries one of the host's services.");
        let input = &skill["contract"]["input_schema"];
        assert_eq!(
            input["properties"]["do"]["description"],
            "Which one, by name."
        );
        assert_eq!(input["required"], json!(["do"]));
        input.clone()
    }
}

async fn from_new_to_every_service(language: &Language) -> (Project, Value) {
    let project = Project::start(language).await;
    let input_schema = project.register_the_probe(language).await;
    project.check_chance_and_time().await;
    project.check_limits().await;
    project.check_services().await;
    project.check_http().await;
    project.check_failures_and_logs().await;
    (project, input_schema)
}

#[tokio::test]
async fn a_javascript_function_becomes_a_skill_with_every_service_of_the_host() {
    let (project, _) = from_new_to_every_service(&Language {
        name: "js",
        extension: "js",
        probe: include_str!("skill.js"),
        neighbour: "export const GREETING = \"hello\";",
        broken: "import skill from \"./no_such_module.js\"; export default skill;",
    })
    .await;
    let frozen = "const chance = Math.random(); export default () => chance;";
    fs::write(project.path("skill.js"), frozen).unwrap();
    let built = project.cli(&["build"]).await;
    built.failed("used wasi:random/random as it loaded");
}

#[tokio::test]
async fn a_python_function_becomes_a_skill_with_schemas_from_its_hints() {
    let (project, input) = from_new_to_every_service(&Language {
        name: "python",
        extension: "py",
        probe: include_str!("skill.py"),
        neighbour: "GREETING = \"hello\"",
        broken: "import no_such_module",
    })
    .await;
    let sample = project.probe("sample", json!(null)).await.result();
    assert_eq!(sample["seeded"], 0.32383276483316237);

    let properties = &input["properties"];
    assert_eq!(
        properties["times"],
        json!({"type": "integer", "minimum": 1, "default": 1})
    );
    let part = &properties["part"]["anyOf"][0];
    assert_eq!(
        (&part["description"], &part["required"]),
        (&json!("A part of an order."), &json!(["price"]))
    );
    assert_eq!(part["properties"]["price"]["description"], "In euros.");
    assert_eq!(
        part["properties"]["size"]["enum"],
        json!(["small", "large"])
    );

    let inner = json!({"price": "0.20", "size": "large", "due": "2030-01-02", "key": "", "place": [0, true], "parts": []});
    let mut part =
        json!({"price": "0.10", "key": "AAEC", "place": [1, {"text": "x"}], "parts": [inner]});
    let send = async |part: &Value| {
        project
            .host
            .invoke("probe", json!({"do": "types", "part": part, "times": 2.0}))
            .await
    };
    let result = send(&part).await.result();
    (part["size"], part["due"]) = (json!("small"), json!(null));
    assert_eq!(result, json!({"part": part, "total": "0.60", "bytes": 3}));
    part["parts"][0]["due"] = json!("2030-02-30");
    send(&part)
        .await
        .refused(422, "invalid_input", "/part/parts/0/due");
    part["parts"][0]["size"] = json!("huge");
    send(&part)
        .await
        .refused(422, "invalid_input", "does not fit the input schema");
}
