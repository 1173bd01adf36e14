"""Manila's types. They are declared, so that templates validate, and cannot be built."""

from heatproof.model.values import Properties
from heatproof.resources.base import Mistakes, ResourceType, attributes
from heatproof.resources.world import Refusal, World
from heatproof.template.schema import UPDATE, Boolean, Integer, List, Map, String

_TEXT = String(on_change=UPDATE)
_ACCESS_RULE = {
    "access_to": String(required=True),
    "access_type": String(required=True, allowed=("ip", "user", "cert", "cephx")),
    "access_level": String(allowed=("ro", "rw")),
}


class DeclaredOnly(ResourceType):
    def parts(self, properties: Properties, world: World) -> list[tuple[str, Properties]]:
        """A plan asks this, so the refusal comes before anything is built."""
        raise Refusal(f"heatproof can validate {self.name}, and cannot build it")


class SecurityService(DeclaredOnly):
    name = "OS::Manila::SecurityService"
    properties = {
        **dict.fromkeys(("name", "description", "dns_ip", "domain", "server", "user"), _TEXT),
        "password": String(on_change=UPDATE, secret=True),
        "type": String(required=True, allowed=("ldap", "kerberos", "active_directory")),
    }


class Share(DeclaredOnly):
    name = "OS::Manila::Share"
    properties = {
        **dict.fromkeys(("name", "description"), _TEXT),
        **dict.fromkeys(("share_network", "share_type", "snapshot"), String()),
        "access_rules": List(Map(_ACCESS_RULE), default=[], on_change=UPDATE),
        "is_public": Boolean(default=False, on_change=UPDATE),
        "metadata": Map(on_change=UPDATE),
        "share_protocol": String(
            required=True, allowed=("NFS", "CIFS", "GlusterFS", "HDFS", "CEPHFS")
        ),
        "size": Integer(required=True),
    }
    attributes = attributes(
        *("availability_zone", "created_at", "export_locations", "host", "project_id"),
        *("share_server_id", "status"),
    )


class ShareNetwork(DeclaredOnly):
    name = "OS::Manila::ShareNetwork"
    properties = {
        **dict.fromkeys(("name", "description", "nova_network"), _TEXT),
        **dict.fromkeys(("neutron_network", "neutron_subnet"), _TEXT),
        "security_services": List(String(), default=[], on_change=UPDATE),
    }
    attributes = attributes("cidr", "ip_version", "network_type", "segmentation_id")

    def mistakes(self, properties: Properties) -> Mistakes:
        if properties.get("nova_network"):
            yield "nova_network", "Nova no longer has networks; use neutron_subnet"
        if properties.get("neutron_network") and not properties.get("neutron_subnet"):
            yield "neutron_network", "neutron_network needs neutron_subnet"


class ShareType(DeclaredOnly):
    name = "OS::Manila::ShareType"
    properties = {
        "name": String(required=True),
        "driver_handles_share_servers": Boolean(required=True),
        "extra_specs": Map(on_change=UPDATE),
        **dict.fromkeys(("is_public", "snapshot_support"), Boolean(default=True)),
    }


MANILA_TYPES = (SecurityService, Share, ShareNetwork, ShareType)
