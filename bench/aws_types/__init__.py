"""Which common resource types and data sources work on the emulated AWS."""
