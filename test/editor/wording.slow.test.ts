import assert from 'node:assert/strict';
import { join } from 'node:path';
import { connect } from '../../src/host/connect';
import { asking, shell } from '../cli/drover';
import { cliEnvironment } from '../support/clis';
import { quiet } from '../support/logger';
import { held, startModel, turn } from '../support/model';
import { repository } from '../support/scratch';
import { until } from '../support/until';
import { startWorkbench } from '../support/workbench';
import { Stage, textOf } from './day/stage';

const dist = join(import.meta.dirname, '../../dist');

describe('what rows, menus and notices say and offer, on the installed VSIX', function () {
  this.timeout(300_000);
  const stage = new Stage();
  let bench, client;

  const submit = async (value) => (await client.api.submit({ folder: stage.repo, source: { value } }))[0].id;

  async function menuOf(row) {
    await stage.window.row(row).click({ button: 'right' });
    await stage.page.getByRole('menuitem', { name: 'Show Log' }).waitFor();
    const labels = await stage.page.locator('.monaco-menu .action-label').allInnerTexts();
    await stage.page.keyboard.press('Escape');
    return labels;
  }

  before(async () => {
    stage.repo = repository({ 'README.md': '# Farm\n', '.drover/config.yaml': 'scripts: { dev: sleep 600 }\n' });
    stage.model = await startModel((request) => stage.reply(request));
    const settings = { 'drover.revealQuestions': false };
    bench = await startWorkbench({ env: cliEnvironment(stage.model, { trust: [stage.repo] }), settings });
    stage.window = await bench.open(stage.repo);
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
    await stage.model?.close();
  });

  it('tells of a failed check in a sentence, and keeps the reason in sight beside a long title', async () => {
    const { window, page } = stage;
    const title = 'Mend the fence on the north side of the lower pasture';
    const task = await submit(shell(title, 'touch fence', { check: `node -e "require('./gate')"` }));
    await window.toast('failed.').waitFor();
    assert.match((await client.api.get({ task })).detail, /Cannot find module/);
    assert.doesNotMatch(await textOf(window.toast('failed.')), /Cannot find module|node:internal/);
    const status = await window.row(`${title}, failed`).locator('.label-description').boundingBox();
    const sidebar = await page.locator('.part.sidebar').boundingBox();
    assert.ok(sidebar.x + sidebar.width - status.x > 70, JSON.stringify({ status, sidebar }));
    await window.screenshot('wording failed');
  });

  it("names no agent for a command, and a script by its name, which ends with its task's review", async () => {
    const { window } = stage;
    const task = await submit(shell('Hoe', 'touch hoe'));
    await window.row('Hoe, 1 file').waitFor();
    assert.doesNotMatch(await textOf(await stage.tooltip(/^Hoe/, 'Branch:')), /Agent/);
    await window.rowMenu(/^Hoe/, 'Run Script');
    await window.pick('dev');
    await window.row(/^Hoe, 1 file.*runs dev/).waitFor();
    await window.row(/^Hoe/).locator('.monaco-tl-twistie').click();
    await window.row(/^dev, running/).waitFor();
    await window.rowMenu(/^Hoe/, 'Mark Done');
    await window.row(/^Hoe, done$/).waitFor();
    assert.ok((await client.api.get({ task })).sessions.every(({ exit }) => exit));
    await window.command('View: Toggle Panel Visibility');
  });

  it("puts a command's permission in a page of its own, and not at the file that was edited last", async () => {
    const { window, page } = stage;
    const write = (path, content = 'sown\n') => ({ write: { path, content } });
    stage.script('Sow', (request) =>
      (request.prompt.includes('oats')
        ? turn(write('oats.txt'), 'Added oats.')
        : turn(write('rye.txt'), { shell: 'npx mocha' }, write('rye.txt', 'rows\n'), 'Sowed `rye.txt` in rows.'))(
        request,
      ),
    );
    await submit({ prompt: 'Sow' });
    await window.row('Sow, asks to run npx mocha').waitFor();
    await window.command('Drover: Go to Next Waiting Task');
    await stage.thread('npx mocha').waitFor();
    assert.match(await textOf(page.locator('.tab.active')), /^Permission/);
    await stage.thread('npx mocha').getByText('Deny', { exact: true }).click();
    await window.row('Sow, 1 file').waitFor();
  });

  it('shows code in the report as code, and its period in words', async () => {
    await stage.window.command('Drover: Report');
    const report = await stage.window.webview('.report');
    await report.locator('.note code', { hasText: 'rye.txt' }).waitFor();
    assert.doesNotMatch(await textOf(report.locator('.note', { hasText: 'Sowed' })), /`/);
    await report.getByRole('button', { name: 'Copy as Markdown' }).click();
    await report.getByRole('button', { name: 'Copied' }).waitFor();
    assert.match(await stage.page.evaluate(() => navigator.clipboard.readText()), /^3 tasks in the \d+ hours before/m);
  });

  it('sends a task back with a key, and only then offers the changes since that review', async () => {
    const { window, page } = stage;
    assert.ok(!(await menuOf(/^Sow/)).includes('Show Changes Since Last Review'));
    await page.keyboard.press('Control+Alt+K');
    await page.locator('.tab.active', { hasText: /Changes: Sow.*1 change \+ summary/ }).waitFor();
    await page.locator('.editor-actions').getByRole('button', { name: 'Request Changes' }).waitFor();
    await page.keyboard.press('Control+Alt+Shift+Enter');
    await stage.shows(page.locator('.quick-input-title'), 'Request Changes to "Sow"');
    const box = page.locator('.quick-input-widget input[type="text"]');
    await box.press('Enter');
    await page.getByText('Say what to change.').waitFor();
    await box.fill('Add oats');
    // Once this has gone, the extension has heard of the text.
    await page.getByText('Say what to change.').waitFor({ state: 'hidden' });
    await box.press('Escape');
    await page.locator('.editor-actions').getByRole('button', { name: 'Request Changes' }).click();
    await until('the note', async () => (await box.isVisible()) && (await box.inputValue()) === 'Add oats');
    await box.press('Enter');
    await window.row('Sow, 2 files').waitFor();
    assert.ok((await menuOf(/^Sow/)).includes('Show Changes Since Last Review'));
  });

  it('names each checkpoint by what its turn did', async () => {
    await stage.window.rowMenu(/^Sow/, 'Restore Checkpoint');
    await stage.shows(stage.page.locator('.quick-input-list'), /Added oats\..*Sowed/);
  });

  it('says that a follow-up waits on a paused respawn, and offers to resume or stop wherever that shows', async () => {
    const { window, page } = stage;
    const first = held();
    stage.script('Plough', ({ prompt }) => (prompt.includes('Plough') ? first.reply : 'Ploughed.'));
    const task = await submit({ prompt: 'Plough', respawn: { update: false, clear: false, init: false } });
    await until('its turn', () => stage.requests('Plough').length > 0);
    await client.api.respawn({ task, action: 'pause' });
    first.release('More to do.');
    await window.row('Plough, respawn paused').click();
    const panel = await window.webview('.task');
    for (const name of [/^Resume Respawn/, /^Stop Respawn/]) await panel.getByRole('button', { name }).waitFor();
    await window.rowMenu(/^Plough/, 'Send Follow-up');
    await page.getByText('Sent as soon as the agent is idle').waitFor();
    await window.enter('Mind the stones');
    await window.toast('The follow-up waits').getByRole('button', { name: 'Resume Respawn' }).waitFor();
    await window.command('Drover: Report');
    const report = await window.webview('.report');
    await report.getByRole('button', { name: 'Resume Respawn: Plough' }).waitFor();
    await window.screenshot('wording paused');
    await report.getByRole('button', { name: 'Stop Respawn: Plough' }).click();
    await until('the follow-up', () => stage.requests('Plough').some(({ prompt }) => prompt.includes('stones')));
  });

  it('says what a waiting task has changed in whole sentences', async () => {
    const task = await submit({ title: 'Paint', steps: [{ run: 'touch paint' }, { run: asking('Which colour?') }] });
    await stage.window.row('Paint, has a question').click();
    const heading = (await stage.window.webview('.task')).locator('.heading');
    await stage.shows(heading, '1 file');
    assert.doesNotMatch(await textOf(heading), /\.,/);
    await client.api.cancel({ task });
  });

  it('has the walkthrough in its menu once there are tasks', async () => {
    const { page } = stage;
    await page.locator('.sidebar').getByRole('button', { name: 'More Actions' }).click();
    await page.getByRole('menuitem', { name: 'Get Started' }).hover();
    await page.keyboard.press('Enter');
    await stage.shows(page.locator('.getting-started-step'), 'Leave it for the night');
  });

  it('says, when a task is removed, which others build on it', async () => {
    await submit([shell('Dig', 'touch dig', { id: 'dig' }), shell('Plant', 'touch plant', { after: 'dig' })]);
    await stage.window.row('Plant, 1 file').waitFor();
    await stage.window.rowMenu(/^Dig/, 'Remove Task');
    await stage.window.toast('it is the start of "Plant"').waitFor();
  });

  it('queues candidates again when their removal is undone', async () => {
    const { window } = stage;
    await client.api.pauseQueue({ paused: true });
    const task = await submit({ prompt: 'Graze', candidates: 2 });
    await window.row(/^Graze/).waitFor();
    await window.command('Drover: Remove Task');
    await window.pick('Graze');
    await window.toast('Removed').getByRole('button', { name: 'Undo' }).click();
    await until('both to be queued', async () => (await client.api.list({ states: ['queued'] })).length === 2);
    assert.equal((await client.api.get({ task })).state, 'queued');
  });
});
