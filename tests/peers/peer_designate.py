"""Designate, with SQLite and its fake backend."""

from tests.peers import HERE

PACKAGES = ("designate==23.0.0",)
SERVICE = "dns"
CONTRACT = ("tests/contract/test_dns.py",)
TYPES = ("OS::Designate::",)
_POOL = """
- name: default
  ns_records: [{hostname: ns1.example.org., priority: 1}]
  nameservers: [{host: 127.0.0.1, port: 53}]  # Never asked.
  targets: [{type: fake, masters: [], options: {}}]
"""


def start(site):
    url = f"http://127.0.0.1:{(port := site.free_port())}"
    settings = site.configure(
        "designate.conf",
        {
            # One call at a time, as SQLite fails the second of two transactions that overlap.
            "DEFAULT": {"transport_url": "fake:/", "executor_thread_pool_size": 1},
            "storage:sqlalchemy": {"connection": f"sqlite:///{site.folder}/dns.db?timeout=60"},
            "service:api": {"api_base_uri": url, "auth_strategy": "keystone"},
            "service:worker": {"poll_delay": 0},
            "service:producer": {"enabled_tasks": "increment_serial"},
            "producer_task:increment_serial": {"interval": 1},
            "keystone_authtoken": site.authtoken,
        },
    )
    (site.folder / "pools.yaml").write_text(_POOL)
    (site.folder / "api-paste.ini").symlink_to(site.bin.parent / "etc/designate/api-paste.ini")
    site.run("sync", "designate-manage", "--config-file", settings, "database", "sync")
    inside = HERE / "inside_designate.py"
    site.spawn("designate", "python", "-P", inside, port, OS_DESIGNATE_CONFIG_DIR=str(site.folder))
    site.await_answer(url)
    return url


def held(api):
    rows = [*api.list(SERVICE, "/zones"), *api.list(SERVICE, "/recordsets")]
    return sorted((each["name"], each["type"]) for each in rows)
