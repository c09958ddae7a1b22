"""Draws a plan from a seed. Any change here calls for recording the suite again."""

from random import Random

from msgspec.structs import replace

from tests.conformance.generated.plan import GROUP_ID, Act, Expansion, Kind, Plan, TaskPlan
from tests.conformance.generated.races import FAILED, SUCCESS, RaceError, final_states

RECORDED_SEEDS = range(320)

# The thirteenth rule, `all_done_setup_success`, comes with teardowns.
RULE_WEIGHTS = {
    "all_success": 5,
    "all_done": 2,
    "all_done_min_one_success": 2,
    "all_failed": 1,
    "all_skipped": 1,
    "always": 1,
    "none_failed": 2,
    "none_failed_min_one_success": 2,
    "none_skipped": 2,
    "one_done": 2,
    "one_failed": 2,
    "one_success": 2,
}
ACT_WEIGHTS = {Act.SUCCEED: 13, Act.FAIL: 3, Act.SKIP: 3, Act.FAIL_ONCE: 1}


def recorded_plans() -> list[Plan]:
    return [plan_for(seed) for seed in RECORDED_SEEDS]


def plan_for(seed: int) -> Plan:
    """The seed's first draw that has one possible outcome, in which half of the tasks run."""
    random = Random(seed)
    # Drawn once, or the redraws would favour the small and the simple.
    size, with_setup, with_group = random.randint(4, 9), seed % 4 == 0, seed % 3 == 0
    while True:
        plan = Plan(f"generated_{seed:03}", _Draft(random).draw(size, with_setup, with_group))
        try:
            states = final_states(plan).values()
        except RaceError:
            continue
        if sum(SUCCESS in each or FAILED in each for each in states) >= size / 2:
            return plan


class _Draft:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.tasks: dict[str, TaskPlan] = {}

    def draw(self, size: int, with_setup: bool, with_group: bool) -> tuple[TaskPlan, ...]:
        if with_setup:
            self._add(TaskPlan("setup", Kind.SETUP, acts=self._acts(1)))
        before_teardown = size - with_setup
        if with_group:
            members = min(self.random.randint(2, 3), before_teardown - len(self.tasks))
            self._add_tasks_up_to(self.random.randint(len(self.tasks), before_teardown - members))
            self._add_group(members)
        self._add_tasks_up_to(before_teardown)
        if with_setup:
            self._add_teardown()
        draft = Plan("draft", tuple(self.tasks.values()))
        return tuple(self._maybe_steering(draft, task) for task in draft.tasks)

    def _add(self, task: TaskPlan) -> None:
        self.tasks[task.task_id] = task

    def _add_tasks_up_to(self, count: int) -> None:
        while len(self.tasks) < count:
            expansion = self._expansion() if self.random.random() < 0.2 else None
            self._add_task(f"t{len(self.tasks)}", self._upstream(expansion), expansion)

    def _add_group(self, size: int) -> None:
        expansion = self._expansion()
        members = [f"{GROUP_ID}.t{len(self.tasks) + place}" for place in range(size)]
        self._add_task(members[0], self._upstream(expansion), expansion)
        # The SDK makes a group's source an upstream task of every member.
        source = [expansion.source] if expansion.source else []
        for place in range(1, size):
            upstream = (self.random.choice(members[:place]), *source)
            self._add_task(members[place], upstream, expansion)

    def _add_task(
        self, task_id: str, upstream: tuple[str, ...], expansion: Expansion | None
    ) -> None:
        rules = dict(RULE_WEIGHTS)
        if expansion:
            del rules["always"]  # Airflow refuses it on most mapped tasks.
        if not upstream or "setup" in upstream:
            rules = {"all_success": 1}  # It insists on this rule right after a setup.
        [rule] = self.random.choices(list(rules), list(rules.values()))
        acts = self._acts(expansion.length if expansion else 1)
        retries = int(Act.FAIL_ONCE in acts or self.random.random() < 0.1)
        self._add(TaskPlan(task_id, Kind.PLAIN, upstream, rule, retries, acts, None, expansion))

    def _add_teardown(self) -> None:
        work = self._some([task_id for task_id in self.tasks if task_id != "setup"], 1, 2)
        self._add(
            TaskPlan(
                "teardown",
                Kind.TEARDOWN,
                upstream=("setup", *work),
                trigger_rule="all_done_setup_success",
                acts=self._acts(1),
                on_failure_fail_dagrun=self.random.random() < 0.4,
            )
        )

    def _upstream(self, expansion: Expansion | None) -> tuple[str, ...]:
        chosen = self._some(list(self.tasks), int(self.random.random() < 0.85), 3)
        if expansion and expansion.source and expansion.source not in chosen:
            return (expansion.source, *chosen[:1])
        return tuple(chosen)

    def _expansion(self) -> Expansion:
        sources = [
            task for task in self.tasks.values() if task.kind is Kind.PLAIN and not task.expansion
        ]
        if not sources or self.random.random() < 0.3:
            return Expansion(self.random.randint(1, 3))
        source = self.random.choice(sources)
        if source.returns is None:
            source = replace(source, returns=list(range(self.random.choice([0, 1, 2, 2, 2, 3]))))
            self._add(source)
        return Expansion(len(source.returns), source.task_id)

    def _maybe_steering(self, draft: Plan, task: TaskPlan) -> TaskPlan:
        """Make some plain tasks into branches and short circuits, now that they have children."""
        children = draft.children(task.task_id)
        is_free = task.kind is Kind.PLAIN and not task.expansion and task.returns is None
        if not is_free or not children or "teardown" in children:
            return task
        roll = self.random.random()
        if roll < 0.3:
            return replace(task, kind=Kind.BRANCH, returns=self._some(children, 0, 2))
        if roll < 0.42:
            return replace(task, kind=Kind.SHORT_CIRCUIT, returns=self.random.random() < 0.3)
        return task

    def _acts(self, count: int) -> tuple[Act, ...]:
        return tuple(self.random.choices(list(ACT_WEIGHTS), list(ACT_WEIGHTS.values()), k=count))

    def _some(self, choices: list[str], fewest: int, most: int) -> list[str]:
        count = min(self.random.randint(fewest, most), len(choices))
        return sorted(self.random.sample(choices, count))
