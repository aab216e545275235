import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { held, turn } from '../../support/model';
import { git } from '../../support/scratch';
import { until } from '../../support/until';
import { files } from './stage';

export const PROMPT = 'Add tax to the cart total';
export const TAXED = files['src/cart.rb'].replace('items.sum', '1.2 * items.sum');
const AT_WORK = new RegExp(`^${PROMPT}, Read src/cart.rb · working \\d`);

export function firstTask(stage) {
  const thinking = held();

  it('starts a task from the palette, after proposing a check, and streams it in the panel', async () => {
    const { window } = stage;
    stage.script(
      PROMPT,
      turn(
        { text: 'Looking at the cart.', tool: { name: 'Read', input: { file_path: 'src/cart.rb' } } },
        thinking.reply,
        { write: { path: 'src/cart.rb', content: TAXED } },
        'The total now includes tax.',
      ),
    );
    await window.command('Drover: New Task');
    await stage.quickRow('Permissions').waitFor();
    await window.enter(PROMPT);
    await stage.quickRow('npm test').waitFor();
    await window.screenshot('day proposal');
    await stage.page.keyboard.press('Enter');

    await window.row(AT_WORK).click();
    await stage.shows((await window.webview('.task')).locator('.xterm-rows'), 'Looking at the cart.');
    assert.match(readFileSync(join(stage.repo, '.drover/config.yaml'), 'utf8'), /check: npm test/);
    await until('the held request', () => stage.requests(PROMPT).length === 2);

    await stage.drover('config', 'set', 'logDays', '3');
    await window.reload();
    assert.equal(JSON.parse(await stage.drover('config', '--json')).logDays, 3, 'a window leaves such a setting alone');
    await window.row(AT_WORK).waitFor();
    await stage.shows((await window.webview('.task')).locator('.xterm-rows'), 'Looking at the cart.');
    await window.screenshot('day reloaded');
  });

  it('carries on after a reload in the same process, and asks on the line in question without taking the focus', async () => {
    const { window, page } = stage;
    await stage.open('README.md');
    // This reply goes down a connection that the agent opened before the reload.
    thinking.release({ ask: [{ question: 'Which rate applies at src/cart.rb:2?', options: ['Standard', 'Reduced'] }] });
    const thread = stage.thread('Which rate applies');
    await thread.waitFor();
    assert.equal(stage.requests(PROMPT).length, 2);
    assert.deepEqual(await page.locator('.tab.active .label-name').allInnerTexts(), ['README.md', 'cart.rb']);
    assert.match(await page.locator('.monaco-editor.focused').getAttribute('data-uri'), /README\.md$/);
    await stage.shows(window.statusItem, '1 task needs you');
    await window.screenshot('day question');

    await thread.getByText('Standard').click();
    await thread.waitFor({ state: 'detached' });
    await window.row(new RegExp(`${PROMPT}, 1 file \\+1 −1 · check passed`)).waitFor();
    assert.match(stage.requests(PROMPT).at(-1).results[1], /Standard/);
  });

  it("commits the work on the task's branch, and leaves the checkout alone", async () => {
    const { branch } = await stage.task(PROMPT);
    assert.equal(git(stage.repo, 'show', `${branch}:src/cart.rb`), TAXED.trimEnd());
    assert.equal(git(stage.repo, 'status', '--short'), '?? .drover/');
  });
}
