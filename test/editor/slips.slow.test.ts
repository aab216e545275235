import assert from 'node:assert/strict';
import { asking, shell } from '../cli/drover';
import { repository } from '../support/scratch';
import { until } from '../support/until';
import { startWorkbench } from '../support/workbench';
import { Stage } from './day/stage';

describe('slips of the hand, on the installed VSIX', function () {
  this.timeout(300_000);
  const stage = new Stage();
  const CROPS = ['Wheat', 'Barley', 'Oats', 'Rye'];
  const lens = (text) => stage.page.locator('.codelens-decoration a', { hasText: text });
  let bench;

  async function search(text) {
    await stage.window.command('Drover: Search Tasks');
    await stage.page.getByText('The tree follows as you type').waitFor();
    await stage.window.enter(text);
  }

  before(async () => {
    stage.repo = repository();
    bench = await startWorkbench({
      settings: {
        'drover.notifications': 'off',
        'editor.autoClosingBrackets': 'never',
        'editor.autoSurround': 'never',
      },
    });
    stage.env = bench.env;
    stage.window = await bench.open(stage.repo);
    await stage.window.showSidebar();
  });

  afterEach(async function () {
    await bench.recordFailure(this.currentTest);
    await stage.tidy();
  });

  after(() => bench?.stop());

  it('takes a double click on an answer as one', async () => {
    await stage.open('ask.drover.json', JSON.stringify(shell('Paint', asking('Which colour?', ['Red', 'Green']))));
    await lens('Queue 1 task').click();
    await stage.window.row('Needs you 1').waitFor();
    await stage.window.row(/^Paint/).click();
    await stage.window.command('Drover: Go to Next Waiting Task');
    await stage.thread('Which colour?').getByText('Green', { exact: true }).dblclick();
    await stage.window.row(/^Paint, 1 file/).waitFor();
    assert.equal(await stage.page.locator('.notification-toast .codicon-error').count(), 0);
  });

  it('queues a file once at a double click, says so, and lists its tasks in their order after a reload', async () => {
    const { window, page } = stage;
    await window.command('Drover: Pause Queue');
    await stage.open('crops.drover.json', JSON.stringify(CROPS.map((crop) => ({ steps: [{ run: `echo ${crop}` }] }))));
    await lens('Queue 4 tasks').dblclick();
    await lens('Queued 4 tasks. Queue again').waitFor();
    await window.screenshot('slips queued');
    await window.reload();
    await window.showSidebar();
    await window.row('Queued 4').waitFor();
    const rows = page.locator('.sidebar .monaco-list-row', { hasText: 'echo' });
    const placed = await rows.evaluateAll((all) =>
      all.map((row) => [row.offsetTop, /echo (\w+)/.exec(row.textContent)[1]]),
    );
    assert.deepEqual(
      placed.sort(([a], [b]) => a - b).map(([, text]) => CROPS.find((crop) => text.startsWith(crop))),
      CROPS,
    );
  });

  it('asks before an update undoes a change, takes it out of the queue as a draft, and renews its title', async () => {
    const { window, page } = stage;
    const { id } = await stage.task('Rye');
    await window.rowMenu(/^echo Rye/, 'Edit Task');
    await lens('Update Task').waitFor();
    await window.rowMenu(/^echo Rye/, 'Change Priority');
    await window.pick('urgent');
    await window.row(/^echo Rye.*urgent/).waitFor();
    await page.locator('.view-line', { hasText: 'title' }).click();
    await page.keyboard.press('ControlOrMeta+A');
    await page.keyboard.insertText('{ title: echo Rye, draft: true, steps: [{ run: echo Spelt }] }');
    await page.keyboard.press('ControlOrMeta+Enter');
    await page.getByRole('dialog').getByRole('button', { name: 'Update Anyway' }).click();
    await window.row(/^echo Spelt, draft/).waitFor();
    assert.equal((await stage.task('Spelt')).id, id);
  });

  it('acts on what a search shows and no more, says that it is on, and can clear one that finds nothing', async () => {
    const { window, page } = stage;
    await search('at');
    await page.locator('.sidebar').getByText('Showing only "at". The queue is paused.').waitFor();
    await window.screenshot('slips search');
    await window.command('Drover: Cancel');
    await window.pick('All 2 tasks');
    await window.row('Finished 2').waitFor();
    await search('turnips');
    await page.locator('.sidebar').getByRole('button', { name: 'Clear Search and Filter' }).last().click();
    await window.row(/^echo Barley, the queue is paused/).waitFor();
  });

  it("opens New Task by its name in the palette, and shows a remote machine's settings", async () => {
    const { window, page } = stage;
    await page.keyboard.press('F1');
    await page.locator('.quick-input-widget input[type="text"]').fill('>Drover: New Task');
    await until('the first match', async () =>
      /^Drover: New Task(?! [a-zF])/.test(await stage.quickRow('').innerText()),
    );
    await page.keyboard.press('Escape');
    await window.command('Drover: Open Settings');
    await page.locator('.settings-editor .setting-item-label', { hasText: /^Concurrency$/ }).waitFor();
  });
});
