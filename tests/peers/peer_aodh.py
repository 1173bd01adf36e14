"""Aodh's API. It asks Gnocchi about each rule, and a few lines in its process answer for that."""

from tests.peers import HERE

PACKAGES = ("aodh==23.0.0",)
SERVICE = "alarming"
CONTRACT = ("tests/contract/test_alarming.py",)
# Not OS::Aodh::Alarm, which today's Aodh refuses.
TYPES = tuple(f"OS::Aodh::{kind}" for kind in ("Composite", "Event", "Gnocchi", "LB", "Prometheus"))


def start(site):
    settings = site.configure(
        "aodh.conf",
        {
            "DEFAULT": {"transport_url": "fake://"},
            "database": {"connection": f"sqlite:///{site.folder}/aodh.db"},
            "keystone_authtoken": site.authtoken,
            "service_credentials": site.authtoken,
        },
    )
    url = f"http://127.0.0.1:{(port := site.free_port())}"
    site.spawn("aodh", "python", "-P", HERE / "inside_aodh.py", port, settings)
    site.await_answer(url)
    metrics = site.cloud.admin.create("identity", "/services", type="metric", name="gnocchi")
    endpoint = {"service_id": metrics["id"], "interface": "public", "url": f"{url}/gnocchi"}
    site.cloud.admin.create("identity", "/endpoints", **endpoint)
    return url


def held(api):
    return sorted(alarm["alarm_id"] for alarm in api.get(SERVICE, "/alarms"))
