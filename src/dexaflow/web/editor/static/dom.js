// Making elements, and asking the user. Strings only ever become text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  use.setAttribute("href", `#${name}`);
  svg.append(use);
  return svg;
}

// Without a `suggestion` it asks only for consent. It stays open for as long as `act` is refused.
export function ask({ question, verb, suggestion, act }) {
  const dialog = document.querySelector("dialog");
  const answer = byId("answer");
  const wantsText = suggestion !== undefined;
  byId("question").textContent = question;
  byId("refusal").textContent = "";
  byId("confirm").textContent = verb;
  byId("confirm").classList.toggle("danger", !wantsText);
  byId("cancel").onclick = () => dialog.close();
  Object.assign(answer, { hidden: !wantsText, required: wantsText, value: suggestion ?? "" });
  dialog.querySelector("form").onsubmit = async (event) => {
    event.preventDefault();
    try {
      await act(answer.value.trim().replace(/\/+$/, ""), () => dialog.close());
    } catch (error) {
      byId("refusal").textContent = error.message;
    }
  };
  dialog.showModal();
  answer.setSelectionRange(answer.value.lastIndexOf("/") + 1, answer.value.length);
}
