// Node forks itself to start a process, which costs several times what git then takes on these small repositories.
// So while this is on, the calls that Drover makes on pipes go to a few waiting shells, which start the same git with
// the same folder, arguments, environment and input. The calls that change a checkout are started as usual.
import childProcess from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { scratch } from '../support/scratch';

const SETTINGS = /^(config --get |remote\n|version)/;
const OF_OBJECTS = /^(commit-tree|merge-tree|merge-base|diff-tree|rev-list|rev-parse|grep) .*\b[0-9a-f]{40}\b/s;

const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;
const pipe = () => Object.assign(new EventEmitter(), { setEncoding: returnThis, destroy: returnThis });

function returnThis() {
  return this;
}

/** A call that names only objects, or reads settings that no step changes, is run once and its answer given again. */
function keyIfFixed(args, env, text = '') {
  const line = `${args.join(' ')}\n${text}`;
  const isFixed = SETTINGS.test(line) || (OF_OBJECTS.test(line) && !/HEAD|trunk|drover\//.test(line));
  return isFixed && (args[0] === 'commit-tree' ? `${env.GIT_COMMITTER_DATE} ${line}` : line);
}

/** Call inside a `describe` whose tests each give Drover one repository. */
export function useQuickGit() {
  const { spawn } = childProcess;
  const [shells, idle, answers] = [[], [], new Map()];

  function startShell() {
    const folder = scratch('shell');
    const [input, output, errors] = ['input', 'output', 'errors'].map((name) => join(folder, name));
    const shell = { process: spawn('/bin/sh', [], { env: {} }), input, output, errors };
    shells.push(shell);
    return shell;
  }

  async function inShell(args, { cwd, env }, text) {
    const shell = idle.pop() ?? startShell();
    if (text) writeFileSync(shell.input, text);
    const variables = Object.entries(env).map(([name, value]) => `${name}=${quoted(value)}`);
    const files = `<${quoted(text ? shell.input : '/dev/null')} >${quoted(shell.output)} 2>${quoted(shell.errors)}`;
    const line = [...variables, 'git', ...args.map(quoted)].join(' ');
    shell.process.stdin.write(`{ cd ${quoted(cwd)} && ${line}; } ${files}; echo $?\n`);
    const code = Number(await once(shell.process.stdout, 'data'));
    idle.push(shell);
    return { code, stdout: readFileSync(shell.output), stderr: readFileSync(shell.errors, 'utf8') };
  }

  async function run(child, args, options, text) {
    const key = keyIfFixed(args, options.env, text);
    const answer = answers.get(key) ?? inShell(args, options, text);
    if (key) answers.set(key, answer);
    const { code, stdout, stderr } = await answer;
    await setImmediate();
    child.exitCode = code;
    child.stdout.emit('data', stdout);
    child.stderr.emit('data', stderr);
    child.emit('close');
  }

  function quickSpawn(command, args, options) {
    if (command !== 'git' || options.stdio) return spawn(command, args, options);
    const stdin = Object.assign(pipe(), { end: (text) => void run(child, args, options, text) });
    const parts = { stdin, stdout: pipe(), stderr: pipe(), exitCode: null, signalCode: null, unref: returnThis };
    const child = Object.assign(new EventEmitter(), parts);
    return child;
  }

  function use(start) {
    childProcess.spawn = start;
    syncBuiltinESMExports();
  }

  before(() => use(quickSpawn));
  afterEach(() => answers.clear());
  after(() => {
    use(spawn);
    for (const { process } of shells) process.stdin.end();
    return Promise.all(shells.map(({ process }) => once(process, 'close')));
  });
}
