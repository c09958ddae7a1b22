import os

from airflow.providers.standard.triggers.file import FileDeleteTrigger
from airflow.sdk import DAG, Asset, AssetAlias, AssetWatcher, Metadata, asset, task

orders = Asset("orders", "file:///data/orders")
exports = AssetAlias("exports")
inbox = Asset(
    "inbox",
    watchers=[AssetWatcher("flag", FileDeleteTrigger(os.environ["FLAG"], poke_interval=0.1))],
)

with DAG("load_orders"):

    @task(outlets=[orders, exports])
    def load(asset_state_store=None):
        asset_state_store[orders].set("cursor", 7)
        yield Metadata(orders, {"rows": 3})
        yield Metadata(Asset("s3://exports/today"), {"files": 1}, alias=exports)

    load()

with DAG("report", schedule=orders & exports):

    @task(inlets=[orders, exports])
    def tell(triggering_asset_events=None, inlet_events=None, asset_state_store=None):
        event = triggering_asset_events[orders][0]
        return {
            "extra": event.extra,
            "source": event.source_dag_run.dag_id,
            "inlet": inlet_events[orders][-1].extra,
            "alias": [it.asset.uri for it in inlet_events[exports]],
            "cursor": asset_state_store[orders].get("cursor"),
        }

    tell()

with DAG("on_inbox", schedule=inbox):

    @task
    def tell(triggering_asset_events=None):
        return triggering_asset_events[inbox][0].extra

    tell()


@asset(schedule=None)
def customers():
    pass


@asset(schedule=customers)
def segments(customers):
    return customers.name
