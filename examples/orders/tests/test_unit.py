"""The logic, as plain functions and as one task."""

from orders import clean, dag, revenue_by_product


def order(**changes):
    usual = {"region": "north", "product": "mug", "quantity": "1", "unit_price": "0.10"}
    return usual | {"status": "shipped"} | changes


def test_spelling_is_evened_out():
    assert clean({"region": "North ", "status": "Shipped"}) == {
        "region": "north",
        "status": "shipped",
    }


def test_cents_add_up_exactly():
    assert revenue_by_product([order(), order(quantity="2")]) == {"mug": 0.3}


def test_only_the_regions_shipped_orders_count(run_task):
    orders = [order(), order(region="south"), order(status="cancelled")]

    summary = run_task(dag, "summarise", upstream={"extract": orders}, run_conf={"region": "north"})

    assert summary == {"region": "north", "orders": 1, "revenue": {"mug": 0.1}}
