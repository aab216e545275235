// The real engine with the real git adapter, on the real disk. Its clock, store, sessions and agents are the fakes.
// Calls to git and the disk run one at a time, in an order that the seed picks, so a seed also replays a race.
import { existsSync } from 'node:fs';
import { unlessAborted } from '../../src/base/scope';
import { HOUR_MS } from '../../src/base/time';
import { startEngine } from '../../src/engine/engine';
import { localExecutor, localFiles, localPlace } from '../../src/executors/local/local';
import { createGit } from '../../src/git/git';
import { A_WINDOW, fakeApi, fakeSystem } from '../support/fake-engine';
import { AGENT_PROGRAM, fakeAgents } from '../support/fake-engine/agents';
import { FakeCli } from '../support/fake-engine/cli';
import { FakeFiles } from '../support/fake-engine/files';
import { FakeForge } from '../support/fake-engine/forge';
import { FakeSessions } from '../support/fake-engine/sessions';
import { fakeStore, fakeTaskFiles } from '../support/fake-engine/store';
import { FakeTime } from '../support/fake-engine/time';

export const ENGINE_GONE = new Error('The engine has gone.');

const never = () => new Promise(() => undefined);

/** `port`, with each of its methods called through `through(call, name)`. */
const wrapped = (port, through) =>
  new Proxy(port, {
    get: (_, name) =>
      typeof port[name] === 'function' ? (...args) => through(() => port[name](...args), name) : port[name],
  });

/** `agent(folder, request)` gives the model's reply, and `check(folder, command)` resolves with whether it passed. */
export async function startMachine({ home, environment, random, agent, check }) {
  const waiting = [];
  const errors = [];
  const time = new FakeTime(runOneCall);
  const [store, taskFiles, conversations] = [fakeStore(), fakeTaskFiles(new FakeFiles(time), home), new Map()];
  const sessions = new FakeSessions({ has: existsSync }, time, launch);
  let engine, life, interruption;

  async function launch(process) {
    const { command, args, cwd } = process.request;
    if (command === AGENT_PROGRAM) {
      const model = { ask: async (request) => agent(cwd, request) };
      return (process.cli = new FakeCli(process, JSON.parse(args[0]), { model, conversations })).run();
    }
    const passed = await check(cwd, args[1], (durationMs) => process.after(durationMs));
    process.end({ cause: 'exited', code: passed ? 0 : 1 });
  }

  async function runOneCall() {
    if (waiting.length === 0) return false;
    const [{ call, name, resolve, signal }] = waiting.splice(random.below(waiting.length), 1);
    if (signal.aborted) return true;
    const result = call();
    await Promise.allSettled([result]);
    // The call has had its effect, and the engine has not heard.
    if (interruption?.isDue(name)) {
      const { act } = interruption;
      interruption = undefined;
      act();
    }
    if (!signal.aborted) resolve(result);
    return true;
  }

  /** Once `signal` aborts, nothing that this engine does has any effect, as if its process had been killed. */
  function portsUntil(signal) {
    const whileAlive = (port) => wrapped(port, (call) => (signal.aborted ? never() : call()));
    const inTurn = (port) =>
      wrapped(port, (call, name) => new Promise((resolve) => waiting.push({ call, name, resolve, signal })));
    const logger = whileAlive({ info() {}, warn() {}, error: (message) => void errors.push(message) });
    const git = createGit({ home, logger });
    const local = { ...localPlace({ sessions: whileAlive(sessions) }), files: inTurn(localFiles) };
    const agents = fakeAgents({ local: { ...local, sessions }, logger });
    const follow = (real) => async (request) =>
      whileAlive(await real.follow({ ...request, signal: AbortSignal.any([request.signal, signal]) }));
    return {
      home,
      logger,
      local,
      executor: localExecutor(local),
      remotes: { listen() {} },
      clock: { now: time.now, setTimer: (delayMs, ring) => time.setTimer(delayMs, () => signal.aborted || ring()) },
      store: wrapped(store, (call, name) => (signal.aborted && name === 'write' ? [] : call())),
      taskFiles: whileAlive(taskFiles),
      agents: {
        names: agents.names,
        get(name, settings) {
          const real = agents.get(name, settings);
          return whileAlive({ ...real, follow: follow(real) });
        },
      },
      git: { ...git, at: (folder, _, ...rest) => inTurn(git.at(folder, machine.environment(), ...rest)) },
      forge: new FakeForge(git, time),
      system: fakeSystem(),
    };
  }

  async function answered(call, name) {
    let cancel;
    const late = new Promise((_, reject) => {
      cancel = time.setTimer(HOUR_MS, () => reject(new Error(`"${name}" gave no answer in an hour.`)));
    });
    return unlessAborted(Promise.race([call(), late]), life.signal).finally(cancel);
  }

  const machine = {
    /** What the engines have logged as errors. */
    errors,
    api: fakeApi(() => ({ handlers: wrapped(engine.handlers, answered) }), time),
    pass: time.pass,
    /** Commits are dated by the fake clock, so that their order is the same in a replay. */
    environment() {
      const date = `@${Math.floor(time.now() / 1000)} +0000`;
      return { ...environment, GIT_AUTHOR_DATE: date, GIT_COMMITTER_DATE: date };
    },
    /** Calls `act` once, after the first call to git or the disk whose name `isDue`. With nothing, calls that off. */
    interrupt: (next = undefined) => void (interruption = next),

    async start() {
      life = new AbortController();
      engine = await time.during(startEngine(portsUntil(life.signal)));
      engine.setDispatchers([A_WINDOW]);
    },
    lose: () => life.abort(ENGINE_GONE),
    async stop() {
      await time.during(engine.close());
      machine.lose();
    },
  };
  await machine.start();
  return machine;
}
