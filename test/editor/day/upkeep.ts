import assert from 'node:assert/strict';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { asking } from '../../cli/drover';
import { running, withRemote } from '../../git/repositories';
import { trace } from '../../support/engine';
import { isRunning } from '../../support/processes';
import { git, scratch } from '../../support/scratch';
import { until } from '../../support/until';
import { textOf } from './stage';

const TITLE = 'Stack the hay';

/** The commands that a day needs only now and then. One task of plain commands goes through them all. */
export function upkeep(stage) {
  const task = () => stage.task(TITLE);
  const confirm = (name) => stage.page.getByRole('dialog').getByRole('button', { name }).click();

  /** Accepts the name that the save dialog proposes, and gives what was saved. */
  async function save(name) {
    const input = stage.page.locator('.quick-input-widget input[type="text"]');
    await until(`${name} to be proposed`, async () => (await input.inputValue()).endsWith(name));
    await input.press('Enter');
    await stage.page.locator('.tab.active', { hasText: name }).waitFor();
    return parse(readFileSync(join(stage.repo, name), 'utf8'));
  }

  it('keeps a question out of the way if told to, stops its deadline, and skips its step', async () => {
    const { window, page } = stage;
    const steps = ['echo bale > hay.txt', asking('How high?'), 'echo more > straw.txt'].map((run) => ({ run }));
    await stage.configure({ 'drover.revealQuestions': false });
    await stage.open(
      'hay.drover.json',
      JSON.stringify({ title: TITLE, steps, questions: { after: '1h', then: 'fail' } }),
    );
    await window.command('Drover: Queue Task File');
    await window.row(`${TITLE}, has a question`).waitFor();
    await window.toast('needs you').waitFor();
    assert.equal(await page.locator('.tab', { hasText: 'Question' }).count(), 0);

    await page.keyboard.press('Control+Alt+J');
    const thread = stage.thread('How high?');
    await stage.shows(thread, 'the task fails');
    await window.screenshot('day deadline');
    await thread.getByText('Wait for Me').click();
    await until('the deadline to go', async () => !(await textOf(thread)).includes('the task fails'));
    await thread.getByText('Skip This Step').click();
    await window.row(`${TITLE}, 2 files`).waitFor();
  });

  it('edits and deletes a comment', async () => {
    const { window, page } = stage;
    await window.rowAction(TITLE, 'Show Changes');
    await stage.comment(/^bale$/, 'Too low');
    const thread = stage.thread('Goes to the agent');
    const act = async (name) => {
      await thread.locator('.review-comment').hover();
      await thread.getByRole('button', { name }).click();
    };
    await act('Edit');
    await thread.locator('.edit-textarea .monaco-editor').click();
    await page.keyboard.press('ControlOrMeta+A');
    await page.keyboard.insertText('Too high');
    await thread.getByText('Save Comment').click();
    await stage.shows(thread.locator('.comment-body:visible'), 'Too high');
    await act('Delete');
    await thread.waitFor({ state: 'detached' });
  });

  it('goes back to a checkpoint', async () => {
    const { worktree } = await task();
    await stage.window.rowMenu(TITLE, 'Restore Checkpoint');
    await stage.window.pick(/^1\. /);
    await confirm('Restore');
    await stage.window.row(`${TITLE}, 1 file`).waitFor();
    assert.deepEqual([existsSync(join(worktree, 'hay.txt')), existsSync(join(worktree, 'straw.txt'))], [true, false]);
  });

  it('offers to repair a worktree that was deleted, and then does what was asked', async () => {
    const { window, page } = stage;
    rmSync((await task()).worktree, { recursive: true });
    await window.rowMenu(TITLE, 'Add Session');
    await window.pick('Shell');
    await window.toast(TITLE).getByRole('button', { name: 'Repair Workspace' }).waitFor();
    await window.screenshot('day repair');
    await window.toast(TITLE).getByRole('button', { name: 'Repair Workspace' }).click();
    await window.pick('Shell');
    await page.locator('.panel', { hasText: 'shell: Sta' }).locator('.xterm:visible').click();
    await page.keyboard.type('cat hay.txt\n');
    await stage.shows(page.locator('.panel .xterm-rows'), 'bale');
    await window.command('Terminal: Kill All Terminals');
  });

  it('opens a pull request, exports the task, and discards it', async () => {
    const { window, repo } = stage;
    const { branch, worktree } = await task();
    const { remote } = withRemote(repo);
    await window.rowMenu(TITLE, 'Create Pull Request');
    await window.enter('Hay');
    await window.toast('https://example.com/pull/1').waitFor();
    assert.equal(git(remote, 'show', `${branch}:hay.txt`), 'bale');

    await window.rowMenu(TITLE, 'Export Task');
    assert.equal((await save(`${TITLE}.drover.yaml`)).steps.length, 3);

    await window.rowMenu(TITLE, 'Discard');
    await confirm('Discard');
    await window.row(TITLE).waitFor({ state: 'detached' });
    await until('its branch to go', () => git(repo, 'branch', '--list', branch) === '');
    assert.equal(existsSync(worktree), false);
  });

  it('shows a slow landing with its progress, and cancels it', async () => {
    const { window, repo } = stage;
    const [started, slow] = [trace(), join(scratch(), 'slow')];
    const check = `test ! -e ${slow} || { ${started.add('$$')}; sleep 600; }`;
    await stage.open('slow.drover.json', JSON.stringify(running('touch oats', { title: 'Sow oats', check })));
    await window.command('Drover: Queue Task File');
    await window.row('Sow oats, 1 file').waitFor();
    writeFileSync(slow, '');
    // The base moves, so that landing has to check again.
    writeFileSync(join(repo, 'barley'), '');
    git(repo, 'add', 'barley');
    git(repo, 'commit', '-qm', 'Sow barley');

    await window.rowAction('Sow oats', 'Land');
    await window.pick('Land on');
    const cancel = window.toast('Landing "Sow oats"').getByRole('button', { name: 'Cancel' });
    await Promise.all([cancel.waitFor(), until('its check', () => started.lines().length > 0)]);
    await window.screenshot('day progress');
    await cancel.click();
    await until('the task to be back in review', async () => (await stage.task('Sow oats')).state === 'review');
    await until('its check to end', () => !isRunning(Number(started.lines()[0])));
    assert.equal(git(repo, 'log', '-1', '--format=%s'), 'Sow barley');
  });

  it('starts from a template, from one line or from an empty editor, and filters by state', async () => {
    const { window, page } = stage;
    await window.command('Drover: Pause Queue');
    rmSync(join(stage.repo, 'tonight.drover.yaml'), { force: true });
    await window.command('Drover: New Task File');
    await save('tonight.drover.yaml');
    await page.locator('.codelens-decoration').getByText('Queue 2 tasks').waitFor();

    stage.script('fix fence', () => ({ json: { title: 'Mend the fence', prompt: 'Mend all of it.', check: '' } }));
    await window.command('Drover: Elaborate Task');
    await page.getByText('A model turns one line').waitFor();
    await window.enter('fix fence');
    await page.locator('.codelens-decoration:visible').getByText('Queue (').click();
    await window.row('Mend the fence').waitFor();

    await window.command('Drover: New Task in Editor');
    await page.locator('.codelens-decoration:visible', { hasText: 'Queue Task' }).waitFor();
    await page.keyboard.insertText('Paint the fence\n\nIn green.');
    await page.keyboard.press('ControlOrMeta+Enter');
    await window.row('Paint the fence').waitFor();

    await window.command('Drover: Filter Tasks');
    await window.pick('queued');
    await page.keyboard.press('Enter');
    await window.row(/^Review/).waitFor({ state: 'detached' });
    await window.row('Queued 2').waitFor();

    await window.command('Drover: Set Up Repository');
    await page.locator('.tab.active', { hasText: 'config.yaml' }).waitFor();
  });
}
