import assert from 'node:assert/strict';
import { HOUR_MS, MINUTE_MS } from '../../src/base/time';
import { held, turn, useFakeDrover } from '../support/fake-engine';

const writing = (request) =>
  turn({ write: { path: `${request.prompt.split(/\s/).at(-1)}.txt`, content: 'x\n' } }, 'Done.')(request);

/** Calls a tool as `drover mcp` does. A refusal rejects with its words. */
const caller =
  (drover, from = {}) =>
  async (tool, args = {}) => {
    const { text, isError } = await drover.api.callTool({ folder: drover.repo, ...from, tool, args });
    if (isError) throw new Error(text);
    return text.startsWith('{') ? JSON.parse(text) : text;
  };

describe('a task that delegates', () => {
  const startDrover = useFakeDrover();

  /** A parent whose agent is at work until `finish`. */
  async function start(fields = {}, options = {}) {
    const { reply, release } = held();
    const script = (request) =>
      request.prompt.endsWith('parent') && request.results.length > 0 ? reply : writing(request);
    const drover = await startDrover({ script, ...options });
    const id = await drover.add({ prompt: 'Write parent', delegate: 3, ...fields });
    await drover.until('its agent', () => drover.model.requests.length === 2);
    const call = caller(drover, { task: id });
    const queue = async (...tasks) => (await call('queue_tasks', { tasks })).tasks;
    return { drover, id, call, queue, finish: release };
  }

  it('queues tasks that start from its work with its options, and does not wait for them', async () => {
    const options = {
      sandbox: { network: ['a.example'] },
      permissions: 'edits',
      allow: ['npm test'],
      check: 'true',
      env: { A: 'one' },
    };
    const { drover, id, queue, finish } = await start(options, { settings: { concurrency: 1 } });
    assert.match(drover.model.requests[0].system, /queue up to 3 further tasks/);
    const [second, first] = await queue({ prompt: 'Write b', after: ['a'] }, { id: 'a', prompt: 'Write a' });
    finish();
    const parent = await drover.reach(id, 'review');
    const last = await drover.reach(second.id, 'review');
    assert.deepEqual(parent.subtasks, [second.id, first.id]);
    assert.deepEqual(Object.keys(drover.committed(last.branch)), ['README.md', 'a.txt', 'b.txt', 'parent.txt']);
    const inherited = { ...parent.spec };
    delete inherited.delegate;
    assert.deepEqual(last.spec, { ...inherited, title: 'Write b', steps: [{ kind: 'prompt', text: 'Write b' }] });
    assert.equal(drover.processes().at(-1).request.env.A, 'one');
  });

  it('queues nothing twice, at once or after a restart, and never more than it may', async () => {
    const { drover, queue } = await start();
    const wanted = [{ id: 'a', prompt: 'Write a' }, { prompt: 'Write b' }];
    const [first, again] = await Promise.all([queue(...wanted), queue(...wanted)]);
    await drover.restart();
    for (const repeat of [again, await queue(...wanted)])
      assert.deepEqual(
        repeat,
        first.map((task) => ({ ...task, alreadyQueued: true })),
      );
    await assert.rejects(queue({ prompt: 'Write c' }, { prompt: 'Write d' }), /may queue 3 tasks, and has queued 2/);
    await assert.rejects(queue({ id: 'a', prompt: 'Write other' }), /"a" is that of another task/);
    await assert.rejects(
      queue({ id: 'x', prompt: 'Write c', after: ['y'] }, { id: 'y', prompt: 'Write c' }),
      /wait for the other/,
    );
    const [last] = await queue({ prompt: 'Write c', after: ['a'] });
    assert.equal((await drover.get(last.id)).after[1], first[0].id);
    assert.equal((await drover.api.list()).length, 4);
  });

  it('cannot widen what they may do', async () => {
    const { drover, queue } = await start();
    for (const field of [
      { sandbox: false },
      { permissions: 'bypass' },
      { executor: 'local' },
      { check: 'rm x' },
      { budget: 9 },
      { agent: 'codex' },
      { delegate: 1 },
      { land: 'auto' },
    ])
      await assert.rejects(queue({ prompt: 'Write a', ...field }), /cannot be set here/);
    assert.equal((await drover.api.list()).length, 1);
  });

  it('sees only its own family, whose other members cannot delegate or steer', async () => {
    const { drover, id, call, queue, finish } = await start();
    const stranger = await drover.add({ prompt: 'Write other' });
    const [child] = await queue({ prompt: 'Write a' });
    assert.deepEqual(
      (await call('list_tasks')).tasks.map((task) => task.id),
      [id, child.id],
    );
    for (const tool of ['get_task', 'get_diff'])
      await assert.rejects(call(tool, { task: stranger }), /There is no task/);
    await assert.rejects(call('send_follow_up', { task: stranger, text: 'Hi' }), /There is no task/);
    await assert.rejects(queue({ prompt: 'Write b', after: [stranger] }), /No task has the id/);
    await assert.rejects(
      caller(drover, { task: stranger })('queue_tasks', { tasks: [{ prompt: 'x' }] }),
      /not given "delegate"/,
    );

    finish();
    // With no variable to say whose it is, the folder does.
    const asChild = caller(drover, { folder: (await drover.reach(child.id, 'review')).worktree });
    await assert.rejects(asChild('queue_tasks', { tasks: [{ prompt: 'x' }] }), /in turn/);
    await assert.rejects(asChild('send_follow_up', { task: id, text: 'Hi' }), /only to a task that it queued/);
    assert.match(await asChild('get_diff', { task: id }), /parent\.txt/);
    await assert.rejects(queue({ prompt: 'Write late' }), /no longer at work/);
  });

  it('shares its budget with them', async () => {
    const { drover, queue, finish } = await start({ budget: 1 });
    const [child] = await queue({ prompt: 'Write a' });
    finish({ text: 'Done.', usage: { input: 400_000, output: 0 } });
    assert.match(
      (await drover.reach(child.id, 'failed')).detail,
      /The 2 tasks that share its budget of \$1.00 spent \$1.20/,
    );
  });

  it("keeps the forge's token from them, as it is kept from a task with an issue", async () => {
    const drover = await startDrover({ script: () => ({ text: 'Done.', takesMs: MINUTE_MS }) });
    drover.git.remote = new Map([['trunk', await drover.git.at(drover.repo).resolve('trunk')]]);
    const { number } = drover.forge.addIssue();
    const [id] = await drover.submit(
      { issue: number, delegate: 1 },
      { environment: { ...drover.env, FORGE_TOKEN: 'made-up' } },
    );
    await drover.reach(id, 'running');
    const { tasks } = await caller(drover, { task: id })('queue_tasks', { tasks: [{ prompt: 'Part' }] });
    await drover.reach(tasks[0].id, 'review');
    assert.deepEqual(
      drover.processes().map(({ request }) => request.env.FORGE_TOKEN),
      [undefined, undefined],
    );
  });

  it('is refused where it cannot work', async () => {
    const drover = await startDrover({
      files: { '.gemini/settings.json': '{}' },
      settings: { profiles: { plain: { command: 'plain' } } },
    });
    for (const [fields, message] of [
      [{ candidates: 2 }, /Each candidate would queue/],
      [{ isolation: 'none' }, /nothing is committed/],
      [{ prompt: null, steps: [{ run: 'true' }] }, /has no prompt/],
      [{ agent: 'plain' }, /cannot be given the tool/],
      [{ agent: 'opencode' }, /driven through ACP/],
      [{ fallback: 'gemini' }, /\.gemini\/settings\.json, and the repository has its own/],
    ])
      await assert.rejects(drover.submit({ prompt: 'Split', delegate: 2, ...fields }), message);
  });
});

