"""Everything that runs a cell: toolchains, sandboxes, clusters and the actors that drive them."""
