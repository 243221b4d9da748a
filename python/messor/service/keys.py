"""Messor's own keys. Only a hash of each is stored."""

import secrets
import time
from hashlib import sha256

from msgspec import Struct, msgpack

from messor.errors import InputError
from messor.state import Store

PREFIX = "msr_"
_KEYS = "key"


class Key(Struct):
    name: str
    models: list[str] | None = None
    """None for any model."""
    cache: str | None = None
    admin: bool = False
    created_at: float = 0


def issue(store: Store, key: Key) -> str:
    if not key.name.replace("-", "").replace("_", "").isalnum() or len(key.name) > 64:
        raise InputError(f"a key's name is up to 64 letters, digits, - and _, not {key.name!r}")
    if any(other.name == key.name for other in issued(store).values()):
        raise InputError(f"there is a key named {key.name!r} already")
    secret, key.created_at = PREFIX + secrets.token_hex(24), time.time()
    store.ledger.set(_KEYS, _digest(secret), msgpack.encode(key))
    return secret


def issued(store: Store) -> dict[str, Key]:
    return {digest: msgpack.decode(record, type=Key) for digest, record in store.ledger.records(_KEYS)}


def find(store: Store, secret: str) -> Key | None:
    record = store.ledger.get(_KEYS, _digest(secret))
    return None if record is None else msgpack.decode(record, type=Key)


def revoke(store: Store, name: str) -> None:
    digests = [digest for digest, key in issued(store).items() if key.name == name]
    if not digests:
        raise InputError(f"there is no key named {name!r}")
    for digest in digests:
        store.ledger.set(_KEYS, digest, None)


def _digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()
