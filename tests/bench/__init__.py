"""heatproof beside Heat, a floor and OpenTofu: `make bench`. docs/performance.md has the method."""
