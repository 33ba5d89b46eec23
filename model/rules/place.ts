/** What the rules need to know of the file system. */
export interface Place {
  /** The session's directory, with links resolved. */
  cwd: string;
  /** The session's extra directories, likewise. */
  extra?: string[];
  /** File names that differ only in case may be the same file. */
  caseless: boolean;
  /** The path as it was named, made absolute. `~` is the home folder. */
  absolute(path: string, base: string): string;
  /** Where it really leads, whether or not it exists yet. Nothing if that cannot be told. */
  real(path: string, base: string): string | undefined;
  /** acpbus's own state and config. */
  isProtected(absolutePath: string): boolean;
}

export const isWithin = (folder: string, path: string): boolean =>
  `${path}/`.startsWith(folder === "/" ? folder : `${folder}/`);

export const isInSession = ({ cwd, extra = [] }: Place, realPath: string): boolean =>
  [cwd, ...extra].some((folder) => isWithin(folder, realPath));
