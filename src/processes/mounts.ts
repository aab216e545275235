// What a program sees of the file system under bubblewrap. It starts empty, so whatever is not listed is not there.
import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import type { Environment } from '../base/environment';
import { isWithin } from '../base/paths';
import { MINUTE_MS } from '../base/time';

export type Mount =
  /** `empty` is a new folder in memory, which goes with the program. */
  | { readonly kind: 'read' | 'write' | 'empty'; readonly path: string }
  /** A link to `source`, that folder to write, or that file to read in place of the one at `path`. */
  | { readonly kind: 'link' | 'moved' | 'cover'; readonly path: string; readonly source: string };

const SYSTEM = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/libx32', '/etc', '/nix/store'];
const MACHINE_SIZE = ['/sys/devices/system/cpu', '/sys/fs/cgroup'];
/** What the programs in a `bin` folder expect beside it. Those of conda and Homebrew are links into the last two. */
const BESIDE_BIN = ['lib', 'lib64', 'libexec', 'include', 'share', 'conf', 'pyvenv.cfg', 'opt', 'Cellar'];
const TOOLCHAINS_IN_HOME = [
  ...['.nvm', '.volta', '.fnm', '.bun/bin', '.deno/bin', '.pyenv', '.rbenv', '.asdf', '.tool-versions', '.rustup'],
  ...['.sdkman/candidates', '.local/pipx/venvs', '.local/share/fnm', '.local/share/mise', '.local/share/pipx/venvs'],
  ...['.local/share/uv/python', '.local/share/uv/tools'],
];
/** These name a toolchain's folder, or the certificates that it trusts. */
export const TOOLCHAIN_VARIABLES = [
  ...['JAVA_HOME', 'GOROOT', 'DOTNET_ROOT', 'NVM_DIR', 'VOLTA_HOME', 'PYENV_ROOT', 'RBENV_ROOT', 'RUSTUP_HOME'],
  ...['ASDF_DATA_DIR', 'SSL_CERT_FILE', 'SSL_CERT_DIR', 'NODE_EXTRA_CA_CERTS', 'REQUESTS_CA_BUNDLE'],
];

export function realPathOf(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}

/** The mounts that give access to a path, if it exists, under its own name and under the real one. */
export function mountsOf(kind: 'read' | 'write', path: string): Mount[] {
  const real = realPathOf(path);
  if (real === undefined) return [];
  const link = { kind: 'link', path: resolve(path), source: real } as const;
  return [{ kind, path: real }, ...(link.path === real ? [] : [link])];
}

export const readable = (paths: readonly string[]): Mount[] => paths.flatMap((path) => mountsOf('read', path));

/** A relative entry would be looked up in whichever folder a program runs in. */
export const absoluteEntries = (path = ''): string[] => path.split(':').filter((entry) => isAbsolute(entry));

/** The system's programs and settings, less the settings that other users of the machine may not read. */
export const systemMounts = (): Mount[] => [...readable([...SYSTEM, ...MACHINE_SIZE]), ...closedSettings()];

let closed: { readonly atMs: number; readonly mounts: readonly Mount[] } | undefined;

function closedSettings(): Mount[] {
  if (!closed || Date.now() - closed.atMs > MINUTE_MS) closed = { atMs: Date.now(), mounts: closedIn('/etc') };
  return closed.mounts.filter(({ path }) => existsSync(path));
}

function closedIn(folder: string): Mount[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry): Mount[] => {
    const path = join(folder, entry.name);
    const mode = entry.isSymbolicLink() ? undefined : lstatSync(path, { throwIfNoEntry: false })?.mode;
    if (mode === undefined) return [];
    if (entry.isDirectory()) return (mode & 0o005) === 0o005 ? closedIn(path) : [{ kind: 'empty', path }];
    return mode & 0o004 ? [] : [{ kind: 'cover', path, source: '/dev/null' }];
  });
}

/** The folders on PATH with what belongs to them, and those of the usual version managers. Never a whole home. */
export function toolchainPaths(env: Environment, home: string): string[] {
  const onPath = absoluteEntries(env.PATH).flatMap((entry) => {
    const prefix = dirname(entry);
    const own = [entry, ...linkedPrograms(entry)];
    if (basename(entry) !== 'bin' || prefix === home || prefix === '/') return own;
    // ~/.local/share is where desktop programs keep their data, key rings too.
    const names = BESIDE_BIN.filter((name) => name !== 'share' || basename(prefix) !== '.local');
    return [...own, ...names.map((name) => join(prefix, name))];
  });
  const named = TOOLCHAIN_VARIABLES.flatMap((name) => absoluteEntries(env[name]));
  const realHome = realPathOf(home) ?? home;
  return [...onPath, ...named, ...TOOLCHAINS_IN_HOME.map((name) => join(home, name))].filter((path) => {
    const real = realPathOf(path);
    return real !== undefined && !isWithin(real, realHome);
  });
}

/** The programs that a folder on PATH only has links to. The system's own folders have hundreds, all within the system. */
function linkedPrograms(folder: string): string[] {
  if (/^(\/usr)?\/s?bin$/.test(folder)) return [];
  const isProgram = (path: string) => {
    const stats = realPathOf(path) === undefined ? undefined : statSync(path);
    return stats?.isFile() && (stats.mode & 0o111) !== 0;
  };
  try {
    const links = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isSymbolicLink());
    return links.map(({ name }) => resolve(realpathSync(folder), readlinkSync(join(folder, name)))).filter(isProgram);
  } catch {
    // PATH often names folders that are not there.
    return [];
  }
}

/** A socket can be connected to even on a read-only mount, so those that are listening in such a folder are covered. */
export function socketCovers(mounts: readonly Mount[]): Mount[] {
  const named = new Set(readFileSync('/proc/net/unix', 'utf8').match(/(?<= )\/.*$/gm));
  const isInFolder = (socket: string) =>
    mounts.some(({ kind, path }) => kind === 'read' && path !== socket && isWithin(path, socket));
  return [...named]
    .flatMap((socket) => realPathOf(socket) ?? [])
    .filter((socket) => isInFolder(socket) && !mounts.some(({ path }) => path === socket))
    .map((path) => ({ kind: 'cover', path, source: '/dev/null' }));
}

/**
 * Bubblewrap's arguments, outer folders first. Of two mounts at one path the later wins. Nothing but a cover is mounted
 * inside a writable folder, where a program could have put a link for bubblewrap to follow.
 */
export function mountArgs(mounts: readonly Mount[]): string[] {
  const kept: Mount[] = [];
  for (const mount of mounts.toSorted((one, other) => one.path.length - other.path.length)) {
    const outer = kept.findLast(({ path }) => isWithin(path, mount.path));
    if (isNeeded(mount, outer)) kept.push(mount);
  }
  return kept.flatMap((mount) => {
    switch (mount.kind) {
      case 'read':
        return ['--ro-bind', mount.path, mount.path];
      case 'write':
        return ['--bind', mount.path, mount.path];
      case 'empty':
        return ['--tmpfs', mount.path];
      case 'link':
        return ['--symlink', mount.source, mount.path];
      case 'moved':
        return ['--bind', mount.source, mount.path];
      case 'cover':
        return ['--ro-bind', mount.source, mount.path];
    }
  });
}

function isNeeded(mount: Mount, outer: Mount | undefined): boolean {
  const isThere = outer !== undefined && outer.kind !== 'empty';
  if (mount.kind === 'cover') return isThere || mount.source !== '/dev/null';
  return !isThere || (outer.kind === 'read' && mount.kind !== 'read' && mount.kind !== 'link');
}
