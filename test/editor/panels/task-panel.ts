import assert from 'node:assert/strict';
import { held, turn } from '../../support/model';
import { until } from '../../support/until';
import { assertAccessibleInEveryTheme, assertStaysText, HOSTILE } from './assertions';

export function taskPanel(day) {
  const astray = held();
  let task, panel;
  const screen = (text) => panel.locator('.xterm-rows', { hasText: text }).waitFor();
  const entry = (text) => panel.locator('.entry', { hasText: text }).first();

  after(() => astray.release());

  it("opens mid-run on the agent's live terminal, beside its conversation and meters", async () => {
    const write = { path: 'fence.txt', content: 'posts\n' };
    day.model.script = turn(
      { text: 'Building a fence instead.', write, usage: { input: 60_000, output: 900 } },
      astray.reply,
    );
    task = await day.queue({
      title: `Mend ${HOSTILE}`,
      prompt: `Mend src/gate.js:2 and not src/absent.js. \x1b[31m${HOSTILE}`,
      check: 'test -f fence.txt',
      budget: 5,
    });
    await until('the agent to go astray', () => day.model.requests.some(({ results }) => results.length > 0));
    panel = await day.showLog('Mend');

    await screen('Building a fence instead.');
    await entry('fence.txt').waitFor();
    for (const name of ['Context', 'Cost']) {
      const meter = panel.getByRole('meter', { name });
      await until(`the ${name} meter`, async () => Number(await meter.getAttribute('aria-valuenow')) > 0);
    }
    await assertStaysText(panel, 'h1');
    await assertStaysText(panel, '.entry.prompt');
  });

  it('links the paths that are files, and opens one at its line in the worktree', async () => {
    // The text comes first, and its links once the files have been looked for.
    await panel.locator('.entry.prompt').getByRole('link').first().waitFor();
    assert.deepEqual(await panel.locator('.entry.prompt').getByRole('link').allInnerTexts(), ['src/gate.js:2']);
    await panel.getByRole('link', { name: 'src/gate.js:2' }).click();
    await day.window.page.locator('.statusbar', { hasText: 'Ln 2, Col 1' }).waitFor();
    const { worktree } = await day.connection.api.get({ task });
    await day.window.page.locator(`.monaco-editor[data-uri$="${worktree}/src/gate.js"]`).waitFor();
  });

  it('comes back after being hidden, with its screen and an unsent follow-up', async () => {
    panel = await day.showLog('Mend');
    await panel.getByRole('textbox', { name: 'Follow-up' }).fill('Leave the fence.');
    await day.window.command('File: New Untitled Text File');
    await until('the page to go', () => panel.isDetached());
    await day.window.command('View: Close Editor');
    panel = await day.window.webview('.task');
    await screen('Building a fence instead.');
    assert.equal(await panel.getByRole('textbox', { name: 'Follow-up' }).inputValue(), 'Leave the fence.');
  });

  it('lets Esc interrupt the agent, and a follow-up set it right', async () => {
    await panel.locator('.xterm-screen').click();
    await day.window.page.keyboard.press('Escape');
    await panel.locator('.standing', { hasText: 'Needs you' }).waitFor();

    day.model.script = turn(
      { ask: [{ question: `Which ${HOSTILE}?`, options: ['Oak', 'Ash'] }] },
      `**Mended.** ${HOSTILE}`,
    );
    const box = panel.getByRole('textbox', { name: 'Follow-up' });
    await box.press('Enter');
    await until('the follow-up', () => day.model.requests.some(({ prompt }) => prompt.endsWith('Leave the fence.')));
    await until('the box to empty', async () => (await box.inputValue()) === '');
    await assertStaysText(panel, '.entry.question');
    await until('the conversation to follow to its end', () =>
      panel.locator('.conversation').evaluate((pane) => pane.scrollHeight - pane.scrollTop - pane.clientHeight < 2),
    );
  });

  it('has no serious accessibility fault in any theme', () =>
    assertAccessibleInEveryTheme(day.window, '.task', 'task'));

  it("takes an answer typed in the terminal, then shows the agent's message and the check", async () => {
    await panel.locator('.xterm-screen').click();
    await day.window.page.keyboard.press('2');
    await day.reaches(task, 'review');
    assert.match(day.model.requests.at(-1).results[0], /"Ash"/);
    await panel.locator('.entry.reply strong', { hasText: 'Mended.' }).waitFor();
    await assertStaysText(panel, '.entry.reply');
    await entry('The check passed').getByRole('button', { name: 'Log' }).click();
    await panel.getByText('Exited with code 0').waitFor();
  });

  it('keeps an earlier attempt a click away', async () => {
    const run = 'if [ -f tried ]; then echo "second go"; else touch tried; echo "first go"; fi; exit 1';
    const failing = await day.queue({ title: 'Dig the ditch', steps: [{ run }], retry: { attempts: 2, delay: '1s' } });
    await day.reaches(failing, 'failed');
    panel = await day.showLog('Dig the ditch', 'failed');
    await screen('second go');
    await panel.getByRole('button', { name: 'Attempt 1' }).click();
    await screen('first go');
    await day.window.screenshot('task earlier attempt');
  });
}
