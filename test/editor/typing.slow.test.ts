import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '../../src/host/connect';
import { asking, shell } from '../cli/drover';
import { cliEnvironment } from '../support/clis';
import { quiet } from '../support/logger';
import { startModel, turn } from '../support/model';
import { repository } from '../support/scratch';
import { until } from '../support/until';
import { startWorkbench } from '../support/workbench';
import { handEdits } from './day/hand-edits';
import { Stage } from './day/stage';

const dist = join(import.meta.dirname, '../../dist');

describe('what the user types in a window with Auto Save off, on the installed VSIX', function () {
  this.timeout(300_000);
  const stage = new Stage();
  const answers = [];
  let bench, client;

  const submit = async (value) => (await client.api.submit({ folder: stage.repo, source: { value } }))[0].id;
  const reach = (task, state) =>
    until(`the task to be ${state}`, () => client.api.get({ task }).then((now) => now.state === state && now));

  before(async () => {
    stage.repo = repository();
    stage.model = await startModel((request) => stage.reply(request));
    const settings = { 'files.autoSave': 'off', 'drover.notifications': 'off' };
    bench = await startWorkbench({ env: cliEnvironment(stage.model, { trust: [stage.repo] }), settings });
    stage.window = await bench.open(stage.repo);
    await stage.window.showSidebar();
    client = await connect({ dist, environment: bench.env, logger: quiet, dispatch: false });
    client.api.subscribe((event) => event.type === 'question.answered' && answers.push(event.answer));
  });

  afterEach(function () {
    return bench.recordFailure(this.currentTest);
  });

  after(async () => {
    await client?.close();
    await bench?.stop();
    await stage.model?.close();
  });

  describe('an answer', () => {
    const input = () => stage.page.locator('.quick-input-widget input[type="text"]');
    const answered = () => until('an answer', () => answers.shift());

    async function openPicker(asked, row) {
      // The palette lists the command only once the window knows of this question. The tree may still show the last.
      await stage.shows(stage.page.locator('.review-widget:visible'), asked);
      await stage.shows(stage.window.statusItem, 'needs you');
      await stage.window.command('Drover: Answer Question');
      await stage.quickRow(row).waitFor();
    }

    /** With no pause before Enter, so that the list has not been drawn for the text. */
    async function typeAndEnter(text) {
      await Promise.all([stage.page.keyboard.insertText(text), stage.page.keyboard.press('Enter')]);
      return answered();
    }

    it('is the typed text, whichever choice it resembles', async () => {
      const task = await submit(shell('Deploy', asking('Which region?', ['us-east', 'eu-north'])));
      await openPicker('Which region?', 'eu-north');
      assert.equal(await typeAndEnter('no'), 'no');
      assert.equal(readFileSync(join((await reach(task, 'review')).worktree, 'answer.txt'), 'utf8'), 'no');
    });

    it('allows a command only on purpose, in the picker and in the thread', async () => {
      stage.script('Run them', turn(...[1, 2, 3].map((number) => ({ shell: `node -e ${number}` })), 'Done.'));
      const task = await submit({ prompt: 'Run them', permissions: 'ask' });
      await openPicker('node -e 1', 'Always allow');
      assert.equal(await typeAndEnter('n'), 'Deny');

      await openPicker('node -e 2', 'Always allow');
      await input().fill('Always allow');
      await stage.quickRow('did you mean').waitFor();
      await stage.page.keyboard.press('Enter');
      await stage.window.screenshot('typing near miss');
      await input().fill('in this repository we use yarn');
      await stage.quickRow('with this as your reason').waitFor();
      await stage.window.screenshot('typing reason');
      await stage.window.pick('Allow for this task');
      assert.equal(await answered(), 'Allow for this task');

      await openPicker('node -e 3', 'Always allow');
      await stage.page.keyboard.press('Escape');
      await stage.replyIn(stage.thread(''), 'yes', 'Answer');
      assert.equal(await answered(), 'Allow');
      await reach(task, 'review');
    });

    it('can allow a prefix, which the Standing Permissions view shows and revokes', async () => {
      stage.script('Make them', turn({ shell: 'mkdir one' }, { shell: 'mkdir two' }, 'Done.'));
      const task = await submit({ prompt: 'Make them', permissions: 'ask' });
      await openPicker('mkdir one', 'Always allow "mkdir …"');
      await stage.window.row('asks to run mkdir one').waitFor();
      await stage.window.screenshot('prefix-offer');
      await stage.window.pick('Always allow "mkdir …"');
      assert.equal(await answered(), 'Always allow "mkdir …" in this repository');
      await reach(task, 'review');

      await stage.window.command('Drover: Show Standing Permissions');
      const row = stage.page.getByRole('treeitem', { name: 'Run mkdir, with any arguments' });
      await row.hover();
      await stage.window.screenshot('standing-permissions');
      await row.getByRole('button', { name: 'Revoke Standing Permission' }).click();
      await row.waitFor({ state: 'detached' });
      assert.ok((await client.api.grants()).every(({ prefix }) => prefix === undefined));
    });

    it('has both the ticked choices and the typed text of a multiple choice', async () => {
      stage.script(
        'Export',
        turn({ ask: [{ question: 'Which formats?', options: ['CSV', 'JSON'], multiple: true }] }, 'Done.'),
      );
      const task = await submit({ prompt: 'Export' });
      await openPicker('Which formats?', 'JSON');
      await stage.quickRow('JSON').click();
      await stage.shows(stage.page.locator('.quick-input-count'), '1 Selected');
      await input().fill('cs');
      await input().press('Enter');
      assert.equal(await answered(), 'JSON, cs');
      await reach(task, 'review');
    });
  });

  describe('a change by hand', () => handEdits(stage, { api: () => client.api, submit, reach }));

  describe('an unsaved edit', () => {
    /** Gives a task in review, whose diff is open with this text typed in it. */
    async function edited(title, text) {
      const task = await reach(await submit(shell(title, `echo ${title} > sown.txt`)), 'review');
      // The forecast redraws the row, and VS Code drops the argument of a click that comes just then.
      const { conflicts } = (await client.api.list()).find(({ id }) => id === task.id);
      await stage.window.row(`${title}, ${conflicts.length > 0 ? 'conflicts' : '1 file'}`).waitFor();
      await stage.window.rowAction(title, 'Show Changes');
      await stage.page.locator('.editor.modified .view-line', { hasText: new RegExp(`^${title}$`) }).click();
      await stage.page.keyboard.press('End');
      await stage.page.keyboard.insertText(text);
      await stage.page.locator('.tab.dirty').first().waitFor();
      return task;
    }
    const tab = (text) => stage.page.locator('.tab', { hasText: text });

    it('is saved before its task is removed, and comes back with the task', async () => {
      const { id, worktree } = await edited('Barley', ' by hand');
      await stage.window.rowMenu('Barley', 'Remove Task');
      await until('the removal', () => !existsSync(worktree));
      for (const text of [id, 'sown.txt']) await tab(text).waitFor({ state: 'detached' });
      const restored = await client.api.restore({ task: id });
      assert.deepEqual(
        [restored.worktree, readFileSync(join(worktree, 'sown.txt'), 'utf8')],
        [worktree, 'Barley by hand\n'],
      );
    });

    it('moves to an untitled editor when the task is removed elsewhere, so that no save makes its folder again', async () => {
      const { id, worktree } = await edited('Oats', ' by hand');
      await client.api.remove({ task: id });
      await stage.window.toast('untitled editor').waitFor();
      for (const text of [id, 'sown.txt']) await tab(text).waitFor({ state: 'detached' });
      await stage.shows(stage.page.locator('.monaco-editor[data-uri^="untitled"] .view-lines'), 'Oats by hand');
      assert.deepEqual([await stage.page.locator('.tab.dirty').count(), existsSync(worktree)], [1, false]);
      await stage.window.command('View: Revert and Close Editor');
    });

    it('is saved only if the user agrees, when it is in their own checkout', async () => {
      await reach(await submit(shell('Spelt', 'echo Spelt > spelt.txt', { isolation: 'none' })), 'review');
      await stage.open('spelt.txt');
      await stage.page.locator('.view-line', { hasText: /^Spelt$/ }).click();
      await stage.page.keyboard.insertText(' by hand');
      await stage.page.locator('.tab.dirty').waitFor();
      await stage.window.rowMenu('Spelt', /^Show Changes$/);
      const save = stage.page.locator('.monaco-dialog-box').getByRole('button', { name: 'Save', exact: true });
      await save.waitFor();
      assert.equal(readFileSync(join(stage.repo, 'spelt.txt'), 'utf8'), 'Spelt\n');
      await save.click();
      await tab('Changes: Spelt').waitFor();
      assert.equal(readFileSync(join(stage.repo, 'spelt.txt'), 'utf8'), 'Spelt by hand\n');
      await stage.tidy();
    });

    it('stops a command if it cannot be saved', async () => {
      const { id, worktree } = await edited('Rye', ' by hand');
      writeFileSync(join(worktree, 'sown.txt'), 'Changed on disk meanwhile\n');
      await stage.window.rowMenu('Rye', 'Remove Task');
      await stage.window.toast('could not be saved').waitFor();
      assert.equal((await client.api.get({ task: id })).worktree, worktree);
    });
  });
});
