"""Nova's routes, each with its rule. A handler without one enforces its own, or Nova has none."""

from heatproof.cloud.compute import (
    actions,
    aggregates,
    attachments,
    boot,
    extra_specs,
    firewalls,
    flavors,
    groups,
    hypervisors,
    interfaces,
    keypairs,
    listing,
    proxies,
    quota_sets,
    records,
    servers,
    services,
    zones,
)
from heatproof.cloud.compute.rules import rule
from heatproof.cloud.web import Handler, Route

_Entry = tuple[str, str, Handler] | tuple[str, str, Handler, str, str]


def _under(root: str, family: str, *entries: _Entry) -> list[Route]:
    """An entry may end with the last part of its rule's name, and the role that this needs."""
    routes: list[Route] = []
    for entry in entries:
        route = entry[0], f"/v2.1{root}{entry[1]}", entry[2]
        if len(entry) == 5:
            routes.append((*route, rule(f"{family}:{entry[3]}".rstrip(":"), entry[4])))
        else:
            routes.append(route)
    return routes


ALL = [
    *_under(
        "/servers",
        "servers",
        ("GET", "", listing.index, "index", "reader"),
        ("POST", "", boot.create, "create", "member"),
        ("GET", "/detail", listing.detail, "detail", "reader"),
        ("GET", "/{id}", servers.show, "show", "reader"),
        ("PUT", "/{id}", servers.update, "update", "member"),
        ("DELETE", "/{id}", servers.delete, "delete", "member"),
        ("POST", "/{id}/action", actions.act),
    ),
    *_under(
        "/servers/{id}/migrations",
        "servers:migrations",
        ("GET", "", records.list_live_migrations, "index", "manager"),
        ("GET", "/{number}", records.touch_live_migration, "show", "admin"),
        ("DELETE", "/{number}", records.touch_live_migration, "delete", "manager"),
        ("POST", "/{number}/action", records.touch_live_migration, "force_complete", "manager"),
    ),
    *_under(
        "/servers/{id}/ips",
        "ips",
        ("GET", "", servers.show_addresses, "index", "reader"),
        ("GET", "/{network}", servers.show_addresses_on, "show", "reader"),
    ),
    *_under(
        "/servers/{id}/metadata",
        "server-metadata",
        ("GET", "", servers.show_metadata, "index", "reader"),
        ("PUT", "", servers.write_metadata, "update_all", "member"),
        ("POST", "", servers.write_metadata, "create", "member"),
        ("GET", "/{key}", servers.show_metadata_item, "show", "reader"),
        ("PUT", "/{key}", servers.write_metadata_item, "update", "member"),
        ("DELETE", "/{key}", servers.delete_metadata_item, "delete", "member"),
    ),
    *_under(
        "/servers/{id}/tags",
        "os-server-tags",
        ("GET", "", servers.show_tags, "index", "reader"),
        ("PUT", "", servers.replace_tags, "update_all", "member"),
        ("DELETE", "", servers.clear_tags, "delete_all", "member"),
        ("GET", "/{tag}", servers.check_tag, "show", "reader"),
        ("PUT", "/{tag}", servers.add_tag, "update", "member"),
        ("DELETE", "/{tag}", servers.remove_tag, "delete", "member"),
    ),
    *_under(
        "/servers/{id}/os-server-password",
        "os-server-password",
        ("GET", "", servers.show_password, "show", "reader"),
        ("DELETE", "", servers.clear_password, "clear", "member"),
    ),
    *_under(
        "/servers/{id}/os-instance-actions",
        "os-instance-actions",
        ("GET", "", records.list_actions, "list", "reader"),
        ("GET", "/{request}", records.show_action, "show", "reader"),
    ),
    *_under(
        "/servers/{id}/os-security-groups",
        "os-security-groups",
        ("GET", "", firewalls.index, "list", "reader"),
    ),
    *_under(
        "/servers/{id}/os-interface",
        "os-attach-interfaces",
        ("GET", "", interfaces.index, "list", "reader"),
        ("POST", "", interfaces.attach, "create", "member"),
        ("GET", "/{port}", interfaces.show, "show", "reader"),
        ("DELETE", "/{port}", interfaces.detach, "delete", "member"),
    ),
    *_under(
        "/servers/{id}/os-volume_attachments",
        "os-volumes-attachments",
        ("GET", "", attachments.index, "index", "reader"),
        ("POST", "", attachments.attach, "create", "member"),
        ("GET", "/{volume}", attachments.show, "show", "reader"),
        ("PUT", "/{volume}", attachments.update, "update", "member"),
        ("DELETE", "/{volume}", attachments.detach, "delete", "member"),
    ),
    *_under(
        "/flavors",
        "os-flavor-manage",
        ("GET", "", flavors.index),
        ("POST", "", flavors.create, "create", "admin"),
        ("GET", "/detail", flavors.detail),
        ("GET", "/{id}", flavors.show),
        ("PUT", "/{id}", flavors.update, "update", "admin"),
        ("DELETE", "/{id}", flavors.delete, "delete", "admin"),
    ),
    *_under(
        "/flavors/{id}",
        "os-flavor-access",
        ("GET", "/os-flavor-access", flavors.list_access, "", "admin"),
        ("POST", "/action", flavors.change_access),
    ),
    *_under(
        "/flavors/{id}/os-extra_specs",
        "os-flavor-extra-specs",
        ("GET", "", extra_specs.index, "index", "reader"),
        ("POST", "", extra_specs.create, "create", "admin"),
        ("GET", "/{key}", extra_specs.show, "show", "reader"),
        ("PUT", "/{key}", extra_specs.update, "update", "admin"),
        ("DELETE", "/{key}", extra_specs.delete, "delete", "admin"),
    ),
    *_under(
        "/os-keypairs",
        "os-keypairs",
        ("GET", "", keypairs.index),
        ("POST", "", keypairs.create),
        ("GET", "/{name}", keypairs.show),
        ("DELETE", "/{name}", keypairs.delete),
    ),
    *_under(
        "/os-server-groups",
        "os-server-groups",
        ("GET", "", groups.index, "index", "reader"),
        ("POST", "", groups.create, "create", "member"),
        ("GET", "/{id}", groups.show, "show", "reader"),
        ("DELETE", "/{id}", groups.delete, "delete", "member"),
    ),
    *_under(
        "/os-availability-zone",
        "os-availability-zone",
        ("GET", "", zones.index, "list", ""),
        ("GET", "/detail", zones.detail, "detail", "admin"),
    ),
    *_under(
        "/os-aggregates",
        "os-aggregates",
        ("GET", "", aggregates.index, "index", "admin"),
        ("POST", "", aggregates.create, "create", "admin"),
        ("GET", "/{id}", aggregates.show, "show", "admin"),
        ("PUT", "/{id}", aggregates.update, "update", "admin"),
        ("DELETE", "/{id}", aggregates.delete, "delete", "admin"),
        ("POST", "/{id}/action", aggregates.act),
    ),
    *_under(
        "/os-services",
        "os-services",
        ("GET", "", services.index, "list", "admin"),
        ("PUT", "/{id}", services.update, "update", "admin"),
        ("DELETE", "/{id}", services.delete, "delete", "admin"),
    ),
    *_under(
        "/os-hypervisors",
        "os-hypervisors",
        ("GET", "", hypervisors.index, "list", "admin"),
        ("GET", "/detail", hypervisors.detail, "list-detail", "admin"),
        ("GET", "/statistics", hypervisors.statistics, "statistics", "admin"),
        ("GET", "/{id}", hypervisors.show, "show", "admin"),
        ("GET", "/{id}/uptime", hypervisors.uptime, "uptime", "admin"),
        ("GET", "/{part}/search", hypervisors.search, "search", "admin"),
        ("GET", "/{part}/servers", hypervisors.list_servers, "servers", "admin"),
    ),
    *_under(
        "/os-migrations", "os-migrations", ("GET", "", records.list_migrations, "index", "manager")
    ),
    *_under(  # Glance's rules apply.
        "/images",
        "",
        ("GET", "", proxies.list_images),
        ("GET", "/detail", proxies.list_images),
        ("GET", "/{id}", proxies.show_image),
    ),
    *_under(
        "/os-floating-ips",
        "os-floating-ips",
        ("GET", "", proxies.list_floating_ips, "list", "reader"),
        ("POST", "", proxies.create_floating_ip, "create", "member"),
        ("GET", "/{id}", proxies.show_floating_ip, "show", "reader"),
        ("DELETE", "/{id}", proxies.delete_floating_ip, "delete", "member"),
    ),
    *_under("/limits", "limits", ("GET", "", quota_sets.show_limits, "", "")),
    *_under(
        "/os-quota-sets/{project}",
        "os-quota-sets",
        ("GET", "", quota_sets.show),
        ("GET", "/detail", quota_sets.detail),
        ("GET", "/defaults", quota_sets.show_defaults, "defaults", ""),
        ("PUT", "", quota_sets.change, "update", "admin"),
        ("DELETE", "", quota_sets.reset, "delete", "admin"),
    ),
    *_under(
        "/os-quota-class-sets/{name}",
        "os-quota-class-sets",
        ("GET", "", quota_sets.show_class, "show", "admin"),
        ("PUT", "", quota_sets.change_class, "update", "admin"),
    ),
]
