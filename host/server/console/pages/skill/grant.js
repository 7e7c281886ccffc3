// For the component and each of its variants: what it asks for, what it gets and what it uses.

import { api } from "../../lib/api.js";
import { h, refresh } from "../../lib/dom.js";
import { bytes, compact, micros, plural } from "../../lib/format.js";
import { poll } from "../../lib/poll.js";
import { badge, card, mono, muted, padded } from "../../widgets/parts.js";
import { table } from "../../widgets/table.js";
import { meters } from "../../widgets/timeline.js";

const REFRESH_MS = 5000;

const COLUMNS = [
  ["Asked for", ({ item }) => mono(item)],
  ["Value", ({ value }) => value],
  ["Given", ({ granted }) => badge(granted ? "granted" : "not_granted")],
  ["Why", ({ source }) => muted(source), "wrap"],
];

const used = ({ calls, mean, peak, limits }) => [
  h("p", { class: "muted" }, calls
    ? `Peak use in ${plural(calls, "call")} since the host started. The mean is ${compact(mean.fuel)} fuel, ${bytes(mean.memory_bytes)} and ${micros(mean.duration_us)}.`
    : "It has not been called since the host started."),
  meters(peak, limits),
];

export async function grant({ path, review, signal }) {
  const reports = await Promise.all(review.usage.map(({ variant }) => api.get(`${path}/grant`, { variant })));
  const panels = review.usage.map((usage) => padded(used(usage)));
  const read = async () => (await api.get(`${path}/review`)).usage.forEach((usage, index) => refresh(panels[index], used(usage)));
  poll(REFRESH_MS, read, signal);
  return reports.map(({ variant, lines }, index) => card(variant ? `Variant: ${variant}` : "Without a variant", [panels[index], table(COLUMNS, lines)]));
}
