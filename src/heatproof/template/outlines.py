"""The names of the properties and attributes of Heat 27's types that have no declaration here.

With them `validate` finds a misspelt name even in a resource that it cannot otherwise check.
"""

from functools import cache
from typing import NamedTuple

# A type, its properties, a bar and its attributes. A star stands for any name.
_TABLE = """\
OS::Blazar::Host extra_capability name | cpu_info created_at extra_capability hypervisor_hostname
  hypervisor_type hypervisor_version local_gb memory_mb reservable service_name status trust_id
  updated_at vcpus
OS::Blazar::Lease before_end_date end_date events name reservations start_date | created_at degraded
  end_date events name project_id reservations start_date status trust_id updated_at user_id
OS::Ironic::Port address extra is_smartnic local_link_connection node physical_network portgroup
  pxe_enabled | address extra internal_info is_smartnic local_link_connection node_uuid
  physical_network portgroup_uuid pxe_enabled
OS::Magnum::BayModel coe dns_nameserver docker_storage_driver docker_volume_size external_network
  fixed_network fixed_subnet flavor floating_ip_enabled http_proxy https_proxy image keypair labels
  master_flavor master_lb_enabled name network_driver no_proxy public registry_enabled server_type
  tls_disabled volume_driver |
OS::Magnum::Cluster cluster_template create_timeout discovery_url keypair master_count name
  node_count | api_address cluster_template_id coe_version container_version create_timeout
  discovery_url keypair master_addresses master_count name node_addresses node_count stack_id status
  status_reason
OS::Magnum::ClusterTemplate coe dns_nameserver docker_storage_driver docker_volume_size
  external_network fixed_network fixed_subnet flavor floating_ip_enabled http_proxy https_proxy
  image keypair labels master_flavor master_lb_enabled name network_driver no_proxy public
  registry_enabled server_type tls_disabled volume_driver |
OS::Manila::SecurityService description dns_ip domain name password server type user |
OS::Manila::Share access_rules description is_public metadata name share_network share_protocol
  share_type size snapshot | availability_zone created_at export_locations host project_id
  share_server_id status
OS::Manila::ShareNetwork description name neutron_network neutron_subnet nova_network
  security_services | cidr ip_version network_type segmentation_id
OS::Manila::ShareType driver_handles_share_servers extra_specs is_public name snapshot_support |
OS::Mistral::CronTrigger count first_time name pattern workflow | next_execution_time
  remaining_executions
OS::Mistral::ExternalResource actions always_update description input replace_on_change_inputs |
  output
OS::Mistral::Workflow description input name output params tags task_defaults tasks type
  use_request_body_as_input | alarm_url data executions
OS::Neutron::Firewall admin_state_up description firewall_policy_id name shared value_specs |
  admin_state_up description firewall_policy_id name shared status tenant_id
OS::Neutron::FirewallPolicy audited description firewall_rules name shared | audited description
  firewall_rules name shared tenant_id
OS::Neutron::FirewallRule action description destination_ip_address destination_port enabled
  ip_version name protocol shared source_ip_address source_port | action description
  destination_ip_address destination_port enabled firewall_policy_id ip_version name position
  protocol shared source_ip_address source_port tenant_id
OS::Neutron::FlowClassifier description destination_ip_prefix destination_port_range_max
  destination_port_range_min ethertype l7_parameters logical_destination_port logical_source_port
  name protocol source_ip_prefix source_port_range_max source_port_range_min |
OS::Neutron::IKEPolicy auth_algorithm description encryption_algorithm ike_version lifetime name pfs
  phase1_negotiation_mode | auth_algorithm description encryption_algorithm ike_version lifetime
  name pfs phase1_negotiation_mode tenant_id
OS::Neutron::IPsecPolicy auth_algorithm description encapsulation_mode encryption_algorithm lifetime
  name pfs transform_protocol | auth_algorithm description encapsulation_mode encryption_algorithm
  lifetime name pfs tenant_id transform_protocol
OS::Neutron::IPsecSiteConnection admin_state_up description dpd ikepolicy_id initiator
  ipsecpolicy_id mtu name peer_address peer_cidrs peer_id psk vpnservice_id | admin_state_up
  auth_mode description dpd ikepolicy_id initiator ipsecpolicy_id mtu name peer_address peer_cidrs
  peer_id psk route_mode status tenant_id vpnservice_id
OS::Neutron::L2Gateway devices name |
OS::Neutron::L2GatewayConnection l2_gateway_id network_id segmentation_id |
OS::Neutron::MeteringLabel description name shared | description name shared
OS::Neutron::MeteringRule direction excluded metering_label_id remote_ip_prefix | direction excluded
  metering_label_id remote_ip_prefix
OS::Neutron::NetworkGateway connections devices name | default
OS::Neutron::PortChain chain_parameters description flow_classifiers name port_pair_groups |
OS::Neutron::PortPair description egress ingress name service_function_parameters |
OS::Neutron::PortPairGroup description name port_pairs |
OS::Neutron::TaaS::TapFlow description direction name port tap_service vlan_filter |
OS::Neutron::TaaS::TapService description name port |
OS::Neutron::VPNService admin_state_up description name router router_id subnet subnet_id |
  admin_state_up description name router_id status subnet_id tenant_id
OS::Trove::Cluster datastore_type datastore_version instances name | instances ip
OS::Trove::Instance availability_zone databases datastore_type datastore_version flavor name
  networks replica_count replica_of restore_point size users | hostname href
OS::Zaqar::MistralTrigger input params queue_name ttl workflow_id |
OS::Zaqar::Queue metadata name | href queue_id
OS::Zaqar::SignedQueueURL methods paths queue ttl | expires methods paths project query_str
  signature
OS::Zaqar::Subscription options queue_name subscriber ttl |
OS::Zun::Container command cpu environment hints hostname image image_driver image_pull_policy
  interactive labels memory mounts name networks restart_policy security_groups tty workdir |
  addresses name
"""


class Outline(NamedTuple):
    properties: list[str]
    attributes: list[str] | None


@cache
def outlines() -> dict[str, Outline]:
    found = {}
    for row in _TABLE.replace("\n ", "").splitlines():
        (name, *properties), attributes = (side.split() for side in row.split("|"))
        found[name] = Outline(properties, None if attributes == ["*"] else attributes)
    return found
