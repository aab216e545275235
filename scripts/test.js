// `npm test`: installs, builds and runs every suite. `--full` runs the long demonstrations whole.
// Other arguments keep the test files whose path has one of them: `npm test -- engine keeper/hooks`.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { testsOnDesktop } from './editor/profile.js';
import { ensureInstalled } from './install.js';

const root = fileURLToPath(new URL('..', import.meta.url));
const full = process.argv.includes('--full');
const filters = process.argv.slice(2).filter((argument) => argument !== '--full');

/** Tests spend much of their time waiting for other processes, so it takes more workers than cores to fill them. */
const WORKERS = Math.min(availableParallelism() + 2, 8);
/** Starting with the long suites keeps the last minutes from being spent on one file. */
const LONGEST_FIRST = ['editor', 'engine', 'cli', 'git', 'respawn', 'agents', 'crash', 'keeper', 'unit'];

/** Loading takes longer than most files in these folders do, so each folder shares one process. */
const TOGETHER = ['unit', 'store', 'host', 'unattended', 'keeper'];

const CAUSE_CHARACTERS = 2000;

// Mocha's own command would start a second Node to pass this flag on.
const mocha = ['--import=tsx/esm', join(root, 'node_modules/mocha/lib/cli/cli.js')];
const c8 = join(root, 'node_modules/c8/bin/c8.js');

const isEditor = ({ name }) => name.startsWith('test/editor/');

function jobs() {
  const files = readdirSync(join(root, 'test'), { recursive: true })
    .map((path) => `test/${path.replaceAll(sep, '/')}`)
    .filter((path) => path.endsWith('.test.ts') && !path.includes('/node_modules/'))
    .filter((path) => filters.length === 0 || filters.some((filter) => path.includes(filter)));
  const folderOf = (path) => path.split('/')[1];
  const jobOf = (path) => (TOGETHER.includes(folderOf(path)) ? `test/${folderOf(path)}` : path);
  const rank = (name) => LONGEST_FIRST.indexOf(folderOf(name)) >>> 0;
  // .c8rc.json sets the coverage that the respawn controller must have, which only a whole run can show.
  const covered = filters.length === 0 ? [c8, process.execPath] : [];
  return [...new Set(files.map(jobOf))]
    .sort((one, other) => rank(one) - rank(other))
    .map((name) => ({
      name,
      args: [...(name === 'test/unit' ? covered : []), ...mocha, ...files.filter((path) => jobOf(path) === name)],
    }));
}

async function run({ name, args }) {
  const startedAtMs = Date.now();
  const env = { ...process.env, ...(full && { DROVER_TEST_FULL: '1' }) };
  const child = spawn(process.execPath, args, { cwd: root, env, stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', (text) => (output += text));
  const [code] = await once(child, 'close');

  const counted = (word) => Number([...output.matchAll(new RegExp(`^ +(\\d+) ${word}`, 'gm'))].at(-1)?.[1] ?? 0);
  const passed = counted('passing');
  const failed = code === 0 && passed > 0 ? 0 : Math.max(1, counted('failing'));
  console.log(`${failed ? 'FAILED' : 'ok'} ${name} (${Math.round((Date.now() - startedAtMs) / 1000)} s)\n${output}`);
  return { name, passed, failed, output };
}

/** Mocha's list of failures, or the last words of a process that never got so far. */
function causesIn(output) {
  const start = output.search(/^ +\d+ failing/m);
  return start < 0 ? output.slice(-CAUSE_CHARACTERS) : output.slice(start, start + CAUSE_CHARACTERS);
}

ensureInstalled({ clis: true });
execFileSync(process.execPath, ['scripts/package.js'], { cwd: root, stdio: 'inherit' });

const waiting = jobs();
// Installed here if need be, since the editor suites would each begin to at the same moment.
if (!testsOnDesktop() && waiting.some(isEditor)) (await import('./editor/find-code-server.js')).findCodeServer();
const results = [];
async function work(_, worker) {
  // A workbench needs a core to stay responsive, so only one worker in four runs them.
  const suits = (job) => worker % 4 === 0 || !isEditor(job);
  for (let index; (index = waiting.findIndex(suits)) >= 0;) results.push(await run(waiting.splice(index, 1)[0]));
}
await Promise.all(Array.from({ length: WORKERS }, work));

const total = (field) => results.reduce((sum, result) => sum + result[field], 0);
// Again at the end, which is the part of a long log that gets kept and read.
for (const { name, output } of results.filter(({ failed }) => failed))
  console.log(`FAILED ${name}\n${causesIn(output)}`);
console.log(`${total('passed')} passed, ${total('failed')} failed`);
process.exitCode = total('failed') > 0 || total('passed') === 0 ? 1 : 0;
