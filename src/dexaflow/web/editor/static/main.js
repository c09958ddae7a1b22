// What the user can do, and what the page then shows.

import { Buffer } from "./buffer.js";
import { goTo, mark, setDark, view } from "./code.js";
import { ask, byId, element } from "./dom.js";
import * as server from "./server.js";
import { folderOf, isWithin, Tree } from "./tree.js";

const LOOK_AT_DISK_MS = 1500;
const LEFT_AT = "dexaflow-editor";

const buffers = new Map();
const tree = new Tree({ open: reporting(open), rename, remove });
const unsavedBuffers = () => [...buffers.values()].filter((buffer) => buffer.isUnsaved);
let current = null;
let shownResult = "";

// A failure goes to the footer, where the user looks for the outcome.
function reporting(action) {
  return (...args) => action(...args).catch((error) => say("bad", error.message));
}

function say(tone, ...content) {
  shownResult = "";
  byId("result").className = tone;
  byId("result").replaceChildren(...content);
}

function draw() {
  const isGone = current?.onDisk === null;
  tree.highlight(current?.path, unsavedBuffers().map((buffer) => buffer.path));
  byId("open-path").textContent = current?.path ?? "";
  byId("unsaved").hidden = !current?.isUnsaved;
  byId("save").disabled = !current;
  byId("code").hidden = !current;
  byId("empty").hidden = Boolean(current);
  byId("conflict").hidden = !(isGone || (current?.isOutdated && current.isUnsaved));
  byId("conflict-text").textContent = `This file has ${isGone ? "been deleted" : "changed"} on disk since you opened it.`;
}

function show(buffer) {
  if (current) current.viewState = view.saveViewState();
  current = buffer;
  view.setModel(buffer?.model ?? null);
  view.restoreViewState(buffer?.viewState ?? null);
  history.replaceState(null, "", `#${encodeURIComponent(buffer?.path ?? "")}`);
  say("");
  draw();
}

async function open(path, line) {
  if (!buffers.has(path)) {
    const file = await server.read(path);
    if (!buffers.has(path)) buffers.set(path, new Buffer(path, file));
  }
  show(buffers.get(path));
  if (line) goTo(line);
  view.focus();
  await Promise.all([tree.reveal(path), showResult()]);
}

async function save(overwrite) {
  const buffer = current;
  if (!buffer || buffer.saving) return;
  buffer.saving = true;
  try {
    await buffer.save(overwrite);
  } catch (error) {
    if (error.status !== 409) throw error;
    await buffer.lookAtDisk();
    return say("bad", "Not saved.");
  } finally {
    buffer.saving = false;
    draw();
  }
  say("", "Saved. Loading…");
  await showResult();
  await tree.refresh();
}

async function showResult() {
  const buffer = current;
  const result = await server.result(buffer.path);
  const state = JSON.stringify([buffer.version, result]);
  if (buffer !== current || state === shownResult) return;
  mark(result.problems.filter(({ path, line }) => path === buffer.path && line));
  if (result.is_pending) say("", "Loading…");
  else if (result.problems.length) say("bad", ...result.problems.flatMap(problemElements));
  else if (result.dag_ids.length) say("good", "✓ Loaded", ...result.dag_ids.map(dagLink));
  else say("", "No Dag comes from this file.");
  shownResult = state;
}

function problemElements({ path, line, message }) {
  const onclick = reporting(() => open(path, line));
  return [element("button", { onclick }, `✗ ${path}${line ? `:${line}` : ""}`), element("pre", {}, message)];
}

function dagLink(id) {
  // Airflow's frame may not be navigated from inside, so this goes through its parent.
  const link = element("a", { href: `/dags/${encodeURIComponent(id)}` }, id);
  link.onclick = (event) => {
    if (parent === self) return;
    event.preventDefault();
    parent.history.pushState(null, "", link.href);
    parent.dispatchEvent(new PopStateEvent("popstate"));
  };
  return link;
}

async function followDisk() {
  const buffer = current;
  await tree.refresh();
  if (!buffer || buffer.saving) return;
  await buffer.lookAtDisk();
  if (buffer.isOutdated && buffer.onDisk && !buffer.isUnsaved) await buffer.reload();
  draw();
  if (buffer === current && !buffer.isOutdated) await showResult();
}

async function discard() {
  if (current.onDisk === null) forget(current.path);
  else await current.reload();
  draw();
}

function forget(top) {
  for (const buffer of [...buffers.values()].filter(({ path }) => isWithin(path, top))) {
    if (buffer === current) show(null);
    buffers.delete(buffer.path);
    buffer.model.dispose();
  }
}

function create(kind, make, then) {
  const act = async (path, close) => {
    await make(path);
    close();
    await then(path);
  };
  ask({ question: `New ${kind}`, verb: "Create", suggestion: tree.folder && `${tree.folder}/`, act });
}

function rename(top) {
  const act = async (to, close) => {
    if (to !== top) await server.rename(top, to);
    for (const buffer of [...buffers.values()].filter(({ path }) => isWithin(path, top))) {
      buffers.delete(buffer.path);
      buffer.moveTo(to + buffer.path.slice(top.length));
      buffers.set(buffer.path, buffer);
    }
    close();
    show(current);
    await tree.reveal(current?.path ?? to);
  };
  ask({ question: `Rename ${top}`, verb: "Rename", suggestion: top, act });
}

function remove(path) {
  const act = async (_, close) => {
    await server.remove(path);
    forget(path);
    close();
    tree.folder = folderOf(path);
    await tree.refresh();
  };
  ask({ question: `Delete ${path}? This cannot be undone.`, verb: "Delete", act });
}

async function resume() {
  const { path, drafts = [] } = JSON.parse(sessionStorage.getItem(LEFT_AT) ?? "{}");
  for (const draft of drafts) buffers.set(draft.path, Buffer.fromDraft(draft));
  draw();
  const wanted = decodeURIComponent(location.hash.slice(1)) || path;
  if (wanted) await open(wanted);
}

// Airflow's UI keeps the user's choice under this key.
function followTheme() {
  const chosen = localStorage.getItem("theme");
  const system = matchMedia("(prefers-color-scheme: dark)").matches;
  setDark(chosen === "dark" || (chosen !== "light" && system));
}

view.onDidChangeModelContent(draw);
byId("save").onclick = reporting(() => save(false));
byId("keep-mine").onclick = reporting(() => save(true));
byId("take-theirs").onclick = reporting(discard);
byId("new-file").onclick = () => create("file", (path) => server.save(path, "", null), open);
byId("new-folder").onclick = () => create("folder", server.makeFolder, (path) => tree.reveal(`${path}/`));
addEventListener("storage", followTheme);
addEventListener("keydown", (event) => {
  if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  byId("save").click();
});
addEventListener("beforeunload", (event) => {
  if (unsavedBuffers().length) event.preventDefault();
});
// Going to another page of Airflow's UI removes this frame without asking.
addEventListener("pagehide", () => {
  const drafts = unsavedBuffers().map((buffer) => buffer.draft);
  sessionStorage.setItem(LEFT_AT, JSON.stringify({ path: current?.path, drafts }));
});

followTheme();
document.body.inert = false;
await reporting(resume)();
for (;;) {
  if (!document.hidden) await reporting(followDisk)();
  await new Promise((resolve) => setTimeout(resolve, LOOK_AT_DISK_MS));
}
