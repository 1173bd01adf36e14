terraform {
  required_providers {
    openstack = { source = "mirror.test/local/openstack" }
  }
}

# The second configuration renames, resizes and grows things in place.
variable "changed" { default = false }

locals { suffix = var.changed ? "-2" : "" }

data "openstack_networking_network_v2" "public" {
  name     = "public"
  external = true
}

data "openstack_compute_flavor_v2" "flavor" {
  name = var.changed ? "m1.small" : "m1.tiny"
}

resource "openstack_networking_network_v2" "net" {
  name = "net" # Under a new name, the provider would lose track of the server's port.
  tags = ["tofu${local.suffix}"]
}

resource "openstack_networking_subnet_v2" "subnet" {
  network_id      = openstack_networking_network_v2.net.id
  cidr            = "10.1.0.0/24"
  dns_nameservers = [var.changed ? "192.0.2.2" : "192.0.2.1"]
}

resource "openstack_networking_router_v2" "router" {
  name                = "edge${local.suffix}"
  external_network_id = data.openstack_networking_network_v2.public.id
}

resource "openstack_networking_router_interface_v2" "interface" {
  router_id = openstack_networking_router_v2.router.id
  subnet_id = openstack_networking_subnet_v2.subnet.id
}

resource "openstack_networking_secgroup_v2" "web" {
  name = "web"
}

resource "openstack_networking_secgroup_rule_v2" "http" {
  security_group_id = openstack_networking_secgroup_v2.web.id
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = "tcp"
  port_range_min    = 80
  port_range_max    = var.changed ? 81 : 80
  remote_ip_prefix  = "0.0.0.0/0"
}

resource "openstack_networking_port_v2" "nic" {
  name               = "nic${local.suffix}"
  network_id         = openstack_networking_network_v2.net.id
  security_group_ids = [openstack_networking_secgroup_v2.web.id]
  fixed_ip {
    subnet_id = openstack_networking_subnet_v2.subnet.id
  }
  allowed_address_pairs {
    ip_address = "10.1.0.200"
  }
}

resource "openstack_networking_floatingip_v2" "address" {
  pool       = "public"
  port_id    = openstack_networking_port_v2.nic.id
  depends_on = [openstack_networking_router_interface_v2.interface]
}

resource "openstack_compute_keypair_v2" "key" {
  name = "tofu"
}

resource "openstack_compute_servergroup_v2" "apart" {
  name     = "apart"
  policies = ["anti-affinity"]
}

resource "openstack_images_image_v2" "image" {
  name             = "tofu${local.suffix}"
  local_file_path  = "disk.raw"
  container_format = "bare"
  disk_format      = "raw"
  tags             = ["tofu"]
}

resource "openstack_blockstorage_volume_v3" "data" {
  name = "data${local.suffix}"
  size = 1
}

resource "openstack_blockstorage_volume_v3" "spare" {
  name = "spare"
  size = var.changed ? 2 : 1
}

resource "openstack_compute_instance_v2" "web" {
  name      = "web${local.suffix}"
  image_id  = openstack_images_image_v2.image.id
  flavor_id = data.openstack_compute_flavor_v2.flavor.id
  key_pair  = openstack_compute_keypair_v2.key.name
  user_data = "#cloud-config\n"
  metadata  = { role = "web${local.suffix}" }
  tags      = ["tofu${local.suffix}"]
  network {
    port = openstack_networking_port_v2.nic.id
  }
  scheduler_hints {
    group = openstack_compute_servergroup_v2.apart.id
  }
}

resource "openstack_compute_volume_attach_v2" "data" {
  instance_id = openstack_compute_instance_v2.web.id
  volume_id   = openstack_blockstorage_volume_v3.data.id
}
