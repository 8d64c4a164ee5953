"""What a model shows before it is fitted."""

from collections.abc import Sequence

from nbreg.data.design import Design
from nbreg.data.sample import Sample
from nbreg.display.table import Code, Report
from nbreg.language.spec import Spec


def model_report(columns: Sequence[tuple[Spec, Sample, Design]]) -> Report:
    return Report([Code(str(spec)) for spec, _, _ in columns])
