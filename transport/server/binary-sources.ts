import type { Download } from "./binary-cache.ts";
import { packageDownload } from "./debian-package.ts";
import type { AptSuite } from "./distribution.ts";
import { OFFICIAL_RELEASE, releaseDownload } from "./official-release.ts";

export interface RemoteSource {
  name: string;
  /** The major.minor or version that it gives, where that is known before downloading. */
  version?: string;
  download: Download;
}

export interface BinarySources {
  /** Searched after PATH. */
  systemDirs: string[];
  /** In order of preference. */
  remotes: RemoteSource[];
  installCommand: string;
}

const DEBIAN_SERIES: Record<string, string> = { bookworm: "2.9", trixie: "2.10" };
const GO_INSTALL = "go install github.com/nats-io/nats-server/v2@latest";

export function sourcesFor(suite: AptSuite | undefined): BinarySources {
  const official: RemoteSource = {
    name: `the official release ${OFFICIAL_RELEASE.version}`,
    version: OFFICIAL_RELEASE.version,
    download: releaseDownload(OFFICIAL_RELEASE),
  };
  // Debian installs the server in /usr/sbin, which is not on an ordinary user's PATH.
  const systemDirs = ["/usr/sbin"];
  if (!suite) {
    const installCommand = process.platform === "darwin" ? "brew install nats-server" : GO_INSTALL;
    return { systemDirs, remotes: [official], installCommand };
  }
  // Debian 12 has only 2.9, but Debian 13's binary runs on it.
  const remotes =
    suite.name === "bookworm"
      ? [packageSource({ vendor: "debian", name: "trixie" }), official, packageSource(suite)]
      : [packageSource(suite), official];
  return { systemDirs, remotes, installCommand: "sudo apt-get install nats-server" };
}

function packageSource(suite: AptSuite): RemoteSource {
  return {
    name: `the ${suite.vendor === "debian" ? "Debian" : "Ubuntu"} ${suite.name} package`,
    version: DEBIAN_SERIES[suite.name],
    download: packageDownload(suite),
  };
}
