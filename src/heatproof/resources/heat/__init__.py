"""Types that make nothing in the cloud."""
