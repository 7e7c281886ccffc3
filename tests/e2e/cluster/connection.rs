//! The URLs and servers that a host accepts, and the ones that it refuses at start-up.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use futures_util::future::join_all;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;
use tempfile::TempDir;

use super::pooler::PgBouncer;
use super::{host_on, publish, start_host_at};
use crate::harness::{PATIENCE, Postgres, Upstream, run, skillhost, until};

async fn assert_startup_fails(url: &str, expected_message: &str) {
    let directory = TempDir::new().unwrap();
    let mut serve = skillhost(directory.path());
    serve.args(["serve", "--listen", "127.0.0.1:0", "--storage", url]);
    let exited = tokio::time::timeout(PATIENCE, run(&mut serve)).await;
    exited.expect("the host started").failed(expected_message);
}

async fn assert_host_runs_a_task(url: &str) {
    let (host, agent) = (
        start_host_at(url, "").await,
        Upstream::answering(json!("发票")).await,
    );
    let node = json!({"node_id": "n", "endpoint": agent.url, "capabilities": ["work"], "ttl": 600});
    host.post("agents", node).await.ok();
    let task = json!({"task_type": "work", "payload": "发票"});
    assert_eq!(
        host.post("tasks?wait_ms=60000", task).await.result(),
        "发票"
    );
}

#[tokio::test]
async fn latin1_database_is_refused_at_startup_and_sql_ascii_works() {
    let database = Postgres::start();
    let create_database = |encoding: &str| {
        database.run_sql(&format!(
            "CREATE DATABASE {encoding} ENCODING '{encoding}' TEMPLATE template0"
        ));
        format!("{}?dbname={encoding}", database.url)
    };
    assert_startup_fails(&create_database("latin1"), "encoding LATIN1").await;
    assert_host_runs_a_task(&create_database("sql_ascii")).await;
}

#[tokio::test]
async fn pgbouncer_is_refused_in_transaction_mode_and_works_in_session_mode() {
    let database = Postgres::start();
    for settings in [
        "pool_mode = transaction",
        "pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 2",
        "pool_mode = statement",
    ] {
        let pooler = PgBouncer::start(&database, settings).await;
        assert_startup_fails(&pooler.url, "pool_mode = session").await;
    }
    let pooler = PgBouncer::start(&database, "pool_mode = session").await;
    assert_host_runs_a_task(&pooler.url).await;
}

#[tokio::test]
async fn row_that_the_database_rejects_fails_no_other_submission() {
    let database = Postgres::start();
    let host = host_on(&database, "").await;
    // The trigger holds up the writer, so that the later submissions share a batch.
    database.run_sql(
        "ALTER TABLE tasks ADD CHECK (task_type <> 'rejected');
         CREATE SEQUENCE delays;
         CREATE FUNCTION delay_insert() RETURNS trigger LANGUAGE plpgsql
             AS $$ BEGIN PERFORM nextval('delays'), pg_sleep(2); RETURN NEW; END $$;
         CREATE TRIGGER delay BEFORE INSERT ON tasks FOR EACH ROW WHEN (NEW.task_type = 'slow') EXECUTE FUNCTION delay_insert();",
    );
    let task_types = ["accepted", "rejected", "accepted", "accepted"].repeat(10);
    let submit_batch = async {
        until("the writer is delayed", async || {
            database.run_sql("SELECT is_called FROM delays") == "t"
        })
        .await;
        let submit = |task_type| host.post("tasks", json!({"task_type": task_type, "payload": 1}));
        join_all(task_types.iter().map(submit)).await
    };
    let slow_task = publish(&host, json!({"task_type": "slow", "payload": 1}));
    let (_, responses) = tokio::join!(slow_task, submit_batch);

    for (task_type, response) in task_types.iter().zip(responses) {
        match *task_type {
            "rejected" => _ = response.refused(500, "internal", "check constraint"),
            _ => assert_eq!(response.status, 202, "{}", response.text),
        }
    }
    assert_eq!(database.run_sql("SELECT count(*) FROM tasks"), "31");
}

#[tokio::test]
async fn url_with_several_hosts_skips_a_silent_server_and_a_standby() {
    let primary = Postgres::start();
    let standby = primary.start_standby();
    let silent_server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let silent_address = silent_server.local_addr().unwrap();
    let servers = format!("127.0.0.1:{},127.0.0.1:{}", standby.port, primary.port);
    for url in [
        format!("postgres://skillhost@{servers}/postgres"),
        format!(
            "postgres://skillhost@{servers}/postgres?target_session_attrs=primary&keepalives_count=3"
        ),
    ] {
        let host = start_host_at(&url, "").await;
        publish(&host, json!({"task_type": "later", "payload": 1})).await;
    }
    assert_startup_fails(&standby.url, "does not allow writes").await;

    let directory = TempDir::new().unwrap();
    for query in [
        "connect_timeout=5",
        "connect_timeout=5&target_session_attrs=standby",
    ] {
        let url = format!("postgres://skillhost@{silent_address},{servers}/postgres?{query}");
        run(skillhost(directory.path()).args(["backup", "copy.db", "--storage", &url]))
            .await
            .ok();
    }
}

#[tokio::test]
async fn passfile_supplies_the_password_unless_others_can_read_it() {
    let rules = "host all app 127.0.0.1/32 scram-sha-256\nhost all skillhost 127.0.0.1/32 trust";
    let database = Postgres::with_files(&[("pg_hba.conf", rules)]);
    database.run_sql("CREATE ROLE app LOGIN PASSWORD 'a:b'; GRANT ALL ON SCHEMA public TO app");
    let passfile = tempfile::NamedTempFile::new().unwrap();
    let lines = format!(
        "*:1:*:app:wrong\n127.0.0.1:{}:postgres:app:a\\:b\n",
        database.port
    );
    std::fs::write(&passfile, lines).unwrap();
    let url = format!(
        "{}?user=app&passfile={}",
        database.url,
        passfile.path().display()
    );
    assert_host_runs_a_task(&url).await;

    std::fs::set_permissions(&passfile, Permissions::from_mode(0o644)).unwrap();
    assert_startup_fails(&url, "0600").await;
}

#[tokio::test]
async fn sslcert_and_sslkey_authenticate_the_host() {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let issue_certificate = |name: &str| {
        let (mut params, key) = (
            CertificateParams::new([name.into()]).unwrap(),
            KeyPair::generate().unwrap(),
        );
        params.distinguished_name.push(DnType::CommonName, name);
        (
            params.signed_by(&key, &authority).unwrap().pem(),
            key.serialize_pem(),
        )
    };
    let (server_certificate, server_key) = issue_certificate("localhost");
    let database = Postgres::with_files(&[
        ("root.crt", &authority.pem()),
        ("server.crt", &server_certificate),
        ("server.key", &server_key),
        ("postgresql.auto.conf", "ssl = on\nssl_ca_file = 'root.crt'"),
        ("pg_hba.conf", "hostssl all all 127.0.0.1/32 cert"),
    ]);

    let directory = TempDir::new().unwrap();
    let write_parameter = |name: &str, content: String| {
        let path = directory.path().join(name);
        std::fs::write(&path, content).unwrap();
        format!("&{name}={}", path.display())
    };
    let mut url = format!("{}?host=localhost&hostaddr=127.0.0.1", database.url);
    url += &write_parameter("sslrootcert", authority.pem());
    assert_startup_fails(&url, "certificate").await;
    let (client_certificate, client_key) = issue_certificate("skillhost");
    url += &write_parameter("sslcert", client_certificate);
    url += &write_parameter("sslkey", client_key);
    assert_host_runs_a_task(&url).await;
}
