import { fileURLToPath } from "node:url";

const beside = (path) => fileURLToPath(new URL(path, import.meta.url));

export default {
  resolve: { alias: { "skillhost-sdk": beside("index.js") } },
  // Warnings about the SDK would bury the cause of a failed build.
  external: [/^skillhost:/],
  onLog(level, log, report) {
    if (log.code !== "TOLERATED_TRANSFORM") report(level, log);
  },
};
