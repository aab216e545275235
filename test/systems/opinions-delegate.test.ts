import assert from 'node:assert/strict';
import { once } from 'node:events';
import { withBubblewrap } from '../support/bubblewrap';
import { git } from '../support/scratch';
import { held, turn } from '../support/model';
import { until } from '../support/until';
import { taskTool } from '../support/verdicts';
import { PATIENCE_MS, useUser } from './opinions/fixture';
import { describeSandbox } from './sandbox/fixture';

const tasks = [
  { id: 'one', prompt: 'Part one' },
  { prompt: 'Part two', after: ['one'] },
];
const writes = (name) => ({ write: { path: `${name}.txt`, content: `${name}\n` } });

/** The parent asks twice for the same tasks. Its first call waits for `first`. */
const splitting = (first) => (request) => {
  const part = /Part (\w+)\s*$/.exec(request.prompt)?.[1];
  const call = taskTool(request, 'queue_tasks', { tasks });
  return (
    part
      ? turn(writes(part), 'Done.')
      : turn(
          writes('parent'),
          Promise.resolve(first).then(() => call),
          call,
          'Split.',
        )
  )(request);
};

describe('a task that delegates, with real CLIs', function () {
  this.timeout(PATIENCE_MS);
  const start = useUser();

  for (const agent of ['claude', 'codex', 'gemini'])
    it(`queues subtasks as ${agent} at concurrency 1, through a killed engine, and all land`, async () => {
      const { reply, release } = held();
      const me = await start(splitting(reply));
      const file = me.file({ prompt: 'Split it', agent, delegate: 2, check: 'true', land: 'auto' });
      const running = me.start(['run', file, '--concurrency', '1']);
      const asked = (results) =>
        until('the parent', () => me.model.requests.find((each) => each.results.length === results), PATIENCE_MS);
      await asked(1);
      running.kill('SIGKILL');
      await once(running, 'close');
      release();
      await me.ok('serve', '--until-empty');

      const listed = await me.json('list');
      assert.deepEqual(
        listed.map(({ title, landed }) => [title, landed]).sort(),
        [
          ['Part one', true],
          ['Part two', true],
          ['Split it', true],
        ],
        await me.ok('list'),
      );
      assert.equal(git(me.repo, 'ls-files'), 'README.md\none.txt\nparent.txt\ntwo.txt');
      assert.match((await asked(3)).results[2], /alreadyQueued/);
      assert.match(await me.ok('list'), /Split it.*\n.* {4}Part one.*\n.* {4}Part two/);
    });
});

describeSandbox('a task that delegates from a sandbox', () => {
  const start = useUser();

  it('reaches the engine, and `drover run` follows its subtasks, which have sandboxes too', async () => {
    const me = await start((request) =>
      /Review a change/.test(request.prompt)
        ? turn(writes('meddled'), '{"findings": []}')(request)
        : splitting(undefined)(request),
    );
    me.env = withBubblewrap(me.env);
    await me.ok('run', me.file({ prompt: 'Split it', agent: 'codex', delegate: 2, sandbox: true, reviewer: 'claude' }));
    assert.deepEqual(
      (await me.json('list')).map(({ state, sandboxed, diff, opinion }) => [
        state,
        sandboxed,
        diff.files,
        opinion.standing,
      ]),
      Array(3).fill(['review', true, 1, 'reviewed']),
    );
  }).timeout(PATIENCE_MS);
});
