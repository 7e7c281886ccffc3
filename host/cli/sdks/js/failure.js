// Why a call gave no result. The router decides what to do next from the class.

/** The base of the three ways to fail. */
export class Failure extends Error {
  tag = "failed";
}

/** The caller is at fault: no other provider is tried. */
export class InvalidInput extends Failure {
  name = "InvalidInput";
  tag = "invalid-input";
}

/** Something that the skill depends on is down: another provider may succeed. */
export class Unavailable extends Failure {
  name = "Unavailable";
  tag = "unavailable";
}

/** The skill is at fault, as with any other exception: another provider may succeed. */
export class Failed extends Failure {
  name = "Failed";
}
