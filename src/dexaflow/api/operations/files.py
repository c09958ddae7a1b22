"""Projects, which Airflow calls bundles, and their files: import errors, warnings and parsing."""

from dexaflow.api.call import Call
from dexaflow.api.inputs import Id
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json, collection
from dexaflow.api.views.dags import file_of, file_token
from dexaflow.model.access import Role
from dexaflow.model.dag import ImportFailure
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.store.browse.dags import IMPORT_FAILURES, WARNINGS, display_names
from dexaflow.store.browse.files import FILES, PROJECTS, ListedProject

routes = Routes()

# Clients know only Airflow's kinds. Ours, such as a timetable that fails, are shown as the first.
_WARNING_TYPES = (
    *("runtime varying value", "asset conflict", "asset partition pending", "duplicate dag id"),
    *("non-existent pool", "task group cycle"),
)


@routes.get("/api/v2/importErrors", Role.VIEWER)
def get_import_errors(call: Call) -> Json:
    page = call.page(IMPORT_FAILURES)
    return collection("import_errors", [_failure_view(each) for each in page.items], page)


@routes.get("/api/v2/importErrors/{import_error_id}", Role.VIEWER)
def get_import_error(call: Call, import_error_id: Id) -> Json:
    if not (failure := IMPORT_FAILURES.first(call.tx, id=import_error_id)):
        raise NotFoundError(
            f"The ImportError with import_error_id: `{import_error_id}` was not found"
        )
    return _failure_view(failure)


@routes.get("/api/v2/dagWarnings", Role.VIEWER)
def list_dag_warnings(call: Call) -> Json:
    page = call.page(WARNINGS)
    names = display_names(call.tx, {warning.dag_id for warning in page.items})
    views = [
        {
            "dag_id": warning.dag_id,
            "dag_display_name": names.get(warning.dag_id, warning.dag_id),
            "warning_type": warning.kind if warning.kind in _WARNING_TYPES else _WARNING_TYPES[0],
            "message": warning.message,
            "timestamp": warning.at,
        }
        for warning in page.items
    ]
    return collection("dag_warnings", views, page)


@routes.put("/api/v2/parseDagFile/{file_token}", Role.OPERATOR, status=201)
def reparse_dag_file(call: Call, file_token: str) -> None:
    project, file = file_of(file_token)
    if not FILES.first(call.tx, project=project, file=file):
        raise NotFoundError("No file has this token.")
    if not call.services.reparse:
        raise UserError("This server does not parse files on request.")
    call.services.reparse(project, file)
    call.edit(lambda _: None)


@routes.get("/api/v2/dagBundles", Role.VIEWER)
def get_dag_bundles(call: Call) -> Json:
    page = call.page(PROJECTS)
    return collection("dag_bundles", [_project_view(each) for each in page.items], page)


@routes.get("/api/v2/dagBundles/{bundle_name}", Role.VIEWER)
def get_dag_bundle(call: Call, bundle_name: str) -> Json:
    project = _find_project(call, bundle_name)
    return _project_view(project) | {"dag_count": project.dags}


@routes.get("/api/v2/dagBundles/{bundle_name}/files", Role.VIEWER)
def get_dag_bundle_files(call: Call, bundle_name: str) -> Json:
    page = call.page(FILES, project=_find_project(call, bundle_name).name)
    views = [
        {
            "relative_fileloc": each.file,
            "dag_count": each.dags,
            "import_error_count": each.failures,
            "last_parsed_time": each.parsed_at,
            "last_parse_duration": each.parse_duration,
        }
        for each in page.items
    ]
    return collection("dag_bundle_files", views, page)


@routes.get("/ui/dagBundles/count", Role.VIEWER)
def get_dag_bundle_count(call: Call) -> Json:
    return {"total_entries": PROJECTS.count(call.tx)}


@routes.get("/ui/dags/folders", Role.VIEWER)
def get_dag_folders(call: Call) -> Json:
    files = (each for each in FILES.all(call.tx) if each.dags)
    folders = sorted({(each.project, each.file.rpartition("/")[0]) for each in files})
    return collection("folders", [{"bundle_name": name, "folder": path} for name, path in folders])


def _failure_view(failure: ImportFailure) -> Json:
    return {
        "import_error_id": failure.id,
        "timestamp": failure.at,
        # Every project may have a `dag.py`.
        "filename": f"{failure.project}/{failure.file}",
        "source_reference": None,
        "bundle_name": failure.project,
        "stack_trace": failure.message,
        "file_token": file_token(failure.project, failure.file),
    }


def _find_project(call: Call, name: str) -> ListedProject:
    if not (project := PROJECTS.first(call.tx, name=name)):
        raise NotFoundError(f"Dag bundle with name `{name}` was not found")
    return project


def _project_view(project: ListedProject) -> Json:
    return {
        "name": project.name,
        "active": project.dags + project.failures > 0,
        "version": project.bundle,
        "last_refreshed": project.parsed_at,
        "import_error_count": project.failures,
        "bundle_url": None,
        "team_name": None,
    }
