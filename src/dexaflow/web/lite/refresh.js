// Airflow's UI keeps what it has fetched for five minutes. This has it fetch again after a reload.

const ASK_EVERY_MS = 1000;
const LONGEST_PAUSE_MS = 30_000;

// The UI does not export its query client, which is a prop of a component near the root.
function queryClient(fiber) {
  if (!fiber) return null;
  const client = fiber.memoizedProps?.client;
  return client?.invalidateQueries ? client : (queryClient(fiber.child) ?? queryClient(fiber.sibling));
}

function refetch() {
  const root = document.getElementById("root");
  const container = Object.keys(root).find((key) => key.startsWith("__reactContainer"));
  queryClient(root[container]?.stateNode.current)?.invalidateQueries();
}

let seen = null;
let pause = ASK_EVERY_MS;
for (;;) {
  if (seen === null || !document.hidden) {
    const response = await fetch("/lite/revision").catch(() => null);
    const revision = response?.ok ? await response.text() : seen;
    if (seen !== null && revision !== seen) refetch();
    seen = revision;
    pause = response?.ok ? ASK_EVERY_MS : Math.min(2 * pause, LONGEST_PAUSE_MS);
  }
  await new Promise((resolve) => setTimeout(resolve, pause));
}
