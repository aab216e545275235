import assert from 'node:assert/strict';
import { DroverError } from '../../src/base/errors';
import { HOUR_MS } from '../../src/base/time';
import { turn, useFakeDrover } from '../support/fake-engine';

describe('stopping, copying and putting away tasks', () => {
  const start = useFakeDrover();
  const touching = { steps: [{ run: 'touch a' }] };

  for (const [how, steps, state, act] of [
    ['Mark Done', touching.steps, 'review', (api, task) => api.markDone({ task })],
    ['Stop All', touching.steps, 'review', (api) => api.stopAll({ folders: ['/repo'] })],
    ['Archive', [...touching.steps, { run: 'false' }], 'failed', (api, task) => api.archive({ task })],
  ])
    it(`ends a script at ${how}`, async () => {
      const drover = await start({ files: { '.drover/config.yaml': 'scripts: { dev: sleep 99999 }' } });
      const { id } = await drover.reach(await drover.add({ steps, continueOnFailure: false }), state);
      const { name, label } = await drover.api.addSession({ task: id, script: 'dev' });
      assert.deepEqual([name, label, (await drover.get(id)).scripts], ['dev', 'sleep 99999', ['dev']]);
      await drover.api.stopAll({ folders: ['/elsewhere'] });
      assert.deepEqual((await drover.get(id)).scripts, ['dev']);
      await act(drover.api, id);
      assert.equal((await drover.get(id)).scripts, undefined);
      assert.ok(drover.processes().every(({ exit }) => exit));
    });

  it('retries a task at the time that it was meant for, and only while that is ahead', async () => {
    const drover = await start();
    const atMs = Math.ceil((drover.now() + HOUR_MS) / 60_000) * 60_000;
    const task = await drover.add({ ...touching, schedule: new Date(atMs).toISOString() });
    await drover.api.stopAll({});
    await drover.api.retry({ task, onSchedule: true });
    await drover.pass(HOUR_MS / 2);
    const { state, startsAtMs } = await drover.get(task);
    assert.deepEqual([state, startsAtMs], ['queued', atMs]);
    await drover.api.cancel({ task });
    await drover.pass(HOUR_MS);
    await assert.rejects(drover.api.retry({ task, onSchedule: true }), /no scheduled time still ahead/);
  });

  it('restores a task that never started as a draft, with no workspace, and it then runs', async () => {
    const drover = await start();
    await drover.api.pauseQueue({ paused: true });
    for (const draft of [true, false]) {
      const [task] = await drover.submit(touching, { draft });
      await drover.api.remove({ task });
      const { state, shelf, worktree } = await drover.api.restore({ task });
      assert.deepEqual([state, shelf, worktree], ['draft', undefined, null]);
      await drover.api.runNow({ task });
      assert.equal((await drover.reach(task, 'review')).diff.files, 1);
    }
  });

  describe('a restore that is cut short', () => {
    async function finished(options) {
      const drover = await start(options);
      const { id: task } = await drover.reach(await drover.add({ ...touching, check: 'true' }), 'review');
      await drover.api.markDone({ task });
      const outcome = async () => (await drover.api.report()).tasks[0].outcome;
      return { drover, task, outcome };
    }

    /** Has git do that in place of adding a worktree, until the function that this returns is called. */
    function addingWorktrees({ ports: { git } }, addWorktree) {
      const { at } = git;
      git.at = (folder) => Object.assign(at(folder), { addWorktree });
      return () => (git.at = at);
    }

    const killed = new DroverError('disconnected', 'The caller has gone.');
    for (const [how, cut, isFinished] of [
      ['its engine ends', (drover) => drover.restart(), true],
      ['its caller is killed', (_, caller) => caller.abort(killed), true],
      ['it is cancelled', (_, caller) => caller.abort(), false],
    ])
      it(`is ${isFinished ? 'finished' : 'left'} when ${how} during its setup`, async () => {
        const { drover, task } = await finished({ files: { '.drover/config.yaml': 'setup: sleep 600' } });
        const setups = () => drover.ran().filter((line) => line === 'sleep 600').length;
        const restored = async () => (await drover.api.timeline({ task })).filter(({ text }) => text === 'Restored');
        const caller = new AbortController();
        drover.api.restore({ task }, caller.signal).catch(() => undefined);
        await drover.until('its setup', () => setups() === 2);
        assert.deepEqual((await drover.get(task)).caveats, ['It is being restored.']);
        await cut(drover, caller);
        await drover.pass(HOUR_MS);
        assert.equal((await drover.get(task)).caveats, undefined);
        const notes = await restored();
        assert.equal(notes.length > 0, isFinished);
        await drover.restart();
        await drover.pass(HOUR_MS);
        assert.deepEqual([setups(), await restored()], [2, notes]);
      });

    it('is finished by the next engine if it had no worktree yet', async () => {
      const { drover, task, outcome } = await finished();
      const mend = addingWorktrees(drover, () => drover.pass(HOUR_MS).then(() => Promise.reject(killed)));
      drover.api.restore({ task }).catch(() => undefined);
      const { caveats } = await drover.reach(task, 'review');
      assert.deepEqual([caveats, await outcome()], [['It is being restored.'], 'flagged']);
      mend();
      await drover.restart();
      await drover.reach(task, ({ worktree, caveats }) => worktree && !caveats);
      await drover.pass(2 * HOUR_MS);
      assert.equal(await outcome(), 'ready');
    });

    it('is not called ready if its worktree could not be made, until a repair', async () => {
      const { drover, task, outcome } = await finished();
      const mend = addingWorktrees(drover, () => Promise.reject(new DroverError('git_failed', 'No room.')));
      await assert.rejects(drover.api.restore({ task }), /No room/);
      mend();
      assert.match((await drover.get(task)).caveats[0], /Repair its workspace/);
      assert.equal(await outcome(), 'flagged');
      await drover.api.repairWorkspace({ task });
      assert.equal(await outcome(), 'ready');
    });
  });

  it('marks a copy in its title, which follows an edited prompt', async () => {
    const drover = await start();
    const [original] = await drover.submit({ prompt: 'Sow wheat' }, { draft: true });
    const { id: task, title } = await drover.api.duplicate({ task: original });
    assert.equal(title, 'Sow wheat (copy)');
    const edited = await drover.api.edit({ task, source: { value: { title, prompt: 'Sow rye' } } });
    assert.equal(edited.title, 'Sow rye');
  });

  it("does not put a command's permission at the file that was edited last", async () => {
    const script = turn({ write: { path: 'a', content: 'a' } }, { shell: 'npx mocha' }, 'Done.');
    const drover = await start({ script });
    const { kind, location } = await drover.question(await drover.add({ prompt: 'Work.' }));
    assert.deepEqual([kind, location], ['permission', undefined]);
  });
});
