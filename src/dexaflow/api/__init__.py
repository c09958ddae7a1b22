"""Airflow's REST API, and who may use it.

`app.create_app` serves it for some `services.Services`. Each module of `operations` declares its
`routing.Routes`: plain functions of a `call.Call`, which read the store and tell the scheduler.
`views` gives records the shapes of Airflow's OpenAPI files, which the tests hold them to.

Nothing is imported here, so that `accounts` can be used without loading the web framework.
"""
