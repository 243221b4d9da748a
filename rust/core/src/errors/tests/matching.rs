use crate::errors::{Signature, diagnose_failure, same_cause};

fn signature(text: &str) -> Signature {
    diagnose_failure(text).signature
}

#[test]
fn what_varies_leaves_the_fingerprint_alone() {
    for (one, other) in [
        ("main.c:3:10: error: unknown type name 'u8'", "/src/util.c:91:2: error: unknown type name ‘u8’"),
        (
            "src/a.ts(3,1): error TS2304: Cannot find name 'fetch'.",
            "b.ts:9:4 - error TS2304: Cannot find name \"fetch\".",
        ),
        (
            "Error: lock held after 30 s by job 3f2b8c1e9a",
            "[12:00:01] Error: lock held after 31 s by job 77aa01bc2d",
        ),
        (
            "Error: connect ECONNREFUSED 10.1.2.3:5432",
            "dial tcp <redacted:ip>:5432: connect: connection refused",
        ),
        (
            "Error: listen EADDRINUSE: address already in use :::3000",
            "Bind for 0.0.0.0:3000 failed: port is already allocated",
        ),
        (
            "java.lang.NoClassDefFoundError: org/acme/Gear",
            "Caused by: java.lang.ClassNotFoundException: org.acme.Gear",
        ),
        ("bash: line 4: uv: command not found", "/bin/sh: 1: uv: not found"),
        ("zsh: command not found: uv", "sudo: uv: command not found"),
        ("/usr/bin/python3: No module named pip", "ModuleNotFoundError: No module named 'pip'"),
        ("error[E0502]: cannot borrow `a` as mutable", "error[E0502]: cannot borrow `self.b` as immutable"),
        ("OSError: cannot lock '/home/ann/a/state.db'", "OSError: cannot lock '/home/<user>/b/state.db'"),
        ("OSError: cannot lock C:\\work\\tmpab12.dat", "OSError: cannot lock /tmp/tmpzz9.dat"),
    ] {
        assert_eq!(signature(one).normalized, signature(other).normalized);
    }
}

#[test]
fn another_subject_is_another_cause() {
    for (template, one, other) in [
        ("Error: Cannot find module '{}'", "@acme/core", "@other/core"),
        ("Error: Cannot find module '{}'", "chart.js", "three.js"),
        ("No module named '{}'", "psycopg2_binary", "oauth2client"),
        ("java.lang.NoClassDefFoundError: {}", "org/acme/Gear", "org/other/Gear"),
        ("{}: the statement was rejected", "ORA-00942", "ORA-01017"),
        ("{}: 'name'", "KeyError", "AttributeError"),
        ("connect ECONNREFUSED 127.0.0.1:{}", "5432", "6379"),
        ("ERROR {} (HY000): Can't connect to server", "2002", "2003"),
        ("Error: in prepare, no such table: {}", "users", "orders"),
        (
            "a.go:2:8: cannot find module providing package {}: import lookup disabled by -mod=vendor",
            "a.example/nats.go",
            "a.example/stan.go",
        ),
        ("a.go:2:8: cannot find module providing package {}: unrecognized import path", "a.io/x", "a.io/y"),
        ("Error: Cannot find module '{}'", "./routes/index", "./models/index"),
        ("Error: Cannot find module '/app/{}/index.js' imported from /app/a.mjs", "routes", "models"),
        ("No module named '{}'", "Crypto", "crypto"),
        ("a.cc:(.text+0x7): undefined reference to `vtable for {}'", "Cart", "Shop"),
        ("/usr/bin/ld: b.o:(.data+0x0): multiple definition of `{}'; a.o: first defined here", "tax", "fee"),
        ("a.c:1:1: fatal error: {}/gtk.h: No such file or directory", "gtk-3.0", "gtk-4.0"),
        ("/usr/bin/ld: cannot find -l{}: No such file or directory", "gtk-3.0", "gtk-4.0"),
        ("a.c:1:1: fatal error: ../{}/config.h: No such file or directory", "net", "disk"),
        ("bash: {}: command not found", "clang-14.0", "clang-15.0"),
        ("error: release version {} not supported", "17", "21"),
        (
            "A.java:1: error: cannot find symbol\n{}();\n^\n  symbol:   method {}()\n  location: class A",
            "pay",
            "ship",
        ),
        ("error: pathspec '{}' did not match any file(s) known to git", "v1.2.0", "v2.0.0"),
        ("fatal: pathspec '{}' did not match any files", "a.py", "b.py"),
        ("ValidationError: 1 validation error for Settings\n{}\n  Field required", "api_host", "db_url"),
        (
            "error: failed to get `{}`\n\nCaused by:\n  failed to read `/w/{}/Cargo.toml`\n\nCaused by:\n  No such file or directory (os error 2)",
            "alpha",
            "beta",
        ),
        ("E: Unable to locate package {}", "jq", "curl"),
        ("a.c:1:1: fatal error: {}: No such file or directory", "png.h", "zlib.h"),
        (
            "fatal: unable to access 'https://git.example/': The requested URL returned error: {}",
            "403",
            "503",
        ),
        ("ERROR: relation \"users\" {}", "does not exist", "already exists"),
        ("Error: table users {}", "exists", "does not exist"),
        ("Error: cannot convert {}", "metres to feet", "feet to metres"),
        ("Error: cannot convert {}", "a.Left to a.Right", "a.Right to a.Left"),
        ("Error: open {}: permission denied", "/etc/hosts", "/var/run/docker.sock"),
        ("Error [ERR_REQUIRE_ESM]: require() of ES Module /a/node_modules/{}/index.js", "chalk", "got"),
        ("a.go:3:8: missing go.sum entry for module providing package {}", "a.example/x", "a.example/y"),
        ("Error: pull access denied for {}, repository does not exist", "acme/web", "acme/api"),
        (
            "ImportError: {}: cannot open shared object file: No such file or directory",
            "libGL.so.1",
            "libpq.so.5",
        ),
    ] {
        let (one, other) =
            (signature(&template.replace("{}", one)), signature(&template.replace("{}", other)));
        assert_ne!(one.fingerprint(), other.fingerprint(), "{one:?}");
        assert!(same_cause(&one, &one), "{one:?}");
        assert!(!same_cause(&one, &other) && !same_cause(&other, &one), "{one:?} {other:?}");
    }
}

#[test]
fn other_words_and_wrappers_are_the_same_cause() {
    for (one, other) in [
        ("Error: could not find table 'users'", "ERROR: table \"users\" does not exist"),
        ("Error: unable to open database file", "sqlite3.OperationalError: cannot open database file"),
        (
            "ERROR: role \"shop\" does not exist",
            "Error: while migrating the schema: role \"shop\" does not exist",
        ),
        (
            "FATAL: role \"shop\" does not exist",
            "psql: error: connection to server at \"localhost\", port 5432 failed: FATAL: role \"shop\" does not exist",
        ),
    ] {
        let (one, other) = (signature(one), signature(other));
        assert!(same_cause(&one, &other) && same_cause(&other, &one), "{one:?} {other:?}");
        let ((whole, _), (other_whole, wrapped)) = (one.cause_keys(), other.cause_keys());
        assert!(whole == other_whole || wrapped.contains(&whole));
    }
}

#[test]
fn an_unspecific_error_matches_nothing() {
    let (status, denied) = (signature("exit status 1"), signature("Error: permission denied"));
    assert!(!same_cause(&status, &status));
    assert!(!same_cause(&denied, &signature("Error: open /etc/hosts: permission denied")));
}
