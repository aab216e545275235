import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { shell } from '../../cli/drover';
import { git } from '../../support/scratch';
import { until } from '../../support/until';
import { textOf } from './stage';

const COMMENT = 'Why two?';

/** Two tasks that write the same file, one of which the user goes on to edit. */
export function handEdits(stage, { api, submit, reach }) {
  let wheat, maize;
  const line = (text) =>
    stage.page.locator('.editor.modified .view-line:visible', { hasText: new RegExp(`^${text}$`) });
  const heading = () => stage.page.locator('.multiDiffEntry:visible').first();

  async function typeAbove(text, typed) {
    await line(text).click();
    await stage.page.keyboard.press('Home');
    await stage.page.keyboard.insertText(typed);
    await stage.page.locator('.tab.dirty').first().waitFor();
  }

  const threadSitsUnder = (text) =>
    until(`the thread to be under "${text}"`, async () => {
      const [above, thread] = [await line(text).boundingBox(), await stage.thread(COMMENT).boundingBox()];
      return above && thread && Math.abs(thread.y - above.y - above.height) < above.height;
    });

  it('keeps a comment on its line through unsaved edits, writes on disk and reopening', async () => {
    wheat = await reach(
      await submit(shell('Wheat', "printf 'one\\ntwo\\nthree\\n' > crop.txt", { check: 'true' })),
      'review',
    );
    await stage.window.row(/Wheat, 1 file.*check passed/).waitFor();
    await stage.tidy();
    await stage.window.rowAction('Wheat', 'Show Changes');
    await stage.shows(heading(), 'Check passed');
    await typeAbove('one', 'zero\n');
    await stage.openThread('two');
    await typeAbove('zero', 'first\n');
    await stage.replyIn(stage.thread(''), COMMENT, 'Add Comment');
    await stage.thread('Goes to the agent').waitFor();
    const [comment] = await api().comments({ task: wheat.id });
    assert.deepEqual([comment.line, comment.quote], [4, 'two']);
    await threadSitsUnder('two');
    await stage.shows(heading(), 'Changed since its check');

    await typeAbove('first', 'before\n');
    await stage.replyIn(stage.thread(COMMENT), 'And why not four?', 'Add Comment');
    const both = await until('the reply', () =>
      api()
        .comments({ task: wheat.id })
        .then((all) => all.length === 2 && all),
    );
    assert.deepEqual(
      both.map(({ line, quote }) => `${line} ${quote}`),
      ['5 two', '5 two'],
    );

    await stage.thread(COMMENT).locator('.comment-form.expand').waitFor({ state: 'detached' });
    // Once the save has been read, only the write itself can bring the diff up to date.
    await stage.shows(heading(), '1 file +6');
    writeFileSync(join(wheat.worktree, 'crop.txt'), 'a\nb\nc\none\nd\ntwo\nfour\n');
    await stage.shows(heading(), '1 file +7');
    await line('four').waitFor();
    await threadSitsUnder('two');
    await stage.tidy();
    await stage.window.rowAction('Wheat', 'Show Changes');
    await line('four').waitFor();
    await threadSitsUnder('two');
  });

  it('makes its task not ready, wherever that shows, when it is a conflict marker', async () => {
    const { window, page } = stage;
    await typeAbove('a', '<<<<<<< ours\n');
    await page.keyboard.press('ControlOrMeta+S');
    await window.row('Wheat, conflict markers in crop.txt').waitFor();
    await stage.shows(heading(), /Not ready.*Conflict markers in crop\.txt/);
    await threadSitsUnder('two');
    await window.screenshot('typing flagged');
    assert.match(await page.locator('.monaco-editor.focused').getAttribute('data-uri'), /crop\.txt$/);

    maize = await reach(await submit(shell('Maize', 'echo maize > crop.txt', { check: 'false' })), 'failed');
    await window.command('Drover: Report');
    const report = await window.webview('.report');
    await stage.shows(report.getByRole('region', { name: 'Not ready: look first' }), /Wheat.*Conflict markers in/);
    await report.getByRole('button', { name: 'Run Check: Maize' }).waitFor();
    await window.screenshot('typing report');
    await report.getByRole('button', { name: 'Wheat', exact: true }).first().click();
    await stage.shows((await window.webview('.task')).locator('.heading'), /Not ready.*Conflict markers in/);
    await window.screenshot('typing panel');
    await stage.tidy();
  });

  it('takes a failed task to review when it is a check that passes', async () => {
    await stage.window.rowMenu('Maize', 'Change Check');
    await stage.shows(stage.page.locator('.quick-input-title'), 'Check for "Maize"');
    await stage.window.enter('true');
    await stage.window.row(/Maize, conflicts in crop\.txt · 1 file.*check passed/).waitFor();
  });

  it('lands with its markers only on purpose, after the dialog has named them and the conflict', async () => {
    const { window, page } = stage;
    await window.row('Maize').click({ modifiers: ['ControlOrMeta'] });
    await window.row('Wheat').click({ modifiers: ['ControlOrMeta'] });
    await window.rowAction('Wheat', 'Land');
    const rows = page.locator('.quick-input-list .monaco-list-row');
    await stage.shows(rows, /"\w+" conflicts with "\w+".*In crop\.txt/);
    await stage.shows(rows, '"Wheat" has conflict markers');
    assert.doesNotMatch(await textOf(rows.first()), /Land /);
    await window.screenshot('typing land');
    await page.keyboard.press('Escape');
    await window.row('Maize').click({ modifiers: ['ControlOrMeta'] });
    await window.rowAction('Wheat', 'Land');
    await stage.shows(page.locator('.quick-input-title'), 'Land "Wheat"');
    await window.pick('Land Anyway on');
    await reach(wheat.id, 'done');
    assert.match(readFileSync(join(stage.repo, 'crop.txt'), 'utf8'), /^<<<<<<< ours\na\n/);
  });

  it('is replaced by a checkpoint that conflicts only after a question that names the file', async () => {
    const { window, page } = stage;
    const crop = join(maize.worktree, 'crop.txt');
    await api().land({ tasks: [maize.id] });
    writeFileSync(crop, 'mended\n');
    git(maize.worktree, 'commit', '-qam', 'Resolve');
    await stage.tidy();
    await window.rowMenu('Maize', 'Restore Checkpoint');
    await window.pick(/^1\. /);
    const dialog = page.locator('.monaco-dialog-box');
    await dialog.getByRole('button', { name: 'Restore', exact: true }).click();
    await stage.shows(dialog, /with conflict markers\?.*in crop\.txt/);
    assert.equal(readFileSync(crop, 'utf8'), 'mended\n');
    await dialog.getByRole('button', { name: 'Restore Anyway' }).click();
    await window.row('Maize, conflict markers in crop.txt').waitFor();
  });
}
