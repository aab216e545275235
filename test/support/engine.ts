import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Api } from '../../src/api/api';
import { connect } from '../../src/host/connect';
import { cliEnvironment } from './clis';
import { startModel } from './model';
import { repository, scratch } from './scratch';
import { endSessions, keeperDist } from './sessions';
import { until } from './until';

/**
 * The real engine, hosted in this process on a scratch home, with a repository and a scripted model.
 * Options: `script`, `files` or `repo`, `home`, `settings`, `cli` (for `cliEnvironment`) and `env`.
 */
export async function startDrover({
  script,
  files,
  repo = repository(files),
  home = scratch('drover'),
  settings,
  cli,
  env: extra,
} = {}) {
  const model = await startModel(script);
  const env = { ...cliEnvironment(model, { trust: [repo], ...cli }), DROVER_HOME: home, ...extra };
  const events = [];
  const errors = [];
  const logger = { info() {}, warn() {}, error: (message) => void errors.push(message) };
  let connection;

  const drover = {
    home,
    repo,
    model,
    env,
    /** Every event so far, across restarts. */
    events,
    /** What the engine has logged as errors. `dispose` fails if any are left here. */
    errors,
    /** It stays valid across restarts. */
    api: new Proxy({} as Api, { get: (_, name) => connection.api[name] }),

    async start({ dispatch = true } = {}) {
      connection = await connect({ home, dist: keeperDist(), logger, dispatch, environment: env });
      connection.api.subscribe((event) => events.push(event), events.at(-1)?.seq ?? 0);
    },
    async stop() {
      await connection?.close();
      connection = undefined;
    },
    hosting: () => connection.hosting,
    async restart() {
      await drover.stop();
      await drover.start();
    },

    /** Queues the tasks of a task file, given as a value, and returns their ids. */
    submit: async (value, options = {}) =>
      (await drover.api.submit({ folder: repo, source: { value }, ...options })).map(({ id }) => id),
    add: async (task) => (await drover.submit(task))[0],
    get: (task) => drover.api.get({ task }),

    /** Waits until a task has a state, or passes a test, and returns its detail. An unexpected failure throws. */
    reach(task, wanted, timeoutMs = undefined) {
      const isThere = typeof wanted === 'function' ? wanted : ({ state }) => state === wanted;
      const probe = async () => {
        const detail = await drover.get(task);
        if (isThere(detail)) return detail;
        assert.notEqual(detail.state, 'failed', `${detail.detail}\n${errors.join('\n')}`);
      };
      return until(async () => `${wanted}\n${await drover.describe(task)}`, probe, timeoutMs);
    },
    question: (task) =>
      until(
        async () => `a question\n${await drover.describe(task)}`,
        async () => (await drover.api.questions({ task }))[0],
      ),
    /** Answers the task's next question, and returns it. */
    async answer(task, answer) {
      const question = await drover.question(task);
      await drover.api.answer({ question: question.id, answer });
      return question;
    },

    /** The types of a task's events, without those of sessions. */
    eventsOf: (task) =>
      events.filter((each) => each.task === task && each.type !== 'session.activity').map(({ type }) => type),
    decisions: async (task) =>
      (await drover.api.timeline({ task })).filter(({ kind }) => kind === 'decision').map(({ text }) => text),
    read: async (task, path) => readFileSync(join((await drover.get(task)).worktree, path), 'utf8'),

    /** What a failing test shows of a task. */
    async describe(task) {
      const { state, reason, detail, sessions } = await drover.get(task);
      const timeline = (await drover.api.timeline({ task, limit: 30 })).map(({ kind, text }) => `  ${kind}: ${text}`);
      const last = sessions.at(-1);
      const screen = last && (await drover.api.output({ session: last.id, maxBytes: 2000 })).text;
      return [`${state} ${reason} ${detail}`, ...timeline, JSON.stringify(last), screen, ...errors].join('\n');
    },

    async dispose() {
      await drover.stop();
      await endSessions(home);
      await model.close();
      assert.deepEqual(errors, []);
    },
  };
  await drover.start();
  await drover.api.configure({ settings: { keepAwake: false, ...settings } });
  return drover;
}

/** Call inside `describe`. Returns a `startDrover` whose engines are disposed of after each test. */
export function useDrover() {
  const started = [];
  afterEach(async function () {
    // A hook that throws would skip the rest of the suite.
    for (const drover of started.splice(0)) await drover.dispose().catch((error) => this.test.error(error));
  });
  return async (options = {}) => started[started.push(await startDrover(options)) - 1];
}

/** A shell command that waits until `open()` is called. */
export function gate() {
  const file = join(scratch('gate'), 'open');
  return { wait: `while [ ! -e ${file} ]; do sleep 0.05; done`, open: () => writeFileSync(file, '') };
}

/** A file that commands append to, to show what ran and in which order. */
export function trace() {
  const file = join(scratch('trace'), 'lines');
  writeFileSync(file, '');
  return {
    file,
    add: (text) => `echo ${text} >> ${file}`,
    lines: () => readFileSync(file, 'utf8').split('\n').filter(Boolean),
  };
}
