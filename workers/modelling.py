"""The model's errands."""

from bisect_service.experiment import KUBERNETES_PROVIDER, Experiment, Mode
from bisect_service.jobs.prediction import CAPTURE
from bisect_service.morph.behaviours import first_releases
from bisect_service.morph.ideas import experiment_with, ideas_for
from bisect_service.morph.inputs import Inputs
from bisect_service.morph.predict import predict
from bisect_service.outcome.reading import read_run
from bisect_service.store import findings
from bisect_service.store.jobs import Json
from workers.capture.capture import capture
from workers.errands import Errand


async def capture_inputs(errand: Errand) -> Json:
    return (await _capture(errand)).to_json()


async def try_workarounds(errand: Errand) -> Json:
    """An idea is confirmed if the repro really fails without it and passes with it, after a real init."""
    task, repro = errand.task, errand.repro
    stored = (await findings.look_up(errand.database, task.job_id, task.cell_id, CAPTURE)).document
    inputs = Inputs.from_json(stored) if stored else await _capture(errand)
    version = task.toolset.version_of(KUBERNETES_PROVIDER)

    async def passes(experiment: Experiment) -> bool:
        reading = read_run(await errand.runner.run(experiment, task.toolset, Mode.INIT), repro.symptom, ())
        return reading.outcome == "pass" and not reading.passed_wrongly and not reading.sightings

    fails = not await passes(repro.experiment)
    tried = [
        {"change": idea.text, "confirmed": fails and await passes(experiment_with(repro.experiment, idea))}
        for idea in ideas_for(inputs, predict(inputs, [version])[0])
    ]
    return {"workarounds": tried}


async def _capture(errand: Errand) -> Inputs:
    experiment, toolset = errand.repro.experiment, errand.task.toolset
    return await capture(errand.runner, errand.toolchains, experiment, toolset, first_releases())
