"""Swift's tables. A container's id is "account/name", and an object's `path` adds its own name."""

from heatproof.cloud.tables import Kind


class ObjectStoreTables:
    swift_accounts = Kind()
    swift_containers = Kind("account")
    swift_objects = Kind("container", "path")
