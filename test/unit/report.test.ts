import assert from 'node:assert/strict';
import fc from 'fast-check';
import markdownIt from 'markdown-it';
import { reportMarkdown } from '../../src/core/report/markdown';
import { formatCost, laneOf, nextActionOf, outcomeOf, spendTable } from '../../src/core/report/report';
import { activities } from '../../src/core/session/reading';
import { axisOf } from '../../src/webview/report/ticks';

const tokens = { inputTokens: 79_000, outputTokens: 1000 };
const task = (fields) => ({
  ...{ id: 'a1', title: 'Fix it', agent: 'claude', attempts: 1, questions: 0, conflicts: [], after: [], usage: tokens },
  ...{ diff: { files: 2, added: 5, removed: 1 }, ...fields },
});

describe("a task's outcome and next action", () => {
  const cases = [
    [{ state: 'review', check: 'passed' }, 'ready', 'land'],
    [{ state: 'review', check: 'passed', conflicts: [{ title: 'trunk' }] }, 'flagged', 'review'],
    [{ state: 'review', check: 'passed', stale: true }, 'ready', 'review'],
    [{ state: 'review', check: 'passed', conflicts: [{ task: 'b2', title: 'Other' }] }, 'ready', 'land'],
    [{ state: 'review', check: 'passed', inPlace: true }, 'ready', 'review'],
    [{ state: 'review', check: 'passed', diff: { files: 0 } }, 'ready', 'watch'],
    [{ state: 'review', check: 'stale' }, 'unchecked', 'review'],
    [{ state: 'review', diff: { files: 0 } }, 'unchecked', 'watch'],
    [{ state: 'waiting', questions: 1 }, 'waiting', 'answer'],
    [{ state: 'waiting', reason: 'interrupted' }, 'waiting', 'send'],
    [{ state: 'queued', reason: 'limit', questions: 1 }, 'waiting', 'answer'],
    [{ state: 'queued', reason: 'limit' }, 'held', 'release'],
    [{ state: 'queued', reason: 'budget' }, 'held', undefined],
    [{ state: 'queued', reason: 'slot', attempts: 0 }, 'active', undefined],
    [{ state: 'running' }, 'active', 'watch'],
    [{ state: 'failed', reason: 'budget' }, 'failed', 'retry'],
    [{ state: 'done' }, 'done', undefined],
  ];
  for (const [fields, outcome, next] of cases) {
    it(`are ${outcome} and ${next ?? 'none'} for ${JSON.stringify(fields)}`, () => {
      assert.deepEqual([outcomeOf(task(fields)), nextActionOf(task(fields))], [outcome, next]);
    });
  }
});

describe("a task's lane", () => {
  const state = (atMs, lane) => ({ kind: 'state', atMs, lane });
  const activity = (atMs, lane) => ({ kind: 'activity', atMs, lane });
  const drawn = (entries, fromMs = 0) =>
    laneOf(entries, fromMs, 100).map((span) => `${span.fromMs}-${span.toMs} ${span.activity}`);

  it('follows its states, and its session while it runs', () => {
    const entries = [state(0, 'queued'), state(10, 'working'), activity(12, 'working'), activity(20, 'retrying')];
    assert.deepEqual(drawn([...entries, state(30, 'ended')]), ['0-10 queued', '10-20 working', '20-30 retrying']);
  });

  it('stays waiting when the waiting agent is ended, and stays over when a finished one is', () => {
    const entries = [state(0, 'waiting'), activity(5, 'exited'), state(50, 'ended'), activity(60, 'idle')];
    assert.deepEqual(drawn(entries), ['0-50 waiting']);
  });

  it('shows time queued behind a limit as the limit', () => {
    const entries = [state(0, 'working'), activity(10, 'limit'), state(11, 'queued'), activity(12, 'exited')];
    assert.deepEqual(drawn([...entries, state(80, 'working')]), ['0-10 working', '10-80 limit', '80-100 working']);
  });

  it('starts with what was already going on', () => {
    assert.deepEqual(drawn([state(0, 'queued'), state(5, 'working')], 40), ['40-100 working']);
  });

  it('is in order, inside the period and never overlaps, whatever the timeline', () => {
    const entry = fc.record({
      kind: fc.constantFrom('state', 'activity'),
      atMs: fc.nat(10_000),
      lane: fc.constantFrom(undefined, 'queued', 'waiting', 'ended', ...activities),
    });
    const property = fc.property(fc.array(entry, { maxLength: 60 }), (entries) => {
      const edges = [2000, ...laneOf(entries, 2000, 8000).flatMap(({ fromMs, toMs }) => [fromMs, toMs]), 8000];
      return edges.every((edge, index) => index === 0 || edge >= edges[index - 1]);
    });
    fc.assert(property, { seed: 1 });
  });

  it('is marked at round local times', () => {
    const { ticks } = axisOf(Date.parse('2026-03-09T21:10+05:30'), Date.parse('2026-03-10T06:00+05:30'), -330);
    const expected = ['09T22', '10T00', '10T02', '10T04', '10T06'].map((at) => Date.parse(`2026-03-${at}:00+05:30`));
    assert.deepEqual(ticks, expected);
  });
});

