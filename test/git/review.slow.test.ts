import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { trace, useDrover } from '../support/engine';
import { turn } from '../support/model';
import { commitFiles, git, writeFiles } from '../support/scratch';
import { changedPaths, finished, landOne, read, running } from './repositories';

const lines = (...changes) => Object.assign([...'abcdefghij'], ...changes).join('\n') + '\n';
const edit = (line, text, file = 'list.txt') => `awk 'NR==${line}{$0="${text}"}1' ${file} > t && mv t ${file}`;

describe('review', () => {
  const start = useDrover();

  it("shows new files and the user's own edits, under the summary and a check that goes stale with them", async () => {
    const drover = await start();
    const task = await finished(drover, 'echo new > new.txt; echo Made it', { check: 'echo all good' });
    commitFiles(drover.repo, { 'elsewhere.txt': 'not part of it' });
    const first = await drover.api.changes({ task: task.id });
    assert.deepEqual([first.summary, first.check.standing, first.check.output], ['Made it', 'passed', 'all good']);

    writeFiles(task.worktree, { 'README.md': 'Mine\n' });
    const { check, size, repos } = await drover.api.changes({ task: task.id });
    assert.deepEqual([check.standing, size], ['stale', { files: 2, added: 2, removed: 1 }]);
    assert.deepEqual((await drover.get(task.id)).diff, size);
    const text = async (revision, path) => {
      const file = await drover.api.fileAt({ task: task.id, revision, path });
      return file && atob(file.base64);
    };
    const [{ from, to, worktree }] = repos;
    assert.deepEqual([await text(from, 'README.md'), await text(to, 'README.md')], ['# Sample\n', 'Mine\n']);
    assert.deepEqual([await text(from, 'new.txt'), worktree], [null, task.worktree]);
    assert.match(await drover.api.patch({ task: task.id }), /^\+Mine$[^]*^\+new$/m);

    git(task.worktree, 'commit', '-qam', 'Mine');
    git(task.worktree, 'rebase', '-q', 'trunk');
    assert.deepEqual(await changedPaths(drover, task), ['README.md', 'new.txt']);
  });

  it('sends comments together to the same conversation, then shows what changed since, turn by turn', async () => {
    const write = (path, content) => turn({ write: { path, content } }, `Wrote ${path}.`);
    const script = (request) =>
      (request.prompts.length === 1 ? write('a.txt', 'one\ntwo\n') : write('b.txt', 'b\n'))(request);
    const drover = await start({ script });
    const task = await drover.reach(await drover.add({ prompt: 'The first prompt' }), 'review');
    const { api } = drover;
    const on = { task: task.id };
    await assert.rejects(api.requestChanges(on), { code: 'nothing_to_request' });
    await assert.rejects(api.changes({ ...on, from: 'review' }), { code: 'not_reviewed' });
    await assert.rejects(api.addComment({ ...on, path: 'a.txt', line: 9, text: 'x' }), { code: 'line_unknown' });

    const comment = { ...on, path: 'a.txt', line: 2, text: 'Draft', key: 'once' };
    const [{ id }] = await Promise.all([api.addComment(comment), api.addComment(comment)]);
    await api.editComment({ ...on, comment: id, text: 'Rename this' });
    await api.addComment({ ...on, path: 'README.md', side: 'old', line: 1, text: 'Mention it here' });
    const dropped = await api.addComment({ ...on, path: 'a.txt', line: 1, text: 'Never mind' });
    await api.deleteComment({ ...on, comment: dropped.id });
    await drover.restart();
    await api.requestChanges({ ...on, text: 'Nearly there.' });
    await drover.reach(task.id, ({ state, summary }) => state === 'review' && summary === 'Wrote b.txt.');

    const { prompts } = drover.model.requests.at(-1);
    assert.equal(prompts.length, 2);
    assert.match(prompts[1], /Nearly there\.\s+1\. a\.txt:2\s> two\sRename this\s+2\. README\.md:1.*Mention it here/s);
    assert.doesNotMatch(prompts[1], /Never mind/);
    assert.deepEqual(
      (await api.comments(on)).map(({ sent }) => sent),
      [true, true],
    );
    await assert.rejects(api.editComment({ ...on, comment: id, text: 'Late' }), { code: 'comment_sent' });

    assert.deepEqual(await changedPaths(drover, task, { from: 'review' }), ['b.txt']);
    assert.deepEqual(
      (await api.checkpoints(on)).map(({ number }) => number),
      [1, 2],
    );
    assert.deepEqual(await changedPaths(drover, task, { to: 1 }), ['a.txt']);
    assert.deepEqual(await changedPaths(drover, task, { from: 1, to: 2 }), ['b.txt']);
  });

  it('goes back to a checkpoint, and keeps what it left as another', async () => {
    const drover = await start();
    const task = await finished(drover, 'echo first > a');
    writeFiles(task.worktree, { a: 'second', b: 'new' });
    await drover.api.restoreCheckpoint({ task: task.id, checkpoint: 1 });
    assert.deepEqual([read(task.worktree, 'a'), existsSync(join(task.worktree, 'b'))], ['first\n', false]);
    await drover.api.restoreCheckpoint({ task: task.id, checkpoint: 2 });
    assert.deepEqual([read(task.worktree, 'a'), read(task.worktree, 'b')], ['second', 'new']);
    await assert.rejects(drover.api.restoreCheckpoint({ task: task.id, checkpoint: 99 }), {
      code: 'checkpoint_unknown',
    });
  });

  it('never shows an unchanged tree as checked, and has nothing of it to land', async () => {
    const drover = await start({ script: () => 'It is fine as it is.' });
    const task = await drover.reach(await drover.add({ prompt: 'Look', check: 'true' }), 'review');
    assert.deepEqual([task.check, (await drover.api.changes({ task: task.id })).check], [undefined, undefined]);
    assert.equal((await landOne(drover, task)).code, 'nothing_to_land');
  });
});

