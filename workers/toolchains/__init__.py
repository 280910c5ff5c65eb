"""Listing, fetching and keeping the binaries that cells run."""
