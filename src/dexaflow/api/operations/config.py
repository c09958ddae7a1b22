"""The settings in force, and the processes that Airflow calls jobs."""

from datetime import UTC, datetime
from socket import gethostname

import psutil
from fastapi import Response

from dexaflow.api.call import Call
from dexaflow.api.inputs import accepted
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json, collection
from dexaflow.model.access import Role
from dexaflow.model.errors import NotFoundError
from dexaflow.store.browse.jobs import ListedJob, listing_of
from dexaflow.workspace.airflow_options import CONTROL_PLANE_OPTIONS

routes = Routes("/api/v2")

Sections = dict[str, dict[str, str]]


@routes.get("/config", Role.ADMIN)
def get_config(call: Call, section: str | None = None) -> Json | Response:
    """The options that count in the control plane. None of them is a secret."""
    sections = _sections(call)
    if section and section not in sections:
        raise NotFoundError(f"Section {section} not found.")
    return _config(call, {section: sections[section]} if section else sections)


@routes.get("/config/section/{section}/option/{option}", Role.ADMIN)
def get_config_value(call: Call, section: str, option: str) -> Json | Response:
    value = _sections(call).get(section.lower(), {}).get(option.lower())
    if value is None:
        raise NotFoundError(f"Option [{section}/{option}] not found.")
    return _config(call, {section: {option: value}})


@routes.get("/jobs", Role.VIEWER)
def get_jobs(call: Call) -> Json:
    """The scheduler, and each connected agent in its two parts. Those that ended are not kept."""
    now, hosts = call.pulse()
    started = datetime.fromtimestamp(psutil.Process().create_time(), UTC)
    jobs = [ListedJob(1, "SchedulerJob", gethostname(), now, started)]
    for host in hosts:
        for job_type in ("TriggererJob", "DagProcessorJob"):
            jobs.append(ListedJob(len(jobs) + 1, job_type, host, now))
    page = call.page(listing_of(jobs))
    more: Json = {"team_names": [], "bundle_names": None, "dag_display_name": None}
    return collection("jobs", [job._asdict() | more for job in page.items], page)


def _sections(call: Call) -> Sections:
    sections: Sections = {}
    for option in sorted(CONTROL_PLANE_OPTIONS):
        value = getattr(call.settings, option.key)
        sections.setdefault(option.section, {})[option.key] = str(value)
    return sections


def _config(call: Call, sections: Sections) -> Json | Response:
    if accepted(call.request, "text/plain"):
        blocks = (
            f"[{name}]\n" + "".join(f"{key} = {value}\n" for key, value in options.items())
            for name, options in sections.items()
        )
        return Response("\n".join(blocks), media_type="text/plain")
    return {
        "sections": [
            {"name": name, "options": [{"key": key, "value": it} for key, it in options.items()]}
            for name, options in sections.items()
        ]
    }
