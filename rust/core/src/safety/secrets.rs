//! Rules for keys, tokens and passwords, the most recognisable first.

use super::rule::Scope::Extra;
use super::rule::{Found, Rule};

const ASSIGNMENT: &str = "password_assignment";
const MIN_PASSWORD_CHARS: usize = 4;
const MIN_TOKEN_CHARS: usize = 12;
/// More letters and digits in a row than the words of a name have.
const MIN_RANDOM_RUN: usize = 20;
/// Values that describe a secret instead of giving it.
const PLACEHOLDERS: &str = "none null nil true false undefined required optional missing string str empty invalid \
    redacted hidden example changeme password secret token";

pub(super) static SECRETS: [Rule; 33] = [
    // A key that was cut short ends where its lines stop looking like base64.
    Rule::new(
        "private_key",
        "private key",
        r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:(?:\s|\\n)*(?:[A-Za-z0-9+/=]{16,}|(?:Proc-Type|DEK-Info): [\w,-]+))*(?:(?:\s|\\n)*[A-Za-z0-9+/=]*(?:\s|\\n)*-----END [A-Z ]*-----)?",
    ).in_code(looks_random),
    Rule::new("private_key", "age-secret-key-1", r"\bAGE-SECRET-KEY-1[0-9A-Z]{58}\b").in_code(looks_random),
    Rule::new(
        "password_hash",
        "$2a$|$2b$|$2y$|$argon2|$5$|$6$",
        r"\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}|\$argon2(?:id|i|d)\$[\w$=,+/]{20,}|\$[56]\$(?:rounds=\d+\$)?[./\w]+\$[./\w]{40,}",
    ),
    Rule::new("api_key", "sk-", r"\bsk-[\w-]{20,}").in_code(looks_random),
    Rule::new("api_key", "k_live_|k_test_|whsec_", r"\b(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{24,}\b").in_code(looks_random),
    Rule::new(
        "api_key",
        "ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|glpat-",
        r"\b(?:gh[pousr]_[A-Za-z0-9]{36,}\b|github_pat_\w{40,}|glpat-[\w-]{20,})",
    ).in_code(looks_random),
    Rule::new("api_key", "xox|xapp-", r"\b(?:xox[abprs]|xapp-\d)-[A-Za-z0-9-]{20,}").in_code(looks_random),
    Rule::new("api_key", "aiza|ya29.|gocspx-", r"\b(?:AIza[\w-]{35}\b|ya29\.[\w-]{40,}|GOCSPX-[\w-]{28}\b)").in_code(looks_random),
    Rule::new("api_key", "hf_|npm_|r8_", r"\b(?:hf_[A-Za-z0-9]{34,}|npm_[A-Za-z0-9]{36}|r8_[A-Za-z0-9]{37})\b").in_code(looks_random),
    Rule::new(
        "api_key",
        "myk_|gsk_|xai-|dckr_pat_|hvs.|pypi-agei",
        r"\b(?:(?:myk_[0-9a-f]{64}|gsk_[A-Za-z0-9]{48,}|xai-[A-Za-z0-9]{60,})\b|(?:dckr_pat_|hvs\.)[\w-]{27,}|pypi-AgEI[\w-]{60,})",
    ).in_code(looks_random),
    Rule::new("aws_access_key", "akia|asia", r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b").in_code(looks_random),
    Rule::new("aws_access_key", "aws_secret_access_key", r#"(?i:aws_secret_access_key) ?[=:] ?["']?([A-Za-z0-9/+]{40,})"#).in_code(looks_random),
    Rule::new("api_key", "accountkey=", r"\bAccountKey=([A-Za-z0-9/+]{40,}=*)").in_code(looks_random),
    Rule::new(
        "webhook",
        "hooks.slack.com|/api/webhooks/",
        r"https://(?:hooks\.slack\.com/services/\w+/\w+/\w{20,}|discord(?:app)?\.com/api/webhooks/\d+/[\w-]{30,})",
    ).in_code(looks_random),
    Rule::new("jwt", "eyj", r"\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}").in_code(looks_random),
    Rule::new("token", "bearer ", r"\b(?i:bearer) +([\w.~+/-]{16,}=*)"),
    Rule::new(
        "auth_header",
        "authorization|x-api-key",
        r#"\b(?i:authorization|x-api-key)["']?: *["']?(?:(?i:basic|bearer|token|digest) +)?([^\s"',;]+)"#,
    )
    .when(is_header_secret),
    Rule::new("cookie", "cookie: ", r#"\b(?i:(?:set-)?cookie): +([\w.-]+=[^\r\n"']{8,})"#),
    Rule::new("connection_string", "://", r#"\w://([^\s:/@"'<>]+:[^\s/"'<>]+)@"#).when(is_literal_login).in_code(is_real_login),
    Rule::new("connection_string", "://:", r#"://(:[^\s/"'<>]+)@"#).when(is_literal_login).in_code(is_real_login).scope(Extra),
    Rule::new(
        "url_secret",
        "token=|key=|sig=|signature=|secret=|password=|credential=",
        r#"[?&](?:access_token|token|api_key|apikey|key|sig|signature|X-Amz-Signature|X-Amz-Credential|client_secret|secret|password)=([^\s&#"'<>]{4,})"#,
    )
    .when(is_literal),
    Rule::new(
        ASSIGNMENT,
        "passw|passphrase|pwd|secret|apikey|api_key|api-key|token|credential",
        r#"(?i:passw(?:or)?d|passphrase|pwd|secret(?:key)?|api[_-]?key|token|credentials?)(?:_\w+)?["']?[ \t]*[=:][ \t]*(?:"([^\s"']+)"|'([^\s"']+)'|([^\s"',;]+))"#,
    )
    .when(is_assigned_secret),
    Rule::new(ASSIGNMENT, "--password|--token", r#"--(?:password|token) +["']?([^\s"'-][^\s"']*)"#).when(|found| is_assigned_secret(found) && found.is_placed_as_argument()),
    Rule::new(ASSIGNMENT, "mysql|sshpass", r#"\b(?:mysql(?:dump|admin)?(?: +[\w.=-]+)*? +-p|sshpass +-p +)([^\s"']{4,})"#).when(|found| is_literal(found) && found.is_placed_as_argument()),
    Rule::new(ASSIGNMENT, " set ", r#"\b(?:config|configure) set +\S*(?i:token|passw(?:or)?d|secret|_auth|_key)\w* +["']?([^\s"']{4,})"#).when(|found| is_literal(found) && !found.protocol_only),
    Rule::new(ASSIGNMENT, "login |_auth=", r"(?:\bmachine +\S+\s+login +\S+\s+password +|\b_auth=)(\S{4,})").when(|found| is_literal(found) && (found.lead == "_auth=" || found.is_placed_as_argument())),
    Rule::new(
        ASSIGNMENT,
        "passw|passphrase|secret|identified by|_pass",
        r#"(?i:(?:passw(?:or)?d|passphrase|secret|_pass)["']? *(?:=>|:=|[=:]) *|(?:with|encrypted) password |identified by )(?:"([^"\n]{4,})"|'([^'\n]{4,})')"#,
    )
    .when(is_literal)
    .scope(Extra),
    Rule::new(
        ASSIGNMENT,
        "curl |docker login|redis-cli",
        r#"\b(?:curl(?: +[^\s|;&]+)*? +(?:-u|--user) +["']?[^\s:]+:|docker login(?: +[^\s|;&]+)*? +-p +|redis-cli(?: +[^\s|;&]+)*? +-a +)["']?([^\s"']{4,})"#,
    )
    .when(is_literal)
    .scope(Extra),
    Rule::new(
        ASSIGNMENT,
        "<password>|\"auth\"|-key-data|_pass=|access_key|private_key",
        r#"(?:<password>|"auth": *"|client-key-data: +|(?i:_pass|access_key|private_key)=)([^\s"'<]{4,})"#,
    )
    .when(is_literal)
    .scope(Extra),
    Rule::new(
        ASSIGNMENT,
        "storepass |-keypass | pass:|sonar.login=|sqlcmd |mongosh |cargo login |vault login |secret set ",
        concat!(
            r"(?:-(?:src|dest)?(?:store|key)pass +|-pass(?:in|out|word)? +pass:|sonar\.login=|\b(?:cargo|vault) login +",
            r#"|\b(?:sqlcmd(?: +[^\s|;&]+)*? +-P|mongosh(?: +[^\s|;&]+)*? +-p|secret set +\w+ +(?:-b|--body)) +)["']?([^\s"'-][^\s"';]{3,})"#,
        ),
    )
    .when(|found| is_literal(found) && found.value != "changeit" && !found.value.contains('='))
    .scope(Extra),
    // An environment variable that is named for a secret, in the ways of setting one that the rules above miss.
    Rule::new(
        ASSIGNMENT,
        "_key|_token|password|secret",
        concat!(
            r"\b(?:ENV|setx) +\w*(?:_KEY|_TOKEN|PASSWORD|SECRET) +(\w{8,})",
            r#"|(?:_KEY|_TOKEN|PASSWORD|SECRET)(?:["']\] *= *["']|["'], *["']|\n +value: *["']?|=["']?)([A-Za-z0-9+/]{12,}[\w+/-]*=*)"#,
        ),
    )
    .when(|found| is_literal(found) && mixes_cases_and_digits(found.value))
    .scope(Extra),
    Rule::new(
        "api_key",
        "sg.|dop_v1_|shpat_|pplx-|nvapi-|tvly-|lin_api_|sntrys_|glrt-|lsv2_|msr_",
        r"\b(?:SG\.[\w-]{22}\.|dop_v1_|shpat_|pplx-|nvapi-|tvly-|lin_api_|sntrys_|glrt-|lsv2_|msr_)[\w-]{20,}",
    )
    .in_code(looks_random)
    .scope(Extra),
    // The rules above ask for each vendor's exact length, which a key that was cut short does not have.
    Rule::new(
        "api_key",
        "ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|hf_|gsk_|xai-|myk_|aiza|pypi-|k_live_|age-secret-key-",
        r"\b(?:gh[pousr]_|github_pat_|hf_|gsk_|xai-|myk_|AIza|pypi-|[sr]k_live_|AGE-SECRET-KEY-)[A-Za-z0-9]{16,}[\w-]*",
    )
    .when(|found| found.value[5..].contains(|c: char| c.is_ascii_digit()))
    .scope(Extra),
];

/// Whether the value is the secret itself, and not a variable, a call, a path, a URL or a mask.
fn is_literal(found: &Found) -> bool {
    let value = found.value;
    let word = value.trim_end_matches(['.', ')', ']', '}']);
    let is_lookup = ["os.", "process.env", "env.", "self.", "this.", "config.", "settings."]
        .iter()
        .any(|start| value.starts_with(start));
    let is_call = value
        .split_once(['(', '['])
        .is_some_and(|(name, _)| name.chars().all(|c| c.is_alphanumeric() || "_.:".contains(c)));
    !(value.starts_with(['$', '%', '{', '/', '~', '=', '>', ':', '`'])
        || value.starts_with("./")
        || value.starts_with("../")
        || value.contains("://")
        || is_lookup
        || is_call && (found.protocol_only || !found.lead.ends_with(['"', '\'']))
        || word.chars().all(|c| "*xX.#•".contains(c))
        || PLACEHOLDERS.split_ascii_whitespace().any(|placeholder| placeholder.eq_ignore_ascii_case(word)))
}

fn is_header_secret(found: &Found) -> bool {
    let lead = found.lead.to_ascii_lowercase();
    let lacks_scheme = lead.trim_end_matches([' ', ':', '"', '\'']) == "authorization";
    let is_prose = found.value.chars().all(char::is_lowercase);
    found.value.len() >= 8 && is_literal(found) && !is_prose && !(lacks_scheme && found.protocol_only)
}

fn is_literal_login(found: &Found) -> bool {
    found.value.split_once(':').is_some_and(|(_, password)| !password.starts_with(['$', '{', '*']))
}

fn mixes_cases_and_digits(value: &str) -> bool {
    let has = |class: fn(&u8) -> bool| value.as_bytes().iter().any(class);
    has(u8::is_ascii_digit) && has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase)
}

/// Unlike a name such as `sk-toggleable__content`, or the bare marker of a private key.
fn looks_random(found: &Found) -> bool {
    mixes_cases_and_digits(found.value)
        || found.value.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| run.len() >= MIN_RANDOM_RUN)
}

/// Unlike a format string, a regular expression or the example in a docstring.
fn is_real_login(found: &Found) -> bool {
    let password = found.value.split_once(':').map_or("", |(_, password)| password);
    let mut examples = PLACEHOLDERS.split_ascii_whitespace().chain(["pass", "passwd"]);
    password.len() >= MIN_PASSWORD_CHARS
        && !password.contains(['{', '[', '\\'])
        && !password.starts_with(['(', '.'])
        && !password.starts_with("%(")
        && !examples.any(|example| example.eq_ignore_ascii_case(password))
}

fn is_assigned_secret(found: &Found) -> bool {
    let name = found.lead.trim_start_matches('-').to_ascii_lowercase();
    let is_token = name.starts_with("token") || name.starts_with("credential");
    let key = name.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
    let is_about_secret = ["_file", "_path", "_dir", "_name", "_url", "_type", "_length"]
        .iter()
        .any(|ending| key.ends_with(ending));
    let length = found.value.trim_end_matches(')').chars().count();
    !is_about_secret
        && length >= if is_token { MIN_TOKEN_CHARS } else { MIN_PASSWORD_CHARS }
        && is_literal(found)
}
