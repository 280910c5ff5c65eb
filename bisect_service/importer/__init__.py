"""Turns a bug report's text into a repro. It does its I/O through an `Executor`.

A *draft* is a repro that was read from a report and has not been tried. A *placeholder* is a guessed value
that takes the place of something that the report leaves out.

First `draft.read_report` reads the text, with these modules:

- `report` gathers what the text says. `extract` finds its code and objects, with the help of `lexing`.
  `versions`, `symptom` and `steps` find its releases, its failure and its commands. `form` knows the
  headings of issue forms.
- `configuration` writes the Terraform files, and `placeholders` makes them stand alone with the values
  of `guesses`.
- `objects` writes the pasted Kubernetes objects, and `spec` writes repro.yaml.
- `privacy` takes out secrets and private files.
- `notes` collects what was assumed and what is missing.

Then `complete.complete_draft` adds what the cluster lacks and tries the draft, with these modules:

- `namespaces` and `inferred_crds` add the objects. `schemas` has the CRDs that can be guessed.
- `reproducing` says whether a run shows the reported failure.
"""
