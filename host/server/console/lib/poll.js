// Keeps a page up to date while somebody can see it.

const isSelecting = () => !getSelection().isCollapsed;

/** Runs `read` at intervals until `signal` aborts, and gives a function that runs it now. */
export function poll(ms, read, signal) {
  // A failure already shows as the banner about the host, and the next turn tries again.
  const now = () => read().catch(() => {});
  const turn = async () => {
    if (signal?.aborted) return;
    if (!document.hidden && !isSelecting()) await now();
    setTimeout(turn, ms);
  };
  setTimeout(turn, ms);
  return now;
}
