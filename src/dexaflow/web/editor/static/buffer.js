// One opened file: its text in the editor, and which version on disk that text began as.

import { newModel, setLanguage } from "./code.js";
import * as server from "./server.js";

const BOM = /^\uFEFF?/;
const LF = 0;
const CRLF = 1;

export class Buffer {
  viewState = null;

  constructor(path, { text, version }) {
    this.path = path;
    this.model = newModel(path, text);
    [this.bom] = text.match(BOM);
    this.#matches(version, this.model.getAlternativeVersionId());
  }

  static fromDraft({ path, text, version }) {
    return Object.assign(new Buffer(path, { text, version }), { savedState: null });
  }

  get draft() {
    return { path: this.path, text: this.bom + this.model.getValue(), version: this.version };
  }

  get isUnsaved() {
    return this.model.getAlternativeVersionId() !== this.savedState;
  }

  get isOutdated() {
    return this.onDisk !== this.version;
  }

  // Refused if the file on disk is no longer the one that was loaded, unless `overwrite` is set.
  async save(overwrite) {
    const state = this.model.getAlternativeVersionId();
    const { version } = await server.save(this.path, this.draft.text, overwrite ? this.onDisk : this.version);
    this.#matches(version, state);
  }

  async lookAtDisk() {
    const before = this.version;
    const { version } = await server.version(this.path);
    if (this.version === before) this.onDisk = version; // or else a save has overtaken the answer
  }

  // As an edit, so that Undo brings back what it replaces.
  async reload() {
    const state = this.model.getAlternativeVersionId();
    const { text, version } = await server.read(this.path);
    if (state !== this.model.getAlternativeVersionId()) return; // typed in meanwhile
    const edit = { range: this.model.getFullModelRange(), text: text.replace(BOM, "") };
    [this.bom] = text.match(BOM);
    this.model.pushStackElement();
    this.model.pushEOL(text.includes("\r\n") ? CRLF : LF);
    this.model.pushEditOperations(null, [edit], () => null);
    this.#matches(version, this.model.getAlternativeVersionId());
  }

  moveTo(path) {
    this.path = path;
    setLanguage(this.model, path);
  }

  #matches(version, state) {
    this.version = this.onDisk = version;
    this.savedState = state;
    this.model.pushStackElement();
  }
}
