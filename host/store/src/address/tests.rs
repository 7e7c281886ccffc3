use super::*;

fn parse_address(url: &str) -> Address {
    Address::parse(url, Access::Write).unwrap()
}

fn get_parse_error(url: &str) -> String {
    let error = Address::parse(url, Access::Write).err();
    error.unwrap().to_string()
}

#[test]
fn no_error_quotes_a_password_that_was_not_escaped() {
    for password in ["a@b?hunter2=x", "a?sslmode=hunter2", "a@hunter2"] {
        let error = get_parse_error(&format!("postgres://me:{password}@localhost/skills"));
        assert!(
            error.contains("%3F") && !error.contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn tls_is_required_unless_every_server_is_local_or_sslmode_is_disable() {
    for (url, is_required) in [
        ("postgres://db.example/skills", true),
        ("postgres://db.example/skills?sslmode=prefer", true),
        ("postgres://localhost,db.example/skills", true),
        ("postgres://localhost/skills?hostaddr=192.0.2.1", true),
        ("postgres://localhost/skills?sslmode=verify-full", true),
        ("postgres://localhost/skills?ssl=true", true),
        ("postgres://127.0.0.1,[::1]/skills", false),
        ("postgres:///skills?host=/run/postgresql", false),
        ("postgres://db.example/skills?sslmode=disable", false),
    ] {
        assert_eq!(parse_address(url).tls.is_required, is_required, "{url}");
    }
}

#[test]
fn hosts_and_ports_pair_up_as_in_libpq() {
    for (url, expected) in [
        ("postgres://a:1,[::1]:2,c/db", "a:1 ::1:2 c:5432"),
        ("postgres:///db?host=a,b&port=7", "a:7 b:7"),
        ("postgres://ignored/db?host=a,b&port=7,", "a:7 b:5432"),
        ("postgres://%2Frun%2Fpg:7/db", "/run/pg:7"),
        ("postgres:///db?hostaddr=192.0.2.1", "192.0.2.1:5432"),
    ] {
        let servers = parse_address(url).servers.into_iter();
        let servers = servers.map(|server| format!("{}:{}", server.host, server.port));
        assert_eq!(Vec::from_iter(servers).join(" "), expected);
    }
}

#[test]
fn libpq_parameters_reach_the_driver() {
    let Address { config, .. } = parse_address(
        "postgres://me:p%40ss+w/rd@localhost/skills?keepalives_count=4&keepalives_idle=5&gssencmode=disable\
         &fallback_application_name=it's%20%5C&options=-c%20search_path%3Da'b&client_encoding=utf8",
    );
    assert_eq!(config.get_password(), Some(&b"p@ss+w/rd"[..]));
    assert_eq!(config.get_keepalives_retries(), Some(4));
    assert_eq!(config.get_keepalives_idle(), Duration::from_secs(5));
    assert_eq!(config.get_application_name(), Some(r"it's \"));
    assert_eq!(config.get_options(), Some("-c search_path=a'b"));
}

#[test]
fn invalid_parameter_is_named_and_the_password_is_not() {
    for query in [
        "colour=red",
        "sslmode=always",
        "gssencmode=require",
        "target_session_attrs=standby",
        "keepalives_count=many",
        "keepalives_idle=long",
        "port=1,2",
        "sslcert=/nonexistent",
        "sslcrl=/nonexistent",
        "sslkey=client.key",
        "ssl_min_protocol_version=TLSv1.3&ssl_max_protocol_version=TLSv1.2",
    ] {
        let error = get_parse_error(&format!("postgres://me:hunter2@db.example/skills?{query}"));
        let (name, _) = query.split_once('=').unwrap();
        assert!(
            error.contains(name) && !error.contains("hunter2"),
            "{error}"
        );
    }
}
