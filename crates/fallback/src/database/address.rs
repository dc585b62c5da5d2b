//! `//user:password@host:port/database?name=value`, as people type it.

use std::net::IpAddr;
use std::time::Duration;

use percent_encoding::percent_decode_str;

use super::driver::Failure;

/// The parts of a URL, decoded. It has no `Debug`, since it holds a password.
#[derive(Default)]
pub(crate) struct Address {
    pub(crate) user: Option<String>,
    pub(crate) password: Option<String>,
    pub(crate) hosts: Vec<(String, Option<u16>)>,
    pub(crate) database: Option<String>,
    pub(crate) parameters: Vec<(String, String)>,
}

impl Address {
    /// Parses what follows the scheme. A refusal quotes nothing, as any part may be a password's.
    pub(crate) fn parse(rest: &str) -> Result<Self, Failure> {
        Self::read(rest).ok_or_else(|| {
            Failure::lasting(
                "the URL is not SCHEME://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE; \
                 write ? in a password as %3F",
            )
        })
    }

    fn read(rest: &str) -> Option<Self> {
        let decode = |text: &str| Some(percent_decode_str(text).decode_utf8().ok()?.into_owned());
        let filled = |text: String| Some(text).filter(|text| !text.is_empty());
        let rest = rest.strip_prefix("//")?;
        let (rest, parameters) = rest.split_once('?').unwrap_or((rest, ""));
        let (login, place) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (hosts, database) = place.split_once('/').unwrap_or((place, ""));
        let host = |text: &str| {
            let parts = text.rsplit_once(':').filter(|_| !text.ends_with(']'));
            let (name, port) = parts.unwrap_or((text, ""));
            let port = if port.is_empty() { None } else { Some(port.parse().ok()?) };
            Some((decode(name.trim_matches(['[', ']']))?, port))
        };
        let parameter = |text: &str| {
            let (name, value) = text.split_once('=')?;
            Some((decode(name)?, decode(value)?))
        };
        Some(Self {
            user: filled(decode(user)?),
            password: filled(decode(password)?),
            hosts: hosts.split_terminator(',').map(host).collect::<Option<_>>()?,
            database: filled(decode(database)?),
            parameters: parameters.split_terminator('&').map(parameter).collect::<Option<_>>()?,
        })
    }

    /// Removes a parameter, whatever its case and whether it has hyphens or underscores.
    pub(crate) fn take(&mut self, name: &str) -> Option<String> {
        let taken = self.parameters.extract_if(.., |(other, _)| plain(other) == plain(name));
        taken.last().map(|(_, value)| value)
    }

    /// Adds a parameter, unless it is there.
    pub(crate) fn set_default(&mut self, name: &str, value: Option<String>) {
        if let Some(value) = value.filter(|_| !self.has(name)) {
            self.parameters.push((name.to_owned(), value));
        }
    }

    /// Makes parameters of the user, the password and the database, whose own name differs by client.
    pub(crate) fn move_to_parameters(&mut self, database: &str) {
        let values = [self.user.take(), self.password.take(), self.database.take()];
        for (name, value) in ["user", "password", database].into_iter().zip(values) {
            self.set_default(name, value);
        }
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.parameters.iter().any(|(other, _)| plain(other) == plain(name))
    }

    /// Renames other clients' parameters, and removes those that only tune such a client.
    pub(crate) fn translate(&mut self, renamed: &[(&str, &str)], ignored: &str) {
        for (theirs, ours) in renamed {
            let value = self.take(theirs);
            self.set_default(ours, value);
        }
        ignored.split_whitespace().for_each(|name| drop(self.take(name)));
    }

    /// Refuses any parameter that has not been taken, since it may be a mistyped guard.
    pub(crate) fn finish(&self) -> Result<(), Failure> {
        match self.parameters.first() {
            Some((name, _)) => {
                Err(Failure::Lasting(format!("the URL's parameter {name} is unknown")))
            }
            None => Ok(()),
        }
    }

    /// Removes `connect_timeout`, which is in seconds.
    pub(crate) fn take_connect_limit(&mut self) -> Result<Duration, Failure> {
        match self.take("connect_timeout").map(|seconds| seconds.parse()) {
            None | Some(Ok(0)) => Ok(super::driver::CONNECT_LIMIT),
            Some(Ok(seconds @ ..=86_400)) => Ok(Duration::from_secs(seconds)),
            Some(_) => Err(Failure::lasting("connect_timeout takes a number of seconds")),
        }
    }
}

/// A parameter's name, in lower case and with no hyphens or underscores.
pub(crate) fn plain(name: &str) -> String {
    name.to_ascii_lowercase().replace(['-', '_'], "")
}

pub(crate) fn is_off(value: &str) -> bool {
    ["0", "off", "false", "no"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

/// Reads the process's variables, or a test's. An empty one is not set.
pub(crate) type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The lines `name=value` or `name` of a settings file that are under one of the `[sections]`.
pub(crate) fn settings_in<'a>(text: &'a str, sections: &[&str]) -> Vec<(&'a str, &'a str)> {
    let (mut settings, mut is_wanted) = (Vec::new(), false);
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some((section, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            is_wanted = sections.iter().any(|it| it.eq_ignore_ascii_case(section.trim()));
        } else if is_wanted && line.starts_with(char::is_alphabetic) {
            let (name, value) = line.split_once('=').unwrap_or((line, ""));
            settings.push((name.trim(), value.trim()));
        }
    }
    settings
}

/// How much TLS a connection wants, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tls {
    Off,
    /// Only if the server refuses to go without.
    IfRequired,
    IfOffered,
    Unverified,
    VerifyChain,
    /// The chain, and that the certificate names the host.
    VerifyName,
}

/// Whether traffic to `host` stays on this machine: a loopback address or a socket's path.
pub(crate) fn is_local(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.starts_with('/')
        || host.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_may_hold_unescaped_marks() {
        let address = Address::parse("//ann:p@s/s:#%41@[::1]:7,b/my%20db?a=x@y").ok().unwrap();
        assert_eq!(address.password.as_deref(), Some("p@s/s:#A"));
        assert_eq!(address.hosts, [("::1".into(), Some(7)), ("b".into(), None)]);
        assert_eq!(address.database.as_deref(), Some("my db"));
        assert_eq!(address.parameters, [("a".into(), "x@y".into())]);
    }

    #[test]
    fn only_loopback_and_sockets_are_local() {
        for host in ["localhost", "127.0.0.9", "::1", "::ffff:127.0.0.1", "/tmp/sockets"] {
            assert!(is_local(host), "{host}");
        }
        for host in ["localhost.example", "127.0.0.1.example", "192.0.2.1", "db"] {
            assert!(!is_local(host), "{host}");
        }
    }
}
