import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { held, turn } from '../../support/model';
import { until } from '../../support/until';
import { HOSTILE, HOSTILE_AS_TEXT, textOf } from './stage';

const COMMAND = `node -e "require('fs').writeFileSync('a-marker-with-a-rather-long-name.txt', 'written by the command')"`;
const PLAN = `# Move the prices\n\n1. Add a table.\n2. ${HOSTILE}\n3. Drop the old column.`;

const asks = {
  'Ask twice': {
    ask: [
      { question: `Which store? ${HOSTILE}`, options: ['Postgres', 'SQLite'] },
      { question: 'Which formats?', options: ['CSV', 'JSON', 'XML'], multiple: true },
    ],
  },
  'Run a command': { shell: COMMAND },
  'Make a plan': { plan: PLAN },
};

export function questions(stage) {
  const told = (title) =>
    until(
      `the answer to "${title}"`,
      () => stage.requests(title).find(({ results }) => results.length > 0)?.results[0],
    );

  /** Presses the key until the question is in front. */
  async function goTo(text) {
    const name = () => textOf(stage.page.locator('.editor-group-container.active .tab.active'));
    for (let presses = 0; presses < 3 && !(await name()).includes(text); presses++) {
      const before = await name();
      await stage.page.keyboard.press('Control+Alt+J');
      await until('the next question', async () => (await name()) !== before);
    }
    await stage.thread(text).waitFor();
    return stage.thread(text);
  }

  it('raises one notification and a badge when three agents ask at once', async () => {
    const { window, page } = stage;
    const gate = held();
    for (const [title, ask] of Object.entries(asks))
      stage.script(
        title,
        turn(
          gate.reply.then(() => ask),
          'Done.',
        ),
      );
    const tasks = Object.keys(asks).map((prompt) => ({
      prompt,
      permissions: prompt.includes('plan') ? 'plan' : 'edits',
    }));
    await stage.open('three.drover.json', JSON.stringify({ tasks }));
    await window.command('Drover: Queue Task File');
    await until('three agents at work', () => Object.keys(asks).every((title) => stage.requests(title).length > 0));
    // A fresh window has told no news lately, so nothing is held back or left over from the scenes before.
    await window.reload();
    gate.release();

    await window.toast('3 tasks need you').waitFor();
    assert.equal(await page.locator('.notification-toast').count(), 1);
    await window.row('Needs you 3').waitFor();
    await stage.shows(page.locator('.activitybar').getByRole('tab', { name: /^Drover/ }), '3');
    await window.screenshot('day three ask');
  });

  it('takes several answers, a multiple choice and free text in one thread, and shows hostile text as text', async () => {
    const thread = await goTo('Ask twice');
    await stage.shows(thread, HOSTILE_AS_TEXT);
    assert.deepEqual(
      (await thread.locator('.comment-body a').allInnerTexts()).map((text) => text.replace(/^\W+/, '')),
      ['Postgres', 'SQLite', 'CSV', 'JSON', 'XML'],
    );
    assert.equal(await thread.locator('.comment-body').locator('b, .codicon-bug').count(), 0);

    for (const label of ['CSV', 'XML']) {
      await thread.getByText(label).click();
      await stage.shows(thread, `☑ ${label}`);
    }
    await stage.replyIn(thread, 'Whichever is cheaper', 'Answer');
    await thread.getByText('Submit', { exact: true }).waitFor();
    await stage.window.screenshot('day several');
    await thread.getByText('Submit', { exact: true }).click();
    assert.match(await told('Ask twice'), /Whichever is cheaper.*CSV, XML/s);
  });

  it('shows the whole command before it is allowed from the keyboard', async () => {
    await stage.shows(await goTo('Run a command'), COMMAND);
    await stage.window.screenshot('day permission');
    await stage.page.keyboard.press('Control+Alt+Shift+J');
    await stage.quickRow('Allow').waitFor();
    const picker = stage.page.locator('.quick-input-widget');
    // Before version 1.108 a picker has only its placeholder for a text.
    const shown = async () =>
      `${await textOf(picker)} ${await picker.locator('input[type="text"]').getAttribute('placeholder')}`;
    await until('the command in the picker', async () => (await shown()).includes(COMMAND));
    await stage.window.screenshot('day picker');
    await stage.page.keyboard.press('Enter');
    await stage.window.row('Run a command, ').filter({ hasText: '1 file' }).waitFor();
  });

  it('shows a plan in full, and withdraws its thread and picker when it is answered elsewhere', async () => {
    const { window, page } = stage;
    const thread = await goTo('Make a plan');
    const lines = page.locator('.editor-group-container.active .view-lines');
    for (const line of ['Add a table.', HOSTILE_AS_TEXT, 'Drop the old column.']) await stage.shows(lines, line);
    await window.screenshot('day plan');

    await window.rowAction('Make a plan', 'Answer Question');
    await stage.quickRow('Approve').waitFor();
    const [{ id, options }] = JSON.parse(await stage.drover('questions', '--json'));
    await stage.drover('answer', id, options[0]);
    await thread.waitFor({ state: 'detached' });
    await page.locator('.quick-input-widget').waitFor({ state: 'hidden' });
    await page.locator('.tab', { hasText: 'Plan' }).waitFor({ state: 'detached' });
  });

  it("shows an edit's diff on the line that it would change, before the file is touched", async () => {
    const { window, page } = stage;
    const title = 'Round the total';
    const edit = {
      file_path: 'src/cart.rb',
      old_string: 'sum(&:price)',
      new_string: `sum(&:price).round(2) # ${HOSTILE}`,
    };
    const calls = [
      { name: 'Read', input: { file_path: edit.file_path } },
      { name: 'Edit', input: edit },
    ];
    stage.script(title, turn(...calls.map((tool) => ({ tool })), 'Rounded.'));
    await stage.drover('add', title, '--permissions', 'ask');
    const thread = stage.thread('cart.rb');
    await stage.shows(thread, `-sum(&:price) +sum(&:price).round(2) # ${HOSTILE_AS_TEXT}`);
    const file = join((await stage.task(title)).worktree, edit.file_path);
    await page.locator(`.monaco-editor[data-uri$="${file}"]`).waitFor();
    await thread.locator('[aria-label*="on lines 2 through 2"]').waitFor();
    assert.doesNotMatch(readFileSync(file, 'utf8'), /round/);
    await window.screenshot('day edit');

    await thread.getByText('Allow', { exact: true }).click();
    await window.row(`${title}, 1 file +1 −1`).waitFor();
  });
}
