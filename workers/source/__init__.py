"""A component's source code: its git repository, and builds of its commits."""
