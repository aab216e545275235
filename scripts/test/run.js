import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';

const root = join(import.meta.dirname, '..', '..');
const CAUSE_CHARACTERS = 2000;

// Mocha's own command would start a second Node to pass flags on.
const mocha = join(root, 'node_modules/mocha/lib/cli/cli.js');
/** For a job that mostly waits for other processes, optimising costs more than it saves, and a small heap forks faster. */
const WHILE_WAITING = ['--no-opt', '--wasm-tiering-budget=1000000000', '--max-semi-space-size=4'];
const c8 = [join(root, 'node_modules/c8/bin/c8.js'), process.execPath];

/** Mocha's list of failures, or the last words of a process that never got so far. */
function causesIn(output) {
  const start = output.search(/^ +\d+ failing/m);
  return start < 0 ? output.slice(-CAUSE_CHARACTERS) : output.slice(start, start + CAUSE_CHARACTERS);
}

/**
 * Runs test files in one process. A skipped test fails, unless `maySkip`. `covered` holds them to .c8rc.json. `compiled`
 * files load no TypeScript, and a job that `waits` leaves most of its work to other processes.
 */
export async function runFiles(files, { env, maySkip = false, covered = false, compiled = false, waits = false }) {
  const startedAtMs = Date.now();
  const flags = [compiled ? '--enable-source-maps' : '--import=tsx/esm', ...(waits ? WHILE_WAITING : [])];
  const args = [...(covered ? c8 : []), ...flags, mocha, ...(maySkip ? ['--no-forbid-pending'] : []), ...files];
  const child = spawn(process.execPath, args, { cwd: root, env, stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', (text) => (output += text));
  const [code] = await once(child, 'close');

  const counted = (word) => Number([...output.matchAll(new RegExp(`^ +(\\d+) ${word}`, 'gm'))].at(-1)?.[1] ?? 0);
  const passed = counted('passing');
  const skipped = counted('pending') > 0 ? output.match(/(?<=^ +- ).*/gm) : [];
  const failed = code === 0 && passed + skipped.length > 0 ? 0 : Math.max(1, counted('failing'));
  const seconds = Math.round((Date.now() - startedAtMs) / 1000);
  return { passed, skipped, failed, seconds, output, causes: failed ? causesIn(output) : '' };
}

/**
 * Runs the jobs in their order, and gives their results. A workbench needs a core to stay responsive, so there is one
 * to every two cores while other jobs are waiting, and one to each core once none is.
 */
export async function runJobs(jobs, cores, run) {
  // Tests spend much of their time waiting for other processes, so it takes more workers than cores to fill them.
  const workers = Math.min(cores + 2, 8);
  const [waiting, running, results] = [[...jobs], new Map(), []];
  const isEditor = ({ needs }) => needs.has('editor');
  while (waiting.length + running.size > 0) {
    const mostEditors = waiting.every(isEditor) ? cores : Math.ceil(cores / 2);
    const editors = [...running.keys()].filter(isEditor).length;
    const index = waiting.findIndex((job) => !isEditor(job) || editors < mostEditors);
    if (index < 0 || running.size >= workers) {
      await Promise.race(running.values());
      continue;
    }
    const [job] = waiting.splice(index, 1);
    const finish = (result) => {
      results.push(result);
      running.delete(job);
    };
    running.set(job, run(job).then(finish));
  }
  return results;
}
