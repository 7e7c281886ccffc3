// The host's API. The token lives in this tab's session storage, and travels only in a header.

import { parse } from "./json.js";

const TOKEN = "skillhost.token";

export const session = {
  get token() { return sessionStorage.getItem(TOKEN); },
  set token(token) { token ? sessionStorage.setItem(TOKEN, token) : sessionStorage.removeItem(TOKEN); },
  signOut() {
    session.token = null;
    location.reload();
  },
  onRefused() {},
  onReachable() {},
};

export const actsAs = (key, role) => key.role === role || key.role === "admin";

/** Rejects with an error that has the fields of the host's problem document. */
async function request(method, path, body) {
  const response = await fetch(`api/v1/${path}`, {
    method,
    headers: { authorization: `Bearer ${session.token}`, "content-type": "application/json" },
    body: JSON.stringify(body),
    cache: "no-store",
  }).catch(() => null);
  const isJson = response?.headers.get("content-type")?.includes("json");
  const answered = Boolean(isJson || response?.ok);
  session.onReachable(answered);
  if (!answered) throw new Error("The host does not answer.");
  const answer = isJson ? parse(await response.text()) : null;
  if (response.ok) {
    if (method !== "GET") dispatchEvent(new Event("changed"));
    return answer;
  }
  if (response.status === 401) session.onRefused();
  throw Object.assign(new Error(answer.detail), answer);
}

export const api = {
  get(path, query = {}) {
    const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
    return request("GET", given.length ? `${path}?${new URLSearchParams(given)}` : path);
  },
  post: (path, body = {}) => request("POST", path, body),
  put: (path, body) => request("PUT", path, body),
  delete: (path) => request("DELETE", path),
};