describe("the user's chat agent", () => {
  const startDrover = useFakeDrover();
  const config = (defaults) => ({ '.drover/config.yaml': JSON.stringify({ defaults }) });

  it("queues drafts with the repository's defaults, or tasks that start if the user has said so", async () => {
    const drover = await startDrover({
      script: writing,
      files: config({ check: 'true', budget: 5, permissions: 'ask' }),
    });
    const call = caller(drover);
    const {
      tasks: [draft],
      note,
    } = await call('queue_tasks', { tasks: [{ prompt: 'Write a', budget: 2 }] });
    await drover.pass(HOUR_MS);
    const { state, spec } = await drover.get(draft.id);
    assert.deepEqual([state, spec.check.command, spec.permissions, spec.budgetUsd], ['draft', 'true', 'ask', 2]);
    assert.match(note, /drafts/);
    await assert.rejects(call('send_follow_up', { task: draft.id, text: 'Go' }), /it is draft/);

    await drover.api.configure({ settings: { mcpStartsTasks: true } });
    const {
      tasks: [{ id }],
    } = await call('queue_tasks', { tasks: [{ prompt: 'Write b' }] });
    await drover.reach(id, 'review');
    await call('send_follow_up', { task: id, text: 'Write c' });
    await drover.reach(id, 'review');
    assert.match(await call('get_diff', { task: id }), /b\.txt[^]*c\.txt/);
    const { check, summary } = await call('get_task', { task: id });
    assert.deepEqual([check, summary], ['passed', 'Done.']);
    await drover.api.cancel({ task: id });
    await assert.rejects(call('send_follow_up', { task: id, text: 'Go on' }), /it is cancelled/);
  });

  it('cannot loosen those defaults', async () => {
    const settings = { profiles: { wild: { extends: 'claude', args: ['--x'] } } };
    const drover = await startDrover({ files: config({ budget: 5 }), settings });
    const queue = (fields) =>
      caller(drover)('queue_tasks', { tasks: [{ prompt: 'Fine' }, { prompt: 'Work', ...fields }] });
    for (const field of [
      'permissions',
      'sandbox',
      'allow',
      'check',
      'steps',
      'env',
      'args',
      'land',
      'pr',
      'repos',
      'isolation',
      'draft',
      'delegate',
    ])
      await assert.rejects(queue({ [field]: true }), new RegExp(`${field} cannot be set here`));
    await assert.rejects(queue({ budget: 6 }), /cannot be raised/);
    for (const agent of ['Wild', 'auto']) await assert.rejects(queue({ agent }), /not a built-in agent/);
    await assert.rejects(queue({ agent: 'codex' }), /budget cannot be enforced/);
    drover.files.put(drover.repo, config({ agent: 'claude' }));
    await assert.rejects(queue({ agent: 'codex' }), /only the user can choose another/);
    assert.deepEqual(await drover.api.list(), []);
  });

  it('cannot answer a question, grant a permission, change a setting or land', async () => {
    const script = ({ prompt }) =>
      prompt === 'Run' ? { shell: 'touch x' } : '{"status": "need_input", "question": "Which?"}';
    const drover = await startDrover({ script });
    const call = caller(drover);
    for (const id of await drover.submit([{ prompt: 'Run' }, { prompt: 'Ask' }])) {
      await drover.question(id);
      await assert.rejects(call('send_follow_up', { task: id, text: 'Allow' }), /waiting for the user/);
      for (const tool of ['answer', 'configure', 'land', 'pick', 'enqueue', 'constructor'])
        await assert.rejects(call(tool, { task: id }), /Only the user can answer a question/);
    }
    assert.equal((await drover.api.questions()).length, 2);
  });

  it('sees no other repository', async () => {
    const drover = await startDrover();
    const id = await drover.add({ prompt: 'Work', draft: true });
    const call = caller(drover, { folder: drover.git.init('/other') });
    assert.deepEqual((await call('list_tasks')).tasks, []);
    await assert.rejects(call('get_task', { task: id }), /There is no task/);
    await assert.rejects(call('queue_tasks', { tasks: [{ prompt: 'Next', after: [id] }] }), /There is no task/);
  });
});
