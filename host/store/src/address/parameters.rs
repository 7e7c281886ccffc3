//! Splits a `postgres://` URL into connection parameters, by libpq's rules.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

/// The parameters that have not been taken yet. Errors are the reason why the URL is invalid.
#[derive(Default)]
pub(super) struct Parameters {
    values: BTreeMap<String, String>,
    /// Separate from `values`, because it need not be UTF-8.
    pub password: Option<Vec<u8>>,
}

impl Parameters {
    /// A query parameter overrides the same value in the authority or the path.
    pub fn parse(url: &str) -> Result<Self, String> {
        let (_, url) = url.split_once("://").ok_or("it has no scheme")?;
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (credentials, location) = base.split_once('@').unwrap_or(("", base));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (servers, dbname) = location.split_once('/').unwrap_or((location, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = servers
            .split(',')
            .map(split_host_and_port)
            .collect::<Result<_, _>>()?;

        let mut parameters = Self::default();
        for (name, value) in [
            ("user", user),
            ("password", password),
            ("host", &hosts.join(",")),
            ("port", &ports.join(",")),
            ("dbname", dbname),
        ] {
            parameters.insert_encoded(name, value)?;
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=').ok_or("a query parameter has no `=`")? {
                // libpq accepts this for compatibility with JDBC.
                ("ssl", "true") => parameters.insert_encoded("sslmode", "require")?,
                (name, value) => parameters.insert_encoded(name, value)?,
            }
        }
        Ok(parameters)
    }

    fn insert_encoded(&mut self, name: &str, encoded_value: &str) -> Result<(), String> {
        let value = percent_decode_str(encoded_value);
        if name == "password" {
            self.password = (!encoded_value.is_empty()).then(|| value.collect());
        } else if encoded_value.is_empty() {
            self.values.remove(name);
        } else {
            let value = value.decode_utf8();
            let value = value.map_err(|_| format!("the value of {name} is not UTF-8"))?;
            self.values.insert(name.into(), value.into_owned());
        }
        Ok(())
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        self.values.remove(name)
    }

    /// Takes a comma-separated list. It is empty if the parameter is absent.
    pub fn take_list(&mut self, name: &str) -> Vec<String> {
        self.take(name)
            .map(|list| list.split(',').map(String::from).collect())
            .unwrap_or_default()
    }

    /// Takes a parameter, and fails unless its value is one of `choices`.
    pub fn take_choice(
        &mut self,
        name: &str,
        choices: &[&'static str],
    ) -> Result<Option<&'static str>, String> {
        let find_choice = |value: String| {
            let mut choices_left = choices.iter().copied();
            choices_left
                .find(|choice| choice.eq_ignore_ascii_case(&value))
                .ok_or_else(|| {
                    let choices = choices.join(", ");
                    format!("{name}={value} is not supported: use one of {choices}")
                })
        };
        self.take(name).map(find_choice).transpose()
    }

    /// Fails if any parameter has not been taken.
    pub fn reject_remaining(self) -> Result<(), String> {
        match self.values.keys().next() {
            Some(name) => Err(format!("the parameter {name} is not supported")),
            None => Ok(()),
        }
    }
}

fn split_host_and_port(server: &str) -> Result<(&str, &str), String> {
    if server.contains('@') {
        return Err("a host name cannot contain @".into());
    }
    let Some(bracketed) = server.strip_prefix('[') else {
        return Ok(server.split_once(':').unwrap_or((server, "")));
    };
    let without_port = || Some((bracketed.strip_suffix(']')?, ""));
    bracketed
        .split_once("]:")
        .or_else(without_port)
        .ok_or_else(|| "an IPv6 address must be written as [ADDRESS] or [ADDRESS]:PORT".into())
}
