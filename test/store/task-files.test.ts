import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { appendFileSync, readdirSync, readFileSync, statSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openTaskFiles } from '../../src/store/task-files';
import { scratch } from '../support/scratch';
import { recordingLogger } from './samples';

const entry = (text, extra = {}) => ({ kind: 'state', text, atMs: 1, attempt: 1, ...extra });

describe("a task's files", () => {
  let home, files, logger;
  beforeEach(
    async () =>
      (files = await openTaskFiles({
        home: (home = scratch()),
        logger: (logger = recordingLogger()),
        report: logger.warn,
      })),
  );
  afterEach(() => files.close());
  const texts = async (limit) => (await files.readTimeline('a', limit)).map(({ text }) => text);

  it('keeps secrets for this user alone, and the last write wins', async () => {
    await Promise.all([1, 2, 3].map((n) => files.writePrivate('a', { env: { N: `${n}` }, mcpServers: {} })));
    assert.deepEqual(
      [await files.readPrivate('a'), await files.readPrivate('b')],
      [{ env: { N: '3' }, mcpServers: {} }, undefined],
    );
    assert.equal(statSync(join(home, 'tasks/a/private.json')).mode & 0o777, 0o600);
  });

  it('does not quote a damaged file of secrets', async () => {
    await files.writePrivate('a', {});
    writeFileSync(join(home, 'tasks/a/private.json'), 'hunter2');
    assert.equal(await files.readPrivate('a'), undefined);
    assert.match(logger.lines.join(), /is damaged/);
    assert.doesNotMatch(logger.lines.join(), /hunter2/);
  });

  it('reads the end of a timeline, each id once, past a line that was cut off', async () => {
    files.appendTimeline('a', [entry('one'), entry('two', { id: 'x' }), entry('three 🐑')]);
    await files.close();
    appendFileSync(join(home, 'tasks/a/timeline.jsonl'), '\n{"kind":"sta');
    files.appendTimeline('a', [entry('two', { id: 'x' }), entry('four')]);
    assert.deepEqual(await texts(10), ['one', 'two', 'three 🐑', 'four']);
    assert.deepEqual(await texts(1), ['four']);
  });

  const said = (id, fields) => ({ kind: 'reply', id, session: 's', atMs: 1, ...fields });

  it('keeps a conversation with each id once, past a line that was cut off or spoilt', async () => {
    files.appendConversation('a', [said('x', { kind: 'tool', text: 'Run ls', status: 'running' })]);
    await files.close();
    appendFileSync(join(home, 'tasks/a/conversation.jsonl'), '\n{"kind":"reply","id":7}\n{"kind":"rep');
    files.appendConversation('a', [said('y', { text: '🐑' }), said('x', { kind: 'tool', output: 'b', atMs: 2 })]);
    assert.deepEqual(await files.readConversation('a'), [
      said('x', { kind: 'tool', text: 'Run ls', status: 'running', output: 'b' }),
      said('y', { text: '🐑' }),
    ]);
    assert.equal(statSync(join(home, 'tasks/a/conversation.jsonl')).mode & 0o077, 0);
  });

  it('writes of a streamed message only what is new', async () => {
    let text = '';
    for (let chunk = 0; chunk < 100; chunk++) {
      files.appendConversation('a', [said('x', { text: (text += `${chunk}`.repeat(500)) })]);
      await files.close();
    }
    assert.deepEqual(await files.readConversation('a'), [said('x', { text })]);
    assert.ok(statSync(join(home, 'tasks/a/conversation.jsonl')).size < 1.2 * text.length);
  });

  it('bounds a conversation, and reads across its files', async () => {
    for (const id of ['x', 'y', 'z']) {
      files.appendConversation('a', [said(id, { text: id })]);
      await files.close();
      const path = join(home, 'tasks/a/conversation.jsonl');
      appendFileSync(path, '\n');
      if (id !== 'z') truncateSync(path, 32 << 20);
      files.appendConversation('a', [said(id, { text: `${id}!` })]);
    }
    assert.deepEqual(
      (await files.readConversation('a')).map(({ text }) => text),
      ['x!', 'y!', 'z!'],
    );
    assert.deepEqual(readdirSync(join(home, 'tasks/a')).sort(), ['conversation.1.jsonl', 'conversation.jsonl']);
  });

  it('bounds a timeline, and reads across its files', async () => {
    for (let n = 0; n < 70; n++) files.appendTimeline('a', [entry(`${n}`, { detail: 'x'.repeat(1 << 20) })]);
    const kept = await texts(1000);
    assert.deepEqual([kept.length, kept[0], kept.at(-1)], [38, '32', '69']);
  });

  it('logs a timeline that cannot be written, and does not throw', async () => {
    writeFileSync(join(home, 'tasks/a'), '');
    files.appendTimeline('a', [entry('one')]);
    await files.close();
    assert.match(logger.lines.join(), /Cannot add to the timeline of a/);
  });

  it('reads the start of a shared file, in whole characters', async () => {
    assert.equal(readFileSync(await files.writeShared('a', 'note.md', 'aé'), 'utf8'), 'aé');
    assert.deepEqual(await Promise.all([2, 9].map((max) => files.readShared('a', 'note.md', max))), ['a', 'aé']);
  });

  it('follows no link and waits on no pipe in the shared folder', async () => {
    const [shared, outside] = [await files.sharedFolder('a'), join(scratch(), 'outside')];
    writeFileSync(outside, 'mine');
    symlinkSync(outside, join(shared, 'link'));
    execFileSync('mkfifo', [join(shared, 'pipe')]);
    for (const name of ['link', 'pipe', 'absent']) assert.equal(await files.readShared('a', name, 9), undefined);
    await files.writeShared('a', 'link', 'new');
    assert.equal(readFileSync(outside, 'utf8'), 'mine');
    await assert.rejects(files.readShared('a', '../private.json', 9), { code: 'invalid_name' });
  });

  it('forgets one task, and refuses a name that would take others with it', async () => {
    await Promise.all(['a', 'b'].map((task) => files.sharedFolder(task)));
    await files.forget('a');
    for (const name of ['', '..']) await assert.rejects(files.forget(name), { code: 'invalid_name' });
    assert.deepEqual(readdirSync(join(home, 'tasks')), ['b']);
  });
});
