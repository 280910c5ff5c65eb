"""The emulated AWS, as the host sees it. Its agent is in `workers/agent/aws/`."""
