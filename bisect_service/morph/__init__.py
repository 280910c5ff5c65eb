"""A model of how the Kubernetes provider converts manifests. It does no I/O."""
