use super::shuffle;
use crate::errors::{Specificity, diagnose, diagnose_failure};

/// Logs in which `»` marks the line that matters.
const LOGS: [&str; 18] = [
    "error: failed to download `rand`\n\nCaused by:\n»  [60] SSL certificate problem: unable to get local issuer certificate",
    "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\n    raise ValueError(\"failed\")\n»KeyError: 'port'",
    "Traceback (most recent call last):\n  File \"a.py\", line 2\nKeyError: 'a'\n\nDuring handling of the above exception, another exception occurred:\n\nTraceback (most recent call last):\n  File \"a.py\", line 4\n»shop.BadConfig: section `db` lacks a host",
    "Collecting old\n  error: subprocess-exited-with-error\n  × Getting requirements to build wheel did not run successfully.\n  │ exit code: 1\n  ╰─> [9 lines of output]\n      Traceback (most recent call last):\n        File \"<string>\", line 3\n»      ModuleNotFoundError: No module named 'distutils'\nerror: subprocess-exited-with-error",
    "=== FAILURES ===\n>   import toml\n»E   ModuleNotFoundError: No module named 'toml'\n=== 1 failed, 3 passed in 0.1s ===",
    "»npm ERR! code ERESOLVE\nnpm ERR! ERESOLVE unable to resolve dependency tree",
    "npm warn deprecated old@1.0.0: not supported\nnpm error code E404\n»npm error 404 Not Found - GET https://registry.example/left-pda - Not found",
    "Scope: all 2 projects\n» ERR_PNPM_OUTDATED_LOCKFILE  Cannot install with \"frozen-lockfile\" because pnpm-lock.yaml is not up to date",
    "TypeError: fetch failed\n    at main (a.js:1:1) {\n»  [cause]: Error: connect ECONNREFUSED 10.0.0.7:8080\n    at x (b.js:2:2)",
    "warning: unused import\n»error[E0432]: unresolved import `rand`\n --> src/a.rs:1:5\nerror: could not compile `a` due to 1 previous error",
    "thread 'main' panicked at src/main.rs:4:9:\n»DATABASE_URL must be set\nnote: run with `RUST_BACKTRACE=1`",
    "# example.com/app\n»./main.go:9:2: undefined: slices.Concat\nFAIL\texample.com/app [build failed]",
    "Exception in thread \"main\" java.lang.IllegalStateException: Cannot start bean 'shop'\n\tat a.B.c(B.java:1)\n»Caused by: java.net.BindException: Address already in use on port 8080\n\t... 3 more",
    "java.io.IOException: expected by Test.one\n\tat a.B.c(B.java:1)\nTests run: 2, Failures: 0, Errors: 0\n[ERROR] two(a.Test) <<< ERROR!\n»java.lang.NoSuchFieldError: INSTANCE\n[INFO] BUILD FAILURE",
    "FAILURE: Build failed with an exception.\n* What went wrong:\nExecution failed for task ':app:compile'.\n»> invalid source release: JDK_21\nBUILD FAILED in 2s",
    "#6 [2/3] RUN apt-get install libfoo\n»#6 0.412 E: Unable to locate package libfoo\n#6 ERROR: process \"/bin/sh\" did not complete successfully: exit code: 100",
    "cc -c a.c\na.c:1:1: warning: missing return\n»a.c:2:10: fatal error: png.h: No such file or directory\nmake: *** [a.o] Error 1",
    "db-1  | 2031-02-03 10:00:00 LOG: ready\n»psql: error: SCRAM authentication requires libpq version 10 or above",
];

fn marked(log: &str) -> (String, usize) {
    let line = log.lines().position(|line| line.starts_with('»')).expect("a mark");
    (log.replace('»', ""), line)
}

#[test]
fn finds_the_line_and_gives_it_the_same_fingerprint_alone() {
    for (log, line) in LOGS.map(marked) {
        let found = diagnose(&log).expect(&log);
        assert_eq!(found.line_index, line, "{log}");
        assert!(found.signature.is_specific(), "{log}");
        assert_eq!(diagnose_failure(&found.text).signature, found.signature, "{log}");
    }
}

#[test]
fn colours_times_and_earlier_output_change_nothing() {
    let mut random = fastrand::Rng::with_seed(2);
    for (log, line) in LOGS.map(marked).iter().cycle().take(300) {
        let (noise, stamped) = (random.usize(..60), random.bool());
        let mut decorate = |line: &str| {
            let stamp = format!("2031-02-03T10:{:02}:07.123Z ", random.u8(..60));
            format!("{}\x1b[3{}m{line}\x1b[0m\r\n", if stamped { &stamp } else { "" }, random.u8(..8))
        };
        let decorated: String =
            std::iter::repeat_n("Fetching widgets", noise).chain(log.lines()).map(&mut decorate).collect();
        let found = diagnose(&decorated).expect(&decorated);
        assert_eq!(
            (found.line_index, found.signature),
            (line + noise, diagnose_failure(log).signature),
            "{decorated}"
        );
    }
}

#[test]
fn an_error_that_the_script_survived_gives_way_to_a_later_one() {
    let log = format!(
        "sh: 1: figlet: not found\n{}fatal: couldn't find remote ref v9",
        "Copying files\n".repeat(80)
    );
    assert_eq!(diagnose_failure(&log).line_index, 81);
    assert_eq!(diagnose(log.rsplit_once('\n').unwrap().0).unwrap().line_index, 0);
}

