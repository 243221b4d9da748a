import messor

SECRET = [
    ".secrets.toml",
    ".credentials.yml",
    "secrets/db.txt",
    "prod-secrets.yaml",
    "gcp-credentials.json",
    "token.json",
    "prod.env.bak",
    "prod.tfvars.json",
    "terraform.tfstate.backup",
]
PLAIN = ["password_reset.html", "docs/passwords.md", "auth/password.py", "settings.yaml"]


def test_files_that_are_named_for_secrets_are_not_quoted(tmp_path):
    root = tmp_path / "project"
    key = "-----BEGIN PGP PRIVATE KEY BLOCK-----\n\n" + "A" * 64
    for name, rest in (dict.fromkeys(SECRET + PLAIN, "") | {"notes.md": key}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f'database_password = "plum"\n{rest}')
    assert sorted(messor.hydrate("database password", root=str(root)).files) == sorted(PLAIN)
