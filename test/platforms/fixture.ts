// The suites in this folder use no sh, git or /proc, so they run as they are on Linux, macOS, Windows and Wine.
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { shellFor } from '../../src/engine/sessions/commands';
import { scratch, writeFiles } from '../support/scratch';
import { testSessions } from '../support/sessions';
import { until } from '../support/until';

export const dist = join(import.meta.dirname, '../../dist');

const { SystemRoot, ComSpec, PATHEXT } = process.env;
export const env =
  process.platform === 'win32'
    ? { Path: `${dirname(process.execPath)};${SystemRoot}\\System32`, SystemRoot, ComSpec, PATHEXT }
    : { PATH: `${dirname(process.execPath)}:/usr/bin:/bin` };

/** A new folder whose name no shell takes without quotes, and that not every code page can spell. */
export function awkwardFolder() {
  const folder = join(scratch(), "Zoë O'Brien 李");
  mkdirSync(folder);
  return folder;
}

export function exists(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

let started = 0;

/** Real sessions in an awkward home. `start` takes a `command` with its `args`, or a line to run as a check is run. */
export async function shellSessions() {
  const { sessions, home, logged, dispose } = await testSessions({ home: awkwardFolder(), dist });

  async function start(line, files = {}) {
    const [id, cwd] = [`s${++started}`, scratch()];
    writeFiles(cwd, files);
    const program = typeof line === 'string' ? shellFor(process.platform, line, env) : line;
    await sessions.start({ id, cwd, env, ...program });
    const entries = [];
    const listener = { entry: (entry) => entries.push(entry), screen: () => undefined };
    const terminal = await sessions.attach(id, 0, listener, new AbortController().signal);
    const entry = (type) => until(`an entry of type ${type}`, () => entries.find((each) => each.type === type));
    const read = (path) => existsSync(path) && readFileSync(path, 'utf8').trim();
    const record = (name) => until(name, () => read(join(sessions.folder(id), name))).then(JSON.parse);
    const file = (name) => until(`the file ${name}`, () => read(join(cwd, name)));
    return { id, cwd, terminal, entry, record, file, exit: async () => (await entry('exit')).exit };
  }
  return { sessions, home, logged, dispose, start };
}
