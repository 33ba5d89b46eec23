import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    root: import.meta.dirname,
    include: ["*.agents.ts"],
    reporters: ["verbose"],
    cache: false,
    // Some files have no scenario for some adapters.
    passWithNoTests: true,
    // opencode listens on a fixed port, so two of it cannot share the namespace.
    fileParallelism: false,
    testTimeout: 180_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 60_000, interval: 25 } },
  },
});
