"""Nova: servers and the hosts they live on, flavors, keypairs and server groups."""
