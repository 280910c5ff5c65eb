"""The HTML pages, as the service sends them and as `tfbisect report` writes them."""
