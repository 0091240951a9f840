"""What `build` returns."""

from dataclasses import dataclass

from provenet.construct.claims.kinds import claim_of
from provenet.core.certificate import Certificate
from provenet.core.notebook import html_table
from provenet.core.tolerance import OutputError, relative_error
from provenet.network.network import Network


@dataclass(frozen=True)
class Built:
    """A network and its error. The network carries the proof too, so `save` takes either.

    `error` bounds the absolute error of all outputs. `method` is the one that made the network. For a table, `between`
    bounds the distance from its linear interpolant, also between the rows.

    `pieces` counts the linear pieces of a fit to a table, or of a formula in one variable with `max_depth=1`. For the
    latter, `asymptotic_pieces` is the number that the best polyline approaches as the tolerance falls. For class
    labels, `radius` is how far from a row, in the 1-norm, its class is proved to reach. `reveals_rows` says that
    the weights pass through the rows of a table, so that whoever has the network can read those off.
    """

    network: Network
    error: Certificate
    pieces: int | None = None
    asymptotic_pieces: float | None = None
    radius: Certificate | None = None
    reveals_rows: bool = False
    between: Certificate | None = None
    method: str | None = None

    @property
    def outputs(self) -> tuple[OutputError, ...]:
        """For each output, its `name` and two bounds on its error: `upper`, and `absolute` + `relative` |f|."""
        return claim_of(self.network).output_errors(self.error)

    @property
    def relative(self) -> float | None:
        """A bound on the relative error of all outputs, if they were given `rtol` alone."""
        return relative_error(self.outputs)

    def _repr_html_(self) -> str:
        rows = [("method", self.method or ""), *claim_of(self.network).lines(self.error)]
        return html_table(f"Built {self.network!r}", rows)