#[test]
fn the_exception_that_stopped_the_program_is_the_error() {
    let traceback =
        |last: &str| format!("Traceback (most recent call last):\n  File \"a.py\", line 2\n{last}\n");
    let caught = traceback("ModuleNotFoundError: No module named 'ujson'");
    let fatal = traceback("»ModuleNotFoundError: No module named 'yaml'");
    let wrapper = traceback("RuntimeError: the `fast` extra is needed");
    let handling = "\nDuring handling of the above exception, another exception occurred:\n\n";
    let cause = "\nThe above exception was the direct cause of the following exception:\n\n";
    for log in [
        format!("ERROR:root:optional\n{caught}{fatal}"),
        format!("{}{fatal}", caught.repeat(30)),
        format!("ERROR: No module named 'ujson'\n{}", traceback("»KeyError: 'DATABASE_URL'")),
        format!("{caught}{handling}{fatal}"),
        format!("{caught}{cause}{wrapper}{handling}{fatal}"),
        format!("{caught}{fatal}{cause}{wrapper}"),
        format!("{fatal}Exception ignored in: <function Pool.__del__>\n{wrapper}"),
        format!("{fatal}{}", traceback("CalledProcessError: Command 'a' returned non-zero exit status 1.")),
        format!("»a.c:1:1: fatal error: Python.h: No such file or directory\n{wrapper}"),
        format!("= FAILURES =\nE   ModuleNotFoundError: No module named 'ujson'{handling}»E   KeyError: 'A_URL'"),
        "  + Exception Group Traceback (most recent call last):\n  |   File \"a.py\", line 1\n  | ExceptionGroup: in a TaskGroup (1 sub-exception)\n»    | KeyError: 'A_URL'".into(),
        "Error: Cannot find module 'bufferutil'\n    at a.js:1:1\n  throw err;\n  ^\n\n»ReferenceError: fetch is not defined\n    at a.js:2:1\n\nNode.js v16.20.2".into(),
    ] {
        let (log, line) = marked(&log);
        assert_eq!(diagnose_failure(&log).line_index, line, "{log}");
    }
}

#[test]
fn passing_output_and_source_code_hold_no_error() {
    for text in [
        "",
        "Compiling thiserror v2.0.1\nwarning: unused variable\ntest errors::denied ... ok\ntest result: ok. 4 passed; 0 failed; 0 ignored",
        "java.io.IOException: on purpose\n\tat a.B.c(B.java:1)\n[INFO] BUILD SUCCESS",
        "tests/test_errors.py ....\n=== 4 passed in 0.02s ===",
        "0 errors, 2 warnings\nexit code 0",
        "def load(path):\n    \"\"\"Raises:\n        ValueError: if the file is not found\n    \"\"\"\n    raise ImportError(\"No module named x\")",
        "type Reply = {\n  error: string;\n  ok: boolean;\n}",
    ] {
        assert_eq!(diagnose(text), None, "{text}");
    }
}

#[test]
fn errors_that_name_no_cause_are_not_specific() {
    for (text, specificity) in [
        ("exit status 1", Specificity::Summary),
        ("[ERROR] There are test failures.\n[ERROR]   mvn <args> -rf :shop", Specificity::Summary),
        ("make: *** [Makefile:3: all] Error 2", Specificity::Summary),
        ("##[error]Process completed with exit code 1.", Specificity::Summary),
        ("Error: something went wrong", Specificity::Summary),
        ("AssertionError: expected 'red' to equal 'blue'", Specificity::Vague),
        ("ShopTest > addsTax() FAILED", Specificity::Summary),
        (
            "--- FAIL: TestTax (0.00s)\n    tax_test.go:9: got 3, want 4\nFAIL\tshop\t0.01s",
            Specificity::Vague,
        ),
        ("ModuleNotFoundError: No module named 'google'", Specificity::Vague),
        ("Error: No such file or directory (os error 2)", Specificity::Vague),
        ("java.lang.NullPointerException", Specificity::Vague),
        ("Shop.java:3: error: cannot find symbol", Specificity::Vague),
        ("FileNotFoundError: [Errno 2] No such file or directory: '/srv/data/input'", Specificity::Vague),
        ("Segmentation fault (core dumped)", Specificity::Vague),
    ] {
        assert_eq!(diagnose(text).expect(text).signature.specificity, specificity, "{text}");
    }
}

#[test]
fn any_text_gets_an_answer() {
    let pieces = [
        "\n",
        " ",
        ":",
        ": ",
        "[",
        "]",
        "\x1b",
        "\x1b[",
        "\r",
        "é",
        "İ",
        "\u{a0}",
        "/",
        ".",
        "'",
        "@",
        "-",
        "1",
        "a.c",
        "error",
        "Caused by: ",
        "KeyError",
        "at ",
        "#1 ",
        "://",
        "Traceback (most recent call last):",
        "No module named ",
        "0x",
        "(",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..20_000 {
        let text = shuffle(&mut random, &pieces, 16);
        assert!(diagnose_failure(&text).line_index < text.split('\n').count(), "{text:?}");
    }
}
