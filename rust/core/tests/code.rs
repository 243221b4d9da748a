//! The code index, through its public interface.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use messor_core::code::{Repository, Skip};
use messor_core::tokens;
use tempfile::TempDir;

struct Project(TempDir);

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(path, text)| project.write(path, text));
        project
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join("root").join(path)
    }

    fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    fn open(&self) -> Repository {
        Repository::open(&self.path(""), &self.path("state")).unwrap()
    }

    /// Checks a live index and a reopened one against one built from scratch, and returns the map.
    fn map_if_fresh(&self, live: &mut Repository) -> String {
        let answers = |repository: &mut Repository| {
            let map = repository.map(&[], 5000, &mut |_, _| {}).unwrap();
            (map, repository.search("the cart is saved", 500, &mut |_, _| {}).unwrap(), repository.skipped())
        };
        let (current, reopened) = (answers(live), answers(&mut self.open()));
        let aside = self.0.path().join("aside");
        fs::rename(self.path("state/code"), &aside).unwrap();
        assert_eq!(current, answers(&mut self.open()));
        assert_eq!(current, reopened);
        fs::remove_dir_all(self.path("state/code")).unwrap();
        fs::rename(&aside, self.path("state/code")).unwrap();
        current.0.text
    }
}

#[test]
fn a_generator_method_is_no_comment_on_the_next_one() {
    let methods: String = (0..5000).map(|n| format!("  * item{n}() {{}}\n")).collect();
    let project = Project::new(&[("cart.js", &format!("class Cart {{\n{methods}}}\n"))]);
    let text = project.open().symbol("item4999", 500, &mut |_, _| {}).unwrap().text;
    assert!(text.contains("cart.js:5001") && !text.contains("item4998"), "{text}");
}

#[test]
fn a_python_file_with_a_very_long_comment_is_indexed() {
    let comment = "# a remark\n".repeat(90_000);
    let project =
        Project::new(&[("cart.py", &format!("def load():\n    pass\n{comment}\ndef save():\n    pass\n"))]);
    let text = project.open().symbol("save", 500, &mut |_, _| {}).unwrap().text;
    assert!(text.contains("cart.py:90004\ndef save():"), "{text}");
}

#[test]
fn every_answer_fits_its_budget() {
    let big: String = (0..400).map(|n| format!("def helper_{n}(first, second):\n    return {n}\n")).collect();
    let project = Project::new(&[("big.py", &big)]);
    for n in 0..599 {
        project.write(
            &format!("m{n}.py"),
            format!("from big import helper_{0}\ndef run_{n}():\n    helper_{0}(1, 2)\n", n % 400),
        );
    }
    let mut repository = project.open();
    for budget in [0, 1, 10, 50, 200, 1000] {
        for answer in [
            repository.map(&[], budget, &mut |_, _| {}).unwrap(),
            repository.map(&[Path::new("m7.py")], budget, &mut |_, _| {}).unwrap(),
            repository.search("run the helper", budget, &mut |_, _| {}).unwrap(),
            repository.search("helper_7", budget, &mut |_, _| {}).unwrap(),
        ] {
            assert!(tokens::count(&answer.text) <= budget && answer.tokens <= budget, "{}", answer.text);
            assert!(budget < 50 || !answer.text.is_empty());
            assert!(answer.files.len() >= 10);
        }
    }
}

#[test]
fn answers_follow_the_working_tree() {
    // With and without time for the stamps to settle, since those take different paths.
    for pause in [0, 60].map(Duration::from_millis) {
        let project =
            Project::new(&[("shop/cart.py", "def load_cart(): pass\n"), ("old.py", "def gone(): pass\n")]);
        let mut repository = project.open();
        let mut map = || {
            project.map_if_fresh(&mut repository);
            std::thread::sleep(pause);
            project.map_if_fresh(&mut repository)
        };
        assert!(map().contains("load_cart"));

        let modified = fs::metadata(project.path("shop/cart.py")).unwrap().modified().unwrap();
        project.write("shop/cart.py", "def save_cart(): pass\n");
        fs::File::options()
            .write(true)
            .open(project.path("shop/cart.py"))
            .unwrap()
            .set_modified(modified)
            .unwrap();
        fs::remove_file(project.path("old.py")).unwrap();
        project.write("shop/a/b/new.py", "def fresh(): pass\n");
        let text = map();
        assert!(text.contains("save_cart") && text.contains("new.py"));
        assert!(!text.contains("load_cart") && !text.contains("old.py"));

        project.write("shop/.gitignore", "b/\n");
        assert!(!map().contains("new.py"));
        project.write("shop/.gitignore", "c/\n");
        assert!(map().contains("new.py"));
        fs::rename(project.path("shop"), project.path("store")).unwrap();
        assert!(map().contains("store/a/b/new.py"));
        fs::remove_dir_all(project.path("store/a")).unwrap();
        project.write("store/a", "now a file");
        assert!(!map().contains("new.py"));
    }
}

