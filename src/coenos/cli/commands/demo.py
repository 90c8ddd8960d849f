"""``coenos demo``."""

from typing import TYPE_CHECKING

from coenos.cli.run import RunOptions

if TYPE_CHECKING:
    from coenos.workflow.demo import Demo


def demo(*, running: RunOptions = RunOptions()) -> None:
    """Analyse a simulated fossil world, and see how much of its truth comes back."""

    def compute() -> "Demo":
        import coenos

        return coenos.run_demo(check=not running.no_report, seed=running.seed, n_jobs=running.jobs)

    running.run("demo", ["recovery.csv"], compute)
