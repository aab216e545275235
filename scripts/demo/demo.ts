import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '../../src/host/connect';
import { withBubblewrap } from '../../test/support/bubblewrap';
import { cliEnvironment } from '../../test/support/clis';
import { startModel } from '../../test/support/model';
import { commitFiles, git, scratch } from '../../test/support/scratch';
import { endSessions } from '../../test/support/sessions';
import { script } from './script';

const TOUR = '.drover/tasks/tour.yaml';

/** A sample repository with queued tasks. Nothing of the user's is read: not their home, logins or variables. */
export async function startDemo() {
  const folder = join(scratch('demo'), 'sample-with-scripted-model');
  cpSync(join(import.meta.dirname, 'sample'), folder, { recursive: true });
  git(folder, 'init', '-qb', 'main');
  commitFiles(folder, {}, 'Keep and search notes');

  const model = await startModel(script);
  const env = { ...withBubblewrap(cliEnvironment(model, { trust: [folder] })), DROVER_HOME: scratch('state') };
  const noSandbox = await queueTour(folder, env);

  return {
    folder,
    env,
    args: ['--disable-workspace-trust'],
    settings: {
      'workbench.startupEditor': 'readme',
      'window.title': 'Drover sample: real Claude Code, scripted model',
      'drover.keepAwake': false,
    },
    directions: [
      'The agent is the real Claude Code. Its model is scripted, runs on this machine and needs no account.',
      ...(noSandbox ? [`The task that would have a sandbox runs plainly. ${noSandbox}`] : []),
    ].join('\n'),
    async stop() {
      await endSessions(env.DROVER_HOME);
      await model.close();
    },
  };
}

/**
 * This connection starts nothing, so the tasks begin when the editor opens, with the user there to watch. Gives the reason
 * if there can be no sandbox.
 */
async function queueTour(folder, environment) {
  const logger = { info: () => undefined, warn: console.error, error: console.error };
  const dist = join(import.meta.dirname, '../../dist');
  const connection = await connect({ dist, environment, logger, dispatch: false });
  const submit = (text) => connection.api.submit({ folder, source: { name: TOUR, text } });
  const tour = readFileSync(join(folder, TOUR), 'utf8');
  try {
    await submit(tour);
    return undefined;
  } catch (error) {
    if (error.code !== 'sandbox_unavailable') throw error;
    await submit(tour.replace('sandbox: true', 'sandbox: false'));
    return error.message;
  } finally {
    await connection.close();
  }
}
