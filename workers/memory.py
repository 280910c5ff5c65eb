"""How much memory a cell is likely to take, so that no more cells run at once than the machine holds."""

import re
from collections.abc import Sequence

from bisect_service.domain.experiment import Experiment, Release
from bisect_service.sizes import MB

_ENGINE_BYTES = 200 * MB  # Terraform and the sandbox's agent
# As shares of a provider's program, whose size follows that of its schema. Fitted to the AWS provider.
_SCHEMA_SHARE = 0.7  # to hand over the schema, and for Terraform to hold it
_PROCESS_SHARE = 0.15  # for each configuration of the provider, which is a process of its own
_SHARES_SCHEMAS = (1, 6)  # earlier releases ask every process for its schema
_ALIAS = re.compile(rb'\balias"?\s*[=:]\s*"')
_SOURCES = (".tf", ".tofu", ".tf.json", ".tofu.json")


def likely_memory(experiment: Experiment, engine: Release, provider_sizes: Sequence[int]) -> int:
    """Estimates the peak bytes of Terraform and its providers, from the sizes of the providers' programs.

    Every alias is taken to be of the largest provider.
    """
    aliases = sum(
        len(_ALIAS.findall(data)) for path, data in experiment.files.items() if path.endswith(_SOURCES)
    )
    processes = sum(provider_sizes) + aliases * max(provider_sizes, default=0)
    schemas = sum(provider_sizes) if engine.numbers >= _SHARES_SCHEMAS else processes
    return _ENGINE_BYTES + int(_SCHEMA_SHARE * schemas + _PROCESS_SHARE * processes)
