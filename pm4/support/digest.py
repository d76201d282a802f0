"""The hash by which facts and shaders are told apart."""

import hashlib


def code_hash(code: bytes) -> str:
    return hashlib.sha256(code).hexdigest()[:16]
