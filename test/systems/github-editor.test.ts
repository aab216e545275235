import assert from 'node:assert/strict';
import { builtCommand, user } from '../cli/drover';
import { cliEnvironment } from '../support/clis';
import { startModel, turn } from '../support/model';
import { git, repository } from '../support/scratch';
import { until } from '../support/until';
import { startWorkbench } from '../support/workbench';
import { describeGitHub, PATIENCE_MS } from './github/fixture';

describeGitHub('issues and pull requests in the editor', 'recent', (startHub) => {
  let bench, model;
  afterEach(async function () {
    await bench?.recordFailure(this.currentTest);
    await bench?.stop();
    await model?.close();
  });

  it('queues the issue that is ticked, shows a review in the diff, and sends it at a click', async () => {
    const hub = await startHub();
    const checkout = repository({ '.drover/config.yaml': 'defaults: { check: "true" }\n' });
    const repo = hub.host(checkout);
    for (const title of ['The gate squeaks', 'The roof leaks']) repo.openIssue({ title });
    const writing = (path) => turn({ write: { path, content: 'linseed\n' } }, 'Done.');
    model = await startModel((request) =>
      writing(request.prompt.includes('Which oil') ? 'why.txt' : 'gate.txt')(request),
    );
    const env = hub.withGh(cliEnvironment(model, { trust: [checkout] }));
    bench = await startWorkbench({ env, settings: { 'drover.pullRequestSeconds': 1 } });
    const window = await bench.open(checkout);
    const { page } = window;
    const { json } = user({ repo: checkout, env: bench.env, command: builtCommand(), home: bench.env.DROVER_HOME });
    const shows = (text) => window.row(new RegExp(`The gate squeaks.*${text}`)).waitFor({ timeout: PATIENCE_MS });
    await window.showSidebar();

    await window.command('Drover: Queue Issues');
    await page.locator('.quick-input-list .monaco-list-row', { hasText: 'The roof leaks' }).waitFor();
    await window.pick('The gate squeaks');
    await window.screenshot('github issues');
    await page.locator('.quick-input-widget').getByRole('button', { name: 'OK' }).click();
    await window.pick('Stop for My Review');
    await shows('check passed');
    assert.equal((await json('list')).length, 1);

    await window.command('Drover: Create Pull Request');
    await page.locator('.quick-input-title', { hasText: 'Title of the Pull Request' }).waitFor();
    await window.enter('Oil the gate');
    await shows('PR #3: can merge');
    const [pull] = repo.pulls;
    repo.review(pull, 'mona', {
      state: 'CHANGES_REQUESTED',
      lines: [{ path: 'gate.txt', line: 1, body: 'Which oil?' }],
    });
    await shows('PR #3: changes requested');
    await window.command('Drover: Show Changes');
    await page.locator('.review-widget:visible', { hasText: 'Which oil?' }).first().waitFor();
    await window.screenshot('github review');

    await window.row('The gate squeaks').click();
    const panel = await window.webview('.task');
    await panel.getByText('PR #3: changes requested').waitFor();
    await window.screenshot('github panel');
    await panel.getByRole('button', { name: 'Send Feedback to Agent' }).click();
    await until('the answer', () => pull.comments.length > 0, PATIENCE_MS);
    assert.equal(git(repo.bare, 'show', `${pull.branch}:why.txt`), 'linseed');
    repo.merge(pull);
    await shows('landed.*PR #3: merged');
  });
});
