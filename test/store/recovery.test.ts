import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openDatabase } from '../../src/store/database';
import { migrations } from '../../src/store/migrations';
import { scratch } from '../support/scratch';
import { closeWithSnapshot, ids, open, sampleTask, wasmPath } from './samples';

describe('opening the store', () => {
  let home;
  const path = (name = '') => join(home, 'store', name);
  const edit = (name, change) => writeFileSync(path(name), change(readFileSync(path(name))));
  const named = (pattern) => readdirSync(path()).filter((name) => pattern.test(name));
  const lastSegment = () => `journal.${Math.max(...named(/^journal\.\d+$/).map((name) => +name.slice(8)))}`;
  const contents = () =>
    readdirSync(path(), { recursive: true }).map((name) => [
      name,
      statSync(path(name)).isFile() && readFileSync(path(name)),
    ]);

  /** The writer's mark ends in the first and last record and the number of snapshots. 0.1.0's ends in none of them. */
  function editMark(change) {
    const [mark] = named(/^writer\./);
    const [writer, ...numbers] = mark.split('_');
    renameSync(path(mark), path([writer, ...change(...numbers)].join('_')));
  }

  async function look(schema = undefined) {
    const store = await open(home, {}, schema);
    const seen = { tasks: ids(store.tasks({})).sort().join(''), notice: store.notices.join() };
    await store.close();
    return seen;
  }

  // Tasks a and b are in both snapshots, c is in the latest, and d and e are only in the journal.
  beforeEach(async () => {
    home = scratch('home');
    for (const id of 'abcde') {
      const store = await open(home);
      store.write({ tasks: [sampleTask(id, { summary: id.repeat(5000) })] });
      await (id < 'd' ? closeWithSnapshot(store) : store.close());
    }
  });

  for (const [damage, change] of Object.entries({
    empty: () => '',
    'not a database': () => 'hello '.repeat(1000),
    'cut short': (bytes) => bytes.subarray(0, bytes.length / 2),
    'wrong in one bit': (bytes) => ((bytes[bytes.length >> 1] ^= 1), bytes),
    'overwritten in its header': (bytes) => bytes.fill(0xff, 16, 100),
  })) {
    it(`sets aside a snapshot that is ${damage}, loses nothing, and says so once`, async () => {
      edit('drover.db', change);
      const damaged = readFileSync(path('drover.db'));
      const { tasks, notice } = await look();
      assert.equal(tasks, 'abcde');
      assert.match(notice, /was damaged \(kept as drover\.db\.damaged-.*nothing was lost/);
      assert.deepEqual(readFileSync(path(named(/damaged/)[0])), damaged);
      assert.deepEqual(await look(), { tasks: 'abcde', notice: '' });
    });
  }

  it('opens when it was killed between two snapshots', async () => {
    editMark((_first, last) => [0, last, 0]);
    renameSync(path('drover.db'), path('drover.previous.db'));
    assert.deepEqual(await look(), { tasks: 'abcde', notice: '' });
  });

  it('keeps what the journal has when both snapshots are damaged, and admits the loss', async () => {
    for (const name of named(/\.db$/)) edit(name, () => '');
    const { tasks, notice } = await look();
    assert.equal(tasks, 'cde');
    assert.match(notice, /some tasks or changes may be missing/);
    assert.deepEqual(await look(), { tasks: 'cde', notice: '' });
  });

  it('drops a save that was cut off, without alarm, and writes on after it', async () => {
    edit(lastSegment(), (bytes) => bytes.fill(0, bytes.lastIndexOf('\n') - 100));
    editMark((first, last, snapshots) => [first, last - 1, snapshots]);
    const store = await open(home);
    store.write({ tasks: [sampleTask('f')] });
    await store.close();
    assert.deepEqual(await look(), { tasks: 'abcdf', notice: '' });
  });

  for (const [damage, change, left] of [
    ['a damaged record', (bytes) => bytes.fill('?', 100, 110), 'abce'],
    ['nothing in it', () => '', 'abc'],
  ]) {
    it(`keeps what it can of a journal with ${damage}, and admits the loss once`, async () => {
      edit(lastSegment(), change);
      const { tasks, notice } = await look();
      assert.equal(tasks, left);
      assert.match(notice, /kept as journal\.\d+\.damaged-.*may be missing/);
      assert.deepEqual(await look(), { tasks: left, notice: '' });
    });
  }

  const spoilLast = () => edit(lastSegment(), (bytes) => ((bytes[bytes.lastIndexOf('\n') - 100] ^= 1), bytes));
  const olderSegment = () => named(/^journal\.\d+$/).find((name) => name !== lastSegment());
  const cutAtRecord = (bytes) => bytes.subarray(0, bytes.lastIndexOf('\n', bytes.lastIndexOf('\n') - 1) + 1);
  const dropMark = () => editMark(() => []);

  for (const [damage, cause, left] of [
    ['a damaged last record', spoilLast, 'abcd'],
    ['a journal that was cut between two records', () => edit(lastSegment(), cutAtRecord), 'abcd'],
    ['a missing journal', () => rmSync(path(lastSegment())), 'abc'],
    ['a damaged last record that 0.1.0 wrote', () => (dropMark(), spoilLast()), 'abcd'],
    ['a missing journal that 0.1.0 wrote', () => (dropMark(), rmSync(path(lastSegment()))), 'abc'],
    [
      'a missing folder',
      () => (mkdirSync(join(home, 'tasks/a'), { recursive: true }), rmSync(path(), { recursive: true })),
      '',
    ],
    ['a missing snapshot', () => rmSync(path('drover.db')), 'abcde'],
    ['a missing older copy', () => rmSync(path('drover.previous.db')), 'abcde'],
    ['a damaged older copy', () => edit('drover.previous.db', (bytes) => bytes.fill(1, 500, 501)), 'abcde'],
    ['a missing older journal', () => rmSync(path(olderSegment())), 'abcde'],
    ['an older journal that was cut', () => edit(olderSegment(), cutAtRecord), 'abcde'],
    [
      'a stray byte in the blank end of the journal',
      () => edit(lastSegment(), (bytes) => bytes.fill(1, 99_999, 100_000)),
      'abcde',
    ],
  ]) {
    it(`tells of ${damage} once, and whether anything was lost`, async () => {
      cause();
      const { tasks, notice } = await look();
      assert.equal(tasks, left);
      assert.match(notice, left === 'abcde' ? /nothing was lost/ : /may be missing/);
      assert.deepEqual(await look(), { tasks: left, notice: '' });
    });
  }

  it('keeps a notice until the command and the editor have each taken it', async () => {
    spoilLast();
    const { notice } = await look();
    const taken = [];
    for (const audience of ['command', 'command', 'editor', 'editor']) {
      const store = await open(home);
      taken.push(store.takeNotices(audience));
      await store.close();
    }
    assert.deepEqual(taken, [[notice], [], [notice], []]);
  });

  const next = [...migrations, `ALTER TABLE tasks ADD note TEXT; DELETE FROM tasks WHERE id = 'e'`];

  it('migrates the snapshot and its journal, after a backup of both', async () => {
    assert.deepEqual(await look(next), { tasks: 'abcd', notice: '' });
    const backup = await openDatabase(wasmPath, readFileSync(path(`drover.v${migrations.length}.db`)));
    assert.equal(backup.version, migrations.length);
    assert.equal(backup.column('SELECT id FROM tasks ORDER BY id').join(''), 'abcde');
    assert.deepEqual(backup.column('PRAGMA integrity_check'), ['ok']);
    backup.close();
  });

  it('migrates again when it has to fall back to the copy from before', async () => {
    const store = await open(home, {}, next);
    store.write({ tasks: [sampleTask('f')] });
    await store.close();
    edit('drover.db', () => '');
    assert.equal((await look(next)).tasks, 'abcdf');
  });

  it('leaves the database as it was when a migration fails', async () => {
    await assert.rejects(look([...next, 'NOT SQL']), { code: 'migration_failed', message: /unchanged/ });
    assert.deepEqual(await look(), { tasks: 'abcde', notice: '' });
  });

  it('refuses a newer database, and changes no file', async () => {
    await look(next);
    const before = contents();
    await assert.rejects(look(), { code: 'database_newer', message: /newer Drover.*Update Drover/ });
    assert.deepEqual(contents(), before);
  });
});
