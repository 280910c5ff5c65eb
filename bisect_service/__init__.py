"""tfbisect: find the release that broke a Terraform configuration."""
