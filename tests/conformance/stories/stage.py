"""What a story can do and see."""

import email
import json
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from pathlib import Path

from aiosmtpd.controller import Controller

from tests.conformance.outcomes import InstanceKey
from tests.support.ports import free_port
from tests.support.waiting import eventually

PROJECT = Path(__file__).with_name("project")
STORIES = {}
BROKE_OFF = "broke off"

_AT_ONCE = 10
_POLLS = 400


def story(function):
    """Its name is that of the Dag that it acts on."""
    STORIES[function.__name__] = function
    return function


class _Mailbox:
    def __init__(self, diary):
        self._diary = diary

    async def handle_DATA(self, server, session, envelope):
        body = email.message_from_bytes(envelope.content).get_payload(0).get_payload(decode=True)
        entry = {"to": sorted(envelope.rcpt_tos), "text": body.decode().partition("<br>Log:")[0]}
        with self._diary.open("a") as file:
            print(json.dumps(["email", entry]), file=file)
        return "250 OK"


@contextmanager
def environ_for(scratch):
    """The server's settings. Whatever is called back, and each email, goes into one diary."""
    diary = scratch / "diary"
    diary.touch()
    smtp = Controller(_Mailbox(diary), hostname="127.0.0.1", port=free_port(), ready_timeout=60)
    smtp.start()
    extra = {"disable_tls": True, "disable_ssl": True}
    connection = {"conn_type": "smtp", "host": "127.0.0.1", "port": smtp.port, "extra": extra}
    try:
        yield {
            "DIARY": str(diary),
            "AIRFLOW_CONN_SMTP_DEFAULT": json.dumps(connection),
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
            "AIRFLOW__CORE__XCOM_BACKEND": "house_rules.XComsInFiles",
        }
    finally:
        smtp.stop()


def play(http, scratch, names=None, every=0.15):
    """Yields each story's name and notes, as it ends. Waits look `every` so many seconds."""

    def notes_of(name):
        stage = Stage(http, name, scratch / "diary", every)
        try:
            STORIES[name](stage)
        except Exception as error:
            stage.note(BROKE_OFF, repr(error))
        return name, json.loads(json.dumps(stage.notes))

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for done in as_completed([pool.submit(notes_of, name) for name in names or STORIES]):
            yield done.result()


class Stage:
    def __init__(self, http, dag_id, diary, every):
        self.notes = {}
        self.dag = f"/api/v2/dags/{dag_id}"
        self._http = http
        self._diary = diary
        self._every = every

    def note(self, moment, seen):
        assert moment not in self.notes
        self.notes[moment] = seen

    def until(self, condition):
        return eventually(condition, timeout=_POLLS * self._every, every=self._every)

    def send(self, method, path, **body):
        return self._http.request(method, path, json=body)

    def must(self, method, path, **body):
        return self.send(method, path, **body).raise_for_status().json()

    def get(self, path, **query):
        return self._http.get(path, params=query).raise_for_status().json()

    def trigger(self, day=None, **conf):
        """A run on that day of January 2025."""
        run_id, date = (f"day{day}", f"2025-01-{day:02}T00:00:00Z") if day else ("undated", None)
        self.must("POST", f"{self.dag}/dagRuns", dag_run_id=run_id, logical_date=date, conf=conf)
        return Run(self, run_id)

    def diary(self, topic, entries):
        """Once it has so many on the topic."""

        def found():
            lines = map(json.loads, self._diary.read_text().splitlines())
            found = [entry for about, entry in lines if about == topic]
            return len(found) >= entries and found

        return sorted(self.until(found), key=lambda entry: json.dumps(entry, sort_keys=True))


class Run:
    def __init__(self, stage, run_id):
        self.id = run_id
        self.path = f"{stage.dag}/dagRuns/{run_id}"
        self._stage = stage

    def instances(self):
        found = self._stage.get(f"{self.path}/taskInstances", limit=100)["task_instances"]
        return {str(_key(each)): each for each in sorted(found, key=_key)}

    def look(self):
        """Each task instance's state and try number."""
        tasks = {name: f"{it['state']} {it['try_number']}" for name, it in self.instances().items()}
        return {"run": self._stage.get(self.path)["state"], **tasks}

    def wait_for(self, state, *names):
        def has_come():
            instances = self.instances()
            return all(name in instances and instances[name]["state"] == state for name in names)

        self._stage.until(has_come)
        return self

    def ending(self):
        self._stage.until(lambda: self._stage.get(self.path)["state"] in ("success", "failed"))
        return self.look()

    def xcom(self, task_id, key="return_value"):
        return self._stage.get(f"{self.path}/taskInstances/{task_id}/xcomEntries/{key}")["value"]

    def would_clear(self, *tasks, **options):
        """The instances that the clear names, or the status with which it is refused."""
        body = {"dag_run_id": self.id, "only_failed": False, "task_ids": tasks or None, **options}
        answer = self._stage.send("POST", f"{self._stage.dag}/clearTaskInstances", **body)
        return self._named_in(answer)

    def clear(self, *tasks, **options):
        cleared = self.would_clear(*tasks, dry_run=False, **options)
        assert isinstance(cleared, list), f"the clear was refused with {cleared}"
        return self

    def ids(self, *names):
        instances = self.instances()
        return {"task_instance_ids": [instances[name]["id"] for name in names]}

    def mark(self, task, state, **options):
        self._stage.must("PATCH", f"{self.path}/taskInstances/{task}", new_state=state, **options)
        return self

    def would_mark(self, task, state, **options):
        path = f"{self.path}/taskInstances/{task}/dry_run"
        return self._named_in(self._stage.send("PATCH", path, new_state=state, **options))

    def answer(self, task, *chosen, index=-1, **params):
        """The status of the answer to the answer."""
        path = f"{self.path}/taskInstances/{task}/{index}/hitlDetails"
        return self._stage.send(
            "PATCH", path, chosen_options=chosen, params_input=params
        ).status_code

    def _named_in(self, answer):
        if answer.is_error:
            return answer.status_code
        return sorted(
            str(_key(each)) + ("" if each["dag_run_id"] == self.id else f" of {each['dag_run_id']}")
            for each in answer.json()["task_instances"]
        )


def _key(instance):
    loop = instance.get("loop_iteration")
    return InstanceKey(instance["task_id"], instance["map_index"], loop["iteration"] if loop else 0)
