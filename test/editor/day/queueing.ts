import assert from 'node:assert/strict';
import { held } from '../../support/model';
import { HOSTILE_AS_TEXT } from './stage';

const chores = ['one', 'two', 'three', 'four', 'five', 'six', 'seven'].map((number) => `Chore ${number}`);

export function queueing(stage) {
  const sidebar = () => stage.page.locator('.sidebar');

  it('queues eight tasks from the keyboard, remembering options and warning of a stall', async () => {
    const { window, page } = stage;
    await window.command('Drover: Pause Queue');
    await stage.typeTask(`Chore ${HOSTILE_AS_TEXT}`);
    for (const key of ['ArrowDown', 'ArrowDown', 'ArrowDown', 'Enter']) await page.keyboard.press(key);
    await stage.quickRow('Asks before each edit').waitFor();
    await stage.shows(stage.quickRow('current'), /^edits/);
    await window.screenshot('day permissions');
    await page.keyboard.press('Enter');
    await stage.quickRow('it will stall at its first edit').waitFor();
    await stage.shows(stage.quickRow('Queue'), HOSTILE_AS_TEXT);
    await window.screenshot('day new task');
    await page.keyboard.press('Enter');
    await stage.shows(sidebar(), HOSTILE_AS_TEXT.slice(0, 30));

    for (const chore of chores) {
      await stage.typeTask(chore);
      await stage.shows(stage.quickRow('Permissions'), /Permissions ?ask/);
      await page.keyboard.press('Enter');
      await window.row(new RegExp(`${chore}, .*paused`)).waitFor();
    }
    await window.row('Queued 8').waitFor();
    await stage.shows(sidebar(), 'The queue is paused.');
  });

  it('keeps a hostile title as text in its tooltip', async () => {
    const hover = await stage.tooltip('Chore <b>', HOSTILE_AS_TEXT);
    assert.equal(await hover.locator('a, b, .codicon-bug').count(), 0);
  });

  it('duplicates a task, edits the copy as a task file, and searches', async () => {
    const { window, page } = stage;
    await window.command('Drover: Duplicate Task');
    await window.pick('Chore seven');
    await window.rowAction('Chore seven (copy), draft', 'Edit Task');
    await page.locator('.codelens-decoration', { hasText: 'Update Task' }).waitFor();
    await page.keyboard.press('ControlOrMeta+A');
    await page.keyboard.insertText('prompt: Sweep the yard\npriority: high');
    await page.keyboard.press('ControlOrMeta+Enter');
    await window.row('Sweep the yard, draft · high').waitFor();
    await page.locator('.tab').waitFor({ state: 'detached' });

    await window.command('Drover: Search Tasks');
    await page.getByText('The tree follows as you type').waitFor();
    await window.enter('yard');
    await window.row('Queued 1').waitFor();
    await window.command('Drover: Clear Search and Filter');
    await window.row('Queued 9').waitFor();
  });

  it('says what a running agent is doing, and attaches a terminal to it', async () => {
    const { window, page } = stage;
    const reply = held();
    stage.script('Chore one', ({ results }) =>
      results.length > 0
        ? reply.reply
        : { text: 'Reading first.', tool: { name: 'Read', input: { file_path: 'README.md' } } },
    );
    await window.rowAction('Chore one', 'Run Now');
    await window.row(/Chore one, Read README.md · working \d+s.*\$/).waitFor();
    await window.row('Chore one').locator('.monaco-tl-twistie').click();
    await window.rowAction(/^claude, Read README.md · working \d/, 'Open in Terminal');
    await stage.shows(page.locator('.panel .xterm-rows'), 'Reading first.');
    await stage.tooltip('Chore one', 'Evidence:');
    await window.screenshot('day running');

    await page.locator('.panel .xterm').click();
    await page.keyboard.press('Escape');
    await window.row('Chore one, interrupted').waitFor();
    reply.release();
    await window.command('Terminal: Kill All Terminals');
  });

  it('cancels a selection of rows, then stops all, and archives', async () => {
    const { window, page } = stage;
    await window.row('Chore two').click({ modifiers: ['ControlOrMeta'] });
    await window.row('Chore three').click({ modifiers: ['ControlOrMeta'] });
    await window.rowAction('Chore three', 'Cancel');
    await window.row('Chore two, cancelled').waitFor();
    await window.row('Chore three, cancelled').waitFor();

    await window.command('Drover: Stop All');
    await page.getByRole('dialog').getByRole('button', { name: 'Stop All' }).click();
    await window.row('Chore one, cancelled').waitFor();
    await window.row('Queued 1').waitFor();
    await window.command('Drover: Archive');
    await window.pick(/All \d+ tasks/);
    await window.row('Finished').waitFor({ state: 'detached' });
    await window.row('Archived').waitFor();
  });

  it('marks a mistake in a task file, completes the field, and queues the file from its lens', async () => {
    const { window, page } = stage;
    await stage.open('tonight.drover.yaml', 'prompt: Oil the gate\nprioirty: low');
    await page.locator('.squiggly-error').waitFor();
    await page.keyboard.press('F8');
    await stage.shows(page.locator('.marker-widget'), 'Did you mean "priority"?');
    await page.keyboard.press('Escape');
    for (const key of ['End', 'Shift+Home', 'Backspace']) await page.keyboard.press(key);
    for (const [typed, offered] of [
      ['prio', 'priority'],
      ['u', 'urgent'],
    ]) {
      await page.keyboard.type(typed);
      await page.keyboard.press('Control+Space');
      await page.locator('.suggest-widget .monaco-list-row.focused', { hasText: offered }).waitFor();
      await page.keyboard.press('Tab');
    }
    await page.keyboard.press('ControlOrMeta+S');
    await page.locator('.codelens-decoration').getByText('Queue 1 task').click();
    await window.row(/Oil the gate, .*urgent/).waitFor();
    await window.command('Drover: Resume Queue');
    await window.row('Oil the gate, no changes').waitFor();
  });
}
