"""Glance's tables."""

from heatproof.cloud.tables import Kind


class ImageTables:
    images = Kind()
    deleted_images = Kind()
    image_tasks = Kind("image_id", "_awaits")
