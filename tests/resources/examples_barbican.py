"""Secrets, orders and containers. Nothing of theirs changes in place."""

from tests.engine.kit import ref
from tests.resources.example_kit import Example, family, of

SECRETS = {name: of("Barbican", "Secret", payload=f"payload of {name}") for name in "ab"}
BINARY = {"payload_content_type": "application/octet-stream", "payload_content_encoding": "base64"}

EXAMPLES = family(
    "OS::Barbican",
    {
        "Secret": Example(
            {"name": "db password", "payload": "s3cret words", "secret_type": "passphrase"},
            replace={"payload": "/wAB", "secret_type": "symmetric", "bit_length": 24, **BINARY},
        ),
        "Order": Example(
            {"type": "key", "name": "key", "algorithm": "aes", "bit_length": 256, "mode": "cbc"},
            replace={"type": "asymmetric", "algorithm": "rsa", "bit_length": 1024, "mode": None}
            | {"pass_phrase": "open sesame"},
        ),
        "GenericContainer": Example(
            {"name": "box", "secrets": [{"name": "one", "ref": ref("a")}]},
            replace={"secrets": [{"name": x, "ref": ref(x)} for x in "ab"]},
            beside=SECRETS,
        ),
        "CertificateContainer": Example(
            {"certificate_ref": ref("a")}, replace={"private_key_ref": ref("b")}, beside=SECRETS
        ),
        "RSAContainer": Example(
            {"private_key_ref": ref("a"), "public_key_ref": ref("b")},
            replace={"name": "pair"},
            beside=SECRETS,
        ),
    },
)
