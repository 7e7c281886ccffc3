// What JavaScript skills are written with. HTTP is the standard `fetch`.

import * as host from "skillhost:skill/host@1.0.0";
import * as settings from "wasi:config/store@0.2.0-rc.1";
import * as atomics from "wasi:keyvalue/atomics@0.2.0-draft";
import * as store from "wasi:keyvalue/store@0.2.0-draft";
import * as logging from "wasi:logging/logging@0.1.0-draft";

import { Failed, Failure, InvalidInput, Unavailable } from "./failure.js";
import { parse, stringify } from "./json.js";

export { Failed, Failure, InvalidInput, Unavailable };

/**
 * The call that is running. `taskId` is the same on every attempt at one task.
 * @returns {{taskId: string, caller: string, variant: string | null, fallback: boolean, remainingMs: number}}
 */
export function context() {
  const { taskId, caller, variantName, fallback, remainingMs } = host.context();
  return { taskId, caller, variant: variantName ?? null, fallback, remainingMs: Number(remainingMs) };
}

/**
 * Routes a task that the manifest lists in `calls`, and returns its result.
 * @param {string} taskType
 */
export function call(taskType, payload) {
  try {
    return parse(host.call(taskType, stringify(payload)));
  } catch (error) {
    const kinds = { "invalid-input": InvalidInput, unavailable: Unavailable, failed: Failed };
    throw error.payload ? new kinds[error.payload.tag](error.payload.val) : error;
  }
}

/** The operator's values for the keys that the manifest lists in `config` and `secrets`. */
export const config = {
  /** @type {(key: string) => string | undefined} */
  get: (key) => settings.get(key),
};

let bucket;

function withBucket(action) {
  try {
    return action((bucket ??= store.open("")));
  } catch (error) {
    if (!error.payload) throw error;
    if (error.payload.tag === "other") throw new Unavailable(`state: ${error.payload.val}`);
    throw new Failed(
      "this call has no state: the manifest must say `state: true` and the operator must allow it",
    );
  }
}

/** Data that outlives a call. The manifest asks for it with `state: true`. */
export const state = {
  /** @type {(key: string) => Uint8Array | undefined} */
  get: (key) => withBucket((bucket) => bucket.get(key)),

  /** @type {(key: string) => string | undefined} */
  getText(key) {
    const bytes = state.get(key);
    return bytes && new TextDecoder().decode(bytes);
  },

  /** @type {(key: string, value: Uint8Array | string) => void} */
  set(key, value) {
    const bytes = typeof value === "string" ? new TextEncoder().encode(value) : value;
    if (!(bytes instanceof Uint8Array)) throw new TypeError("state holds text or a Uint8Array");
    withBucket((bucket) => bucket.set(key, bytes));
  },

  /** @type {(key: string) => void} */
  delete: (key) => withBucket((bucket) => bucket.delete(key)),

  /**
   * Atomically adds to a counter, which is stored as decimal text, and returns the sum.
   * @type {(key: string, delta?: number | bigint) => number | bigint}
   */
  increment(key, delta = 1) {
    if (delta < 0 || delta >= 2n ** 64n) throw new RangeError(`a counter cannot grow by ${delta}`);
    return parse(`${withBucket((bucket) => atomics.increment(bucket, key, BigInt(delta)))}`);
  },

  /** @type {() => string[]} */
  keys: () =>
    withBucket((bucket) => {
      const keys = [];
      let cursor;
      do {
        const page = bucket.listKeys(cursor);
        keys.push(...page.keys);
        cursor = page.cursor;
      } while (cursor !== undefined);
      return keys;
    }),
};

/** @type {(level: string) => (message: unknown) => void} */
const at = (level) => (message) => logging.log(level, "skill", String(message).toWellFormed());

/** Lines for the host's log. `console` writes to the call's own output. */
export const log = { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
