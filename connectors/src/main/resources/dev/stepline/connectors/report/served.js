// The data source of the served page. Paths are relative, so it works under a proxy's prefix.
class NeedsSignIn extends Error {}

function servedSource() {
  async function request(path, parameters = {}, options = {}) {
    const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => isKnown(value))).toString();
    const response = await fetch(`api/${path}${query && "?"}${query}`, options).catch(() => {
      throw new Error("the service does not answer");
    });
    if (response.status === 401) throw new NeedsSignIn("this needs the service's token");
    if (!response.ok) throw new Error((await response.json().catch(() => ({}))).error ?? `the service answered ${response.status}`);
    byId("sign-out").hidden = response.headers.get("Stepline-Access") !== "token";
    return response;
  }
  const get = async (path, parameters) => (await request(path, parameters)).json();
  const of = (id) => `runs/${encodeURIComponent(id)}`;
  return {
    offline: false,
    leftOut: [],
    runs: () => get("runs"),
    run: (id, parameters) => get(of(id), parameters),
    summary: (id, parameters) => get(`${of(id)}/summary`, parameters),
    chart: (id, parameters) => get(`${of(id)}/chart`, parameters),
    layers: (id, parameters) => get(`${of(id)}/layers`, parameters),
    steps: (id, parameters) => get(`${of(id)}/steps`, parameters),
    capturedAmong: (id, parameters) => get(`${of(id)}/steps`, { ...parameters, only: "captured" }),
    step: (id, number) => get(`${of(id)}/steps/${number}`),
    simulation: (id) => get(`${of(id)}/simulation`),
    trace: async (id, parameters) => ({ blob: await (await request(`${of(id)}/perfetto`, parameters)).blob(), extension: "json.gz" }),
    signIn: (token) => request("session", {}, { method: "POST", headers: { Authorization: `Bearer ${encodeHeader(token)}` } }),
    signOut: () => request("session", {}, { method: "DELETE" }),
  };
}

// A token is ASCII, and fetch throws on some of what is not.
const encodeHeader = (text) => text.trim().replace(/[^!-~]/g, "?");
