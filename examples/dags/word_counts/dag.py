"""### Word counts

Runs one group of tasks for each document, however many there are. The total then decides which
of two ways the run takes. Trigger it with a `threshold` above 26 to see the other.
"""

from collections import Counter

from airflow.sdk import Param, dag, task, task_group

DOCUMENTS = [
    "the ferry leaves the harbour at dawn",
    "fog lies over the harbour until noon",
    "the pilot knows every sandbank",
    "by dusk the ferry is home again",
]


@dag(
    schedule=None,
    description="A task group mapped over a list, then a branch.",
    params={"threshold": Param(20, type="integer", minimum=0, title="Words needed to publish")},
    default_args={"owner": "examples"},
    tags=["mapping", "branching"],
    doc_md=__doc__,
)
def word_counts():
    @task
    def list_documents() -> list[str]:
        return DOCUMENTS

    @task_group
    def each_document(text: str):
        @task
        def split(text: str) -> list[str]:
            return text.split()

        @task(multiple_outputs=False)
        def count(words: list[str]) -> dict[str, int]:
            return dict(Counter(words))

        return count(split(text))

    @task(multiple_outputs=False)
    def merge(counts) -> dict[str, int]:
        return dict(sum(map(Counter, counts), Counter()))

    @task.branch
    def is_enough(totals: dict[str, int], params=None) -> str:
        return "publish" if sum(totals.values()) >= params["threshold"] else "wait_for_more"

    @task
    def publish(ti=None) -> None:
        word, times = Counter(ti.xcom_pull("merge")).most_common(1)[0]
        print(f"The commonest word is {word!r}, {times} times")

    @task
    def wait_for_more() -> None:
        print("Too few words so far")

    counts = each_document.expand(text=list_documents())
    is_enough(merge(counts)) >> [publish(), wait_for_more()]


word_counts()
