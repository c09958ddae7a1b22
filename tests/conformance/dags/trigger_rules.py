"""Every trigger rule, below every mix of upstream outcomes."""

from itertools import combinations, combinations_with_replacement

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, TriggerRule, task
from airflow.sdk.exceptions import AirflowSkipException

STATES = ("success", "failed", "skipped", "upstream_failed")
MIXES = [
    *combinations(STATES, 1),
    *combinations_with_replacement(STATES, 2),
    *combinations(STATES, 3),
    STATES,
]


@task
def end_as(state):
    if state == "skipped":
        raise AirflowSkipException
    if state == "failed":
        raise RuntimeError("planned")


def task_ending_as(state, task_id):
    if state != "upstream_failed":
        return end_as.override(task_id=task_id)(state)
    return task_ending_as("failed", f"before_{task_id}") >> EmptyOperator(task_id=task_id)


def is_a_race(rule, mix):
    """Airflow settles `all_success` by the first skip or failure that it sees."""
    return rule == "all_success" and "skipped" in mix and {"failed", "upstream_failed"} & set(mix)


with DAG("trigger_rules"):
    sources = {state: [task_ending_as(state, f"{state}_{n}") for n in (1, 2)] for state in STATES}
    for rule in TriggerRule:
        for mix in MIXES:
            if not is_a_race(rule, mix):
                upstream = [sources[state][mix[:at].count(state)] for at, state in enumerate(mix)]
                upstream >> EmptyOperator(task_id="-".join([rule.value, *mix]), trigger_rule=rule)


with DAG("trigger_rules_without_upstream"):
    for rule in TriggerRule:
        EmptyOperator(task_id=rule.value, trigger_rule=rule)


with DAG("trigger_rules_below_a_map"):
    for mix in [("success", "failed"), ("success", "skipped"), ("skipped", "skipped"), ()]:
        name = "-".join(mix) or "empty"
        mapped = end_as.override(task_id=name).expand(state=list(mix))
        for rule in TriggerRule:
            mapped >> EmptyOperator(task_id=f"{rule.value}-{name}", trigger_rule=rule)


with DAG("only_leaves_decide_the_run"):
    task_ending_as("failed", "work") >> EmptyOperator(task_id="tidy", trigger_rule="all_done")


with DAG("a_skipped_run_succeeds"):
    task_ending_as("skipped", "work") >> EmptyOperator(task_id="a") >> EmptyOperator(task_id="b")
