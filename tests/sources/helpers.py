import asyncio
import subprocess

from workers.toolchains.cache import Toolchains


async def output_of(*argv, **options):
    ran = await asyncio.to_thread(
        subprocess.run, argv, capture_output=True, text=True, timeout=300, **options
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


async def lend_sandbox(settings, official):
    """The sandbox's own programs are not under test, so they are not fetched a second time."""
    toolchains = Toolchains(settings)
    await asyncio.gather(toolchains.runtime(), toolchains.bubblewrap())
    official.cache.mkdir(exist_ok=True)
    (official.cache / "support").symlink_to(toolchains.support.folder)
