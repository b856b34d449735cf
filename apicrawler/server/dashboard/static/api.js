// The REST API, called with the session's cookie and its CSRF token.

const SESSION = "/dashboard/session";

export const user = { name: null, read_only: false, link_key: null };

export class Refusal extends Error {
  constructor(status, { code, message, fields = {} }) {
    super(message);
    Object.assign(this, { status, code, fields });
  }
}

export async function send(method, path, { headers, body } = {}) {
  const csrf = localStorage.getItem("csrf") ?? "none";
  let reply;
  try {
    reply = await fetch(path, { method, body, headers: { ...headers, "X-CSRF-Token": csrf } });
  } catch {
    throw new Refusal(0, { message: "the daemon does not answer. Is it still running?" });
  }
  if (reply.ok) return reply;
  const [, error] = await reply.json().catch(() => [null, { message: `the server answered ${reply.status}` }]);
  if (error.code === "rate_limited") {
    await new Promise((resolve) => setTimeout(resolve, 1000 * reply.headers.get("Retry-After")));
    return send(method, path, { headers, body });
  }
  if (reply.status === 401 && path !== SESSION) dispatchEvent(new Event("signedout"));
  throw new Refusal(reply.status, error);
}

export const get = async (path) => (await send("GET", path)).json();
export const post = async (path, value) => (await send("POST", path, { body: JSON.stringify(value) })).json();

/** A template tag that percent-encodes what it is given. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** A link cannot send the CSRF token. */
export const link = (address) => (user.link_key ? `${address}?key=${user.link_key}` : address);

export async function identify() {
  Object.assign(user, await get(SESSION));
}

export async function signIn(proof) {
  localStorage.setItem("csrf", (await post(SESSION, proof)).csrf);
  await identify();
}

export async function signOut() {
  await send("DELETE", SESSION);
  localStorage.removeItem("csrf");
  user.name = null;
}

const titles = new Map();

export async function loadTitles() {
  if (!titles.size) for (const { name, title } of await get("/platforms")) titles.set(name, title);
}

export const platformTitle = (name) => titles.get(name) ?? name;
