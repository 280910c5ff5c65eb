"""The makers' own releases: HashiCorp's, OpenTofu's, the provider registries and envtest."""
