// The Monaco editor: its languages and colours, and problems shown at their lines.

import { editor, languages, MarkerSeverity, Range } from "monaco/editor";
import "monaco/findController";
import "monaco/folding";
import { byId, element } from "./dom.js";

const LANGUAGES = {
  python: [".py"],
  yaml: [".yaml", ".yml"],
  sql: [".sql"],
  shell: [".sh", ".env"],
  markdown: [".md"],
};

self.MonacoEnvironment = {
  getWorker: () => new Worker(import.meta.resolve("monaco/editor.worker"), { type: "module" }),
};

for (const id of Object.keys(LANGUAGES)) {
  languages.register({ id });
  languages.onLanguage(id, async () => {
    const grammar = await import(`monaco/${id}`);
    languages.setLanguageConfiguration(id, grammar.conf);
    languages.setMonarchTokensProvider(id, grammar.language);
  });
}

editor.defineTheme("night", {
  base: "vs-dark",
  inherit: true,
  rules: [],
  colors: { "editor.background": "#0d1424", "editor.lineHighlightBorder": "#1a2540" },
});

export const view = editor.create(byId("code"), {
  model: null,
  automaticLayout: true,
  fontFamily: getComputedStyle(document.body).getPropertyValue("--mono"),
  fontSize: 13,
  lineHeight: 21,
  minimap: { enabled: false },
  padding: { top: 10 },
  scrollBeyondLastLine: false,
});

const failingLines = view.createDecorationsCollection();
let messageZones = [];

export function setDark(isDark) {
  document.documentElement.classList.toggle("dark", isDark);
  editor.setTheme(isDark ? "night" : "vs");
}

export function languageOf(path) {
  return Object.keys(LANGUAGES).find((id) => LANGUAGES[id].some((ending) => path.endsWith(ending)));
}

export const newModel = (path, text) => editor.createModel(text, languageOf(path));
export const setLanguage = (model, path) => editor.setModelLanguage(model, languageOf(path) ?? "plaintext");

// Each problem is a { line, summary } of the open file.
export function mark(problems) {
  const model = view.getModel();
  const placed = problems.map(({ line, summary }) => ({ line: Math.min(line, model.getLineCount()), summary }));
  const ranges = placed.map(({ line }) => new Range(line, 1, line, model.getLineMaxColumn(line)));
  const markers = placed.map(({ summary }, at) => ({ ...ranges[at], message: summary, severity: MarkerSeverity.Error }));
  editor.setModelMarkers(model, "import", markers);
  failingLines.set(ranges.map((range) => ({ range, options: { isWholeLine: true, className: "failing-line" } })));
  view.changeViewZones((zones) => {
    messageZones.forEach((id) => zones.removeZone(id));
    messageZones = placed.map(({ line, summary }) =>
      zones.addZone({
        afterLineNumber: line,
        heightInPx: 22,
        domNode: element("div", { className: "line-message" }, summary),
      }),
    );
  });
}

export function goTo(line) {
  view.revealLineInCenterIfOutsideViewport(line);
  view.setPosition({ lineNumber: line, column: 1 });
  view.focus();
}
