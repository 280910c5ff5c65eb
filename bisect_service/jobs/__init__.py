"""Submitting jobs and working out, from stored runs, what each needs next."""
