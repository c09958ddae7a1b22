from uuid import uuid4

import pytest

from dexaflow.model.data import Variable
from dexaflow.model.leadership import Replica
from dexaflow.scheduler.leadership import Leadership, NotLeaderError
from dexaflow.store import StoreError, leases


def replica(port=1):
    return Replica(id=uuid4(), host="127.0.0.1", port=port, agent_port=2)


def call(store, function, *arguments):
    with store.transaction() as tx:
        return function(tx, *arguments)


def test_only_a_lease_that_has_run_out_can_be_taken(store):
    first, second = replica(1), replica(2)
    for each in (first, second):
        call(store, leases.announce, each, 60)
    assert call(store, leases.take, first.id, 60) == 1
    assert call(store, leases.take, second.id, 60) is None
    assert call(store, leases.roster).leader.id == first.id

    assert call(store, leases.renew, 1, 0)
    assert call(store, leases.roster).leader is None
    assert call(store, leases.take, second.id, 60) == 2
    assert not call(store, leases.renew, 1, 60)
    assert call(store, leases.roster).leader.id == second.id


async def test_a_former_leader_cannot_write_even_while_it_thinks_that_it_leads(store):
    leadership = Leadership(store, replica())
    async with leadership.running():
        await leadership.until(lambda: leadership.is_leading)
        with store.transaction(leadership.guard) as tx:
            tx.save(Variable(key="before", value=""))
        while not (call(store, leases.renew, 1, 0) and call(store, leases.take, uuid4(), 60)):
            pass
        with pytest.raises(NotLeaderError), store.transaction(leadership.guard) as tx:
            tx.save(Variable(key="after", value=""))
        await leadership.until(lambda: not leadership.is_leading)
    with store.transaction() as tx:
        assert [variable.key for variable in tx.all(Variable)] == ["before"]
        assert leases.roster(tx).seconds_left, "it gave up a lease that was not its own"


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_leader_that_froze_inside_a_transaction_is_cut_off_and_never_commits(store):
    call(store, leases.take, uuid4(), 60)

    def commit_after_a_take_over():
        with store.transaction(lambda tx: leases.is_held(tx, 1)) as frozen:
            frozen.save(Variable(key="late", value=""))
            assert call(store, leases.renew, 1, 0), "a renewal must not wait for the transaction"
            assert call(store, leases.take, uuid4(), 60) is None
            while not call(store, leases.take, uuid4(), 60):
                pass

    with pytest.raises(StoreError):
        commit_after_a_take_over()
    with store.transaction() as tx:
        assert not tx.all(Variable)
