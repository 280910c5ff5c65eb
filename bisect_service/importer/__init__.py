"""Turns a bug report's text into a repro. It does its I/O through an `Executor`.

A *draft* is a repro that was read from a report and has not been tried. A *placeholder* is a guessed value
or block that takes the place of something that the report leaves out.

First `draft.read_report` reads the text:

- `report` gathers what it says. `issue` and `form` know its layout, and `extract` finds its code, with
  `lexing`. `mentions` and `versions` find its releases, and `steps` and `edits` what was done. `printed`,
  `wording` and `symptom` find its failure, and `checks` makes one of an expected and an actual value.
- `configuration` writes the Terraform files. `modules` sorts them into folders, and `gaps` makes each stand
  alone, with `references`, `declarations`, `guesses`, `provider_blocks` and `placeholders`.
- `objects` writes the pasted Kubernetes objects, and `spec` writes repro.yaml.
- `privacy` takes out secrets and private files, and `notes` collects what was assumed and what is missing.

Then `complete.complete_draft` tries the draft, on the releases that `releases` has fitted it to:

- `namespaces` and `inferred_crds` add what the cluster lacks. `schemas` has the CRDs that can be guessed.
- `attempts` makes a `trial` in each of the `ways`, and `mends` changes what an error points at.
- `evidence` says whether a trial shows the reported failure.
"""
