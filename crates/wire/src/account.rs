//! The users of an image.

use std::path::PathBuf;

use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct Account {
    pub name: String,
    pub user: u32,
    pub group: u32,
    pub home: PathBuf,
    pub shell: PathBuf,
}

impl Account {
    /// `wanted` is `USER[:GROUP]`, each a name or a number. A number needs no line in the tables,
    /// which `read` gives by their names in `/etc`.
    pub fn find(wanted: &str, read: impl Fn(&str) -> String) -> Result<Self> {
        let (user, group) = wanted.split_once(':').unwrap_or((wanted, ""));
        let user = if user.is_empty() { "root" } else { user };
        let passwd = read("passwd");
        let (id, line) = look_up(&passwd, user).ok_or_else(|| unknown("user", user))?;
        let field = |index| line.get(index).copied().filter(|it: &&str| !it.is_empty());
        let group = match group {
            "" => field(3).and_then(number).unwrap_or(0),
            _ => look_up(&read("group"), group).ok_or_else(|| unknown("group", group))?.0,
        };
        let home = field(5).filter(|home| home.starts_with('/'));
        Ok(Self {
            name: field(0).unwrap_or(if id == 0 { "root" } else { user }).to_owned(),
            user: id,
            group,
            home: home.unwrap_or(if id == 0 { "/root" } else { "/" }).into(),
            shell: field(6).unwrap_or("/bin/sh").into(),
        })
    }

    /// The name of an id in a passwd or group file, or else its number.
    pub fn name_in(table: &str, id: u32) -> String {
        let number = id.to_string();
        let name = look_up(table, &number).and_then(|(_, fields)| fields.first().copied());
        name.map_or(number, str::to_owned)
    }
}

/// An id, and the fields of its line if it has one.
fn look_up<'a>(table: &'a str, wanted: &str) -> Option<(u32, Vec<&'a str>)> {
    let lines = table.trim_start_matches('\u{feff}').lines();
    let lines = lines.map(|line| line.trim().split(':').collect::<Vec<_>>());
    let mut entries = lines.filter_map(|fields| Some((number(fields.get(2)?)?, fields)));
    let given = number(wanted);
    let listed = entries.find(|(id, fields)| given.map_or(fields[0] == wanted, |it| it == *id));
    listed.or_else(|| Some((given.or((wanted == "root").then_some(0))?, Vec::new())))
}

/// To the kernel, the largest number means no id at all.
fn number(text: &str) -> Option<u32> {
    text.parse().ok().filter(|id| *id != u32::MAX)
}

fn unknown(kind: &str, name: &str) -> Error {
    Error::invalid(format!("the sandbox has no {kind} {name:?}"))
        .with_hint("name one that it has, or give a number")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(wanted: &str) -> Option<(String, u32, u32, PathBuf)> {
        let read = |table: &str| match table {
            "passwd" => {
                "\u{feff}db:x:70:71::/var/db:/bin/sh\r\n\n# note\nodd:x:no:1::/:".to_owned()
            }
            _ => "staff:x:50:db".to_owned(),
        };
        Account::find(wanted, read).ok().map(|it| (it.name, it.user, it.group, it.home))
    }

    #[test]
    fn a_name_must_be_listed_and_a_number_need_not_be() {
        let found =
            |name: &str, user, group, home: &str| Some((name.into(), user, group, home.into()));
        assert_eq!(find(""), found("root", 0, 0, "/root"));
        assert_eq!(find("db"), found("db", 70, 71, "/var/db"));
        assert_eq!(find("70:staff"), found("db", 70, 50, "/var/db"));
        assert_eq!(find("1234:5"), found("1234", 1234, 5, "/"));
        for wrong in ["odd", "db:none", "-1", "4294967295"] {
            assert_eq!(find(wrong), None, "{wrong}");
        }
    }
}
