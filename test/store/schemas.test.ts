import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { questionSchema } from '../../src/core/question/question';
import { sessionSchema } from '../../src/core/session/session';
import { eventSchema } from '../../src/core/task/events';
import { freshProgress } from '../../src/core/task/progress';
import { privateSchema } from '../../src/core/task/spec';
import { attemptSchema, taskSchema } from '../../src/core/task/task';
import { timelineEntrySchema } from '../../src/core/task/timeline';
import { jsonLines, root } from '../cli/drover';
import { scratch } from '../support/scratch';
import { anything, ids, open, sampleQuestion, sampleSession, sampleTask } from './samples';

describe('the schemas of what is stored', () => {
  let home, store;
  beforeEach(async () => (store = await open((home = scratch('home')))));
  afterEach(() => store.close());

  const released = join(root, 'test/fixtures/released');
  for (const version of readdirSync(released)) {
    it(`name every field that ${version} stored, so that not even an optional one is renamed unnoticed`, async () => {
      await store.close();
      const folder = scratch('old');
      execFileSync('tar', ['-xzmf', join(released, version, 'home.tar.gz'), '--no-same-owner', '-C', folder]);
      store = await open(join(folder, 'home'));
      const known = (schema, rows) => rows.forEach((row) => assert.deepEqual(schema.parse(row), row));
      const tasks = store.tasks({});
      assert.ok(tasks.length > 10);
      known(taskSchema, tasks);
      known(eventSchema, store.events(0));
      for (const { id: task } of tasks) {
        const file = (name) => readFileSync(join(folder, 'home/tasks', task, name), 'utf8');
        known(attemptSchema, store.attempts(task));
        known(sessionSchema, store.sessions({ task }));
        known(questionSchema, store.questions({ task }));
        known(privateSchema, [JSON.parse(file('private.json'))]);
        if (store.attempts(task).length > 0) known(timelineEntrySchema, jsonLines(file('timeline.jsonl')));
      }
      assert.deepEqual(store.notices, []);
    });
  }

  it('let through fractional times, null for NaN, and fields that they do not name', () => {
    const usage = { inputTokens: 1, outputTokens: Infinity, costUsd: NaN };
    const task = sampleTask('a', { createdAtMs: 1.001, usage, stray: { kept: true } });
    store.write({ tasks: [task] });
    assert.deepEqual(store.task('a'), JSON.parse(JSON.stringify(task)));
  });

  it('read the old names of renamed fields', () => {
    const turn = { key: 'k', input: { kind: 'watch' }, inputId: 'i', restarts: 0 };
    const progress = { ...freshProgress, turn: { ...turn, doubts: 2 } };
    store.write({ tasks: [sampleTask('a', { progress, review: { heldAt: 'work' } })] });
    const task = store.task('a');
    assert.deepEqual([task.progress.turn, task.review], [{ ...turn, unclearQuestions: 2 }, { noAutoLandFor: 'work' }]);
  });

  for (const others of [1, 200]) {
    it(`name a task that does not fit once, and leave it out with its sessions, among ${others} more`, () => {
      const good = Array.from({ length: others }, (_, index) => sampleTask(`t${index}`));
      store.write({
        tasks: [sampleTask('bad', { title: 'Fix login', followUps: 7 }), ...good],
        sessions: [sampleSession('s1', 'bad'), sampleSession('s2', 't0')],
        questions: [sampleQuestion('q1', 'bad'), sampleQuestion('q2', 't0')],
      });
      assert.deepEqual([store.tasks({}).length, store.task('bad')], [others, undefined]);
      assert.deepEqual([ids(store.sessions('live')), ids(store.questions('open'))], [['s2'], ['q2']]);
      assert.equal(store.notices.length, 1);
      assert.match(store.notices[0], /task bad \("Fix login"\): its field "followUps"/);
    });
  }

  it('keep a row that does not fit when its id is used again', async () => {
    const odd = sampleSession('s', 'a', { kind: 'odd', label: 'x'.repeat(5000) });
    store.write({ tasks: [sampleTask('a')], sessions: [odd] });
    assert.equal(store.session('s'), undefined);
    assert.match(store.notices[0], /session s of task a: its field "kind"/);
    store.write({ sessions: [sampleSession('s', 'a')] });
    await store.close();
    store = await open(home);
    assert.deepEqual([store.session('s').kind, store.value('unreadable:sessions/s', anything)], ['run', odd]);
  });
});
