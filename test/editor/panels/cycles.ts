import assert from 'node:assert/strict';
import { GOAL, longJob } from '../../respawn/long-job';
import { held } from '../../support/model';
import { assertAccessibleInEveryTheme } from './assertions';

export function cycles(day) {
  it('has each cycle in its conversation, with its hand-over note and the reason for each decision', async () => {
    // Until its panel is open the job stands still, or its row would move from under the click.
    const firstTurn = held();
    const job = longJob(3);
    day.model.script = async (request) => {
      await firstTurn.reply;
      return job.script(request);
    };
    const respawn = { maxCycles: 5, clearAbove: 0, init: false };
    const task = await day.queue({ title: 'Lay the wall', prompt: GOAL, check: 'test -f piece-3.txt', respawn });
    const panel = await day.showLog('Lay the wall', 'working');
    firstTurn.release();
    const entries = (kind) => panel.locator(`.entry.${kind}`);
    await entries('cycle').nth(1).waitFor();
    await day.reaches(task, 'review');
    await entries('decision').getByText('the agent says so, and the check passes').waitFor();

    const lines = await entries('cycle').locator('.line').allInnerTexts();
    assert.deepEqual(
      lines.map((line) => /^Cycle \d: \w+/.exec(line)?.[0]),
      ['Cycle 1: progress', 'Cycle 2: progress'],
    );
    await entries('cycle').last().getByRole('button', { name: 'Details' }).click();
    await entries('cycle').getByText('Note: piece 2 is in').waitFor();
    await assertAccessibleInEveryTheme(day.window, '.task', 'cycles');
  });
}
