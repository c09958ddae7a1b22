// The requests to Lite. A refusal is thrown as an Error that carries its message and status.

async function request(method, route, query, body) {
  const response = await fetch(`/ide/api/${route}?${new URLSearchParams(query)}`, {
    method,
    headers: body && { "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new Error("Lite does not answer. Is it still running?");
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  const { detail } = await response.json();
  const message = response.status === 401 ? "Your login has ended. Log in again in another tab." : detail;
  throw Object.assign(new Error(message), { status: response.status });
}

export const tree = (folders) => request("POST", "tree", {}, { folders });
export const read = (path) => request("GET", "file", { path });
export const version = (path) => request("GET", "version", { path });
export const result = (path) => request("GET", "result", { path });
export const save = (path, content, replaces) => request("PUT", "file", { path }, { content, replaces });
export const makeFolder = (path) => request("POST", "folder", { path });
export const rename = (path, to) => request("POST", "rename", { path, to });
export const remove = (path) => request("DELETE", "file", { path });
