import assert from 'node:assert/strict';
import { mkdirSync, renameSync } from 'node:fs';
import { basename, join } from 'node:path';
import { connect } from '../../src/host/connect';
import { running } from '../git/repositories';
import { quiet } from '../support/logger';
import { repository, scratch, writeFiles } from '../support/scratch';
import { until } from '../support/until';
import { startWorkbench } from '../support/workbench';
import { Stage } from './day/stage';

const dist = join(import.meta.dirname, '../../dist');

describe('a window on a repository and a folder of repositories, on the installed VSIX', function () {
  this.timeout(300_000);
  const stage = new Stage();
  let bench, inner, client;
  const queue = (title, folder) => client.api.submit({ folder, source: { value: running('touch sown', { title }) } });

  before(async () => {
    const fields = scratch('fields');
    mkdirSync(join(fields, '.git'));
    inner = join(fields, 'north');
    renameSync(repository(), inner);
    stage.repo = repository();
    const place = scratch('workspace');
    writeFiles(place, { 'farm.code-workspace': JSON.stringify({ folders: [{ path: stage.repo }, { path: fields }] }) });
    bench = await startWorkbench({ askTrust: true, settings: { 'security.workspace.trust.startupPrompt': 'never' } });
    stage.env = bench.env;
    stage.window = await bench.open(join(place, 'farm.code-workspace'));
    await stage.window.showSidebar();
    client = await connect({ dist, environment: bench.env, logger: quiet, dispatch: false });
  });

  afterEach(async function () {
    await bench.recordFailure(this.currentTest);
    await stage.tidy();
  });

  after(async () => {
    await client?.close();
    await bench?.stop();
  });

  it('runs a queued task once the workspace is trusted, and not before', async () => {
    const { window, page } = stage;
    await queue('Barley', stage.repo);
    await window.row('Queued 1').waitFor();
    const message = page.locator('.sidebar').getByText('once you trust this workspace');
    await message.waitFor();
    await window.screenshot('folders restricted');
    await window.command('Workspaces: Manage Workspace Trust');
    const trust = page
      .locator('.workspace-trust-editor')
      .getByRole('button', { name: /^Trust/ })
      .first();
    await trust.waitFor();
    assert.equal((await stage.task('Barley')).state, 'queued');
    await trust.click();
    await window.row('Barley, 1 file').waitFor();
    await message.waitFor({ state: 'hidden' });
    // Newer editors show this page as a modal.
    await window.command('View: Close All Editors');
  });

  it('has the tasks of both in its tree and its report', async () => {
    const { window } = stage;
    await queue('Oats', inner);
    await window.row('Oats, 1 file').waitFor();
    await window.command('Drover: Report');
    const report = await window.webview('.report');
    for (const title of ['Barley', 'Oats']) await stage.shows(report.locator('.report'), title);
    await window.screenshot('folders report');
  });

  it('takes in a repository deep inside its folders once that has a task', async () => {
    const deep = join(stage.repo, 'vendor');
    renameSync(repository(), deep);
    await queue('Rye', deep);
    await stage.window.row('Rye, 1 file').waitFor();
  });

  it("opens a task's worktree in a new window, where Stop All stops that repository's tasks and no inner one's", async () => {
    const { window, page } = stage;
    const { worktree } = await stage.task('Barley');
    const [opened] = await Promise.all([
      page.context().waitForEvent('page'),
      window.rowMenu('Barley', 'Open Worktree'),
    ]);
    await opened.locator('.explorer-folders-view').getByRole('treeitem', { name: 'sown' }).waitFor();
    await until('its title', async () => (await opened.title()).includes(basename(worktree)));
    assert.deepEqual(await client.api.repositoriesOf({ folders: [worktree] }), [worktree, stage.repo]);

    await client.api.pauseQueue({ paused: true });
    await queue('Spelt', stage.repo);
    const [millet] = await queue('Millet', join(stage.repo, 'vendor'));
    const second = bench.adopt(opened);
    await second.showSidebar();
    await second.row('Queued 1').waitFor();
    await second.command('Drover: Stop All');
    await opened.getByRole('dialog').getByRole('button', { name: 'Stop All' }).click();
    await second.row('Spelt, cancelled').waitFor();
    assert.equal((await client.api.get({ task: millet.id })).state, 'queued');
    await second.close();
  });

  it("does not show the outer repository's tasks in a window on the inner one", async () => {
    const window = await bench.open(join(stage.repo, 'vendor'));
    await window.showSidebar();
    await window.row('Rye, 1 file').waitFor();
    assert.equal(await window.row('Barley').count(), 0);
    await window.close();
  });
});
