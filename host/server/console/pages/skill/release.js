// The changes of status that make sense for a version.

import { api } from "../../lib/api.js";
import { confirmed } from "../../widgets/dialog.js";

export function releaseActions({ path, detail, review, versions, current, reload }) {
  const { name, version, status } = detail;
  const [id, major] = [`${name} ${version}`, parseInt(version)];
  const action = (verb, send, rest) => confirmed(verb, { title: `${verb} ${id}?`, act: () => send().then(reload), ...rest });
  // The host refuses a change if the skill has changed since this page loaded.
  const precondition = { expected_revision: review.revision };
  const setStatus = (to) => () => api.put(`${path}/status`, { status: to, ...precondition });
  const rollBack = (verb, to, request) =>
    action(verb, () => api.post(`skills/${name}/rollback`, { ...request, ...precondition }), {
      title: `Roll ${name} back to ${to}?`,
      effect: `Callers who name no version get ${to} again. Later active versions of its major are disabled, and their running calls are stopped.`,
      done: `${name} is back at ${to}.`,
      danger: true,
    });
  // The newest come first.
  const before = current ? versions.slice(versions.indexOf(current) + 1) : [];
  const earlier = before.filter((own) => own.status === "active" || own.status === "deprecated").map((own) => own.version);
  const isUnreleased = status === "draft" || status === "staged";
  const ofOtherMajor = review.default_major !== null && major !== review.default_major;
  return [
    version === current?.version && review.rollback_target && rollBack("Roll back", review.rollback_target, {}),
    earlier.includes(version) && rollBack("Roll back to this", version, { to: version }),
    status === "active" && action("Deprecate", setStatus("deprecated"), {
      effect: "It gets no new tasks. Those already accepted finish.", done: `${id} is deprecated.`, danger: true,
    }),
    status !== "disabled" && action("Disable", setStatus("disabled"), {
      effect: "It runs nothing more, and its running calls are stopped.", done: `${id} is disabled.`, danger: true,
    }),
    status !== "active" && action(isUnreleased ? "Promote" : "Reactivate", setStatus("active"), {
      effect: `It becomes active for every caller of ${major}.x.${ofOtherMajor ? ` Callers who name no version stay on ${review.default_major}.x.` : ""}`,
      done: `${id} is active.`,
      primary: isUnreleased,
    }),
    status === "active" && ofOtherMajor && action("Make default", () => api.put(`skills/${name}/default-major`, { major, ...precondition }), {
      title: `Make ${name} ${major}.x the default?`,
      effect: `Callers who name no version move from ${review.default_major}.x to ${major}.x, whose contract may differ.`,
      done: `${name} ${major}.x is the default.`,
      primary: true,
    }),
  ];
}
