"""Files in which any value may be a secret, whether or not it looks like one.

The hook uses this after every command, so it does without `re`, which is slow to import.
"""

_NAMES = {
    *(".pgpass", ".netrc", ".npmrc", ".pypirc", ".htpasswd", ".git-credentials"),
    *("id_rsa", "id_ecdsa", "id_ed25519"),
    *(
        stem + ending
        for stem in ("credentials", "secret", "secrets")
        for ending in ("", ".json", ".toml", ".yaml", ".yml")
    ),
}
_ENDINGS = (".env", ".pem", ".key", ".tfvars")
# These put no text of the command into a file that they are given.
_READERS = {".", "source", "cat", "head", "tail", "grep", "rg", "wc", "ls", "test", "[", "git"}
_MOVERS = {"cp", "mv", "rm", "touch", "chmod"}
_WRITERS = {"tee", "sed"}
_SPACED = str.maketrans(
    dict.fromkeys("\"'`()=,<", " ") | dict.fromkeys(";&|", "\n") | {">": " > ", "\\": "/"}
)


def holds_secrets(path: str) -> bool:
    name = path.replace("\\", "/").rpartition("/")[2].lower()
    return name in _NAMES or name.startswith(".env") or name.endswith(_ENDINGS)


def written_by(command: str) -> str | None:
    """Such a file, if a shell command may write to one. Any use that is not known to be harmless counts."""
    for part in command.translate(_SPACED).splitlines():
        words = part.split()
        is_harmless = bool(words) and (words[0] in _READERS or words[0] in _MOVERS)
        has_writer = not _WRITERS.isdisjoint(words)
        for before, word in zip(["", *words], words, strict=False):
            if not holds_secrets(word) or before == "--env-file":
                continue
            if before == ">" or (not is_harmless and (has_writer or not _may_be_code(word))):
                return word
    return None


def _may_be_code(word: str) -> bool:
    """As in `import secrets`, `row.key` and `process.env`."""
    return "/" not in word and ("." not in word or word.endswith((".key", "process.env", "meta.env")))
