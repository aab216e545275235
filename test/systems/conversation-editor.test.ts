import assert from 'node:assert/strict';
import { join } from 'node:path';
import { connect } from '../../src/host/connect';
import { assertStaysText, HOSTILE } from '../editor/panels/assertions';
import { cliEnvironment } from '../support/clis';
import { storeLongConversation } from '../support/conversation';
import { quiet } from '../support/logger';
import { held, startModel, turn } from '../support/model';
import { repository } from '../support/scratch';
import { smallAgent, withSmallAgent } from '../support/small-agent';
import { until } from '../support/until';
import { startWorkbench } from '../support/workbench';
import { accessibilityFaults } from '../support/workbench/accessibility';

const REPLY = `The gate is **mended**:\n\n1. the latch in src/gate.js:2 now \`closes\`\n2. ${HOSTILE} ![a gate](https://example.invalid/gate.png)`;

/** One launch serves every test here, in order, on one task. */
describe('the conversation in the task panel', function () {
  this.timeout(300_000);
  let repo, model, bench, window, connection, api, task, panel;
  const entry = (text) => panel.locator('.entry', { hasText: text }).last();
  const button = (name) => panel.getByRole('button', { name, exact: true });
  const searchBox = () => panel.getByRole('textbox', { name: 'Search the conversation' });
  const tally = (text) => panel.getByRole('search').getByText(text, { exact: true }).waitFor();
  const reaches = (state) => until(state, async () => (await api.get({ task })).state === state, 120_000);
  const inSight = (what, locator) =>
    until(`${what} to be in sight`, () =>
      locator.evaluate((element) => {
        const [own, pane] = [element, element.closest('.conversation')].map((each) => each.getBoundingClientRect());
        return own.bottom > pane.top && own.top < pane.bottom;
      }),
    );
  async function followUp(text) {
    const box = panel.getByRole('textbox', { name: 'Follow-up' });
    await box.fill(text);
    await box.press('Enter');
    await until('the box to empty', async () => (await box.inputValue()) === '');
  }

  before(async () => {
    repo = repository({ 'src/gate.js': 'one\nopen\nthree\n' });
    model = await startModel(
      turn(
        { text: 'I will read the gate first.', tool: { name: 'Read', input: { file_path: 'src/gate.js' } } },
        { tool: { name: 'Edit', input: { file_path: 'src/gate.js', old_string: 'open', new_string: 'closes' } } },
        REPLY,
      ),
    );
    bench = await startWorkbench({
      env: withSmallAgent(cliEnvironment(model, { trust: [repo] })),
      settings: { 'drover.revealQuestions': false, 'drover.profiles': { small: smallAgent() } },
    });
    window = await bench.open(repo);
    await window.showSidebar();
    await window.command('Notifications: Toggle Do Not Disturb Mode');
    const dist = join(import.meta.dirname, '../../dist');
    ({ api } = connection = await connect({ dist, environment: bench.env, logger: quiet, dispatch: false }));
    const value = { title: 'Mend the farm', prompt: 'Mend every field, then the gate', check: 'true' };
    [{ id: task }] = await api.submit({ folder: repo, source: { value } });
    await reaches('review');
    const { sessions, createdAtMs } = await api.get({ task });
    await storeLongConversation(bench.env.DROVER_HOME, {
      task,
      session: sessions[0].id,
      amount: 10_000,
      untilMs: createdAtMs,
    });
  });

  afterEach(function () {
    return bench.recordFailure(this.currentTest);
  });

  after(async () => {
    await connection?.close();
    await bench?.stop();
    await model?.close();
  });

  it('is what an ended task opens on, at its end, with the terminal a click away', async () => {
    await window.row('Mend the farm').click();
    panel = await window.webview('.task');
    await inSight('the last reply', entry('The gate is mended').locator('ol > li code'));
    await assertStaysText(panel, '.entry.reply');
    assert.equal(await panel.locator('.terminal-pane').count(), 0);
    await button('Terminal').click();
    await panel.locator('.xterm-rows', { hasText: 'The gate is' }).waitFor();
    await button('Terminal').click();
    await panel.locator('.terminal-pane').waitFor({ state: 'detached' });
  });

  it("folds a tool's output, and keeps the detector's evidence behind a toggle", async () => {
    const read = entry('Read src/gate.js');
    assert.equal(await read.locator('pre').count(), 0);
    await read.getByRole('button', { name: /^Output/ }).click();
    await read.locator('pre', { hasText: 'three' }).waitFor();
    await read.getByRole('button', { name: 'Less' }).click();
    assert.equal(await panel.locator('.entry.activity').count(), 0);
    await button("Show the Detector's Evidence").click();
    await panel.locator('.entry.activity').first().waitFor();
    await button("Show the Detector's Evidence").click();
  });

  it('finds the prompt, and text in a folded output 10,000 entries back, while drawing few of them', async () => {
    await panel.locator('.conversation').press('ControlOrMeta+f');
    await window.page.keyboard.type('every FIELD');
    await inSight('the prompt', panel.locator('.entry.prompt[aria-current]'));
    await searchBox().fill('tally-7-done');
    await inSight('the output', entry('tally-7-done'));
    await until('its mark', () =>
      panel.evaluate(() => String([...CSS.highlights.get('current-match')][0]) === 'tally-7-done'),
    );
    await searchBox().fill('field 70 next');
    await inSight('the reply', entry('field 70 next'));
    await searchBox().fill('is mended:');
    await tally('70 of 1001');
    await searchBox().press('Shift+Enter');
    await tally('69 of 1001');
    await inSight('the match before', entry('Field 69 is mended'));
    await searchBox().fill('(goat');
    await tally('No results');
    assert.ok((await panel.locator('.entry').count()) <= 200);
    await searchBox().press('Escape');
  });

  it('scrolls on in both directions, and goes to its start and its end', async () => {
    const pane = panel.locator('.conversation');
    for (const [by, field] of [
      [-900, 40],
      [900, 75],
    ])
      await until(`field ${field}`, async () => {
        await pane.evaluate((element, top) => element.scrollBy({ top }), by);
        return entry(`Field ${field} is mended`).count();
      });
    await button('Go to the Start').click();
    await inSight('the start', entry('field 1 next'));
    await button('Go to the Latest').click();
    await inSight('the end', entry('Ready for review'));
  });

  it('keeps a search and its place while the agent works, and through a reload', async () => {
    const { reply, release } = held();
    const ask = [{ question: 'Which oil for the hinge?', options: ['Linseed', 'Olive'] }];
    model.script = turn({ text: 'The hinge is next.', shell: 'echo squeak' }, reply, { ask }, 'Oiled.');
    await searchBox().fill('tally-500-');
    await followUp('Oil the hinge');
    await until('its command', () => model.requests.at(-1).results[0]?.includes('squeak'));
    await inSight('the match', entry('tally-500-'));
    await window.reload();
    panel = await window.webview('.task');
    await inSight('the same place', entry('Field 500 is mended'));
    await searchBox().fill('hinge is next');
    await inSight('what it has said since', entry('The hinge is next.'));
    await searchBox().press('Escape');
    model.goOn = () => release({ shell: 'echo again' });
  });

  it('shows follow-ups as waiting, and withdraws just one at a double click', async () => {
    for (const text of ['Paint it red', 'Then sweep up']) await followUp(text);
    await button('Withdraw: Then sweep up').waitFor();
    await button('Withdraw: Then sweep up').dblclick({ delay: 200 });
    await entry('Withdrew a follow-up: Then sweep up').waitFor();
    const box = panel.getByRole('textbox', { name: 'Follow-up' });
    await until('its text to come back', async () => (await box.inputValue()) === 'Then sweep up');
    assert.deepEqual(
      (await api.conversation({ task })).waiting.map(({ text }) => text),
      ['Paint it red'],
    );
    await box.fill('');
    model.goOn();
    await button('Linseed Go with Linseed').waitFor();
  });

  it('has no serious accessibility fault in any theme, at full and at half width', async () => {
    if (await panel.locator('.terminal-pane').count()) await button('Terminal').click();
    for (const [theme, kind] of Object.entries({ light: 'light', contrast: 'high-contrast', dark: 'dark' })) {
      await window.theme(theme);
      await panel.locator(`body.vscode-${kind}`).waitFor();
      await searchBox().fill('field 999 is');
      await inSight('the match', entry('Field 999 is mended'));
      for (const [name, width] of Object.entries({ half: 880, full: 1440 })) {
        await window.page.setViewportSize({ width, height: 900 });
        await until('the new width', async () => (await panel.evaluate('innerWidth')) > 700 === (name === 'full'));
        await window.screenshot(`conversation ${theme} ${name}`);
        assert.deepEqual(await accessibilityFaults(panel), [], `In the ${theme} theme, at ${name} width`);
      }
      await searchBox().press('Escape');
      await button('Go to the Latest').click();
      await inSight('the question', button('Linseed Go with Linseed'));
      await window.screenshot(`conversation ${theme} question`);
    }
  });

  it('takes an answer in place, once', async () => {
    const { script } = model;
    model.script = (request) => (request.prompt === 'Paint it red' ? 'Painted.' : script(request));
    await button('Linseed Go with Linseed').dblclick();
    await entry('Which oil for the hinge?').locator('.answered', { hasText: 'Linseed' }).waitFor();
    await inSight('the next turn', entry('Painted.'));
    await reaches('review');
    assert.deepEqual(model.requests.at(-1).prompts.slice(1), ['Oil the hinge', 'Paint it red']);
    assert.equal(await panel.locator('[role=alert], .waiting').count(), 0);
  });

  it('takes a refusal with its reason, and an answer in several parts', async () => {
    const ask = [
      { question: 'Which fields?', options: ['Top', 'Low', 'Far'], multiple: true },
      { question: 'Which day?', options: ['Monday', 'Friday'] },
    ];
    model.script = turn({ shell: 'node -e 0' }, { ask }, 'Noted.');
    await followUp('Plan the week');
    const reason = panel.getByRole('textbox', { name: 'Your reason for refusing' });
    await reason.fill('Alow');
    await reason.press('Enter');
    await panel.getByRole('alert').getByText('did you mean "Allow"').waitFor();
    await window.screenshot('conversation permission');
    await reason.fill('Stay off the road');
    await reason.press('Enter');
    await panel.locator('.answered', { hasText: 'Refused: Stay off the road' }).waitFor();
    for (const label of ['Top', 'Far']) await button(`${label} Go with ${label}`).click();
    await panel.getByRole('group', { name: 'Which day?' }).getByRole('textbox').fill('Any dry one');
    await window.screenshot('conversation parts');
    await button('Send Answer').click();
    await entry('Noted.').waitFor();
    assert.match(model.requests.at(-1).results.join(), /Stay off the road.*Top, Far.*Any dry one/s);
  });

  it('either withdraws a follow-up or sends it, when that is asked just as it goes', async () => {
    await reaches('review');
    model.script = () => 'Swept.';
    await api.pauseQueue({ paused: true });
    await followUp('Sweep the yard');
    const withdraw = await button('Withdraw: Sweep the yard').elementHandle();
    await Promise.all([api.pauseQueue({ paused: false }), withdraw.evaluate((element) => element.click())]);
    await reaches('review');
    const isSent = model.requests.at(-1).prompt === 'Sweep the yard';
    await entry(isSent ? 'Swept.' : 'Withdrew a follow-up: Sweep the yard').waitFor();
    assert.equal(await entry(isSent ? 'Withdrew a follow-up: Sweep' : 'Swept.').count(), 0);
  });

  it('opens the file of an edit at its line', async () => {
    const edit = panel.locator('.edit', { hasText: 'src/gate.js' });
    assert.deepEqual(await edit.locator('.minus, .plus').allTextContents(), ['-open\n', '+closes\n']);
    await edit.getByRole('link').click();
    await window.page.locator('.statusbar', { hasText: 'Ln 2, Col 1' }).waitFor();
  });

  it('is what a task of an ACP agent opens on while it works, and takes its permission there', async () => {
    model.script = turn({ text: 'I will count them.', shell: 'echo forty > count.txt' }, 'There are **40**.');
    const value = { title: 'Count the flock', prompt: 'Count them', agent: 'small', permissions: 'ask' };
    [{ id: task }] = await api.submit({ folder: repo, source: { value } });
    await reaches('waiting');
    await window.command('View: Close All Editor Groups');
    await window.command('Drover: Show Log');
    await window.pick('Count the flock');
    panel = await window.webview('.task:has(h1:has-text("Count the flock"))');
    await entry('I will count them.').waitFor();
    assert.equal(await panel.locator('.terminal-pane').count(), 0);
    await window.screenshot('conversation acp');
    await button('Allow').click();
    await reaches('review');
    await panel.locator('.entry.reply strong', { hasText: '40' }).waitFor();
    assert.equal(await panel.locator('.entry.reply').count(), 2);
  });
});
