import messor
import pytest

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
    "openai_api_key.txt",
    "openai_key.txt",
    "api_keys.json",
    "apiKeys.json",
    "api-keys/stripe.txt",
    "env.production",
    "keys.json",
    "tokens.json",
    "refresh_tokens.csv",
]
PLAIN = ["password_reset.html", "docs/passwords.md", "auth/password.py", "settings.yaml"]
PLAIN += ["tokens.rs", "keys.py", "env.py", "env.yml", "design-tokens.json", "secrets_controller.rb"]
FILLER = "a1B2" * 12
KEYS = [
    f"sk-proj-{FILLER}",
    f"sk_live_{FILLER}",
    f"ghp_{FILLER[:36]}",
    f"AKIA{FILLER[:16].upper()}",
    f"tvly-{FILLER}",
    f"postgres://shop:{FILLER}@db/shop",
    f"redis://:{FILLER}@cache",
]
LOOKALIKES = """def connect(user, password, token=read_token()):
    style, model = "sk-toggleable__content-wide", hf_Wav2Vec2ForPreTraining
    marker, owner = "-----BEGIN PRIVATE KEY-----", "ann@mail.example at 10.1.2.3"
    urls = f"db://{user}:{password}@host", "db://%(user)s:%(word)s@host", "db://user:password@host"
    return urls, r"://([a-z]+):([a-z]+)@", "db://%s:%s@host"
"""


def test_files_that_are_named_for_secrets_are_not_quoted(tmp_path):
    root = tmp_path / "project"
    key = "-----BEGIN PGP PRIVATE KEY BLOCK-----\n\n" + "A" * 64
    for name, rest in (dict.fromkeys(SECRET + PLAIN, "") | {"notes.md": key}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f'database_password = "plum"\n{rest}')
    assert sorted(messor.hydrate("database password", root=str(root)).files) == sorted(PLAIN)


@pytest.mark.parametrize("key", KEYS, ids=lambda key: key[:5])
def test_a_key_in_an_ordinary_file_is_never_quoted(tmp_path, key):
    root = tmp_path / "project"
    root.mkdir(exist_ok=True)
    (root / "docker-compose.yml").write_text(f"services:\n  billing:\n    LOGIN: {key}\n")
    # The signature is cut within the key.
    (root / "pay.py").write_text(
        f'def billing({"n" * 120}, login="{key}"):\n    return charge()\n\n\ndef charge():\n    pass\n'
    )
    for query, mode in [("billing login", "search"), ("charge", "symbol"), ("", "map")]:
        text = messor.hydrate(query, root=str(root), mode=mode).text
        assert "def billing(" in text
        assert FILLER[:4].lower() not in text.lower()
    assert "LOGIN: " in messor.hydrate("billing login", root=str(root)).text


def test_code_that_only_handles_secrets_is_quoted_as_it_is(tmp_path):
    root = tmp_path / "project"
    root.mkdir(exist_ok=True)
    (root / "db.py").write_text(LOOKALIKES)
    assert LOOKALIKES in messor.hydrate("connect", root=str(root)).text
