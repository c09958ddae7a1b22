"""### In Docker

A function and a command, each in a container of its own. It needs a Docker engine.
"""

from airflow.providers.docker.operators.docker import DockerOperator
from airflow.sdk import DAG, Param, task

IMAGE = "{{ params.image }}"


@task
def weigh() -> dict[str, int]:
    return {"hinges": 140, "washers": 25, "bolts": 310}


# Only this function's source goes into the container, so it imports what it needs itself.
@task.docker(image=IMAGE, auto_remove="force", multiple_outputs=True)
def pack(grams: dict[str, int]) -> dict:
    import statistics

    return {"total": sum(grams.values()), "median": statistics.median(grams.values())}


@task
def ship(label: str) -> None:
    print(f"Shipping: {label}")


with DAG(
    "in_docker",
    schedule=None,
    description="@task.docker and DockerOperator, with XComs.",
    params={"image": Param("python:3.12-slim", type="string", title="An image with Python")},
    default_args={"owner": "examples"},
    tags=["containers"],
    doc_md=__doc__,
):
    # The last line that a container prints is its XCom.
    label = DockerOperator(
        task_id="label",
        image=IMAGE,
        command=["sh", "-c", 'echo "Printing a label"; echo "a parcel of $GRAMS g"'],
        environment={"GRAMS": pack(weigh())["total"]},
        auto_remove="force",
    )
    ship(label.output)
