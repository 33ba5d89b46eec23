import { BaseSequencer } from "vitest/node";

const SLOWEST_FIRST = ["farm-chaos", "acpx", "package", "farm", "flows", "chaos", "deploy", "cli", "features"];

function rank({ moduleId }) {
  const index = SLOWEST_FIRST.findIndex((folder) => moduleId.includes(`/test/${folder}/`));
  return index < 0 ? SLOWEST_FIRST.length : index;
}

/** A clean checkout has no timings to go by, and a slow file that starts last leaves the other workers idle. */
export class SlowestFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).toSorted((one, other) => rank(one) - rank(other));
  }
}
