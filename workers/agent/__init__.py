"""The program inside a sandbox. It runs on the sandbox's own Python, with the standard library alone."""
