import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { cliEnvironment } from '../support/clis';
import { held, startModel, turn } from '../support/model';
import { repository, scratch, writeFiles } from '../support/scratch';
import { until } from '../support/until';
import { runInExtensionHost } from '../support/workbench';

const command = join(import.meta.dirname, '../../dist/drover.cjs');

const paint = turn(
  { ask: [{ question: 'Which colour?', options: ['Red', 'Green'] }] },
  ({ results }) => ({ write: { path: 'colour.txt', content: /Green/.test(results[0]) ? 'green\n' : 'other\n' } }),
  'Painted.',
);

function script(request) {
  if (request.kind === 'once') return { json: { unclear: ['Better in what way?'] } };
  if (request.prompt.includes('Hold on')) return held().reply;
  return request.prompt.includes('Paint it') ? paint(request) : 'It is a heading.';
}

describe('the Api that the extension exports', function () {
  // A test here is a launch and a whole suite, whose tests have their own limits. This is only for a window that hangs.
  this.timeout(1_200_000);

  it('serves another extension, as do its commands, and leaves the queue moving when the window closes', async () => {
    const folder = repository();
    const model = await startModel(script);
    const env = { ...cliEnvironment(model, { trust: [folder] }), DROVER_HOME: scratch('state') };
    // No command used here starts a task, so only a `drover serve` can run the one left behind.
    const drover = (...args) =>
      execFileSync(process.execPath, [command, ...args], { cwd: folder, env, encoding: 'utf8', stdio: 'pipe' });
    await runInExtensionHost(join(import.meta.dirname, 'api.host.ts'), { folder, env }).finally(() => {
      // Also after a failure: that `serve` ends only when the queue is empty.
      // A file among the checkout's own would pass for work that the task did there.
      writeFiles(folder, { '.git/closed': '' });
      return model.close();
    });
    const leftBehind = () => JSON.parse(drover('list', '--json')).find(({ title }) => title === 'Left behind');
    await until(
      () => `the task to run with no window open: ${JSON.stringify(leftBehind())}`,
      () => leftBehind().state === 'done',
    );
  });

  it('starts nothing in a workspace that is not trusted', async () => {
    const settings = { 'security.workspace.trust.startupPrompt': 'never' };
    await runInExtensionHost(join(import.meta.dirname, 'untrusted.host.ts'), {
      folder: repository(),
      askTrust: true,
      settings,
    });
  });
});
