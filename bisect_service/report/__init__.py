"""A job's result in words, Markdown and JUnit XML. Pure functions of what `--json` prints."""
