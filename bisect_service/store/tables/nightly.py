"""Watches, and what each night found."""
