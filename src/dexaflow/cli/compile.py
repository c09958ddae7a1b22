"""`dexaflow compile`."""

from pathlib import Path
from typing import Annotated

import typer
from msgspec import Raw, json

from dexaflow.cli.terminal import Output, OutputOption, notify, print_json, printable
from dexaflow.deploy.bundle import SHORT, SPECS
from dexaflow.deploy.contents import BUNDLE_SUFFIX
from dexaflow.deploy.selection import Selection
from dexaflow.model.digest import stable_json
from dexaflow.model.disk import replacing
from dexaflow.model.errors import UserError, os_errors_as
from dexaflow.model.spec import DagSpec
from dexaflow.workspace import Project, state_folder

app = typer.Typer()


@app.command("compile", epilog="Example: dexaflow compile sales --file sales.dexaflow")
def compile_project(
    name: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="A project, its path, or one of its Dags.")
    ] = None,
    file: Annotated[
        Path | None, typer.Option(help="Where to write it.", show_default="under DEXAFLOW_HOME")
    ] = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Pack a project's code, parsed Dags and locked dependencies into one reproducible file."""
    selection = Selection(Path.cwd())
    candidate = selection.named([name])[0] if name else selection.here()
    project, bundle = candidate.project, candidate.bundle(notify)
    specs = _parse(project, [path for path in project.dag_files if path in candidate.files])
    listed = json.encode([Raw(stable_json(spec)) for spec in specs])
    digest = bundle.listing.digest
    file = file or state_folder(project.workspace_root) / f"{project.name}{BUNDLE_SUFFIX}"
    with os_errors_as(f"Cannot write {file}"), replacing(file) as draft, draft.open("wb") as packed:
        bundle.plus(SPECS, json.format(listed)).pack(packed)

    dag_ids = [spec.dag_id for spec in specs]
    if output is Output.JSON:
        result = {"project": project.name, "digest": digest, "file": str(file), "dags": dag_ids}
        print_json(result)
    else:
        print(printable(f"✓ Compiled {project.name} as {digest[:SHORT]}"))
        print(printable(f"    Dags:   {', '.join(dag_ids)}\n    bundle: {file}"))


def _parse(project: Project, files: list[Path]) -> list[DagSpec]:
    import uvloop

    from dexaflow.scheduler.standalone import standalone
    from dexaflow.workspace.home import new_run_record

    async def parse() -> list[DagSpec]:
        with new_run_record() as folder:
            async with standalone(project, folder, notify) as local:
                parsed = await local.parse(files)
        errors = [f"{path} does not load.\n{it.error}" for path, it in parsed.items() if it.error]
        if errors:
            raise UserError("\n\n".join(errors))
        return [dag.spec for it in parsed.values() for dag in it.dags]

    if not (specs := uvloop.run(parse())):
        raise UserError(f"There is no Dag in {project.name}.")
    return sorted(specs, key=lambda spec: spec.dag_id)
