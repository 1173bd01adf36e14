"""The client: logins, discovery, paging, and what a reply means."""
