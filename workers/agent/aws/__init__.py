"""The emulated AWS, inside its sandbox. Only `protocol.py` can be imported where moto is not installed."""
