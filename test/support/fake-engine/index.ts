// The real engine on fake ports. Nothing here starts a process, touches the disk or waits for the real clock.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { type Api, methods } from '../../../src/api/api';
import { startEngine } from '../../../src/engine/engine';
import type { Place } from '../../../src/engine/ports/executor';
import { disposedAfterEach, taskCalls } from '../task-calls';
import { AGENT_PROGRAM, fakeAgents } from './agents';
import { FakeCli } from './cli';
import { FakeFiles } from './files';
import { FakeForge } from './forge';
import { FakeGit } from './git';
import { FakeNtfy } from './ntfy';
import { FakeSessions } from './sessions';
import { runCommand } from './shell';
import { fakeStore, fakeTaskFiles, throughJson } from './store';
import { FakeTime } from './time';

export { held, turn } from '../model/script';
export { asking } from './shell';

const HOME = '/drover';
const ENVIRONMENT = { HOME: '/user' };
export const A_WINDOW = { view: { kind: 'window', pid: 1, version: '1.0.0' }, askToStop() {} };

function fakeModel(script) {
  const model = {
    script,
    requests: [],
    async ask(request) {
      model.requests.push(request);
      const reply = await model.script(request);
      return typeof reply === 'string' ? { text: reply } : reply;
    },
  };
  return model;
}

/** A machine with its own files and processes. `shared` is what `FakeCli` takes. */
function fakePlace(time, shared): Place {
  const files = new FakeFiles(time);
  async function launch(process) {
    const { command, args } = process.request;
    if (command === AGENT_PROGRAM) return (process.cli = new FakeCli(process, JSON.parse(args[0]), shared)).run();
    const { output, code } = await runCommand(shared.commands, args[1], process);
    if (!process.exit) process.output = output;
    process.end({ cause: 'exited', code });
  }
  return {
    platform: 'linux',
    user: { home: () => ENVIRONMENT.HOME, isRoot: false },
    files,
    sessions: new FakeSessions(files, time, launch),
    callMcpTool: async ({ tool, args }) => ({ ok: true, output: `${tool} ${JSON.stringify(args)}` }),
    environment: (submitted) => submitted,
    async push() {},
    async pull() {},
  };
}

export function fakeSystem() {
  const system = {
    /** What was posted to the webhook. */
    posts: [],
    /** How many holds are keeping the machine awake. */
    awake: 0,
    post: async (request) => system.posts.push(request) > 0,
    ntfy: new FakeNtfy(),
    request: (request) => system.ntfy.request(request),
    readLines: (url, signal) => system.ntfy.readLines(url, signal),
    whyNotAwake: async () => undefined,
    freeBytes: async () => 50e9,
    keepAwake(signal) {
      system.awake++;
      signal.addEventListener('abort', () => system.awake--);
    },
  };
  return system;
}

/** Calls arrive as they do over the socket: as JSON, with a key and an environment, and through their schemas. */
export function fakeApi(engine, time): Api {
  const calls = Object.entries(methods).map(([name, { params }]) => {
    async function call(given, signal = new AbortController().signal) {
      const filled = {
        ...('key' in params.shape && { key: randomUUID() }),
        ...('environment' in params.shape && { environment: ENVIRONMENT }),
        ...throughJson(given),
      };
      return throughJson(await engine().handlers[name](params.parse(filled, { jitless: true }), signal));
    }
    return [name, (...args) => time.during(call(...args))];
  });
  const streams = ['subscribe', 'watch', 'view'].map((name) => [name, (...args) => engine()[name](...args)]);
  return Object.fromEntries([...calls, ...streams]);
}

/**
 * Like `startDrover`. Options: `script` (the model's), `commands` (see shell.ts), `files`, `settings`, `cli` (see
 * `FakeCli`), and `executor(local, other)`, which can have tasks run in a second place.
 */
async function startFakeDrover({
  script = () => 'Done.',
  commands = {},
  files,
  settings = {},
  cli,
  executor = (local) => ({ open: async () => local, async release() {} }),
} = {}) {
  const [time, model, system] = [new FakeTime(), fakeModel(script), fakeSystem()];
  const [events, errors, conversations] = [[], [], new Map()];
  const [local, other] = [1, 2].map(() => fakePlace(time, { ...cli, model, commands, conversations }));
  // The engine only warns of some faults, such as a call that the fake git lacks.
  const complain = (message) => void errors.push(message);
  const logger = { info() {}, warn: complain, error: complain };
  const git = new FakeGit(local.files, time);
  const repo = git.init('/repo', files);
  const forge = new FakeForge(git, time);
  const ports = {
    home: HOME,
    clock: time,
    store: fakeStore(),
    taskFiles: fakeTaskFiles(local.files, HOME),
    local,
    executor: executor(local, other),
    setupCache: { use: async () => ({ folder: `${HOME}/setup-cache`, entries: 0, bytes: 0, limitBytes: 2 ** 30 }) },
    remotes: { listen() {} },
    sandboxes: { async prove() {}, refusals: () => [] },
    agents: fakeAgents({ local, model, logger }),
    git,
    forge,
    system,
    logger,
  };
  let engine;
  const api = fakeApi(() => engine, time);
  const processes = () => [...local.sessions.processes.values()];

  const drover = {
    ...{
      repo,
      env: ENVIRONMENT,
      model,
      ports,
      system,
      git,
      forge,
      files: local.files,
      conversations,
      events,
      errors,
      api,
    },
    ...taskCalls({ api, repo, events, errors, until: time.until }),
    now: time.now,
    pass: time.pass,
    until: time.until,

    /** The processes that have been started, oldest first. An agent's has a `cli`. */
    processes,
    /** The command lines among them. */
    ran: () => processes().flatMap(({ cli, request }) => (cli ? [] : request.args[1])),
    read: async (task, path) => local.files.text(join((await drover.get(task)).worktree, path)),
    /** The files on a branch. */
    committed: (branch) => git.at(repo).filesAt(branch),

    async start({ dispatch = true } = {}) {
      engine = await time.during(startEngine(ports));
      engine.subscribe((event) => events.push(throughJson(event)), events.at(-1)?.seq ?? 0);
      engine.setDispatchers(dispatch ? [A_WINDOW] : []);
    },
    /** Sessions live on, for the next engine. */
    async stop() {
      await time.during(engine?.close());
      engine = undefined;
    },
    async restart() {
      await drover.stop();
      await drover.start();
    },
    async dispose() {
      await drover.stop();
      assert.deepEqual(errors, []);
    },
  };
  await drover.start();
  await api.configure({ settings });
  return drover;
}

/** Call inside `describe`. Returns a `startFakeDrover` whose engines are disposed of after each test. */
export const useFakeDrover = () => disposedAfterEach(startFakeDrover);
