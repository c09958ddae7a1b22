"""### In pods

A function and a command, each in a pod of its own. It uses the cluster that it is deployed on,
or else that of your kubeconfig.
"""

from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.sdk import DAG, Param, task

IMAGE = "{{ params.image }}"
# A pod's XCom is the JSON that it leaves in this file.
PRINT_LABEL = """
echo "Printing a label"
echo '{"text": "a parcel of '"$GRAMS"' g"}' > /airflow/xcom/return.json
"""


@task
def weigh() -> dict[str, int]:
    return {"hinges": 140, "washers": 25, "bolts": 310}


# Only this function's source goes into the pod, so it imports what it needs itself.
@task.kubernetes(image=IMAGE, do_xcom_push=True, multiple_outputs=True)
def pack(grams: dict[str, int]) -> dict:
    import statistics

    return {"total": sum(grams.values()), "median": statistics.median(grams.values())}


@task
def ship(label: dict[str, str]) -> None:
    print(f"Shipping: {label['text']}")


with DAG(
    "in_pods",
    schedule=None,
    description="@task.kubernetes and KubernetesPodOperator, with XComs.",
    params={"image": Param("python:3.12-slim", type="string", title="An image with Python")},
    default_args={"owner": "examples"},
    tags=["containers"],
    doc_md=__doc__,
):
    label = KubernetesPodOperator(
        task_id="label",
        image=IMAGE,
        cmds=["sh", "-c", PRINT_LABEL],
        env_vars={"GRAMS": "{{ ti.xcom_pull('pack', key='total') }}"},
        do_xcom_push=True,
        # It holds no slot while its pod runs.
        deferrable=True,
    )
    pack(weigh()) >> label
    ship(label.output)
