use super::shuffle;
use crate::errors::fp2::{has_lost_identity, key, normalize};

#[test]
fn gives_the_protocols_check_vectors() {
    for (message, expected) in [
        ("ModuleNotFoundError: No module named 'distutils'", "fp2_101fa6b91aa4f019"),
        ("Caused by: java.lang.IllegalStateException: Recursive update", "fp2_beff0c024ac12106"),
        ("npm ERR! code ERESOLVE", "fp2_bef61dd28f8573a7"),
        ("Error: connect ECONNREFUSED 127.0.0.1:5432", "fp2_ce235f6c51293218"),
        ("src/app.ts:12:5 - error TS2322: bad type", "fp2_552075b064b31b0e"),
        ("GET https://example.com/a?b=1 gave 503 after 30000 ms", "fp2_2af4cc45e066fca9"),
        (
            "job 3f2b8c1e-9a4d-4e2f-8b1a-2c3d4e5f6a7b at 0x7FFE req abc123xyz456q line 7",
            "fp2_13d7269db7d79b42",
        ),
        ("cannot open C:\\tmp\\a.txt or deadbeefdeadbeef", "fp2_145d687ad97ddd73"),
        ("Ｅrror:  ﬁle   missing", "fp2_356ce248627d9586"),
    ] {
        assert_eq!(key(message), expected, "{message}");
    }
}

#[test]
fn ascii_and_unicode_paths_agree() {
    let pieces = [
        "/", "//", ".", ":", "-", " ", "a", "0x", "1", "2345", "line ", "1.2.3.4", "c:\\", "Error: ", "<",
        "'", "abcdef",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let text = shuffle(&mut random, &pieces, 20);
        assert_eq!(normalize(&text), normalize(&format!("{text}\u{2003}")), "{text}");
    }
}

#[test]
fn tells_which_keys_lost_their_subject() {
    for message in [
        "Error: Cannot find module '@acme/core'",
        "java.lang.NoClassDefFoundError: org/acme/Widget",
        "No module named 'psycopg2_binary'",
        "ORA-00942: table or view does not exist",
        "KeyError: 'name'",
        "connect ECONNREFUSED 127.0.0.1:6379",
        "exit status 1",
        &"a long story ".repeat(30),
    ] {
        assert!(has_lost_identity(&normalize(message)), "{message}");
    }
    for message in [
        "No module named 'distutils'",
        "npm ERR! code ERESOLVE",
        "fatal: detected dubious ownership in repository at '/srv/app'",
        "src/app.ts:12:5 - error TS2322: bad type",
    ] {
        assert!(!has_lost_identity(&normalize(message)), "{message}");
    }
}
