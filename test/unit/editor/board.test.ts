import assert from 'node:assert/strict';
import { Board, PAGE_SIZE } from '../../../src/editor/tree/board';
import { overviewOf } from '../../../src/editor/tree/overview';
import { taskView } from './views';

const queue = { paused: false, dispatching: true, spentTodayUsd: 0, holds: [], notices: [] };

/** The calls that a board makes, over tasks in memory. */
function engineWith(tasks) {
  const stored = new Map(tasks.map((task) => [task.id, task]));
  const engine = {
    stored,
    rowsRead: 0,
    gate: undefined,
    queue: async () => queue,
    repositoriesOf: async ({ folders }) => folders,
    async list({ folders, states, shelves = ['none'], search, limit, rescan }) {
      assert.equal(rescan, false, 'the tree must not wait for a scan');
      const found = [...stored.values()]
        .filter((task) => states.includes(task.state) && shelves.includes(task.shelf ?? 'none'))
        .filter((task) => (!folders || folders.includes(task.repos[0])) && task.title.includes(search ?? ''))
        .sort((a, b) => b.stateSinceMs - a.stateSinceMs)
        .slice(0, limit);
      engine.rowsRead += found.length;
      await engine.gate;
      return found;
    },
    watch(listener) {
      engine.listener = listener;
      return { dispose() {} };
    },
    change(task, reset = false) {
      stored.set(task.id, task);
      engine.listener({ tasks: reset ? [] : [task], queue, reset });
    },
  };
  return engine;
}

async function boardOf(tasks, filter = {}) {
  const engine = engineWith(tasks);
  const errors = [];
  const board = new Board(engine, { error: (message) => errors.push(message) }, filter);
  await board.load();
  const shown = () => Object.fromEntries(board.groups().map(({ id, tasks }) => [id, tasks.map((task) => task.id)]));
  return { engine, board, shown, errors };
}

const history = (amount) =>
  Array.from({ length: amount }, (_, n) => taskView(`old${n}`, { state: 'done', stateSinceMs: n }));

