"""Octavia's API and worker, with the no-op drivers for amphorae, compute and network."""

from tests.peers import HERE

PACKAGES = ("octavia==19.0.0",)
SERVICE = "load-balancer"
CONTRACT = ("tests/contract/test_load_balancer.py",)
TYPES = ("OS::Octavia::",)
_OFFERS = ("Flavor", "FlavorProfile", "AvailabilityZone", "AvailabilityZoneProfile")
# The example of a load balancer makes a flavor and a zone.
FOR_ADMINS = tuple(f"OS::Octavia::{name}" for name in (*_OFFERS, "Quota", "LoadBalancer"))
_LISTED = ("loadbalancers", "listeners", "pools", "healthmonitors", "l7policies", "flavors")
_LISTED += ("availabilityzones", "flavorprofiles", "availabilityzoneprofiles")


def start(site):
    drivers = {
        f"{kind}_driver": f"{kind}_noop_driver"
        for kind in ("amphora", "compute", "image", "network")
    }
    settings = site.configure(
        "octavia.conf",
        {
            "DEFAULT": {"transport_url": "fake://"},
            "oslo_messaging": {"topic": "octavia_prov"},
            "database": {"connection": f"sqlite:///{site.folder}/octavia.db"},
            "keystone_authtoken": site.authtoken,
            "controller_worker": drivers | {"client_ca": "ca.pem"},
            "certificates": {"cert_manager": "noop_cert_manager"}
            | {"ca_certificate": "ca.pem", "ca_private_key": "ca.key"},
            "task_flow": {"engine": "serial"},
        },
    )
    url = f"http://127.0.0.1:{(port := site.free_port())}"
    site.spawn("octavia", "python", "-P", HERE / "inside_octavia.py", port, settings)
    site.await_answer(url)
    return url


def held(api):
    found = {}
    for kind in _LISTED:
        body = api.request(SERVICE, "GET", f"/lbaas/{kind}").json
        lists = (
            each for key, each in body.items() if isinstance(each, list) and "links" not in key
        )
        found[kind] = sorted(
            (each.get("id", each["name"]), len(each.get("members", each.get("rules", ()))))
            for each in next(lists, ())
        )
    return found
