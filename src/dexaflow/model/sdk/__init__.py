"""The Task SDK's supervisor protocol, as Structs that encode to what the SDK sends and expects.

Names and fields are the SDK's, so an agent passes these between a task and the scheduler
without translating them, and neither has to import Airflow.
"""
