// Files share a worker, so that it starts and loads the libraries once. Each still gets our own modules afresh.
import { vi } from "vitest";

vi.resetModules();
vi.unstubAllEnvs();
vi.useRealTimers();
