import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { SlowestFirst } from "./test/support/sequencer.ts";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/global-setup.ts",
    setupFiles: "test/support/file-setup.ts",
    isolate: false,
    sequence: { sequencer: SlowestFirst },
    // Node loads the built library itself, as it does for a user.
    server: { deps: { external: [/\/acpbus-build-/] } },
    // Most tests wait on other processes, so even two cores have room for four workers.
    maxWorkers: Math.max(4, availableParallelism() - 1),
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 30_000, interval: 25 } },
  },
});
