import assert from 'node:assert/strict';
import { basename } from 'node:path';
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
    await lens('Queued 4 tasks. Queue again').waitFor();
    const rows = page.locator('.sidebar .monaco-list-row', { hasText: 'echo' });
    // A heading is drawn before its rows.
    await rows.nth(CROPS.length - 1).waitFor();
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

  it('marks an agent that does not exist', async () => {
    await stage.open('typo.drover.yaml', 'prompt: Sow\nagent: cluade\n');
    await stage.page.locator('.squiggly-error').waitFor();
    await stage.window.command('Problems: Focus on Problems View');
    await stage.page.getByText('There is no agent "cluade"').waitFor();
    await stage.window.command('View: Toggle Panel Visibility');
  });

  it('keeps the line breaks of a pasted prompt, and the prompt through a change of option', async () => {
    const { window, page } = stage;
    await page.evaluate(() => navigator.clipboard.writeText('Plough\n- north\n- south'));
    await page.keyboard.press('Control+Alt+N');
    await stage.quickRow('Permissions').waitFor();
    await page.keyboard.press('ControlOrMeta+V');
    await stage.quickRow('Plough - north - south').waitFor();
    await window.pick('Permissions');
    await window.pick('Proposes a plan');
    await stage.quickRow('it will stall at its plan').waitFor();
    const input = page.locator('.quick-input-widget input[type="text"]');
    await until('the prompt', async () => (await input.inputValue()).endsWith('south'));
    await page.keyboard.press('!');
    await stage.quickRow('south!').waitFor();
    await window.pick('Write in an Editor');
    await page.locator('.view-line', { hasText: /^-\ssouth!$/ }).waitFor();
  });

  it('does not bring back a submitted tab after a reload', async () => {
    const { window, page } = stage;
    const tab = page.locator('.tab', { hasText: 'Barley' });
    await window.rowMenu(/^echo Barley/, 'Edit Task');
    await lens('Update Task').click();
    await tab.waitFor({ state: 'detached' });
    await window.command('View: Reopen Closed Editor');
    await tab.waitFor();
    await window.reload();
    await tab.waitFor({ state: 'detached' });
    await window.showSidebar();
  });

  it('has a menu for a selection across a heading, and undoes a removal', async () => {
    const { window, page } = stage;
    await window.row(/^echo Barley/).click();
    await window.row(/^Paint/).click({ modifiers: ['Shift'] });
    await window.rowMenu(/^Paint/, 'Remove Task');
    const toast = window.toast('Removed 3 tasks.');
    await toast.waitFor();
    await stage.shows((await window.webview('.task')).locator('.standing'), 'Removed');
    await window.screenshot('slips removed');
    await toast.getByRole('button', { name: 'Undo' }).click();
    for (const row of [/^Paint, 1 file/, /^echo Spelt, draft/, /^echo Barley, the queue is paused/])
      await window.row(row).waitFor();
    assert.equal(await page.locator('.notification-toast .codicon-error').count(), 0);
  });

  it('asks which task on a heading, cancels a draft, offers a stopped task its time, and finds it by why it waits', async () => {
    const { window, page } = stage;
    await window.rowMenu(/^Finished/, 'Mark Done');
    await stage.quickRow('Paint').waitFor();
    await page.keyboard.press('Escape');
    await window.rowMenu(/^echo Spelt/, 'Cancel');
    await window.row(/^echo Spelt, cancelled/).waitFor();
    await stage.open('late.drover.json', JSON.stringify(shell('Late', 'true', { schedule: '2099-01-01T23:30' })));
    await lens('Queue 1 task').click();
    await window.row(/^Late/).waitFor();
    await window.command('Drover: Stop All');
    await page.getByRole('dialog').getByText('ends the schedule of "Late"').waitFor();
    await page.getByRole('dialog').getByRole('button', { name: 'Stop All' }).click();
    await window.rowMenu(/^Late, cancelled/, 'Retry');
    await window.pick('On Schedule');
    await window.row(/^Late, .* to go/).waitFor();
    await search((await stage.task('Late')).detail);
    await window.row(/^Paint/).waitFor({ state: 'detached' });
    await window.row(/^Late/).waitFor();
    await window.command('Drover: Clear Search and Filter');
  });

  it('goes through the tasks in review on the keyboard: land one, skip one, and come to the end', async () => {
    const { window, page } = stage;
    await window.command('Drover: Resume Queue');
    await stage.open('more.drover.json', JSON.stringify(['Hoe', 'Mow'].map((title) => shell(title, `touch ${title}`))));
    await lens('Queue 2 tasks').click();
    await window.row('Review 3').waitFor();
    const titles = (await stage.tasks()).filter(({ state }) => state === 'review').map(({ title }) => title);
    const showing = (title) => page.locator('.tab.active', { hasText: `Changes: ${title}` }).waitFor();
    await window.command('Drover: Report');
    await (await window.webview('.report')).getByRole('heading', { name: 'What happened' }).click();
    await page.keyboard.press('Control+Alt+K');
    await showing(titles[0]);
    await window.reload();
    await showing(titles[0]);
    await page.locator('.editor-actions').getByRole('button', { name: /^Land/ }).waitFor();
    await window.screenshot('slips round');
    await page.keyboard.press('Control+Alt+Enter');
    await stage.quickRow('Land on').waitFor();
    await page.keyboard.press('Enter');
    await showing(titles[1]);
    await window.row(new RegExp(`^${titles[0]}, landed`)).waitFor();
    await page.keyboard.press('Control+Alt+K');
    await showing(titles[2]);
    await page.keyboard.press('Control+Alt+K');
    await window.toast('That was the last task in review. You went through 3 tasks.').waitFor();
  });

  it("takes the key for the next review from the editor's own terminal", async () => {
    const { window, page } = stage;
    await window.command('View: Close All Editor Groups');
    await window.command('Terminal: Create New Terminal');
    await page.locator('.terminal-wrapper .xterm.focus').waitFor();
    await page.keyboard.press('Control+Alt+K');
    await page.locator('.tab.active', { hasText: 'Changes: ' }).waitFor();
    await window.command('Terminal: Kill All Terminals');
  });

  it("names each row's repository when all are shown", async () => {
    const { window, page } = stage;
    const toggle = async () => {
      await window.command('Drover: Filter Tasks');
      await window.pick('All repositories');
      await page.locator('.quick-input-widget').getByRole('button', { name: 'OK' }).click();
    };
    await toggle();
    await window.row(`Paint, ${basename(stage.repo)} · 1 file`).waitFor();
    await toggle();
    await window.row('Paint, 1 file').waitFor();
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
