"""What people read: the filtered, ordered and paged lists behind the API.

A `Listing` declares a query with its filters and orders, under the names that Airflow's API gives
them. That declaration is all there is, so a filter that the API accepts is one that is applied.
"""
