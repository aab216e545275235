import assert from 'node:assert/strict';
import { stallWarning } from '../../../src/editor/compose/task-options';
import { announcementOf } from '../../../src/editor/tree/overview';
import { childRows, taskRow } from '../../../src/editor/tree/rows';
import { sessionView, taskView } from './views';

const NOW = 200_000;
const diff = { files: 2, added: 10, removed: 3 };
const cost = (costBasis) => ({ inputTokens: 1, outputTokens: 1, costUsd: 1.5, costBasis });

describe("a task's row", () => {
  const rows = [
    [
      { state: 'running', session: sessionView({ doing: 'Edit a.ts' }), usage: cost('reported') },
      'Edit a.ts · working 3m · $1.50',
    ],
    [
      { state: 'running', session: sessionView({ activitySinceMs: NOW - 12_000 }), usage: cost('equivalent') },
      'working 12s · ~$1.50',
    ],
    [{ state: 'running', phase: 'preparing' }, 'preparing 3m'],
    [{ state: 'running', session: sessionView({ kind: 'check' }), attempts: 2 }, 'checking 3m · attempt 2'],
    [
      { state: 'running', phase: 'step', steps: 3, step: 1, respawn: { cycle: 4, phase: 'clearing' } },
      'running 3m · step 2 of 3 · cycle 4, clearing',
    ],
    [
      { state: 'waiting', reason: 'question', session: sessionView({ activity: 'permission' }) },
      'needs a permission · 3m',
    ],
    [{ detail: 'Backing off.', startsAtMs: NOW + 30_000, priority: 'high' }, 'backing off · 30s to go · high'],
    [
      { state: 'review', diff, check: 'passed', conflicts: [{ title: 'trunk', files: ['a.ts'] }] },
      'conflicts in a.ts · 2 files +10 −3 · check passed',
    ],
    [{ state: 'review', diff, check: 'stale', stale: true }, '2 files +10 −3 · changed since its check · stale'],
    [{ state: 'failed', reason: 'check', detail: '\x1b[31mred\x1b[0m\nnext' }, 'failed: red next'],
    [{ state: 'done', landed: true }, 'landed'],
  ];
  for (const [fields, description] of rows)
    it(`reads "${description}"`, () => assert.equal(taskRow(taskView('t', fields), NOW).description, description));

  it('offers only the actions that apply', () => {
    const actions = (fields) => taskRow(taskView('t', fields), NOW).context.split(' ');
    assert.ok(actions({ state: 'review', diff }).includes('land'));
    assert.ok(!actions({ state: 'review', diff: { files: 0 } }).includes('land'));
    const inPlace = actions({ state: 'review', diff, worktree: '/code/shop', inPlace: true });
    assert.deepEqual(
      ['land', 'createPullRequest', 'restoreCheckpoint', 'markDone'].filter((action) => inPlace.includes(action)),
      ['markDone'],
    );
    assert.ok(!actions({ attempts: 1 }).includes('editTask'));
    assert.deepEqual(actions({ state: 'cancelled', shelf: 'removed' }), [
      'cancelled',
      'showLog',
      'duplicateTask',
      'exportTask',
      'restoreTask',
    ]);
  });

  it('has its conflicts, steps and sessions as children', () => {
    const steps = [
      { kind: 'run', command: 'make' },
      { kind: 'prompt', text: 'Fix it' },
      { kind: 'mcp', server: 'ci', tool: 'start' },
    ];
    const task = taskView('t', {
      state: 'running',
      steps: 3,
      step: 1,
      spec: { steps },
      conflicts: [{ task: 'o', title: 'Other', files: ['a.ts', 'b.ts'] }],
      results: [{ index: 0, outcome: 'failed', durationMs: 2000 }],
      sessions: [
        sessionView({ kind: 'run', label: 'make', exit: { cause: 'exited', code: 2 } }),
        sessionView({ id: 's2' }),
      ],
    });
    assert.deepEqual(
      childRows(task, NOW).map(({ label, description }) => `${label}: ${description}`),
      [
        'Conflicts with "Other": a.ts, b.ts',
        '1. make: failed · 2s',
        '2. Fix it: running',
        '3. ci.start: mcp',
        'make: exit 2',
        'claude: working 3m',
      ],
    );
  });
});

describe('a notification', () => {
  const asking = (id) => taskView(id, { state: 'waiting', questions: 1 });

  it('merges what happened together', () => {
    const tasks = [asking('a'), asking('b'), taskView('c', { state: 'failed' }), taskView('d', { state: 'review' })];
    assert.equal(announcementOf(tasks, true).message, '2 tasks need you, 1 task failed, 1 task is ready for review.');
    assert.equal(announcementOf(tasks, false).message, '2 tasks need you, 1 task failed.');
  });

  it('leads straight to a single task', () => {
    assert.deepEqual(announcementOf([asking('a')], true).actions, { 'Show Question': ['drover.nextWaiting', 'a'] });
  });

  it('is dropped when its news is no longer true', () => {
    assert.equal(announcementOf([taskView('answered', { state: 'running' })], true), undefined);
  });
});

describe('the warning that a task will stall', () => {
  const warning = (fields) => stallWarning({ permissions: 'edits', plans: 'ask', allowTools: [], ...fields });

  it('names where it will stop', () => {
    assert.match(warning({ permissions: 'ask' }), /first edit/);
    assert.match(warning({ permissions: 'plan' }), /its plan/);
    assert.match(warning({}), /your tests/);
  });

  it('is not given when the task can get on by itself', () => {
    const check = { command: 'npm test' };
    for (const fields of [
      { check },
      { permissions: 'auto' },
      { permissions: 'plan', plans: 'accept', check },
      { permissions: 'ask', questions: { then: 'decide' } },
    ])
      assert.equal(warning(fields), undefined);
  });
});
