//! libpq's password file, whose lines are `host:port:database:user:password`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Returns the password on the first line of `path` that matches `fields`, which are the host,
/// port, database and user. Like libpq, it rejects a file that other users may access.
pub(super) fn read_password(path: &Path, fields: [&str; 4]) -> Result<Option<String>, String> {
    let describe = |reason: &dyn std::fmt::Display| {
        format!("cannot use the password file {}: {reason}", path.display())
    };
    let metadata = path.metadata().map_err(|error| describe(&error))?;
    if metadata.permissions().mode() & 0o077 != 0 {
        return Err(describe(&"other users may access it; set its mode to 0600"));
    }
    let text = std::fs::read_to_string(path).map_err(|error| describe(&error))?;
    Ok(find_password(&text, fields))
}

fn find_password(text: &str, fields: [&str; 4]) -> Option<String> {
    let mut lines = text.lines().filter(|line| !line.starts_with('#'));
    lines.find_map(|mut rest| {
        for expected in fields {
            let is_wildcard = rest.starts_with("*:");
            let (field, remainder) = split_field(rest);
            rest = remainder.filter(|_| is_wildcard || field == expected)?;
        }
        Some(split_field(rest).0)
    })
}

/// Returns the unescaped first field of `line`, and the text after its `:` if it has one.
fn split_field(line: &str) -> (String, Option<&str>) {
    let (mut field, mut characters) = (String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => return (field, Some(characters.as_str())),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            _ => field.push(character),
        }
    }
    (field, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn first_matching_line_gives_the_unescaped_password() {
        let text = "#*:*:*:*:comment\r\nshort:5432\n\\:\\:1:5432:*:ada:a\\:b\\\\c\r\n\\*:*:*:*:literal\n*:*:skills:*:other\n";
        let find = |host, database| find_password(text, [host, "5432", database, "ada"]);
        assert_eq!(find("::1", "skills").as_deref(), Some(r"a:b\c"));
        assert_eq!(find("short", "skills").as_deref(), Some("other"));
        assert_eq!(find("db.example", "billing"), None);
    }
}
