"""`python -m dexaflow.runtime.worker`, with the agent's socket at fd 0."""

from dexaflow.runtime.orders import Boot
from dexaflow.runtime.worker import wire
from dexaflow.runtime.worker.boot import boot

if __name__ == "__main__":
    order = wire.next_order()
    if isinstance(order, Boot):
        boot(order)

        from dexaflow.runtime.worker.life import live

        live(order)
