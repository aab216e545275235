import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { openSessions } from '../../src/keeper/sessions';
import { scratch } from './scratch';

const root = fileURLToPath(new URL('../..', import.meta.url));
const changedAtMs = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
const BUNDLES = ['keeper', 'hook', 'acp', 'sandbox', 'worker', 'mcp', 'task-tools'];
let built = false;

/** The folder with the bundles that sessions run, which are built first if their source is newer. */
export function keeperDist() {
  const sources = (folder) => readdirSync(join(root, folder), { recursive: true }).map((name) => `${folder}/${name}`);
  const builtAtMs = Math.min(...BUNDLES.map((name) => changedAtMs(`dist/${name}.cjs`)));
  if (
    !built &&
    ['src/keeper', 'src/executors', 'src/git', 'src/mcp', 'src/terminal', 'src/processes', 'src/core', 'src/base']
      .flatMap(sources)
      .some((path) => changedAtMs(path) > builtAtMs)
  ) {
    execFileSync(process.execPath, ['scripts/build.js', ...BUNDLES], { cwd: root, stdio: 'inherit' });
  }
  built = true;
  return join(root, 'dist');
}

/** Real sessions on a scratch home. `dispose` ends them all; `logged` holds what the client has logged. */
export async function testSessions({ home = scratch('drover'), dist = keeperDist() } = {}) {
  const logged = [];
  const log = (message) => void logged.push(message);
  const sessions = await openSessions({ home, dist, logger: { info: log, warn: log, error: log } });
  const dispose = async () => {
    await sessions.close();
    const folder = join(home, 'sessions');
    await Promise.all((existsSync(folder) ? readdirSync(folder) : []).map((id) => sessions.end(id)));
  };
  return { sessions, home, logged, dispose };
}

/** Ends every session under a home, whoever started it. */
export const endSessions = async (home) => (await testSessions({ home })).dispose();
