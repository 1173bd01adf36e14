"""Zones and record sets."""

from tests.engine.kit import ref
from tests.resources.example_kit import Example, family, of

ZONE = {"name": "example.org.", "email": "me@example.org"}

EXAMPLES = family(
    "OS::Designate",
    {
        "Zone": Example(
            ZONE | {"description": "first"},
            {"email": "you@example.org", "ttl": 60, "description": "second"},
            {"attributes": {"tier": "gold"}},
            ("dns_zones", {"email": "you@example.org", "ttl": 60}),
        ),
        "RecordSet": Example(
            {"zone": ref("zone"), "name": "www", "type": "A", "records": ["10.1.0.1"], "ttl": 60}
            | {"description": "old"},
            {"records": ["10.1.0.3", "10.1.0.2"], "ttl": None, "description": "web"},
            {"name": "www.example.org.", "type": "CNAME", "records": ["example.net."]},
            ("dns_recordsets", {"name": "www.example.org.", "records": ["10.1.0.2", "10.1.0.3"]}),
            {"zone": of("Designate", "Zone", **ZONE)},
        ),
    },
)
