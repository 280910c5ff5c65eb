"""From the releases at an edge to the commit between them: what a commit compiles, which commits look likely,
and which one to build next. `planners/commits.py` leads the search, and `workers/source/` runs git and Go.
"""
