import assert from 'node:assert/strict';
import { builtCommand, user } from '../cli/drover';
import { cliEnvironment } from '../support/clis';
import { startModel, turn } from '../support/model';
import { repository } from '../support/scratch';
import { finding, isReview, taskTool, verdict } from '../support/verdicts';
import { startWorkbench } from '../support/workbench';
import { PATIENCE_MS } from './opinions/fixture';

const BODIES = { sonnet: 'return a + b;', opus: 'const total = a + b;\n  return total | 0;', haiku: 'return a - b;' };

function script(request) {
  if (isReview(request))
    return verdict(
      finding('sum.js', 3, 'serious', 'This cuts off fractions: sum(0.5, 0.25) is 0.'),
      finding('sum.js', 1, 'minor', 'Say what it is for.'),
    );
  if (request.prompt.includes('Split'))
    return turn(taskTool(request, 'queue_tasks', { tasks: [{ prompt: 'Move the api package' }] }), 'Queued.')(request);
  const [name, body] =
    Object.entries(BODIES).find(([each]) => request.model.includes(each)) ?? Object.entries(BODIES)[0];
  return turn(
    { write: { path: 'sum.js', content: `function sum(a, b) {\n  ${body}\n}\n` } },
    `Added sum, as ${name} would.`,
  )(request);
}

describe('second opinions in the editor', function () {
  this.timeout(PATIENCE_MS);
  let bench, model;
  afterEach(async function () {
    await bench?.recordFailure(this.currentTest);
    await bench?.stop();
    await model?.close();
  });

  it('compares candidates, picks one, shows its findings in the diff, and shows a subtask under its parent', async () => {
    const repo = repository();
    model = await startModel(script);
    // A notification could cover the button of a finding.
    const settings = { 'drover.notifications': 'off' };
    bench = await startWorkbench({ env: cliEnvironment(model, { trust: [repo] }), settings });
    const window = await bench.open(repo);
    const { page } = window;
    const me = user({ repo, env: bench.env, command: builtCommand(), home: bench.env.DROVER_HOME });
    const shows = (text) => window.row(text).waitFor({ timeout: PATIENCE_MS });
    await window.showSidebar();
    const candidates = Object.keys(BODIES).map((name) => ({ model: name }));
    await me.ok(
      'run',
      me.file({ prompt: 'Add a sum function', check: { run: 'grep -q "a + b" sum.js', repairs: 0 }, candidates }),
    );

    await shows(/Add a sum function, 3 candidates, 2 to pick from, 1 failed/);
    await window
      .row(/3 candidates/)
      .getByText('Add a sum function')
      .click();
    let compare = await window.webview('.compare');
    await compare.getByText('Behind candidate 2: its check fails.').waitFor();
    await window.screenshot('opinions compare');
    await compare.getByRole('button', { name: 'Diff Against Candidate 1: Candidate 2' }).click();
    await page.locator('.multiDiffEditor .view-line', { hasText: 'total | 0' }).first().waitFor();
    await window.screenshot('opinions diff between two');
    await window.command('Drover: Compare Candidates');
    compare = await window.webview('.compare');
    await compare.getByRole('button', { name: 'Pick: Candidate 2' }).click();
    await compare.getByRole('button', { name: 'Restore: Candidate 1' }).waitFor();

    await shows(/Add a sum function, picked/);
    await window.command('Drover: Review with Agent');
    await window.pick('Codex');
    await shows(/1 serious and 1 minor finding.*check passed/);
    await window.rowAction(/Add a sum function, picked/, 'Show Changes');
    const thread = page
      .locator('.review-widget:visible', { hasText: 'codex (reviewer)' })
      .filter({ hasText: 'serious' })
      .first();
    const comment = thread.locator('.review-comment', { hasText: 'serious' }).last();
    await page.locator('.multiDiffEditor .view-line', { hasText: 'Review by codex' }).waitFor();
    await comment.hover();
    await window.screenshot('opinions findings');
    await comment.getByRole('button', { name: 'Dismiss Finding' }).click();
    await shows(/reviewed: 1 minor finding/);

    await me.ok('run', me.file({ prompt: 'Split the migration', delegate: 1 }));
    await shows(/Move the api package/);
    assert.equal(await window.row(/Move the api package/).getAttribute('aria-level'), '3');
    await window.screenshot('opinions subtasks');
  });
});
