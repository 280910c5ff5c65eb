"""Backing services: the servers that a cell's providers talk to, each in a sandbox of its own.

The Kubernetes cluster is one, and the emulated AWS a smaller one to follow. To add another:

1. Write its agent in a folder of `workers/agent/`. The agent starts the server, resets the server between
   cells, and lets runners in through `relay.Entrances`.
2. In a folder of `workers/`, write a client of that agent, a `BackingService` and its `Lease`. Both
   protocols are in `protocol.py`.
3. Add the service to `registry.py`.

The runner and `CellRun` know only those two protocols, so neither changes.
"""
