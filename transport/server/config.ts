import { join } from "node:path";
import { compareVersions } from "../../model/version.ts";
import type { Hub } from "../farm/membership.ts";
import { permissionsOf } from "../farm/roles.ts";
import { type Home, writePrivateFile } from "../system/home.ts";
import { LOCAL_USER } from "./record.ts";

export interface ServerSettings {
  home: Home;
  binary: { path: string; version: string };
  /** This host's own secret. */
  token: string;
  hub?: Hub;
}

/** Gives the file's path. nats-server reads JSON as well as its own format. */
export function writeServerConfig({ home, binary, token, hub }: ServerSettings): string {
  const write = (name: string, content: string) => {
    writePrivateFile(join(home.run, name), content);
    return join(home.run, name);
  };
  const access = hub
    ? {
        listen: hub.listen,
        tls: { cert_file: write("farm.crt", hub.certificate), key_file: write("farm.key", hub.key), timeout: 10 },
        authorization: { timeout: 30, users: [{ user: LOCAL_USER, password: token }, ...hub.members.map(userOf)] },
      }
    : { host: "127.0.0.1", port: -1, authorization: { timeout: 30, token } };
  const jetstream = {
    // The streams carry the real limits; the default here would depend on today's free disk space.
    max_file_store: 2 ** 50,
    // 2.9 refuses to start with this key. Without it, an acknowledged write survives a kill but not a power cut.
    ...(compareVersions(binary.version, "2.10.0") >= 0 && { sync_interval: "always" }),
    // Here and not in a flag, or a reload would take it for a change.
    store_dir: home.store,
  };
  return write(
    "nats-server.conf",
    JSON.stringify({ ...access, logtime: false, write_deadline: "2s", jetstream }, null, 2),
  );
}

function userOf({ id, role, secret }: Hub["members"][number]) {
  return { user: id, password: secret, permissions: permissionsOf(role, id) };
}
