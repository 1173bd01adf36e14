# Ten of node.yaml: a port, a server, a volume and its attachment.
terraform {
  required_providers {
    openstack = { source = "mirror.test/local/openstack" }
  }
}

locals { nodes = 10 }

data "openstack_networking_network_v2" "private" { name = "private" }
data "openstack_networking_secgroup_v2" "default" { name = "default" }

resource "openstack_networking_port_v2" "port" {
  count              = local.nodes
  network_id         = data.openstack_networking_network_v2.private.id
  security_group_ids = [data.openstack_networking_secgroup_v2.default.id]
}

resource "openstack_compute_instance_v2" "server" {
  count       = local.nodes
  name        = "node-${count.index}"
  image_name  = "cirros"
  flavor_name = "m1.tiny"
  network { port = openstack_networking_port_v2.port[count.index].id }
}

resource "openstack_blockstorage_volume_v3" "volume" {
  count = local.nodes
  size  = 1
}

resource "openstack_compute_volume_attach_v2" "attachment" {
  count       = local.nodes
  instance_id = openstack_compute_instance_v2.server[count.index].id
  volume_id   = openstack_blockstorage_volume_v3.volume[count.index].id
}