describe('a follower', () => {
  const start = useDrover();
  const files = { 'list.txt': lines() };
  const reviewed = async (drover, tasks) =>
    Promise.all((await drover.submit({ tasks })).map((id) => drover.reach(id, 'review')));

  it('starts from the merged work of all that it follows, shows only its own, and goes stale', async () => {
    const drover = await start({ files });
    const [one, , follower] = await reviewed(drover, [
      running(edit(1, 'A'), { id: 'one' }),
      running(edit(9, 'I'), { id: 'two' }),
      running('cp list.txt seen', { after: ['one', 'two'] }),
    ]);
    assert.equal(read(follower.worktree, 'seen'), lines({ 0: 'A', 8: 'I' }));
    assert.deepEqual([await changedPaths(drover, follower), follower.stale], [['seen'], false]);

    writeFiles(one.worktree, { more: 'x' });
    await drover.api.changes({ task: one.id });
    await drover.reach(follower.id, ({ stale }) => stale);
    await drover.api.restoreCheckpoint({ task: one.id, checkpoint: 1 });
    await drover.reach(follower.id, ({ stale }) => !stale);
  });

  it('asks what to do when those conflict, and can leave that to its agent', async () => {
    const drover = await start({ files, script: turn({ shell: 'cp list.txt seen' }, 'Done.') });
    const [, , agent, commands] = await drover.submit({
      tasks: [
        running(edit(1, 'one'), { id: 'one' }),
        running(edit(1, 'two'), { id: 'two' }),
        { prompt: 'Go on', after: ['one', 'two'], allowTools: 'Bash' },
        running('touch x', { after: ['one', 'two'] }),
      ],
    });
    const asked = await drover.answer(commands, 'Try again');
    assert.deepEqual(asked.options, ['Try again', 'Fail the task']);
    await drover.answer(commands, 'Fail the task');
    assert.match((await drover.reach(commands, 'failed')).detail, /conflicts in list\.txt/);

    await drover.answer(agent, 'Let the agent resolve it');
    const task = await drover.reach(agent, 'review');
    assert.match(drover.model.requests[0].prompt, /conflict markers.*list\.txt/s);
    assert.match(read(task.worktree, 'seen'), /^<{7} .*\none\n={7}\ntwo\n/);
  });

  for (const strategy of ['squash', 'merge', 'rebase']) {
    it(`names its predecessor, and lands cleanly after a ${strategy} of the very lines it changed again`, async () => {
      const drover = await start({ files });
      const [first, follower] = await reviewed(drover, [
        running(edit(1, 'first'), { id: 'first', title: 'First' }),
        running(edit(1, 'second'), { after: 'first', title: 'Second' }),
      ]);
      commitFiles(drover.repo, { 'list.txt': lines({ 8: 'base' }) });
      await drover.api.refreshReview();
      assert.deepEqual((await drover.get(follower.id)).conflicts, []);
      const tasks = [{ id: first.id, title: 'First' }];
      assert.deepEqual((await drover.api.landingPreview({ task: follower.id })).predecessors, tasks);
      await assert.rejects(landOne(drover, follower), { code: 'unlanded_predecessors', data: { tasks } });

      const results = await drover.api.land({ tasks: [follower.id], strategy, withPredecessors: true });
      assert.deepEqual(
        results.map(({ title, outcome }) => `${title} ${outcome}`),
        ['First landed', 'Second landed'],
      );
      assert.equal(read(drover.repo, 'list.txt'), lines({ 0: 'second', 8: 'base' }));
      assert.equal(git(drover.repo, 'log', '--first-parent', '--format=%s', '-3'), 'Second\nFirst\nChange files');
    });
  }

  it('starts from the base once what it follows has landed', async () => {
    const drover = await start({ files });
    const first = await finished(drover, 'touch first');
    await landOne(drover, first);
    const tip = commitFiles(drover.repo, { later: 'l' });
    const follower = await finished(drover, 'cp first second', { after: first.id });
    assert.equal(git(drover.repo, 'rev-parse', `${follower.branch}^`), tip);
  });

  it('lands none of the work of a predecessor that was discarded', async () => {
    const drover = await start({ files });
    const [first, follower] = await reviewed(drover, [
      running('touch unwanted', { id: 'a' }),
      running('touch wanted', { after: 'a' }),
    ]);
    await drover.api.discard({ task: first.id });
    await landOne(drover, follower);
    assert.equal(git(drover.repo, 'ls-files'), 'list.txt\nwanted');
  });
});

