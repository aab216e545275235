import assert from 'node:assert/strict';
import { readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { scratch } from '../support/scratch';
import {
  anything,
  closeWithSnapshot,
  ids,
  open,
  sampleEvent,
  sampleQuestion,
  sampleSession,
  sampleTask,
} from './samples';

describe('the store', () => {
  let home, store;
  beforeEach(async () => (store = await open((home = scratch('home')))));
  afterEach(() => store.close());

  async function reopen(close = () => store.close()) {
    await close(store);
    store = await open(home);
  }
  const textFiles = () => readdirSync(join(home, 'store/texts'));

  it('shows a write at once, and again after reopening', async () => {
    const task = sampleTask('a', { title: `'); DROP TABLE tasks; -- \0 \ud800 🐑` });
    const attempts = [2, 1].map((number) => ({ task: 'a', number, startedAtMs: number }));
    const sessions = [
      sampleSession('s2', 'a', { startedAtMs: 5 }),
      sampleSession('s1', 'a', { startedAtMs: 5, endedAtMs: 6 }),
    ];
    const questions = [
      sampleQuestion('q1', 'a', { askedAtMs: 2, state: 'open' }),
      sampleQuestion('q2', 'a', { askedAtMs: 1, state: 'answered' }),
    ];
    const events = store.write({ tasks: [task], attempts, sessions, questions, events: [sampleEvent('a')] });
    store.write({ sessions: [sessions[0]], values: { kept: { a: null }, dropped: 1 } });
    store.write({ values: { dropped: undefined } });
    for (const next of [reopen, () => reopen(closeWithSnapshot), () => {}]) {
      assert.deepEqual(store.task('a'), task);
      assert.deepEqual(store.attempts('a'), attempts.toReversed());
      assert.deepEqual(store.sessions({ task: 'a' }), sessions);
      assert.deepEqual(store.sessions('live'), [store.session('s2')]);
      assert.deepEqual(ids(store.questions({ task: 'a' })), ['q2', 'q1']);
      assert.deepEqual(store.questions('open'), [store.question('q1')]);
      assert.deepEqual(store.events(0), events);
      assert.deepEqual([store.value('kept', anything), store.value('dropped', anything)], [{ a: null }, undefined]);
      assert.deepEqual(store.notices, []);
      await next();
    }
  });

  it('takes a write whole or not at all', async () => {
    const broken = { tasks: [sampleTask('a')], sessions: [{ id: 's', task: null, startedAtMs: 1 }] };
    assert.throws(() => store.write({ ...broken, events: [sampleEvent('a')] }), /NOT NULL/);
    assert.deepEqual([store.task('a'), store.lastSeq], [undefined, 0]);
    await reopen();
    assert.equal(store.task('a'), undefined);
  });

  it('finds tasks by each part of a query, the latest change first', () => {
    store.write({
      tasks: [
        sampleTask('ab1', { stateSinceMs: 1, title: 'Überweisung 100%', state: 'done', shelf: 'archived' }),
        sampleTask('ab2', { stateSinceMs: 3, title: 'ΟΔΟΣ', repos: ['/repo', '/other'], batch: 'second' }),
        sampleTask('ac3', { stateSinceMs: 2, state: 'running', repos: ['/repo/inner'] }),
      ],
    });
    for (const [query, expected] of [
      [{}, 'ab2 ac3 ab1'],
      [{ states: ['done', 'running'] }, 'ac3 ab1'],
      [{ states: [] }, ''],
      [{ shelves: ['none'] }, 'ab2 ac3'],
      [{ repos: ['/repo'] }, 'ab2 ab1'],
      [{ repos: ['/other', '/repo/inner'] }, 'ab2 ac3'],
      [{ batch: 'second' }, 'ab2'],
      [{ repos: ['/repo', '/other'], limit: 2 }, 'ab2 ab1'],
      [{ repos: ['/other'], idPrefix: 'a', search: 'Ο' }, 'ab2'],
      [{ idPrefix: 'ab' }, 'ab2 ab1'],
      [{ idPrefix: 'a_' }, ''],
      [{ search: 'üBER' }, 'ab1'],
      [{ search: 'οδοσ' }, 'ab2'],
      [{ search: '%' }, 'ab1'],
      [{ sinceMs: 2, beforeMs: 3 }, 'ac3'],
      [{ limit: 1, offset: 1 }, 'ac3'],
      [{ offset: 2 }, 'ab1'],
    ]) {
      assert.equal(ids(store.tasks(query)).join(' '), expected, JSON.stringify(query));
    }
  });

  it('forgets a task with its rows, and never gives out an event number twice', async () => {
    const sessions = [sampleSession('s', 'a', { startedAtMs: 1 })];
    store.write({ tasks: [sampleTask('a'), sampleTask('b')], sessions, events: [sampleEvent('a')] });
    store.write({ forget: ['a', 'b'] });
    store.write({ tasks: [sampleTask('b')] });
    await reopen();
    assert.deepEqual([ids(store.tasks({})), store.sessions('live'), store.events(0)], [['b'], [], []]);
    assert.equal(store.write({ events: [sampleEvent('b')] })[0].seq, 2);
  });

  it('keeps only the latest events', () => {
    store.write({ events: Array(10_005).fill(sampleEvent('a')) });
    assert.deepEqual([store.events(0)[0].seq, store.events(10_003).length], [6, 2]);
  });

  it('holds a long text once, outside the database, for as long as a row has it', async () => {
    const summary = 'A long answer. \ud800'.repeat(100_000);
    store.write({ tasks: [sampleTask('a', { summary }), sampleTask('b', { summary })] });
    await reopen();
    assert.equal(textFiles().length, 1);
    assert.ok(statSync(join(home, 'store/drover.db')).size < summary.length / 2);

    store.write({ forget: ['a'] });
    await reopen(closeWithSnapshot);
    assert.equal(store.task('b').summary, summary);

    store.write({ tasks: [sampleTask('b')] });
    await reopen(closeWithSnapshot);
    assert.deepEqual(textFiles(), []);
  });

  it('still lists a task whose long text has been deleted, and says that it is lost', async () => {
    store.write({ tasks: [sampleTask('a', { summary: 'x'.repeat(5000) })] });
    await reopen(closeWithSnapshot);
    rmSync(join(home, 'store/texts', textFiles()[0]));
    assert.match(store.task('a').summary, /lost this text/);
  });

  it('gives back any JSON as it was, text that looks like its own references included', async () => {
    const values = [...fc.sample(fc.json({ stringUnit: 'binary' }), { seed: 7, numRuns: 200 }), '"\ue000text:../x"'];
    store.write({ values: Object.fromEntries(values.map((json, index) => [index, JSON.parse(json)])) });
    await reopen();
    assert.deepEqual(
      values.map((_, index) => JSON.stringify(store.value(String(index), anything))),
      values,
    );
  });

  it('keeps the journal short however much is saved', async () => {
    for (let round = 0; round < 60; round++) {
      store.write({ values: { churn: Array(50).fill(`${round}`.padEnd(4000)) } });
      await store.save();
    }
    await reopen();
    const segments = readdirSync(join(home, 'store')).filter((name) => name.startsWith('journal.'));
    assert.ok(segments.length <= 2 && !segments.includes('journal.1'), segments.join());
    assert.equal(store.value('churn', anything)[0].trim(), '59');
  });

  it('lets no other user read its files', () => {
    for (const name of ['.', ...readdirSync(join(home, 'store'))]) {
      assert.equal(statSync(join(home, 'store', name)).mode & 0o077, 0, name);
    }
  });
});
