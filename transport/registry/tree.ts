import {
  appendFileSync,
  existsSync,
  linkSync,
  mkdirSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { formatBytes } from "../../model/limits.ts";
import { confinedPath } from "../../model/registry.ts";
import { isWithin } from "../../model/rules/place.ts";

export interface TreeLimits {
  bytes: number;
  entries: number;
}

/**
 * Writes an archive's entries into an empty folder, and throws on one that would leave it.
 * Symbolic links are made last, after every folder, so nothing is ever written through one.
 */
export class Tree {
  private readonly root: string;
  private readonly limits: TreeLimits;
  private readonly links: { name: string; path: string; target: string }[] = [];
  private bytes = 0;
  private entries = 0;

  constructor(root: string, limits: TreeLimits) {
    this.root = realpathSync.native(root);
    this.limits = limits;
  }

  folder(name: string): void {
    mkdirSync(this.place(name), { recursive: true });
  }

  /** Gives the function that appends to it. Of the mode, only whether it is executable is kept. */
  file(name: string, mode: number): (chunk: Uint8Array) => void {
    const path = this.place(name);
    writeFileSync(path, "", { mode: mode & 0o111 ? 0o755 : 0o644 });
    return (chunk) => {
      this.bytes += chunk.length;
      this.checkSize(this.bytes);
      appendFileSync(path, chunk);
    };
  }

  hardLink(name: string, target: string): void {
    linkSync(this.inside(target), this.place(name));
  }

  symbolicLink(name: string, target: string): void {
    const path = this.place(name);
    if (isAbsolute(target) || !isWithin(this.root, resolve(dirname(path), target))) throw leaves(name);
    this.links.push({ name, path, target });
  }

  checkSize(bytes: number): void {
    if (bytes > this.limits.bytes) throw new Error(`it unpacks to more than ${formatBytes(this.limits.bytes)}`);
  }

  finish(): void {
    for (const { path, target } of this.links) symlinkSync(target, path);
    // Links that each stay inside can still lead out together, and nobody can say where a dangling one will lead.
    for (const { name, path } of this.links) {
      if (!existsSync(path)) rmSync(path);
      else if (!isWithin(this.root, realpathSync.native(path))) throw leaves(name);
    }
  }

  private place(name: string): string {
    if (++this.entries > this.limits.entries) throw new Error(`it holds more than ${this.limits.entries} entries`);
    const path = this.inside(name);
    mkdirSync(dirname(path), { recursive: true });
    return path;
  }

  private inside(name: string): string {
    const confined = confinedPath(name);
    if (confined === undefined) throw leaves(name);
    return join(this.root, confined);
  }
}

const leaves = (name: string) => new Error(`"${name}" leads out of the archive's folder`);
