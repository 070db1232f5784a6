// The viewer's way to its server.

const queryString = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value != null));

// The token comes in the address's fragment, which browsers never send, and is kept for this origin's other tabs.
export function currentRoute() {
  const [path, query] = location.hash.slice(1).split("?");
  const parameters = new URLSearchParams(query);
  if (parameters.has("token")) {
    localStorage.setItem("token", parameters.get("token"));
    parameters.delete("token");
    history.replaceState(null, "", link(path, Object.fromEntries(parameters)));
  }
  return { parts: path.split("/").filter(Boolean).map(decodeURIComponent), parameters };
}

export const link = (path, values = {}) => `#${path}?${queryString(values)}`.replace(/\?$/, "");
export const runLink = (uid, baseline) => link(`/runs/${encodeURIComponent(uid)}`, { baseline });
export const queueLink = (uid) => link(`/reviews/${encodeURIComponent(uid)}`);
export const taskLink = (task) => link(`/tasks/${encodeURIComponent(task)}`);

export const send = (path, content) => ask(path, {}, { method: "POST", body: JSON.stringify(content) });

export async function ask(path, values = {}, options = {}) {
  const headers = { "X-Evalops-Token": localStorage.getItem("token") ?? "" };
  const response = await fetch(`/api${path}?${queryString(values)}`, { headers, ...options }).catch(() => {
    throw new Error("The viewer has stopped. Start it again with `evalops view`.");
  });
  if (response.status === 500) throw new Error("This could not be read. The viewer's terminal says why.");
  const content = await response.json();
  if (!response.ok) throw new Error(content.message);
  return content;
}

export function serverSource(uid, baseline) {
  const path = `/runs/${encodeURIComponent(uid)}`;
  return {
    overview: () => ask(path, { baseline }),
    page: (query) => ask(`${path}/results`, { baseline, ...query }),
    result: (seq) => ask(`${path}/results/${seq}`, { baseline }),
  };
}