#[test]
fn bad_files_are_skipped_and_counted() {
    let project = Project::new(&[
        ("broken.py", "def before_error(): pass\ndef (((\n"),
        (".env", "TOKEN=hunter"),
        ("notes.txt", &format!("hunter\n-----BEGIN PRIVATE KEY-----\n{}\n", "A".repeat(64))),
        ("state/ledger.txt", "hunter"),
        ("made.go", "// Code generated by a tool. DO NOT EDIT.\npackage hunter\n"),
        ("blob", "hunter\0"),
        ("huge.py", &"hunter = 1\n".repeat(100_000)),
        ("nested.js", &format!("hunter = {}{}", "[\n".repeat(50_000), "]\n".repeat(50_000))),
        (&format!("{}deep.py", "d/".repeat(70)), "hunter = 1"),
    ]);
    project.write("latin.py", b"# caf\xe9\ndef after_accent(): pass\n");
    #[cfg(unix)]
    {
        fs::write(project.0.path().join("outside.py"), "hunter = 1").unwrap();
        std::os::unix::fs::symlink(project.0.path(), project.path("up")).unwrap();
    }
    let mut repository = project.open();
    assert!(repository.search("hunter", 500, &mut |_, _| {}).unwrap().files.is_empty());
    let map = repository.map(&[], 500, &mut |_, _| {}).unwrap().text;
    assert!(map.contains("before_error") && map.contains("after_accent"));
    let counts = [Skip::Secret, Skip::Generated, Skip::Binary, Skip::TooLarge, Skip::TooComplex];
    assert_eq!(counts.map(|reason| repository.skipped()[&reason]), [2, 1, 1, 1, 2]);
}

#[test]
fn a_bad_root_is_named() {
    let project = Project::new(&[]);
    let error = Repository::open(&project.path("nowhere"), &project.path("state")).err().unwrap();
    assert!(error.to_string().contains("nowhere"));
}

#[test]
fn a_damaged_index_is_rebuilt_with_a_warning() {
    let project = Project::new(&[("cart.py", "def load_cart(): pass\n")]);
    let expected = project.open().map(&[], 100, &mut |_, _| {}).unwrap();
    let index = fs::read_dir(project.path("state/code")).unwrap().next().unwrap().unwrap().path();
    fs::write(index, "not an index").unwrap();
    for warnings in [1, 0] {
        let mut repository = project.open();
        assert_eq!(repository.map(&[], 100, &mut |_, _| {}).unwrap(), expected);
        assert_eq!(repository.take_warnings().len(), warnings);
    }
}

#[test]
fn a_frame_leads_to_its_definition() {
    let project = Project::new(&[
        ("shop/pay.py", "def first(): pass\n\ndef second(): pass\n"),
        ("pay.py", "second = 1\n"),
    ]);
    let trace = "Traceback:\n  File \"C:\\site\\shop\\pay.py\", line 1, in second\nKeyError";
    let answer = project.open().search(trace, 500, &mut |_, _| {}).unwrap();
    assert!(answer.text.starts_with("\nshop/pay.py:3\n"), "{}", answer.text);
}

#[test]
fn each_language_links_calls_and_bases_across_files() {
    let javascript =
        "import {Base, helper} from './a'\nclass Child extends Base {}\nconst caller = () => helper()\n";
    for (extension, defining, using) in [
        (
            "py",
            "class Base: pass\ndef helper(): pass\n",
            "from a import Base, helper\nclass Child(Base): pass\ndef caller(): helper()\n",
        ),
        ("js", "export class Base {}\nexport function helper() {}\n", javascript),
        ("ts", "export abstract class Base {}\nexport function helper(): void {}\n", javascript),
        (
            "go",
            "package p\ntype Base struct{}\nfunc helper() {}\n",
            "package p\ntype Child struct{ *Base }\nfunc caller() { helper() }\n",
        ),
        (
            "rs",
            "pub trait Base {}\npub fn helper() {}\n",
            "use crate::a::{self, Base};\nimpl Base for Child {}\nfn caller() { a::helper() }\n",
        ),
        (
            "java",
            "class Base {\nstatic void helper() {}\n}\n",
            "class Child extends Base {\nvoid caller() { helper(); }\n}\n",
        ),
        (
            "c",
            "struct Base { int x; };\nint *helper(void) {}\n",
            "#include \"a.h\"\nstruct Child { struct Base base; };\nvoid caller() { helper(); }\n",
        ),
        (
            "cc",
            "class API Base {\nvoid helper() {}\n};\n",
            "#include \"a.h\"\nclass Child : public Base {};\nvoid caller(Base& b) { b.helper(); }\n",
        ),
    ] {
        let project =
            Project::new(&[(&format!("a.{extension}"), defining), (&format!("b.{extension}"), using)]);
        for (name, user) in [("Base", "Child"), ("helper", "caller")] {
            let text = project.open().symbol(name, 500, &mut |_, _| {}).unwrap().text;
            assert!(
                text.lines().any(|line| line.starts_with("  used by b.") && line.contains(user)),
                "{extension}: {text}"
            );
        }
    }
}
