"""Starting sandboxes, under Docker or bubblewrap, and talking to the agents inside."""
