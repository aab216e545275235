import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { turn } from '../../support/model';
import { git } from '../../support/scratch';
import { PROMPT, TAXED } from './first-task';
import { textOf } from './stage';

const COMMENT = 'Say where this rate comes from.';

export function reviewing(stage) {
  const diff = () => stage.page.locator('.multiDiffEntry:visible');

  it('opens the diff under its summary, stores a comment, and sends it to the same conversation', async () => {
    const { window, page } = stage;
    await window.rowAction(PROMPT, 'Show Changes');
    await stage.shows(diff(), '1.2 * items');
    await stage.shows(diff().first(), /Check passed: npm test.*The total now includes tax/);

    await stage.comment('1.2', COMMENT);
    await stage.thread('Goes to the agent').waitFor();
    await stage.tidy();
    await window.rowAction(PROMPT, 'Show Changes');
    // The closed diff's thread lingers under the new one while that loads, where no pointer can reach it.
    await page.locator('.editor-actions').getByRole('button', { name: 'Land' }).waitFor();
    await stage.thread(COMMENT).getByText(COMMENT).hover();
    await window.screenshot('day review');

    stage.script(
      PROMPT,
      turn({ write: { path: 'RATES.md', content: 'The standard rate is 20%.\n' } }, 'Documented the rate.'),
    );
    await page.locator('.editor-actions').getByRole('button', { name: 'Request Changes' }).click();
    await stage.shows(page.locator('.quick-input-message'), '1 comment');
    await page.keyboard.press('Enter');
    await window.row(new RegExp(`${PROMPT}, 2 files.*check passed`)).waitFor();
    const { prompt, history } = stage.requests(PROMPT).at(-1);
    for (const words of ['src/cart.rb', '1.2 * items', COMMENT]) assert.ok(prompt.includes(words), prompt);
    assert.match(history, /Which rate applies/);
  });

  it('shows only what changed since, and lands with an edited message', async () => {
    const { window, page, repo } = stage;
    await window.command('Drover: Show Changes Since Last Review');
    await stage.shows(diff(), 'The standard rate');
    assert.doesNotMatch(await textOf(diff()), /cart\.rb/);

    await page.locator('.editor-actions').getByRole('button', { name: 'Land' }).click();
    await stage.quickRow('Land on trunk').waitFor();
    await window.screenshot('day land');
    await window.pick('Edit Message');
    await page.locator('.codelens-decoration', { hasText: 'Land' }).waitFor();
    await page.keyboard.press('ControlOrMeta+A');
    await page.keyboard.insertText('Charge tax');
    await page.keyboard.press('ControlOrMeta+Enter');

    await window.row(`${PROMPT}, landed`).waitFor();
    assert.equal(git(repo, 'log', '--format=%s', 'trunk'), 'Charge tax\nStart');
    assert.equal(readFileSync(join(repo, 'src/cart.rb'), 'utf8'), TAXED);
  });
}
