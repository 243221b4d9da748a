//! Rules for data that points to a person, an organisation or a network.

use super::rule::{Found, Rule};
use super::versions::is_version;
use std::net::{Ipv4Addr, Ipv6Addr};

/// What follows the `@` in a file's name or a cipher's, and in no mail address.
const NOT_MAIL_ENDINGS: [&str; 23] = [
    ".avif",
    ".conf",
    ".css",
    ".gif",
    ".ico",
    ".jpeg",
    ".jpg",
    ".js",
    ".json",
    ".patch",
    ".pdf",
    ".png",
    ".service",
    ".socket",
    ".svg",
    ".tgz",
    ".timer",
    ".ts",
    ".webp",
    ".yaml",
    ".yml",
    "@libssh.org",
    "@openssh.com",
];
/// These addresses, hosts and accounts are the same for everyone, and fixes need them.
const PUBLIC_RESOLVERS: [&str; 5] = ["1.0.0.1", "1.1.1.1", "8.8.4.4", "8.8.8.8", "9.9.9.9"];
const STANDARD_HOSTS: [&str; 6] = [
    "gateway.docker.internal",
    "host.containers.internal",
    "host.docker.internal",
    "host.minikube.internal",
    "localhost.localdomain",
    "metadata.google.internal",
];
const STANDARD_ACCOUNTS: [&str; 7] = ["Public", "Shared", "jovyan", "linuxbrew", "node", "root", "www-data"];
/// Below one of these, `home` is a page or a module.
const SOURCE_FOLDERS: [&str; 7] = ["app", "components", "node_modules", "pages", "src", "templates", "views"];
const MAX_PATH_BYTES: usize = 256;

pub(super) static PERSONAL: [Rule; 10] = [
    Rule::new("email", "@", r"[\w.%+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+").when(is_email),
    Rule::new("ip", ".0|.1|.2|.3|.4|.5|.6|.7|.8|.9", r"\d+(?:\.\d+){3,}").when(is_ipv4),
    Rule::new("mac", ":|-", r"[[:xdigit:]]{2}(?:[:-][[:xdigit:]]{2}){5,}").when(is_mac),
    Rule::new("ipv6", ":", r"[[:xdigit:]]*(?::[[:xdigit:]]*){2,}").when(is_ipv6),
    Rule::new(
        "hostname",
        ".internal|.corp|.lan|.intranet|.localdomain",
        r"(?:[A-Za-z0-9-]+\.)+(?:internal|corp|lan|intranet|localdomain)\b",
    )
    .when(is_hostname),
    Rule::new("phone", "+", r"\+\d+(?:[ -]\d+)*").when(is_phone),
    Rule::new("card", "3|4|5|6", r"\d{13,}|[3-6]\d{3}(?:(?:[ -]\d{4}){3}|[ -]\d{6}[ -]\d{5})").when(is_card),
    Rule::new("home_path", "/home/|/users/", r#"/(?:home|Users)/([^\s/\\:"'<>`,;)\]]+)"#)
        .when(|found| found.protocol_only || is_personal(found) && is_home_folder(found)),
    Rule::new("home_path", ":\\users\\", r#"[A-Za-z]:\\Users\\([^\s/\\:"'<>`,;)\]]+)"#)
        .when(|found| found.protocol_only || is_personal(found)),
    Rule::new(
        "org",
        "owner|company|author|organi|org=|org:|org\"|tenant|customer|maintainer",
        r#"\b(?i:owner|company|author|org(?:ani[sz]ation)?|tenant|customer|maintainer)["']? ?[=:] ?(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"',;{}()\[\]]+(?: [A-Z][a-z]+)*))"#,
    )
    .when(is_organisation),
];

fn is_email(found: &Found) -> bool {
    let ending = found.value.rsplit('.').next().unwrap_or_default();
    let is_domain = ending.len() >= 2 && ending.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_release = found.value.rsplit_once('@').is_some_and(|(_, rest)| {
        rest.trim_start_matches('v').split('.').take(2).all(|number| number.parse::<u16>().is_ok())
    });
    let is_name = is_release || NOT_MAIL_ENDINGS.iter().any(|ending| found.value.ends_with(ending));
    is_domain
        && !found.value.starts_with("git@")
        && found.stands_apart("")
        && (found.protocol_only || !is_name)
}

fn is_personal(found: &Found) -> bool {
    !STANDARD_ACCOUNTS.contains(&found.value)
}

/// Homes are also mounted below other folders, as `/mnt/c/Users` is, but not within a project or a site.
fn is_home_folder(found: &Found) -> bool {
    let before = &found.before[..found.before.len() - found.lead.len()];
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(MAX_PATH_BYTES))..];
    let outside = before.trim_end_matches(|c: char| c.is_alphanumeric() || "/._-".contains(c));
    let path = &before[outside.len()..];
    // A path may also follow an option, an escape such as `\n`, or a colour.
    if path.is_empty() || path.starts_with('-') || outside.ends_with(['\\', '[', ';']) && !path.contains('/')
    {
        return true;
    }
    let climbs_out = path.starts_with("../..") && found.after.starts_with('/');
    (path.starts_with('/') || climbs_out)
        && !["http:", "https:"].iter().any(|scheme| outside.ends_with(scheme))
        && !path.split('/').any(|folder| SOURCE_FOLDERS.contains(&folder))
}

