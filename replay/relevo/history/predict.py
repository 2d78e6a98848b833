"""What a run predicted for a model, to set beside what production showed after the switch."""

from msgspec import Struct

from relevo.history import store
from relevo.history.summary import short_hash
from relevo.project import Project
from relevo.stats.estimate import Estimate
from relevo_proxy.errors import UserError


class Prediction(Struct, frozen=True, kw_only=True):
    run: str
    at: str
    model: str
    site_hashes: tuple[str, ...]
    cost_usd: Estimate | None
    """Per call, at production's cache rate where that was known."""
    latency_s: Estimate | None
    """The mean."""
    failure_rate: Estimate | None
    """The share that failed a form check, which is like production's failure signals."""
    pass_rate: Estimate | None

    def covers(self, site: str) -> bool:
        """Whether cases came from this call site. True of all if none came from any."""
        return not self.site_hashes or short_hash(site) in self.site_hashes


def prediction(project: Project, model: str, run: str | None = None) -> Prediction:
    """From the given run, else the latest that has the model. The provider may be left off."""
    for run_id in [run] if run else reversed(store.run_ids(project)):
        summary = store.load(project, run_id)
        for one in reversed(summary.models):
            if model in (one.label, one.model, one.model.partition(":")[2]):
                return Prediction(
                    run=summary.run,
                    at=summary.at,
                    model=one.model,
                    site_hashes=summary.sites,
                    cost_usd=one.cost_usd,
                    latency_s=one.latency_s,
                    failure_rate=one.form_failure_rate,
                    pass_rate=one.pass_rate,
                )
    where = f"Run {run} does not have" if run else "No run has"
    raise UserError(f"{where} the model {model!r}. `replay history` lists the runs and models.")