describe('the conflict forecast', () => {
  const start = useDrover();
  const files = { 'list.txt': lines(), 'lib/a.txt': lines({ 0: 'lib' }) };
  const conflictsOf = async (drover, { id }) =>
    (await drover.get(id)).conflicts.map(({ title, files }) => `${title}: ${files}`).sort();

  it('names the files in which tasks conflict with each other and with their base', async () => {
    const drover = await start({ files });
    const [one, apart, moved] = await Promise.all([
      finished(drover, edit(1, 'one'), { title: 'One' }),
      finished(drover, edit(5, 'apart'), { title: 'Apart' }),
      finished(drover, 'mv lib src', { title: 'Moved' }),
    ]);
    commitFiles(drover.repo, { 'list.txt': lines({ 9: 'base' }) });
    const [two] = await Promise.all([
      finished(drover, edit(1, 'two'), { title: 'Two' }),
      finished(drover, 'echo b > lib/b.txt', { title: 'Added' }),
    ]);
    await drover.reach(two.id, ({ conflicts }) => conflicts.length);
    await drover.reach(moved.id, ({ conflicts }) => conflicts.length);
    const all = () => Promise.all([one, two, apart, moved].map((task) => conflictsOf(drover, task)));
    assert.deepEqual(await all(), [['Two: list.txt'], ['One: list.txt'], [], ['Added: src/b.txt']]);

    await drover.api.discard({ task: two.id });
    commitFiles(drover.repo, { 'list.txt': lines({ 4: 'base' }) });
    await drover.api.refreshReview();
    assert.deepEqual((await all()).slice(0, 3), [[], [], ['trunk: list.txt']]);
  });

  it('merges again only the pairs that a change is part of', async () => {
    const calls = trace();
    const drover = await start({ files, env: { GIT_TRACE2: calls.file } });
    const [first] = await Promise.all([1, 3, 5, 7].map((line) => finished(drover, edit(line, 'x'))));
    const merges = async () => {
      await drover.api.refreshReview();
      return calls.lines().filter((line) => / start git merge-tree /.test(line)).length;
    };
    const before = await merges();
    assert.equal(await merges(), before);
    writeFiles(first.worktree, { more: 'x' });
    await drover.api.changes({ task: first.id });
    assert.equal(await merges(), before + 3);
  });
});
