"""Neutron's API, with the plug-ins that the reference cloud leaves off. No agent wires a port."""

import json

from tests.peers import HERE
from tests.support.api import send

PACKAGES = ("neutron==29.0.0", "neutron-lib==5.2.0")
SERVICE = "network"
CONTRACT = ("tests/contract/test_network_plugins.py",)
TYPES = tuple(f"OS::Neutron::{name}" for name in ("Trunk", "Segment", "FloatingIPPortF", "QoS"))
_RULES = ("BandwidthLimit", "DscpMarking", "MinimumBandwidth", "MinimumPacketRate")
FOR_ADMINS = [
    f"OS::Neutron::{n}" for n in ("Segment", "QoSPolicy", *map("QoS{}Rule".format, _RULES))
]
_FILTERS = {
    "request_id": "oslo_middleware:RequestId.factory",
    "authtoken": "keystonemiddleware.auth_token:filter_factory",
    "context": "neutron.auth:NeutronKeystoneContext.factory",
    "extensions": "neutron.api.extensions:plugin_aware_extension_middleware_factory",
}
_SETTINGS = {
    "core_plugin": "ml2",
    "service_plugins": "router,qos,trunk,segments,port_forwarding",
    "transport_url": "fake:/",
    "use_stderr": "true",
    "dhcp_agent_notification": "false",
    "router_auto_schedule": "false",
    "notify_nova_on_port_status_changes": "false",
    "notify_nova_on_port_data_changes": "false",
}


def start(site):
    versions = {"paste.app_factory": "neutron.pecan_wsgi.app:versions_factory"}
    paste = {
        "composite:neutron": {"use": "egg:Paste#urlmap", "/": "versions", "/v2.0": "v2"},
        "pipeline:v2": {"pipeline": " ".join([*_FILTERS, "api"])},
        "app:versions": versions,
        "app:api": {"paste.app_factory": "neutron.api.v2.router:APIRouter.factory"},
        **{f"filter:{name}": {"paste.filter_factory": each} for name, each in _FILTERS.items()},
    }
    own = {"api_paste_config": site.configure("paste.ini", paste), "state_path": site.folder}
    ml2 = {"mechanism_drivers": "openvswitch", "extension_drivers": "port_security,qos"}
    settings = {
        "DEFAULT": _SETTINGS | own,
        "database": {"connection": "sqlite:///neutron.db", "sqlite_synchronous": "false"},
        "keystone_authtoken": site.authtoken,
        "oslo_concurrency": {"lock_path": site.folder},
        "ml2": ml2 | {"type_drivers": "flat,vlan,vxlan", "project_network_types": "vxlan"},
        "ml2_type_vlan": {"network_vlan_ranges": "physnet1"},
        "ml2_type_vxlan": {"vni_ranges": "1000:1100"},
    }
    file = str(site.configure("neutron.conf", settings))
    url = f"http://127.0.0.1:{(port := site.free_port())}"
    script = HERE / "inside_neutron.py"
    site.spawn("neutron", "python", "-P", script, port, OS_NEUTRON_CONFIG_FILES=file)
    site.await_answer(url)

    def create(kind, fields):
        headers = {"X-Auth-Token": site.cloud.admin.token, "Content-Type": "application/json"}
        reply = send("POST", f"{url}/v2.0/{kind}s", headers, json.dumps({kind: fields}))
        assert reply.status == 201, f"{reply.text}\n{site.log('neutron')}"
        return reply.json[kind]["id"]

    public = create("network", {"name": "public", "router:external": True})
    create("subnet", {"network_id": public, "cidr": "172.24.4.0/24", "ip_version": 4})
    return url


def held(api):
    paths = ("/trunks", "/segments", "/qos/policies", "/floatingips", "/ports", "/networks")
    lists = (api.get(SERVICE, path)[path.rpartition("/")[2]] for path in paths)
    inner = ("rules", "port_forwardings")
    return {each["id"]: [each.get(key) for key in inner] for found in lists for each in found}
