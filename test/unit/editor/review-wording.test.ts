import assert from 'node:assert/strict';
import { landingWarnings, summaryOf } from '../../../src/editor/review/wording';
import { announcementOf } from '../../../src/editor/tree/overview';
import { childRows, taskRow, tooltipAt } from '../../../src/editor/tree/rows';
import { taskView } from './views';

const diff = { files: 1, added: 2, removed: 0 };
const checked = (id, fields) => taskView(id, { title: id, state: 'review', diff, check: 'passed', ...fields });
const changes = (fields) => ({
  ...{ title: 'A', assumptions: [], size: diff, check: { standing: 'passed', command: 'make' } },
  ...fields,
});

describe('a task whose check passed is not shown as ready', () => {
  const cases = [
    ['with conflict markers', { markers: ['a.ts'] }, 'conflict markers in a.ts', 'Conflict markers in a.ts.'],
    ['with a caveat', { caveats: ['A command was refused.'] }, 'may be incomplete', 'A command was refused.'],
  ];
  for (const [name, fields, brief, sentence] of cases)
    it(name, () => {
      const task = checked('A', fields);
      const { description, icon } = taskRow(task, 0);
      assert.deepEqual([description, icon[0]], [`${brief} · 1 file +2 −0 · check passed`, 'warning']);
      assert.ok(tooltipAt(task, 0).replaceAll('\\', '').includes(sentence));
      const detail = { ...task, spec: { steps: [] }, sessions: [], assumptions: ['Metric units'] };
      assert.deepEqual(
        childRows(detail, 0).map(({ label }) => label),
        [sentence, 'Assumed: Metric units'],
      );
      assert.ok(
        summaryOf(task, changes()).includes(`⚠ Not ready · ✓ Check passed: make · 1 file +2 −0\n\n⚠ ${sentence}`),
      );
      const { message, isWarning } = announcementOf([task], true);
      assert.deepEqual([message, isWarning], [`"A" is in review, but not ready. ${sentence}`, true]);
      assert.equal(
        announcementOf([task, checked('B')], true).message,
        '1 task is in review but not ready, 1 task is ready for review.',
      );
    });
});

describe('the account of a change', () => {
  const said = { summary: 'Fixed the comparison', description: 'Add sorting' };

  it('is its description, with the last reply below it only in the diff', () => {
    assert.match(tooltipAt(checked('A', said), 0), /---\n\nAdd sorting$/);
    assert.match(summaryOf(checked('A'), changes(said)), /\nAdd sorting\n\n## Last reply\nFixed the comparison\n$/);
  });

  it('is not said twice when the reply is the description', () => {
    assert.doesNotMatch(summaryOf(checked('A'), changes({ ...said, summary: 'Add sorting' })), /Last reply/);
  });
});

describe('the Land dialog', () => {
  it('names a conflict between the tasks once, one with the base, and none with a task that stays behind', () => {
    const against = (task) => ({ task, title: task ?? 'trunk', files: ['a.ts'] });
    const tasks = [
      checked('A', { conflicts: [against('B'), against('C')] }),
      checked('B', { conflicts: [against('A'), against(undefined)], markers: ['b.ts'] }),
    ];
    assert.deepEqual(
      landingWarnings(tasks).map(({ text }) => text),
      ['"A" conflicts with "B"', '"B" has conflict markers', '"B" conflicts with trunk'],
    );
  });
});

describe('a failed task', () => {
  const failed = (fields) => taskView('A', { state: 'failed', attempts: 1, diff, ...fields });
  const offered = (task) => taskRow(task, 0).context.match(/sendFollowUp|requestChanges|\w+Check\b/g);

  it('offers a follow-up, and changes and checks if it has work', () => {
    assert.deepEqual(offered(failed()), ['sendFollowUp', 'requestChanges', 'runCheck', 'changeCheck']);
    assert.deepEqual(offered(failed({ diff: undefined })), ['sendFollowUp']);
    assert.deepEqual(Object.keys(announcementOf([failed()], true).actions), ['Show Log', 'Send Follow-up', 'Retry']);
  });
});
