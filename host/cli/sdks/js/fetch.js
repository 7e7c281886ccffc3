// Makes `fetch` follow redirects as the standard has it. The engine's own never does.

const MOST_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];
const CREDENTIALS = ["authorization", "cookie", "proxy-authorization"];

const send = globalThis.fetch;

globalThis.fetch = async function fetch(resource, options) {
  const first = new Request(resource, options);
  const { redirect = "follow", signal = first.signal } = options ?? {};
  let [url, method, headers] = [new URL(first.url), first.method, [...first.headers]];
  // Held whole, as a redirect may need it again.
  let body = first.body ? await first.arrayBuffer() : undefined;
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    const response = await send(url.href, { method, headers, body, signal });
    const { status } = response;
    const location = response.headers.get("location");
    if (redirect === "manual" || !REDIRECTS.includes(status) || location === null) return response;
    if (redirect === "error") throw new TypeError(`${url.origin}${url.pathname} redirects`);
    const next = new URL(location, url);
    if (next.origin !== url.origin) headers = headers.filter(([name]) => !CREDENTIALS.includes(name));
    if ((status < 303 && method === "POST") || (status === 303 && method !== "HEAD")) {
      [method, body] = ["GET", undefined];
      headers = headers.filter(([name]) => !name.startsWith("content-"));
    }
    url = next;
  }
  throw new TypeError(`${url.origin}${url.pathname}: more than ${MOST_REDIRECTS} redirects`);
};
