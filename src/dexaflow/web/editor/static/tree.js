// The file tree. Only the folders that are open are listed.

import { byId, element, icon } from "./dom.js";
import * as server from "./server.js";

export const folderOf = (path) => path.split("/").slice(0, -1).join("/");
export const isWithin = (path, top) => path === top || path.startsWith(`${top}/`);

export class Tree {
  #open = new Set(["", "dags"]);
  #listing = { folders: {}, failing: [] };
  #drawn = "";
  #chosen = null;
  #unsaved = [];

  // `actions` has open, rename and remove, each of a path.
  constructor(actions) {
    this.actions = actions;
    this.folder = ""; // where a new file goes
  }

  async refresh() {
    this.#listing = await server.tree([...this.#open]);
    byId("workspace").textContent = this.#listing.workspace;
    this.#draw();
  }

  reveal(path) {
    this.folder = folderOf(path);
    for (let folder = this.folder; folder; folder = folderOf(folder)) this.#open.add(folder);
    return this.refresh();
  }

  highlight(chosen, unsaved) {
    this.#chosen = chosen;
    this.#unsaved = unsaved;
    this.#draw();
  }

  // Only when something differs, so that the keyboard's focus and a click under way are kept.
  #draw() {
    const state = JSON.stringify([this.#listing, this.#chosen, this.#unsaved, [...this.#open]]);
    if (state === this.#drawn) return;
    this.#drawn = state;
    const focused = document.activeElement.title;
    byId("tree").replaceChildren(...this.#rows("", 0));
    [...byId("tree").querySelectorAll(".entry")].find((entry) => entry.title === focused)?.focus();
  }

  #rows(folder, depth) {
    const entries = Object.hasOwn(this.#listing.folders, folder) ? this.#listing.folders[folder] : [];
    return entries.flatMap((entry) => [
      this.#row(entry, depth),
      ...(entry.is_folder && this.#open.has(entry.path) ? this.#rows(entry.path, depth + 1) : []),
    ]);
  }

  #row({ path, is_folder: isFolder }, depth) {
    const name = element("span", { className: "name" }, path.split("/").at(-1));
    const onclick = () => (isFolder ? this.#toggle(path) : this.actions.open(path));
    const entry = element("button", { className: "entry", title: path, onclick }, icon(isFolder ? "chevron" : "file"), name);
    entry.style.setProperty("--depth", depth);
    if (isFolder) entry.ariaExpanded = this.#open.has(path);
    const button = (verb, picture, action) =>
      element("button", { className: "icon", title: verb, ariaLabel: `${verb} ${path}`, onclick: () => action(path) }, icon(picture));
    const row = element(
      "div",
      { className: "row" },
      entry,
      button("Rename", "pencil", this.actions.rename),
      button("Delete", "bin", this.actions.remove),
    );
    row.classList.toggle("chosen", path === this.#chosen);
    row.classList.toggle("unsaved", this.#unsaved.includes(path));
    row.classList.toggle("failing", this.#listing.failing.some((file) => isWithin(file, path)));
    return row;
  }

  #toggle(path) {
    if (!this.#open.delete(path)) this.#open.add(path);
    this.folder = this.#open.has(path) ? path : folderOf(path);
    return this.refresh();
  }
}
