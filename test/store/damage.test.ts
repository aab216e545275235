import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { LOST_TEXT } from '../../src/core/stored';
import { openTaskFiles } from '../../src/store/task-files';
import { dismissUsers, shell, user } from '../cli/drover';
import { repository, scratch } from '../support/scratch';
import { closeWithSnapshot, open, recordingLogger, sampleTask } from './samples';

const entry = (text) => ({ kind: 'state', text, atMs: 1, attempt: 1 });
const edit = (path, change) => writeFileSync(path, change(readFileSync(path)));
const replaceIn = (path, from, to) =>
  edit(path, (bytes) => Buffer.from(bytes.toString('latin1').replace(from, to), 'latin1'));

describe("damage to the store's files", () => {
  let good, whole;

  async function openBoth(home) {
    const store = await open(home);
    return { store, files: await openTaskFiles({ home, logger: recordingLogger(), report: store.report }) };
  }

  async function readAll(home) {
    const { store, files } = await openBoth(home);
    const tasks = store.tasks({}).map(({ id, summary }) => ({ id, summary }));
    const content = [...tasks, await files.readPrivate('a'), ...(await files.readTimeline('a', 9))].filter(Boolean);
    await store.close();
    return { content, notices: store.notices };
  }

  function copy() {
    const home = scratch('home');
    cpSync(good, home, { recursive: true });
    return home;
  }

  beforeEach(async () => {
    good = scratch('home');
    for (const id of 'abcd') {
      const { store, files } = await openBoth(good);
      store.write({ tasks: [sampleTask(id, { summary: id.repeat(5000) })] });
      await files.writePrivate('a', { environment: { PATH: '/bin' }, env: { TOKEN: 'hunter2' }, mcpServers: {} });
      files.appendTimeline('a', [entry(`${id} 🐑`)]);
      await files.close();
      await (id < 'c' ? closeWithSnapshot(store) : store.close());
    }
    whole = (await readAll(good)).content;
  });

  it('is always told, and what is damaged is never read back', async () => {
    const damages = {
      flip: (path, at, bit) => edit(path, (bytes) => ((bytes[at] ^= 1 << bit), bytes)),
      truncate: (path, at) => edit(path, (bytes) => bytes.subarray(0, at)),
      empty: (path) => writeFileSync(path, ''),
      delete: (path) => rmSync(path),
    };
    const names = readdirSync(good, { recursive: true }).sort();
    const filled = names.filter((name) => statSync(join(good, name)).isFile() && statSync(join(good, name)).size > 0);
    assert.equal(filled.length, 8, filled.join());
    const cases = filled.flatMap((name) => ['flip', 'flip', ...Object.keys(damages)].map((kind) => [name, kind]));
    const places = fc.sample(fc.noBias(fc.tuple(fc.nat(), fc.nat(7))), { seed: 14, numRuns: cases.length });
    for (const [index, [name, kind]] of cases.entries()) {
      const home = copy();
      const bytes = readFileSync(join(home, name));
      // A journal ends in blank space, and cutting that off is no damage.
      const at = places[index][0] % (name.includes('journal') ? bytes.lastIndexOf('\n') + 1 : bytes.length);
      damages[kind](join(home, name), at, places[index][1]);
      const { content, notices } = await readAll(home);
      const what = `${kind} ${name} at ${at}`;
      assert.equal(notices.length, 1, what);
      const known = whole.map((item) => JSON.stringify(item));
      for (const item of content) assert.ok(item.summary === LOST_TEXT || known.includes(JSON.stringify(item)), what);
      if (/nothing was lost/.test(notices[0])) assert.deepEqual(content, whole, what);
      assert.doesNotMatch(notices[0], /hunter2/);
    }
  });

  it('is told for any byte of a timeline, unless every entry still reads as it was', async () => {
    const path = join(good, 'tasks/a/timeline.jsonl');
    const bytes = readFileSync(path);
    let told;
    const files = await openTaskFiles({ home: good, logger: recordingLogger(), report: () => (told = true) });
    for (let at = 0; at <= bytes.indexOf('\n', 1); at++) {
      writeFileSync(path, Buffer.from(bytes).fill(bytes[at] ^ (1 << (at % 8)), at, at + 1));
      told = false;
      const entries = await files.readTimeline('a', 9);
      if (!told) assert.deepEqual(entries, whole.slice(-4), `byte ${at}`);
    }
  });

  it('is not seen in a timeline entry that was cut off at any byte', async () => {
    const folder = join(good, 'tasks/a');
    const bytes = readFileSync(join(folder, 'timeline.jsonl'));
    const last = bytes.lastIndexOf('\n');
    renameSync(join(folder, `timeline.size.${bytes.length}`), join(folder, `timeline.size.${last}`));
    const files = await openTaskFiles({ home: good, logger: recordingLogger(), report: assert.fail });
    for (let end = last; end < bytes.length; end++) {
      writeFileSync(join(folder, 'timeline.jsonl'), Buffer.concat([bytes.subarray(0, end), bytes.subarray(last)]));
      assert.deepEqual(await files.readTimeline('a', 9), whole.slice(-4));
    }
  });

  it('is mended for a long text when the same text is stored again', async () => {
    const folder = join(good, 'store/texts');
    for (const name of readdirSync(folder)) replaceIn(join(folder, name), 'aa', 'ax');
    const store = await open(good);
    store.write({ tasks: [sampleTask('e', { summary: 'a'.repeat(5000) })] });
    await closeWithSnapshot(store);
    const { content, notices } = await readAll(good);
    assert.deepEqual([content.find(({ id }) => id === 'a').summary, notices], ['a'.repeat(5000), []]);
  });
});

describe('damage, as the user of the command meets it', () => {
  afterEach(dismissUsers);

  it('is told by the command that finds it, and kept for the editor', async () => {
    const { drover, file, home } = user({ repo: repository() });
    await drover('run', file(shell('Draft', 'echo hello', { draft: true })));
    replaceIn(join(home, 'store/journal.1'), 'echo hello', 'echo jello');
    assert.match((await drover('list')).err, /was damaged.*may be missing/);
    const store = await open(home);
    assert.deepEqual(store.takeNotices('command'), []);
    assert.match(store.takeNotices('editor').join(), /was damaged/);
    await store.close();
  });

  it('fails a task whose command was lost, and runs nothing in its place', async () => {
    const { drover, json, file, home } = user({ repo: repository() });
    await drover('run', file(shell('Long', `true ${'x'.repeat(5000)}`, { draft: true })));
    await closeWithSnapshot(await open(home));
    rmSync(join(home, 'store/texts'), { recursive: true });
    const { out, err } = await drover('list', '--json');
    assert.match(err, /is damaged or missing/);
    const [{ id }] = JSON.parse(out);
    await drover('enqueue', id);
    await drover('run', file(shell('Next', 'true')));
    const task = await json('show', id);
    assert.deepEqual([task.state, task.sessions], ['failed', []]);
    assert.match(task.detail, /lost with a damaged file/);
  });
});
