"""Totals the revenue of shipped orders by product, for one region or for all.

Run it with `python dags/orders.py [REGION]`.
"""

import csv
import json
import sys
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

from airflow.sdk import DAG, Param, Variable, task

ROOT = Path(__file__).resolve().parents[1]


def clean(row: dict[str, str]) -> dict[str, str]:
    """The export is typed by hand, so its spelling varies."""
    return {name: value.strip().lower() for name, value in row.items()}


def revenue_by_product(orders: list[dict[str, str]]) -> dict[str, float]:
    totals = defaultdict(Decimal)
    for order in orders:
        totals[order["product"]] += int(order["quantity"]) * Decimal(order["unit_price"])
    return {product: float(total) for product, total in sorted(totals.items())}


with DAG(
    "orders",
    doc_md=__doc__,
    params={"region": Param("all", enum=["all", "north", "south", "west"])},
) as dag:

    @task
    def extract() -> list[dict[str, str]]:
        with (ROOT / "data" / "orders.csv").open(newline="", encoding="utf-8-sig") as file:
            return [clean(row) for row in csv.DictReader(file)]

    @task
    def summarise(orders: list[dict[str, str]], params: dict):
        region = params["region"]
        shipped = [
            order
            for order in orders
            if order["status"] == "shipped" and region in ("all", order["region"])
        ]
        return {"region": region, "orders": len(shipped), "revenue": revenue_by_product(shipped)}

    @task(retries=2)
    def publish(summary: dict) -> str:
        folder = Path(Variable.get("orders_output", default=ROOT / "output"))
        folder.mkdir(parents=True, exist_ok=True)
        file = folder / f"summary_{summary['region']}.json"
        file.write_text(json.dumps(summary, indent=2))
        print(f"Wrote {summary['orders']} orders to {file}")
        return str(file)

    publish(summarise(extract()))

if __name__ == "__main__":
    run = dag.test(run_conf={"region": sys.argv[1]} if sys.argv[1:] else None)
    sys.exit(run.state != "success")
