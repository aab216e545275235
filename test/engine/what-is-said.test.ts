import assert from 'node:assert/strict';
import { HOUR_MS, MINUTE_MS } from '../../src/base/time';
import { reportMarkdown } from '../../src/core/report/markdown';
import { checkpointRefs } from '../../src/core/workspace/refs';
import { held, turn, useFakeDrover } from '../support/fake-engine';

const write = (path, content = 'text\n') => ({ write: { path, content } });
const edit = (drover, { worktree }, path, text) => drover.files.write(`${worktree}/${path}`, text);

/** By label: what each checkpoint has in a file. */
async function versionsOf(drover, { id }, path) {
  const checkpoints = await drover.api.checkpoints({ task: id });
  return checkpoints.map(({ number, label }) => [label, drover.committed(checkpointRefs(id) + number)[path]]);
}

describe("the user's edits in a worktree", () => {
  const start = useFakeDrover();
  const rewriting = (request) => turn(write('a', `agent ${drover.turns++}`), 'Done.')(request);
  let drover;

  for (const [how, check, state, goOn] of [
    ['a follow-up', undefined, 'review', (task) => drover.api.send({ task, text: 'Again' })],
    ['a retry', { run: 'fail', repairs: 0 }, 'failed', (task) => drover.api.retry({ task })],
  ]) {
    it('follows an edit to a task that is queued for a follow-up', async () => {
      const drover = await start({ script: turn({ write: { path: 'a.txt', content: 'made' } }, 'Done.') });
      const { id, worktree } = await drover.reach(await drover.add({ prompt: 'Work.', check: 'true' }), 'review');
      await drover.stop();
      await drover.start({ dispatch: false });
      assert.equal((await drover.api.send({ task: id, text: 'More.' })).check, 'passed');
      drover.files.put(worktree, { 'a.txt': 'mine' });
      const [{ state, check }] = await drover.api.list({});
      assert.deepEqual([state, check], ['queued', 'stale']);
    });

    it(`are saved before ${how} overwrites them`, async () => {
      drover = Object.assign(await start({ script: rewriting, commands: { fail: { code: 1 } } }), { turns: 0 });
      const task = await drover.reach(await drover.add({ prompt: 'Write', check }), state);
      await edit(drover, task, 'a', 'mine');
      await goOn(task.id);
      await drover.reach(task.id, (now) => now.state === state && drover.turns === 4);
      assert.deepEqual(await versionsOf(drover, task, 'a'), [
        ['End of turn: Done.', 'agent 0'],
        ['Your edits', 'mine'],
        ['End of turn: Done.', 'agent 2'],
      ]);
    });
  }

  it('are saved before the answer to a permission lets the agent go on', async () => {
    const script = turn(write('a', 'before'), { shell: 'overwrite' }, 'Done.');
    drover = await start({ script, commands: { overwrite: { writes: { a: 'after' } } } });
    const task = await drover.reach(await drover.add({ prompt: 'Write' }), 'waiting');
    await drover.pass(MINUTE_MS);
    await edit(drover, task, 'a', 'mine');
    await drover.answer(task.id, 'Allow');
    await drover.reach(task.id, 'review');
    assert.deepEqual(await versionsOf(drover, task, 'a'), [
      ['Before waiting', 'before'],
      ['Your edits', 'mine'],
      ['End of turn: Done.', 'after'],
    ]);
  });

  it('are saved before a script runs, whose own changes are then noticed with no call', async () => {
    const files = { '.drover/config.yaml': 'scripts: { format: reformat }' };
    const commands = { make: { writes: { a: 'made' } }, reformat: { writes: { a: 'formatted' } }, test: {} };
    drover = await start({ files, commands });
    const task = await drover.reach(await drover.add({ steps: [{ run: 'make' }], check: 'test' }), 'review');
    await drover.api.addSession({ task: task.id, script: 'format' });
    await drover.pass(1000);
    assert.equal((await drover.api.list({ rescan: false }))[0].check, 'stale');

    await edit(drover, task, 'a', 'mine');
    await drover.api.addSession({ task: task.id, script: 'format' });
    assert.deepEqual((await versionsOf(drover, task, 'a')).at(-1), ['Your edits', 'mine']);
  });

  it('are read by every call that shows the task, without a checkpoint for each save', async () => {
    drover = await start({ commands: { one: { writes: { a: '1' } }, two: { writes: { b: '2' } }, test: {} } });
    const ids = await drover.submit({ tasks: ['one', 'two'].map((run) => ({ steps: [{ run }], check: 'test' })) });
    const [one, two] = [await drover.reach(ids[0], 'review'), await drover.reach(ids[1], 'review')];
    const shown = {
      list: async () => (await drover.api.list()).find(({ id }) => id === one.id),
      report: async () => (await drover.api.report()).tasks.find(({ id }) => id === one.id),
      get: () => drover.get(one.id),
    };
    await edit(drover, two, 'README.md', 'theirs');
    for (const [call, show] of Object.entries(shown)) {
      await edit(drover, one, 'README.md', call);
      const { check, conflicts, diff } = await show();
      assert.deepEqual([check, diff.files, conflicts.map(({ task }) => task)], ['stale', 2, [two.id]], call);
      await edit(drover, one, 'README.md', '# Sample\n');
      assert.deepEqual([(await show()).check, (await show()).conflicts], ['passed', []], call);
    }
    await edit(drover, one, 'README.md', 'again');
    assert.deepEqual((await drover.api.landingPreview({ task: one.id })).conflicts[0].files, ['README.md']);
    assert.equal((await drover.api.checkpoints({ task: one.id })).length, 1);
  });

  it('are not called checked when they are made while the check runs', async () => {
    drover = await start({ commands: { make: { writes: { a: 'made' } }, test: { writes: { 'test.log': 'ran' } } } });
    const task = await drover.reach(await drover.add({ steps: [{ run: 'make' }], check: 'test' }), 'review');
    assert.deepEqual([task.check, /test\.log.*\.gitignore/.test(task.warning)], ['stale', true]);
    await drover.api.check({ task: task.id });
    const { check, warning } = await drover.reach(task.id, 'review');
    assert.deepEqual([check, warning], ['passed', undefined]);
  });
});

