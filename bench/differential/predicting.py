"""The model's side of a comparison. It sees the repro, never a real cell."""

from collections.abc import Sequence

from bench.differential.generator import TERRAFORM_VERSION, Case
from bench.differential.recording import Recorder
from bench.differential.report import Compared
from bench.differential.scoring import observe
from bisect_service.morph.predict import Prediction, predict
from bisect_service.repro.load import load_repro
from workers.capture import capture


async def predictions(recorder: Recorder, case: Case) -> Sequence[Prediction]:
    """One for each of the case's releases, in order."""
    toolset = await recorder.toolset(case, case.releases[-1])
    repro = load_repro(case.files)
    inputs = await capture(recorder.runner, recorder.toolchains, repro, toolset, case.releases)
    return predict(inputs, case.releases, TERRAFORM_VERSION)


async def compare(recorder: Recorder, case: Case) -> list[Compared]:
    """Every cell of the case must have been recorded."""
    real = recorder.recorded(case)
    return [
        Compared(case.seed, release, observe(real[release]), predicted)
        for release, predicted in zip(case.releases, await predictions(recorder, case), strict=True)
    ]
