"""### Inventory

Trigger `count_stock`. It updates the asset `stock_levels`, and that starts `reorder`.
"""

from airflow.sdk import DAG, Asset, task

stock_levels = Asset("stock_levels")
ENOUGH = 10

common = {"default_args": {"owner": "examples"}, "tags": ["assets"], "doc_md": __doc__}

with DAG("count_stock", schedule=None, description="Updates an asset.", **common):

    @task(outlets=[stock_levels])
    def count(outlet_events=None) -> None:
        outlet_events[stock_levels].extra = {"bolts": 140, "hinges": 3, "washers": 8}

    count()


with DAG(
    "reorder",
    schedule=[stock_levels],
    is_paused_upon_creation=False,
    description="Starts whenever that asset is updated.",
    **common,
):

    @task(inlets=[stock_levels])
    def order(inlet_events=None) -> None:
        events = inlet_events[stock_levels]
        levels = events[-1].extra if events else {}
        short = sorted(item for item, left in levels.items() if left < ENOUGH)
        print(f"Ordering: {', '.join(short) or 'nothing'}")

    order()
