import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { git, repository } from '../support/scratch';
import { until } from '../support/until';
import { asking, dismissUsers, gate, shell, user } from './drover';
import { closeTerminals, onTerminal } from './on-terminal';

const WIDE = { cols: 160, rows: 50 };

describe('the command does what the editor can', function () {
  this.timeout(180_000);
  afterEach(() => (closeTerminals(), dismissUsers()));

  /** With a lasting host, so that each command is quick. */
  async function serving(options) {
    const me = user(options);
    await me.start(['serve']).prints(/\S/);
    return me;
  }

  it('cleans up several tasks, or all in a state, and changes nothing for a mistyped id or a no', async () => {
    const me = await serving();
    const [a, b, failed] = await me.run([shell('A', 'touch a'), shell('B', 'touch b'), shell('C', 'false')]);
    const { branch } = await me.json('show', a);
    const states = async () => (await me.json('list')).map(({ state }) => state).sort();
    assert.equal((await me.drover('discard', a, 'zzzzzzz')).code, 1);
    assert.equal((await me.drover('discard')).code, 2);
    const asked = onTerminal(me, ['discard', '--state', 'review'], WIDE);
    await asked.shows(/Discard 2 tasks\?/);
    asked.child.write('\r');
    assert.deepEqual([await asked.ended, await states()], [1, ['failed', 'review', 'review']]);

    const discarded = await me.json('discard', '--state', 'review');
    assert.deepEqual([discarded.map(({ id }) => id).sort(), await states()], [[a, b].sort(), ['failed']]);
    assert.equal(git(me.repo, 'branch', '--list', branch), '');
    assert.equal((await me.json('restore', a)).state, 'review');
    assert.deepEqual([(await me.json('archive', failed)).shelf, await states()], ['archived', ['review']]);
    assert.equal((await me.json('unarchive', '--state', 'failed')).length, 1);
    const { code, out, err } = await me.drover('retry', a, failed, '--json');
    assert.deepEqual([code, JSON.parse(out).map(({ id }) => id)], [1, [failed]]);
    assert.match(err, /Cannot retry "A"/);
  });

  it('edits a draft from a file or in an editor, keeps a text that it cannot take, and starts it', async () => {
    const me = await serving();
    await me.drover('run', me.file(shell('Old', 'touch a', { draft: true })));
    const [{ id }] = await me.json('list');
    const editing = (line) => onTerminal({ ...me, env: { ...me.env, EDITOR: line } }, ['edit', id], WIDE);
    assert.equal(await editing('sed -i.old s/Old/New/').ended, 0);
    assert.equal((await me.json('show', id)).title, 'New');

    const mistyped = editing('sed -i.old s/title/titel/');
    const [, path] = await mistyped.shows(/drover edit \w+ (\S+)` applies it[^]*Did you mean "title"/);
    assert.deepEqual([await mistyped.ended, /titel: New/.test(readFileSync(path, 'utf8'))], [2, true]);
    const other = me.file(shell('Meanwhile', 'touch b', { draft: true }));
    const overtaken = editing(`${me.command} edit ${id} ${other}; sed -i.old s/New/Late/`);
    await overtaken.shows(/was changed while you edited it/);
    assert.deepEqual([await overtaken.ended, (await me.json('show', id)).title], [1, 'Meanwhile']);

    await me.ok('start', id);
    await until('its review', async () => (await me.json('show', id)).state === 'review');
    await editing('true').shows(/has started, so it cannot be edited/);
  });

  it("opens a shell or a script in the workspace, with its ports, and exits with that one's code", async () => {
    const repo = repository({ '.drover/config.yaml': "scripts: { port: 'echo at $DROVER_PORT; exit 3' }\n" });
    const me = await serving({ repo });
    const [id] = await me.run(shell('A', 'touch a'));
    const { worktree, workspace } = await me.json('show', id);
    const script = await me.drover('shell', id, 'port');
    assert.deepEqual([script.code, script.out.trim()], [3, `at ${workspace.port}`]);
    assert.match(script.err, new RegExp(`localhost:${workspace.port}`));
    assert.match((await me.drover('shell', id, 'prot')).err, /port/);

    await onTerminal(me, ['shell', id, 'port'], WIDE).shows(/localhost:[^]*^at \d+$[^]*The session has ended/m);
    assert.match(await me.ok('complete', '--', 'shell', id, ''), /^port\t/);
    assert.match(await me.ok('complete', '--', 'add', '--agent', ''), /^codex\t/m);

    const typed = onTerminal(me, ['shell', id], WIDE);
    await typed.shows(/detaches[^]*[$#] $/m);
    typed.child.write('touch mine; exit\r');
    assert.deepEqual([await typed.ended, existsSync(join(worktree, 'mine'))], [0, true]);
    assert.equal((await me.json('show', id)).diff.files, 2);

    await me.ok('land', id);
    await until('its clean-up', async () => !(await me.json('show', id)).worktree);
    assert.match((await me.drover('shell', id)).err, /it has landed/);
    assert.match((await me.drover('checkpoints', id)).err, /has landed, so its checkpoints/);
  });

  it('asks before it queues a file whose tasks are under way, and follows those at a no', async () => {
    const me = await serving();
    const { wait, open } = gate();
    const file = me.file(shell('Long', `${wait}; touch a`));
    const first = onTerminal(me, ['run', file], WIDE);
    await first.shows(/Long: started/);
    first.child.write('\x03');
    await first.ended;
    const second = onTerminal(me, ['run', file], WIDE);
    await second.shows(/Queue the file again\?/);
    second.child.write('\r');
    open();
    assert.deepEqual([await second.ended, (await me.json('list')).map(({ state }) => state)], [0, ['review']]);
  });

  it('lists, compares and restores checkpoints', async () => {
    const me = await serving();
    const [id] = await me.run(shell('A', ['echo one > a', 'echo two > a']));
    const [first, second] = (await me.json('checkpoints', id)).slice(-2).map(({ number }) => String(number));
    assert.match(await me.ok('checkpoints', id), new RegExp(`^${second} +\\d{4}-`, 'm'));
    assert.match(await me.ok('checkpoints', id, 'compare', first, second), /^-one\n\+two$/m);
    const { worktree } = await me.json('checkpoints', id, 'restore', first);
    assert.equal(readFileSync(join(worktree, 'a'), 'utf8'), 'one\n');
    assert.equal(await me.ok('checkpoints', id, 'compare', first), '');
    const codes = [['restore'], ['restore', '99']].map(
      async (args) => (await me.drover('checkpoints', id, ...args)).code,
    );
    assert.deepEqual(await Promise.all(codes), [2, 1]);
  });

  it('comments on lines, deletes a comment, and sends the rest', async () => {
    const me = user();
    const [id] = await me.run(shell('A', 'seq 3 > a'));
    const kept = await me.json('comment', id, './a:2-3', 'Count', 'on');
    assert.deepEqual([kept.path, kept.quote.trim(), kept.text], ['a', '2\n3', 'Count on']);
    const { id: other } = await me.json('comment', id, 'a:1', 'Never mind');
    assert.match(await me.ok('comment', id, '--delete', other.slice(0, -1)), /^\S+ +a:2-3 +not sent +Count on\n$/);
    for (const [args, code] of [
      [['a', 'Where?'], 2],
      [['a:1'], 2],
      [['a:9', 'Beyond'], 1],
      [['--delete', 'none'], 1],
    ])
      assert.equal((await me.drover('comment', id, ...args)).code, code, args.join(' '));
    assert.match((await me.drover('comment', id, 'b/a:1', 'Where?')).err, /no such file/);
    assert.equal((await me.json('comment', id, '--send')).state, 'queued');
    assert.deepEqual(
      (await me.json('comment', id)).map(({ sent }) => sent),
      [true],
    );
  });

  it('walks through the open questions on a terminal', async () => {
    const me = await serving();
    const ids = [];
    for (const [title, options] of [
      ['Skipped', []],
      ['Colour', ['Red', 'Green']],
      ['Name', []],
    ]) {
      const run = me.start(['run', me.file(shell(title, asking(`${title}?`, options)))]);
      ids.push((await run.prints(/ (\w+) \w+: needs you/))[1]);
    }
    assert.equal((await me.drover('answer')).code, 2);
    const walk = onTerminal(me, ['answer'], WIDE);
    for (const [shown, typed] of [
      [/Skipped\?[^]*skips\): $/m, ''],
      [/2\. Green\nType.*: $/m, '7'],
      [/no choice 7[^]*Type.*: $/m, '2'],
      [/Name\?[^]*Type.*: $/m, '42'],
    ]) {
      await walk.shows(shown);
      walk.child.write(`${typed}\r`);
    }
    await walk.shows(/You skipped 1 question/);
    const answerOf = async (id) => {
      const { worktree } = await until('its review', async () => {
        const task = await me.json('show', id);
        return task.state === 'review' && task;
      });
      return readFileSync(join(worktree, 'answer.txt'), 'utf8');
    };
    assert.deepEqual([await walk.ended, await answerOf(ids[1]), await answerOf(ids[2])], [0, 'Green', '42']);
  });
});