fn is_ipv4(found: &Found) -> bool {
    let is_telling = |address: Ipv4Addr| {
        address != Ipv4Addr::LOCALHOST && !address.is_unspecified() && !address.is_broadcast()
    };
    let is_standard = || {
        PUBLIC_RESOLVERS.contains(&found.value)
            || ["127.", "255."].iter().any(|net| found.value.starts_with(net))
    };
    found.value.parse().is_ok_and(is_telling)
        && found.stands_apart("")
        && (found.protocol_only || !is_standard() && !is_version(found))
}

fn is_mac(found: &Found) -> bool {
    found.value.len() == 17
        && found.value.contains(':') != found.value.contains('-')
        && found.stands_apart(":-")
}

/// A digit is asked for because `a::b` is more often a path in Rust or C++.
fn is_ipv6(found: &Found) -> bool {
    let is_telling = |address: Ipv6Addr| !address.is_loopback() && !address.is_unspecified();
    found.value.contains(|c: char| c.is_ascii_digit())
        && found.value.parse().is_ok_and(is_telling)
        && found.stands_apart("")
        && !found.before.ends_with('.')
}

/// Java packages are written the other way round, and often hold `internal`.
fn is_hostname(found: &Found) -> bool {
    let continues = found
        .after
        .strip_prefix('.')
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'));
    let is_package =
        ["org.", "com.", "jdk.", "io.", "java."].iter().any(|root| found.value.starts_with(root));
    let is_passed_over = if found.protocol_only {
        found.after.starts_with('.')
    } else {
        STANDARD_HOSTS.contains(&found.value)
    };
    !continues && !is_package && !is_passed_over && found.stands_apart("-") && !found.before.ends_with('.')
}

fn digits(value: &str) -> Vec<u32> {
    value.chars().filter_map(|c| c.to_digit(10)).collect()
}

fn is_phone(found: &Found) -> bool {
    (10..=15).contains(&digits(found.value).len()) && found.stands_apart("") && !found.value.starts_with("+0")
}

/// One number in ten passes Luhn's check, so it must also start like a card and not be a fraction.
fn is_card(found: &Found) -> bool {
    let digits = digits(found.value);
    let weigh =
        |(index, &digit): (usize, &u32)| if index % 2 == 0 { digit } else { digit * 2 % 10 + digit / 5 };
    let is_digit = |c: char| c.is_ascii_digit();
    let is_among_numbers = found.before.strip_suffix(' ').is_some_and(|rest| rest.ends_with(is_digit))
        || found.after.strip_prefix(' ').is_some_and(|rest| rest.starts_with(is_digit));
    (13..=19).contains(&digits.len())
        && !(is_among_numbers && found.protocol_only)
        && (3..=6).contains(&digits[0])
        && digits.iter().rev().enumerate().map(weigh).sum::<u32>() % 10 == 0
        && found.stands_apart("-")
        && !found.before.ends_with('.')
}

fn is_organisation(found: &Found) -> bool {
    let is_key = found.preceding().is_whitespace()
        || found.lead.contains(found.preceding()) && "\"'".contains(found.preceding());
    let is_placeholder = ["none", "null", "true", "false", "str", "string"]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(found.value));
    found.value.starts_with(char::is_alphabetic)
        && !found.value.chars().nth(1).is_none_or(char::is_whitespace)
        && !is_placeholder
        && (found.protocol_only || is_personal(found))
        && !found.value.contains(['=', '\\', ':'])
        && !found.after.starts_with('(')
        && !found.after.starts_with("\":")
        && (is_key || !found.protocol_only && !"./-".contains(found.preceding()))
}