describe("a task's description", () => {
  const start = useFakeDrover();

  /** Each prompt is "FILE: REPLY", and has the agent write that file. */
  const script = (request) => {
    const [, path, reply] = /([\w.]+): ([^]*)$/.exec(request.prompt);
    return turn(write(path), reply)(request);
  };
  async function after(drover, id, text) {
    await drover.api.send({ task: id, text });
    return drover.reach(id, 'review');
  }

  it('is the first account with the follow-ups listed, in the report and the commit, and leaves the summary alone', async () => {
    const drover = await start({ script });
    const id = await drover.add({ title: 'Add a parser', prompt: 'parser.js: Added a parser for dates.' });
    await drover.reach(id, 'review');
    const task = await after(drover, id, 'compare.js: Fixed the comparison.');
    const whole = 'Added a parser for dates.\n\nLater changes:\n- compare.js: Fixed the comparison.';
    assert.deepEqual([task.summary, task.description], ['Fixed the comparison.', whole]);
    assert.equal((await drover.api.landingPreview({ task: id })).message, `Add a parser\n\n${whole}`);
    assert.match((await drover.api.report()).tasks[0].note, /^Added a parser for dates\./);
    const { summary, description } = drover.events.findLast(({ type }) => type === 'task.completed');
    assert.deepEqual([summary, description], ['Fixed the comparison.', whole]);

    await edit(drover, task, 'notes.md', 'mine');
    assert.equal((await drover.get(id)).description, `${whole}\n- Edited by hand: notes.md`);
    await drover.files.remove(`${task.worktree}/notes.md`);
    assert.equal((await drover.get(id)).description, whole);
  });

  it("is the agent's own commit message, for which it is shown the repository's recent subjects", async () => {
    const drover = await start({ script });
    const written = 'feat(dates): add a parser\n\nIt reads ISO dates.';
    const id = await drover.add({ prompt: `parser.js: <commit-message>\n${written}\n</commit-message>\nAll done.` });
    const { summary, description } = await drover.reach(id, 'review');
    assert.deepEqual([summary, description], ['All done.', written]);
    assert.equal((await drover.api.landingPreview({ task: id })).message, written);
    assert.match(JSON.parse(drover.processes()[0].request.args[0]).guidance, /<commit-message>.*\["Start"\]/);
  });
});

describe('the report', () => {
  const start = useFakeDrover();

  it('names a refused command, an assumption and a job that was stopped, and does not call that work ready', async () => {
    const second = held();
    const replies = turn({ shell: 'npm run migrate' }, write('one'), 'One of three.\nAssumption: UTC is meant.');
    const script = (request) =>
      /Migrate three/.test(request.prompt) && !/part-way/.test(request.prompt) ? replies(request) : second.reply;
    const drover = await start({ script, commands: { test: {} } });
    const respawn = { update: false, clear: false, init: false };
    const id = await drover.add({
      prompt: 'Migrate three files',
      check: 'test',
      respawn,
      questions: { after: '5m', then: 'deny' },
    });
    await drover.reach(id, (task) => task.respawn?.cycle === 1, HOUR_MS);
    await drover.api.respawn({ task: id, action: 'stop' });
    second.release('Two of three.');
    assert.equal((await drover.reach(id, 'review')).check, 'passed');

    const report = await drover.api.report();
    assert.deepEqual([report.tasks[0].outcome, report.tasks[0].next], ['flagged', 'review']);
    const text = reportMarkdown(report);
    assert.match(
      text,
      /Refused, because nobody answered:.*npm run migrate[^]*Respawn was stopped[^]*Assumed: UTC is meant/,
    );
    assert.doesNotMatch(text, /Checked and ready/);
  });
});