describe('the board behind the tree', () => {
  it('lists queued tasks as they will start: after Run Now, a long wait, or in the same millisecond', async () => {
    const placed = (id, place) =>
      taskView(id, { queuePlace: { lead: 0, priority: 'normal', waitsSinceMs: Infinity, createdAtMs: 1, ...place } });
    const { shown } = await boardOf([
      placed('second', { createdAtMs: 1.002 }),
      placed('first', { createdAtMs: 1.001 }),
      placed('aged', { priority: 'low', waitsSinceMs: 0, createdAtMs: 5 }),
      placed('now', { priority: 'low', lead: 2, createdAtMs: 9 }),
    ]);
    assert.deepEqual(shown().queued, ['now', 'aged', 'first', 'second']);
  });

  it('groups tasks by what they need, each group in the order that matters for it', async () => {
    const { shown } = await boardOf([
      taskView('draft', { state: 'draft', priority: 'urgent' }),
      taskView('later', { createdAtMs: 2 }),
      taskView('sooner', { createdAtMs: 1 }),
      taskView('urgent', { createdAtMs: 3, priority: 'urgent' }),
      taskView('asksWhileRunning', { state: 'running', questions: 1, stateSinceMs: 9 }),
      taskView('interrupted', { state: 'waiting', stateSinceMs: 1 }),
      taskView('working', { state: 'running' }),
      taskView('ready', { state: 'review' }),
      taskView('broke', { state: 'failed', stateSinceMs: 1 }),
      taskView('landed', { state: 'done', stateSinceMs: 2 }),
      taskView('discarded', { state: 'review', shelf: 'removed' }),
    ]);
    assert.deepEqual(Object.entries(shown()), [
      ['needsYou', ['interrupted', 'asksWhileRunning']],
      ['running', ['working']],
      ['queued', ['urgent', 'sooner', 'later', 'draft']],
      ['review', ['ready']],
      ['finished', ['landed', 'broke']],
      ['archived', ['discarded']],
    ]);
  });

  it('keeps candidates in one row, and a subtask under its parent unless it would be missed there', async () => {
    const candidate = { of: ['one', 'two'], choice: 'open' };
    const { engine, board, shown } = await boardOf([
      taskView('one', { state: 'failed', candidate }),
      taskView('two', { state: 'running', candidate }),
      taskView('parent', { state: 'review', subtasks: ['asks', 'works'] }),
      taskView('asks', { state: 'waiting', parent: 'parent' }),
      taskView('works', { state: 'running', parent: 'parent' }),
    ]);
    const idsIn = (kind) => board.groups().flatMap((group) => [...group[kind].values()].flat().map(({ id }) => id));
    assert.deepEqual(shown(), { needsYou: ['asks'], running: ['one'], review: ['parent'] });
    assert.deepEqual([idsIn('candidates'), idsIn('subtasks')], [['one', 'two'], ['works']]);
    engine.change({ ...board.task('parent'), state: 'done' });
    assert.deepEqual(shown().running.toSorted(), ['one', 'works']);
  });

  it('reads one page of 10,000 finished tasks, and nothing when a running task changes', async () => {
    const { engine, board } = await boardOf([...history(10_000), taskView('live', { state: 'running' })]);
    assert.equal(engine.rowsRead, PAGE_SIZE + 2);
    engine.change(taskView('live', { state: 'running', warning: 'slow' }));
    await new Promise(setImmediate);
    assert.equal(engine.rowsRead, PAGE_SIZE + 2);
    assert.equal(board.task('live').warning, 'slow');
  });

  it('pages through history to its end', async () => {
    const { board } = await boardOf(history(PAGE_SIZE + 3));
    const finished = () => board.groups().map(({ tasks, more, total }) => [tasks.length, more, total]);
    assert.deepEqual(finished(), [[PAGE_SIZE, true, undefined]]);
    await board.showMore('finished');
    assert.deepEqual(finished(), [[PAGE_SIZE + 3, false, PAGE_SIZE + 3]]);
  });

  it('moves a task that finishes at once, and stays one page long', async () => {
    const { engine, board, shown } = await boardOf([...history(200), taskView('live', { state: 'running' })]);
    engine.change(taskView('live', { state: 'failed', stateSinceMs: 500 }));
    assert.deepEqual([Object.keys(shown()), shown().finished[0]], [['finished'], 'live']);
    await board.load();
    assert.equal(board.tasks().length, PAGE_SIZE + 1);
    engine.change(taskView('live', { state: 'queued' }));
    assert.deepEqual([shown().queued, shown().finished.includes('live')], [['live'], false]);
  });

  it("keeps to the window's repositories until told otherwise", async () => {
    const { engine, board, shown } = await boardOf([taskView('here')], { folders: ['/code/shop'] });
    engine.change(taskView('there', { repos: ['/code/shop-admin'] }));
    assert.deepEqual(shown(), { queued: ['here'] });
    await board.setFilter({ folders: undefined });
    assert.deepEqual(shown(), { queued: ['here', 'there'] });
  });

  it("takes the engine's word for what is here, so a repository inside another has only its own tasks", async () => {
    const inner = taskView('inner', { repos: ['/code/shop/theme'] });
    const { engine, shown } = await boardOf([taskView('outer'), inner], { folders: ['/code/shop/theme'] });
    engine.change(taskView('outer too'));
    assert.deepEqual(shown(), { queued: ['inner'] });
  });

  it('finds a task by its error or its summary, in any case', async () => {
    const { board, shown } = await boardOf([
      taskView('broke', { state: 'failed', detail: 'ECONNREFUSED on port 5432' }),
      taskView('mended', { state: 'review', summary: 'Retries after econnrefused.' }),
      taskView('other', { state: 'failed', detail: 'Timed out' }),
    ]);
    await board.setFilter({ search: 'EconnRefused' });
    assert.deepEqual(shown(), { review: ['mended'], finished: ['broke'] });
  });

  it('counts what needs the user whatever the search and filter hide', async () => {
    const { engine, board, shown } = await boardOf([
      taskView('login', { state: 'waiting' }),
      taskView('export'),
      ...history(3),
    ]);
    await board.setFilter({ search: 'export' });
    assert.deepEqual([shown(), overviewOf(board).text], [{ queued: ['export'] }, '1 task needs you']);
    engine.change(taskView('export again'));
    await new Promise(setImmediate);
    assert.deepEqual(shown(), { queued: ['export', 'export again'] });
    await board.setFilter({ search: undefined, states: ['done'] });
    assert.deepEqual([Object.keys(shown()), overviewOf(board).needsYou], [['finished'], 1]);
  });

  it('does not let a slow read undo a change that overtook it', async () => {
    const { engine, board, shown } = await boardOf([taskView('a')]);
    let release;
    engine.gate = new Promise((resolve) => (release = resolve));
    const reading = board.setFilter({ folders: undefined });
    await new Promise(setImmediate);
    engine.change(taskView('a', { state: 'running' }));
    release();
    await reading;
    assert.deepEqual(shown(), { running: ['a'] });
  });

  it('reads everything again after a hand-over, and after a read that failed', async () => {
    const { engine, shown, errors } = await boardOf([taskView('a')]);
    engine.gate = Promise.reject(new Error('the engine went away'));
    engine.change(taskView('a', { state: 'review' }), true);
    await new Promise(setImmediate);
    assert.match(errors.join(), /the engine went away/);
    engine.gate = undefined;
    engine.change(taskView('b'));
    await new Promise(setImmediate);
    assert.deepEqual(shown(), { queued: ['b'], review: ['a'] });
  });
});
