// Figures as people read them.

export const NOTHING = "–";

const whole = new Intl.NumberFormat("en");
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });

const figure = (write) => (value) => (value === null || value === undefined ? NOTHING : write(Number(value)));

const inUnits = (units) =>
  figure((value) => {
    const [name, size] = units.findLast(([, size]) => value >= size) ?? units[0];
    return `${rough.format(value / size)} ${name}`;
  });

export const count = figure(whole.format);
export const compact = figure(short.format);
export const percent = figure((share) => (share > 0 && share < 0.001 ? "<0.1%" : `${+(share * 100).toFixed(1)}%`));
export const bytes = inUnits([["B", 1], ["KB", 2 ** 10], ["MB", 2 ** 20], ["GB", 2 ** 30]]);
export const micros = inUnits([["µs", 1], ["ms", 1e3], ["s", 1e6], ["min", 6e7], ["h", 3.6e9]]);
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const sentence = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

export function span(ms) {
  const units = [["s", 1e3], ["min", 6e4], ["h", 3.6e6], ["d", 8.64e7]];
  const [name, size] = units.findLast(([, size]) => ms >= size) ?? units[0];
  return `${Math.max(0, Math.floor(ms / size))} ${name}`;
}

export const ago = (ms) => (ms < 1000 ? "just now" : `${span(ms)} ago`);

/** The end of an id, as its start is only the time. */
export const shortId = (id) => id.slice(-8);
