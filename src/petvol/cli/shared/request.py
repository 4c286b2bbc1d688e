"""The options that `segment`, `measure`, `tmtv` and `find` share, and their request."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import Parameter

from petvol.cli.shared import options
from petvol.core.location import Location
from petvol.core.settings import Settings

if TYPE_CHECKING:
    from petvol.lesions.protocol import WholeBody
    from petvol.pipeline.request import Clicks, Contours


@Parameter(name="*")
@dataclass(frozen=True)
class RunOptions:
    format: options.Formats = ()
    ct: options.Ct = None
    ct_series: options.CtSeries = None
    label: options.Label = None
    overwrite: options.Overwrite = False
    json: options.Json = False
    reading: options.Reading = None
    planning: options.Radiotherapy = None

    def run(
        self,
        scan: Location,
        lesions: "Clicks | Contours | WholeBody",
        out: Path | None,
        methods: Sequence[str] = (),
        settings: Settings | None = None,
    ) -> None:
        """Run the request, write its files if there is an `out`, and print its result."""
        from petvol.cli.shared.results import print_result
        from petvol.export.folder import produce
        from petvol.pipeline.analysis import run
        from petvol.pipeline.request import Request

        request = Request(
            scan,
            lesions,
            tuple(methods),
            settings or {},
            self.reading or {},
            tuple(self.format),
            self.ct,
            self.ct_series,
            self.planning or {},
            self.label,
        )
        result = produce(request, out, overwrite=self.overwrite) if out else run(request)
        print_result(result, out, as_json=self.json)


DEFAULTS = RunOptions()
