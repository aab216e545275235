import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Api } from '../../src/api/api';
import { connect } from '../../src/host/connect';
import { cliEnvironment } from './clis';
import { startModel } from './model';
import { repository, scratch } from './scratch';
import { endSessions, keeperDist } from './sessions';
import { disposedAfterEach, taskCalls } from './task-calls';
import { until } from './until';

/**
 * The real engine, hosted in this process on a scratch home, with a repository and a scripted model.
 * Options: `script`, `files` or `repo`, `home`, `settings`, `cli` (for `cliEnvironment`) and `env`, which
 * is variables to add or a function that changes them.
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
  const usual = { ...cliEnvironment(model, { trust: [repo], ...cli }), DROVER_HOME: home };
  const env = typeof extra === 'function' ? extra(usual) : { ...usual, ...extra };
  const events = [];
  const errors = [];
  const logger = { info() {}, warn() {}, error: (message) => void errors.push(message) };
  let connection;
  const api = new Proxy({} as Api, { get: (_, name) => connection.api[name] });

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
    api,
    ...taskCalls({ api, repo, events, errors, until }),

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

    read: async (task, path) => readFileSync(join((await drover.get(task)).worktree, path), 'utf8'),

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
export const useDrover = () => disposedAfterEach(startDrover);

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
