import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bareEnvironment, repository, scratch, writeFiles } from '../support/scratch';
import { endSessions, keeperDist } from '../support/sessions';
import { until } from '../support/until';

export const root = fileURLToPath(new URL('../..', import.meta.url));
let bundle;

/** The built command, which is built first if any source is newer. */
export function builtCommand() {
  if (bundle) return bundle;
  const changedAtMs = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const path = join(keeperDist(), 'drover.cjs');
  const sources = readdirSync(join(root, 'src'), { recursive: true });
  if (sources.some((name) => changedAtMs(join(root, 'src', name)) > changedAtMs(path))) {
    execFileSync(process.execPath, ['scripts/build.js', 'drover', 'command'], { cwd: root, stdio: 'inherit' });
  }
  return (bundle = path);
}

const users = [];

export const jsonLines = (text) => text.split('\n').filter(Boolean).map(JSON.parse);

/** Someone with a repository and a DROVER_HOME of their own. `dismissUsers` ends all that they started. */
export function user({
  repo = repository(),
  env = bareEnvironment(),
  command = builtCommand(),
  home = scratch('drover'),
} = {}) {
  const self = { repo, home, children: [], env: { ...env, DROVER_HOME: home }, command };
  users.push(self);

  /** Starts the command. Its `out` and `err` grow as it prints, and `ended` gives them with its exit code. */
  self.start = (args, { cwd = repo, input = undefined, detached = false } = {}) => {
    const child = Object.assign(spawn(command, args, { cwd, env: self.env, detached }), { out: '', err: '' });
    child.stdout.setEncoding('utf8').on('data', (text) => (child.out += text));
    child.stderr.setEncoding('utf8').on('data', (text) => (child.err += text));
    child.stdin.on('error', () => {}).end(input);
    child.ended = once(child, 'close').then(([code]) => ({ code, out: child.out, err: child.err }));
    child.prints = (pattern) =>
      until(
        () => `${pattern} in:\n${child.out}${child.err}`,
        () => pattern.exec(child.out + child.err),
      );
    self.children.push(child);
    return child;
  };
  self.drover = (...args) => self.start(args).ended;
  self.ok = async (...args) => {
    const { code, out, err } = await self.drover(...args);
    if (code !== 0) throw new Error(`drover ${args.join(' ')} exited with ${code}:\n${out}${err}`);
    return out;
  };
  self.json = async (...args) => JSON.parse(await self.ok(...args, '--json'));
  self.file = (tasks) => {
    const folder = scratch('tasks');
    writeFiles(folder, {
      'tasks.yaml': typeof tasks === 'string' || Buffer.isBuffer(tasks) ? tasks : JSON.stringify(tasks),
    });
    return join(folder, 'tasks.yaml');
  };
  /** Runs tasks to their end, and gives their ids in the file's order. */
  self.run = async (tasks) => {
    const events = jsonLines((await self.drover('run', self.file(tasks), '--json')).out);
    return [...new Set(events.map(({ task }) => task))];
  };
  return self;
}

export async function dismissUsers() {
  for (const { children, home } of users.splice(0)) {
    for (const child of children) child.kill('SIGKILL');
    await Promise.all(children.map(({ ended }) => ended));
    await endSessions(home);
  }
}

/** A task of shell commands. */
export const shell = (title, run, fields = {}) => ({ title, steps: [run].flat().map((run) => ({ run })), ...fields });

/** A command that runs until `open` is called. */
export function gate() {
  const folder = scratch('gate');
  return {
    wait: `echo at the gate; until [ -e ${folder}/open ]; do sleep 0.05; done`,
    open: () => writeFiles(folder, { open: '' }),
  };
}

/** A command that asks once, and writes the answer to a file. */
export const asking = (question, options = []) =>
  `if [ -n "$DROVER_ANSWER" ]; then printf %s "$DROVER_ANSWER" > answer.txt; else ` +
  `printf '%s\\n' '${JSON.stringify({ status: 'need_input', question, options })}'; fi`;

export const typesOf = (out) => jsonLines(out).flatMap(({ type }) => (type === 'session.activity' ? [] : type));

export const readLog = (home) => readFileSync(join(home, 'drover.log'), { encoding: 'utf8', flag: 'a+' });