describe('spending', () => {
  it('never shows tokens without a price as free', () => {
    const { days, all } = spendTable([
      { day: '2026-03-09', agent: 'claude', costUsd: 1.5, unpricedTokens: 0 },
      { day: '2026-03-10', agent: 'claude', costUsd: 2, unpricedTokens: 0 },
      { day: '2026-03-10', agent: 'codex', unpricedTokens: 1_200_000 },
    ]);
    assert.deepEqual(days[0].cells, ['$1.50', '–']);
    assert.deepEqual(all, { label: 'Total', cells: ['$3.50', '1.2M tokens'], total: '$3.50 + 1.2M tokens' });
  });

  it('says when a cost is not what was billed', () => {
    assert.equal(formatCost({ ...tokens, costUsd: 2, costBasis: 'equivalent' }), '$2.00 API equivalent');
    assert.equal(formatCost({ ...tokens, costUsd: 2, costBasis: 'reported' }), '$2.00');
    assert.equal(formatCost(tokens), '80k tokens');
  });
});

describe('the report as Markdown', () => {
  const report = (fields) => ({
    ...{ fromMs: 0, toMs: 43_200_000, omitted: 0, tasks: [task({ outcome: 'ready', next: 'land', ...fields })] },
    spend: [{ day: '1970-01-01', agent: 'claude', costUsd: 1, unpricedTokens: 0 }],
  });

  it("gives each task's summary, size, cost and next action", () => {
    const markdown = reportMarkdown(report({ note: 'Mended.' }));
    const item =
      '- **Fix it** (claude, 2 files +5 -1, 80k tokens)\n  - Mended.\n  - Next: land it with `drover land a1`.';
    assert.ok(markdown.includes(`## Checked and ready (1)\n\n${item}\n`), markdown);
    assert.ok(markdown.includes('| 1970-01-01 | $1.00 | $1.00 |'), markdown);
  });

  it('has a follower landed together with what it follows', () => {
    const [first] = report({ id: 'a0', state: 'review' }).tasks;
    const both = report({ after: ['a0'] });
    assert.match(reportMarkdown({ ...both, tasks: [...both.tasks, first] }), /drover land --with-predecessors a1/);
  });

  it('keeps titles and summaries as text', () => {
    const tags = (text) =>
      markdownIt({ html: true })
        .render(reportMarkdown(report({ title: `a${text}a`, note: `${text}a` })))
        .match(/<[^>]*>/g);
    const pieces = ['<img src=x>', '[a](command:b)', '![a](b)', '`', '**', '_', '\n# ', '# ', '1. ', '- ', '> ', '\\'];
    const hostile = fc.array(fc.constantFrom(...pieces, '~~', '\x1b[2J', ' ')).map((parts) => parts.join(''));
    fc.assert(
      fc.property(hostile, (text) => assert.deepEqual(tags(text), tags(''))),
      { seed: 1, numRuns: 300 },
    );
  });
});
