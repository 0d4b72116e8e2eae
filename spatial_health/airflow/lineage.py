"""A judged batch as OpenLineage's input datasets, with an assertion for each check."""

import re
from typing import Any

import attrs
from airflow.providers.openlineage.extractors import ExtractorManager, OperatorLineage
from openlineage.client.event_v2 import InputDataset
from openlineage.client.facet_v2 import data_quality_assertions_dataset as assertions
from openlineage.client.facet_v2 import data_quality_metrics_input_dataset as metrics

from spatial_health.airflow.lineage_names import file_name
from spatial_health.checks.layers import LAYERS
from spatial_health.config.options import Options, as_list
from spatial_health.inputs.caller import Caller
from spatial_health.inputs.opened import Inputs
from spatial_health.model.report import CheckResult, Report
from spatial_health.sources.postgis.catalog import find_relation


def of(task: Any, report: Report, options: Options, caller: Caller) -> Any:
    """The task's lineage. Each table gets its own results, and each file those of the whole batch."""
    files = [file_name(path, caller.open_store) for path in as_list(options.path or ())]
    judged = dict.fromkeys(files, report) or _tables(report, options, caller)
    # The provider reports a task's inlets and outlets only if the task reports nothing itself.
    lineage: Any = OperatorLineage()
    ExtractorManager().extract_inlets_and_outlets(lineage, task)  # type: ignore[no-untyped-call]
    lineage.inputs = [
        *(
            InputDataset(namespace=space, name=name, inputFacets=_facets(own, len(files) < 2))
            for (space, name), own in judged.items()
        ),
        *(inlet for inlet in lineage.inputs if (inlet.namespace, inlet.name) not in judged),
    ]
    return lineage


def _facets(report: Report, with_count: bool) -> dict[str, Any]:
    # A check that was not evaluated is left out: it is neither a success nor a failure.
    judged = [_assertion(check) for check in report.checks if check.verdict]
    facets: dict[str, Any] = {
        "dataQualityAssertions": assertions.DataQualityAssertionsDatasetFacet(assertions=judged)
    }
    if with_count:
        facets["dataQualityMetrics"] = metrics.DataQualityMetricsInputDatasetFacet(
            columnMetrics={}, rowCount=report.features
        )
    return facets


def _assertion(check: CheckResult) -> assertions.Assertion:
    fields: dict[str, Any] = {
        "assertion": check.name,
        "success": not (check.breached or check.holds),
        "name": check.name,
        "description": check.message,
    }
    if not fields["success"]:
        fields["severity"] = "error" if check.holds else "warn"
    known = attrs.fields_dict(assertions.Assertion)  # older clients have only the first two
    return assertions.Assertion(**{name: fields[name] for name in fields.keys() & known.keys()})


# Namespaces and names follow OpenLineage's conventions, so that they match those of other tasks.
def _tables(report: Report, options: Options, caller: Caller) -> dict[tuple[str, str], Report]:
    found = {}
    with Inputs(options, caller) as inputs:
        server = inputs.session.connection.info
        whole = [check for check in report.checks if check.name == LAYERS]
        for own in report.layers.values() or ([report] if (not options.schema) else []):
            quoted = find_relation(inputs.session, own.source).identifier.as_string()
            parts = [part.replace('""', '"') for part in re.findall('"((?:[^"]|"")*)"', quoted)]
            name = f"postgres://{server.host}:{server.port}", ".".join([server.dbname, *parts])
            found[name] = own.model_copy(update={"checks": (*own.checks, *whole)})
    return found
