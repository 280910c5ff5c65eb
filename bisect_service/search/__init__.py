"""The search of a bisection: from what is known of the releases to the next runs and the edges.

It knows releases only by their position, and does no I/O.

Terms:

- An *axis* is the releases of one component, oldest first, with everything else as it was reported.
- A *cell* is one release of an axis, and its *observation* sums up its runs so far.
- The *range* is the bad releases around the reported one. An *edge* is an end of the range: the place where
  the bug came in, or where it was fixed.
- A *probe* is the first run of a cell. A *want* asks for a cell to reach a number of runs.
- A *landmark* is a release that stands for its neighbours while no good release has been seen. The planner
  takes the newest patch of each minor version.
- The *stride* is the widest step between two probes once a good release has been seen. A good stretch that is
  shorter than the stride can hide between probes until the whole range is run.
- Over *large* releases, which are costly to fetch, the stride grows with the distance from the reported one.

Modules:

- `axis` has `search_axis`, which is the place to start reading.
- `observation` has what the search is told and what it asks for.
- `walk` finds one edge, taking every verdict at face value.
- `growing_walk` does the same over large releases.
- `flakiness` estimates how often a release that has the bug shows it.
- `confidence` works out the chance that a pass hid the bug, and the repeats that would settle it.
- `coverage` chooses what else to run once the edges are found.
- `inference` says which releases are taken to fail without having run.
- `trials` repeats a run inside an operation as often as a search would.
"""
