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
        ("password_assignment", "keytool -importcert -storepass {}", filler(8)),
        ("password_assignment", "sqlcmd -U sa -P {}", filler(8)),
        ("password_assignment", "ENV API_TOKEN {}", filler(12)),
        ("password_assignment", "os.environ[\"API_KEY\"] = \"{}\"", filler(12)),
        ("password_assignment", "export OPENAI_KEY={}", filler(12)),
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
        "CACHE_KEY=Linux-py311 [\"API_KEY\", \"DATABASE_URL\"] keytool -storepass changeit; vault login -method=oidc",
        "max_tokens=4096 token=short (using password: YES)",
        "git@github.com:acme/shop.git lodash@4.17.21 127.0.0.1:80 0.0.0.0 [::1]",
        "at jdk.internal.reflect.Method, std::vec, a::b, 12:30:45, v1.2.3.4, task-runner-for-long-names-here",
    ] {
        assert_eq!(clean(text, Policy::default()), text);
    }
}

#[test]
fn leaves_versions_and_names_that_only_the_protocols_client_takes_for_personal() {
    for text in [
        "pip install opencv-python==4.10.0.84",
        "pip install 'nvidia-curand-cu12>=10.3.2.106,<10.3.2.200'",
        "conda install -y cudnn=9.1.0.70",
        "gem install rails -v 7.0.4.3",
        "docker pull clickhouse/clickhouse:24.3.2.23",
        "<version>2.13.4.2</version>",
        "org.acme:databind:jar:2.13.4.2",
        "opencv_python-4.10.0.84-cp37-abi3.whl",
        "sed -i s/a/b/ src/home/index.js",
        "import Page from '../home/Page'",
        "/srv/shop/src/Users/list.cs",
        "https://shop.example/home/about",
        "/home/linuxbrew/.linuxbrew/bin",
        "cp icon@2x.png out/",
        "npm i next@14.2.0-canary.rc",
        "systemctl restart getty@tty1.service",
        "echo nameserver 8.8.8.8",
        "curl host.docker.internal:8080",
    ] {
        assert_eq!(clean(text, Policy::default()), text);
        assert_ne!(clean(text, Policy { protocol_only: true }), text);
    }
}

#[test]
fn removes_addresses_and_homes_that_stand_where_versions_and_folders_do() {
    for (template, value) in [
        ("HOST={}", "10.1.2.3"),
        ("ip.addr=={}", "10.1.2.3"),
        ("<peer>{}</peer>", "10.1.2.3"),
        ("a->{}", "10.1.2.3"),
        ("apt install jq && ssh ann@{}", "10.1.2.3"),
        ("conda install --proxy={} a", "10.1.2.3"),
        ("docker pull {}:5000/a", "10.1.2.3"),
        ("ping -v {}", "10.1.2.3"),
        ("/mnt/c/Users/{}/a", "ann"),
        ("/var/home/{}", "ann"),
        ("-I/home/{}/include", "ann"),
        ("file:///home/{}/a", "ann"),
        ("at\\n/home/{}/a", "ann"),
        ("../../home/{}/a", "ann"),
        ("{}@163.com", "ann"),
    ] {
        assert!(!clean(&template.replace("{}", value), Policy::default()).contains(value), "{template}");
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
