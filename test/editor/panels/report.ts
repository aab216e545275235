import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { turn } from '../../support/model';
import { until } from '../../support/until';
import { assertAccessibleInEveryTheme, assertStaysText, HOSTILE } from './assertions';

export function report(day) {
  let page, asking, limited;
  const group = (name) => page.getByRole('region', { name });

  before(async () => {
    day.model.script = ({ prompt, ...request }) =>
      prompt.includes('Shear')
        ? { limit: { resetsAtMs: Date.now() + 3_600_000 } }
        : turn({ ask: [{ question: `Paint it ${HOSTILE}?`, options: ['Red', 'Green'] }] }, 'Painted.')(request);
    asking = await day.queue({ title: 'Paint the barn', prompt: 'Paint the barn.' });
    await day.reaches(asking, 'waiting');
    limited = await day.queue({ title: 'Shear the flock', prompt: 'Shear the flock.' });
    await until('the limit', async () => (await day.connection.api.get({ task: limited })).reason === 'limit');
    await day.window.command('View: Close All Editor Groups');
    await day.window.command('Drover: Report');
    page = await day.window.webview('.report');
  });

  after(() => day.connection.api.stopAll());

  it('lists tasks by outcome, each with its summary, size, cost and next action', async () => {
    const expected = {
      'Needs you': /Paint the barn.*Paint it .*Answer$/s,
      'Checked and ready': /Mend .*\nMended\. <img.*1 file \+1 −0.*Check passed.*\$\d+\.\d\d API equivalent.*Land$/s,
      Failed: /Dig the ditch.*2 attempts.*Retry$/s,
      'Held by a limit': /Shear the flock.*Try Now$/s,
    };
    for (const [name, text] of Object.entries(expected)) assert.match(await group(name).innerText(), text);
    await assertStaysText(page, 'h3');
    await assertStaysText(page, '.note');
  });

  it('charts a lane for each task, and spend by agent and day', async () => {
    const lane = (title) => page.locator('.lane', { hasText: title }).getByRole('img').getAttribute('aria-label');
    assert.match(await lane('Mend'), /^Working .*Needs you /);
    assert.match(await lane('Shear the flock'), /At a limit/);
    assert.match(await group('Spend').getByRole('table').innerText(), /^Day\s+claude\s.*\$\d+\.\d\d/s);
  });

  it('has no serious accessibility fault in any theme', () =>
    assertAccessibleInEveryTheme(day.window, '.report', 'report'));

  it('copies as the Markdown that `drover report` prints', async () => {
    await page.getByRole('button', { name: 'Copy as Markdown' }).click();
    await page.getByRole('button', { name: 'Copied' }).waitFor();
    const copied = await day.window.page.evaluate(() => navigator.clipboard.readText());
    const command = [join(import.meta.dirname, '../../../dist/drover.cjs'), 'report'];
    const { stdout } = await promisify(execFile)(process.execPath, command, { cwd: day.repo, env: day.bench.env });
    const untimed = (text) => text.slice(text.indexOf('\n## ')).trim();
    assert.match(copied, /^## Checked and ready \(1\)$/m);
    assert.equal(untimed(copied), untimed(stdout));
  });

  it('keeps up as tasks change', async () => {
    await day.connection.api.cancel({ task: limited });
    await group('Cancelled').getByText('Shear the flock').waitFor();
  });

  it('lets a held account be tried before its reset', async () => {
    const isHeld = async () => (await day.connection.api.queue()).holds.some(({ untilMs }) => untilMs > Date.now());
    assert.ok(await isHeld());
    await day.window.command('Drover: Try Held Accounts Now');
    await until('the hold to go', async () => !(await isHeld()));
  });

  it("does a task's next action", async () => {
    await page.getByRole('button', { name: 'Answer: Paint the barn' }).click();
    await day.window.pick('Green');
    await day.reaches(asking, 'review');
    await day.window.command('Drover: Report');
    page = await day.window.webview('.report:has(#unchecked)');
    await group('Ready, not checked').getByText('Painted.').waitFor();
  });
}
