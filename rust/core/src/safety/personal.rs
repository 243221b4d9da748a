//! Rules for data that points to a person, an organisation or a network.

use super::rule::{Found, Rule};
use std::net::{Ipv4Addr, Ipv6Addr};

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
    Rule::new("home_path", "/home/|/users/", r#"/(?:home|Users)/([^\s/\\:"'<>`,;)\]]+)"#),
    Rule::new("home_path", ":\\users\\", r#"[A-Za-z]:\\Users\\([^\s/\\:"'<>`,;)\]]+)"#),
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
    is_domain && !found.value.starts_with("git@") && found.stands_apart("")
}

fn is_ipv4(found: &Found) -> bool {
    let is_telling = |address: Ipv4Addr| {
        address != Ipv4Addr::LOCALHOST && !address.is_unspecified() && !address.is_broadcast()
    };
    found.value.parse().is_ok_and(is_telling) && found.stands_apart("")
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
    let is_passed_over = found.protocol_only && found.after.starts_with('.');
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
        && !found.value.contains(['=', '\\', ':'])
        && !found.after.starts_with('(')
        && !found.after.starts_with("\":")
        && (is_key || !found.protocol_only && !"./-".contains(found.preceding()))
}
