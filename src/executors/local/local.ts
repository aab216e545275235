import { createReadStream, existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, readFile, realpath, rm, stat, writeFile } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Executor, Files, Place } from '../../engine/ports/executor';
import { findExecutable } from '../../processes/find-program';
import { runProgram } from '../../processes/run-program';

export const localFiles: Files = {
  read: (path) => readFile(path),
  // A pipe can be read only if no position is given.
  readFrom: (path, start) => createReadStream(path, start > 0 ? { start } : {}),
  write: (path, content) => writeFile(path, content),
  list: async (folder) =>
    (await readdir(folder, { withFileTypes: true })).map((entry) => ({
      name: entry.name,
      kind: entry.isFile() ? 'file' : entry.isDirectory() ? 'folder' : 'other',
    })),
  stat: (path) => stat(path).then(({ size, mtimeMs }) => ({ size, modifiedAtMs: mtimeMs })),
  exists: (path) => Promise.resolve(existsSync(path)),
  realPath: (path) => realpath(path),
  makeFolder: (path) => mkdir(path, { recursive: true }).then(() => undefined),
  findExecutable: (name, PATH, pathExt) => Promise.resolve(findExecutable(name, { PATH }, pathExt)),
  makeTemporaryFolder: (prefix) => mkdtemp(join(tmpdir(), prefix)),
  remove: (path) => rm(path, { recursive: true, force: true, maxRetries: 3 }),
};

/** This machine. Processes work in the local worktrees themselves, so there is nothing to push or pull. */
export const localPlace = ({ sessions, callMcpTool }: Pick<Place, 'sessions' | 'callMcpTool'>): Place => ({
  platform: process.platform,
  user: { home: homedir, isRoot: process.getuid?.() === 0 },
  sessions,
  files: localFiles,
  now: () => Date.now(),
  exec: runProgram,
  callMcpTool,
  environment: (submitted) => submitted,
  push: () => Promise.resolve(),
  pull: () => Promise.resolve(),
});

export const localExecutor = (place: Place): Executor => ({
  open: () => Promise.resolve(place),
  release: () => Promise.resolve(),
});
