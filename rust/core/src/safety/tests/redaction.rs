use crate::safety::{Counts, Policy, redact};

fn clean(text: &str, policy: Policy) -> String {
    redact(text, policy, &mut Counts::new()).into_owned()
}

fn filler(length: usize) -> String {
    "q7Rw2Xk9Zp".chars().cycle().take(length).collect()
}

/// The kind, a text with `{}` in the value's place, and the value.
fn cases() -> Vec<(&'static str, &'static str, String)> {
    let key = |prefix: &str, length| [prefix, &filler(length)].concat();
    let pem = ["-----BEGIN RSA PRIVATE", " KEY-----\n", &filler(64), "\n", &filler(64)].concat();
    vec![
        ("private_key", "{}\nexit 1", pem.clone()),
        ("private_key", "{} ok", pem + "\nAb==\n-----END RSA PRIVATE" + " KEY-----"),
        ("password_hash", "hash {}", key("$2b$12$", 53)),
        ("api_key", "bad key {}.", key("sk-", 40)),
        ("api_key", "{}", key("ghp_", 36)),
        ("api_key", "cut short: {}", key("ghp_", 20)),
        ("aws_access_key", "id {}", ["AKIA", &filler(16).to_uppercase()].concat()),
        ("webhook", "POST {}", key("https://hooks.slack.com/services/T1/B2/", 24)),
        ("jwt", "{}", [key("eyJ", 12), key("eyJ", 20), filler(20)].join(".")),
        ("token", "Authorization: Bearer {}", filler(24)),
        ("auth_header", "Authorization: Basic {}", filler(12)),
        ("cookie", "Cookie: {}", key("a=1; session=", 12)),
        ("connection_string", "postgres://{}@db.example:5432/shop", key("ann:", 8)),
        ("connection_string", "redis://{}@localhost", key(":", 8)),
        ("url_secret", "https://a.example/x?page=2&sig={}&n=1", filler(9)),
        ("password_assignment", "DB_PASSWORD='{}'", filler(6)),
        ("password_assignment", "{\"password\": \"{}\"}", key("two words ", 3)),
        ("password_assignment", "mysql -u root -p{} shop", filler(8)),
        ("password_assignment", "curl -s -u ann:{} localhost", filler(8)),
        ("email", "from {},", "ann@mail.example".into()),
        ("ip", "dial {}:5432", "10.1.2.3".into()),
        ("ipv6", "[{}]:80", "2001:db8::7".into()),
        ("mac", "ether {}", "02:00:5e:10:00:01".into()),
        ("hostname", "lookup {}:53", "db.shop.internal".into()),
        ("phone", "call {}", "+1 202 555 0100".into()),
        ("card", "card {}", ["4111", " 1111 1111 1111"].concat()),
        ("home_path", "/home/{}/app", "ann".into()),
        ("home_path", "C:\\Users\\{}\\app", "ann".into()),
        ("org", "company: {}", "Acme Widgets".into()),
    ]
}

#[test]
fn removes_and_counts_each_kind() {
    for (kind, template, value) in cases() {
        let marker = match kind {
            "home_path" => "<user>".to_owned(),
            "password_assignment" => "<redacted:secret>".to_owned(),
            _ => format!("<redacted:{kind}>"),
        };
        let (text, mut counts) = (template.replace("{}", &value), Counts::new());
        assert_eq!(redact(&text, Policy::default(), &mut counts), template.replace("{}", &marker));
        assert_eq!(counts, Counts::from([(kind, 1)]));
    }
}

#[test]
fn leaves_what_only_looks_secret() {
    for text in [
        "password=$DB_PASSWORD secret=read_secret() api_key=os.environ[\"KEY\"] PWD=/srv password: ****",
        "max_tokens=4096 token=short (using password: YES)",
        "git@github.com:acme/shop.git lodash@4.17.21 127.0.0.1:80 0.0.0.0 [::1]",
        "at jdk.internal.reflect.Method, std::vec, a::b, 12:30:45, v1.2.3.4, task-runner-for-long-names-here",
    ] {
        assert_eq!(clean(text, Policy::default()), text);
    }
}

#[test]
fn a_second_pass_changes_nothing() {
    let mut pieces: Vec<String> = cases()
        .iter()
        .flat_map(|(_, template, value)| [template.replace("{}", value), value.clone()])
        .collect();
    pieces.extend(
        [" ", "\n", ":", "=", "\"", "'", "@", ".", "/", "é", "password=", "owner: ", "<", "1"]
            .repeat(4)
            .into_iter()
            .map(String::from),
    );
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..3000 {
        let text: String =
            (0..random.usize(1..8)).map(|_| pieces[random.usize(..pieces.len())].as_str()).collect();
        let policy = Policy { protocol_only: random.bool() };
        let (once, mut counts) = (clean(&text, policy), Counts::new());
        assert_eq!(redact(&once, policy, &mut counts), once, "{text:?}");
        assert!(counts.is_empty(), "{text:?}");
    }
}
