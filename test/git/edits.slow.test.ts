import assert from 'node:assert/strict';
import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { useDrover } from '../support/engine';
import { commitFiles, git, writeFiles } from '../support/scratch';
import { finished, hook, landOne, read, running } from './repositories';

const CONFLICT = '<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> other\n';
const LOCKFILE = '<<<<<<< HEAD\nleft-pad 1.0.0\n=======\nleft-pad 2.0.0\n>>>>>>> upgrade\n';
const lines = (...words) => `${words.join('\n')}\n`;

describe('conflict markers', () => {
  const start = useDrover();

  it('that the base does not have make a task not ready, and stop its landing until they are said to be meant', async () => {
    const drover = await start({ files: { 'fixture.txt': CONFLICT, '.gitattributes': '*.lock -diff\n' } });
    git(drover.repo, 'config', 'grep.lineNumber', 'true');
    const task = await finished(drover, 'git mv fixture.txt renamed.txt; echo more >> renamed.txt', { check: 'true' });
    const reported = async () => (await drover.api.report()).tasks[0];
    assert.deepEqual([(await reported()).outcome, task.markers], ['ready', undefined]);

    writeFiles(task.worktree, { 'half\tdone.txt': 'kept\r\n>>>>>>> other\r\n', 'packages.lock': LOCKFILE });
    await drover.api.check({ task: task.id });
    await drover.reach(task.id, 'review');
    const { outcome, check, markers, next } = await reported();
    assert.deepEqual(
      [outcome, check, next, markers],
      ['flagged', 'passed', 'review', ['half\tdone.txt', 'packages.lock']],
    );

    const before = git(drover.repo, 'rev-parse', 'trunk');
    const refused = await landOne(drover, task);
    assert.deepEqual([refused.code, git(drover.repo, 'rev-parse', 'trunk')], ['conflict_markers', before]);
    assert.match(refused.detail, /packages\.lock.*--allow-markers/);
    assert.equal((await landOne(drover, task, { allowMarkers: true })).outcome, 'landed');
    assert.equal(read(drover.repo, 'packages.lock'), LOCKFILE);
  });

  it('stop `land: auto`', async () => {
    const drover = await start();
    const id = await drover.add(running(`printf '%s\\n' '<<<<<<< HEAD' > a.txt`, { check: 'true', land: 'auto' }));
    const { warning, landed } = await drover.reach(id, (task) => task.state === 'review' && task.warning);
    assert.deepEqual([landed, /conflict markers in a\.txt/.test(warning)], [false, true]);
  });

  it('are not written by a restore until the user has been told, and then do not land', async () => {
    const drover = await start({ files: { 'list.txt': 'base\n' } });
    const task = await finished(drover, 'echo task > list.txt');
    commitFiles(drover.repo, { 'list.txt': 'theirs\n' });
    assert.equal((await landOne(drover, task)).code, 'conflict');
    writeFiles(task.worktree, { 'list.txt': 'both\n' });
    git(task.worktree, 'commit', '-qam', 'Resolve');

    const restore = (options) => drover.api.restoreCheckpoint({ task: task.id, checkpoint: 1, ...options });
    await assert.rejects(restore(), { code: 'restore_conflict', data: { files: ['list.txt'] } });
    assert.equal(read(task.worktree, 'list.txt'), 'both\n');
    assert.deepEqual((await restore({ allowMarkers: true })).markers, ['list.txt']);
    assert.equal((await landOne(drover, task)).outcome, 'refused');
    assert.equal(read(drover.repo, 'list.txt'), 'theirs\n');
  });
});

describe('edits by hand', () => {
  const start = useDrover();

  it('are saved before a commit hook rewrites them', async () => {
    const drover = await start();
    const task = await finished(drover, 'echo made > a.txt');
    hook(drover.repo, 'pre-commit', 'echo formatted > a.txt; git add a.txt');
    writeFiles(task.worktree, { 'a.txt': 'mine\n' });
    await drover.api.markDone({ task: task.id });
    assert.equal(git(drover.repo, 'show', `refs/drover/${task.id}/checkpoints/2:a.txt`), 'mine');
  });

  it('that were written over can still be found after the task has landed', async () => {
    const drover = await start();
    const task = await finished(drover, 'echo made > a.txt');
    writeFiles(task.worktree, { 'a.txt': 'mine\n' });
    await drover.api.restoreCheckpoint({ task: task.id, checkpoint: 1 });
    assert.equal((await landOne(drover, task)).outcome, 'landed');
    const saved = git(drover.repo, 'log', '--glob=refs/drover', '--format=%H', '--grep=^Your edits$');
    assert.equal(git(drover.repo, 'show', `${saved}:a.txt`), 'mine');
  });

  it('are not set aside by `land: auto` when the user is mending a refused landing', async () => {
    const drover = await start();
    writeFiles(drover.repo, { 'a.txt': 'in the way\n' });
    const id = await drover.add(running('echo made > a.txt', { land: 'auto' }));
    const task = await drover.reach(id, ({ state, warning }) => state === 'review' && warning);
    writeFiles(task.worktree, { 'b.txt': 'mine\n' });
    await drover.api.refreshReview();
    assert.deepEqual([(await drover.get(id)).state, read(task.worktree, 'b.txt')], ['review', 'mine\n']);
  });

  it('move line comments with their lines, through renames and changes to the base', async () => {
    const text = ['{', 'one', '}', '{', 'two', '}', 'three', 'four', 'five', 'six'];
    const drover = await start({ files: { 'a.txt': lines(...text) } });
    const task = await finished(drover, 'echo last >> a.txt');
    const comment = (line, more) =>
      drover.api.addComment({ task: task.id, path: 'a.txt', line, text: 'Why?', ...more });
    await comment(1);
    await comment(4, { endLine: 6 });
    await comment(7);
    await comment(9, { side: 'old' });
    const places = async () =>
      (await drover.api.comments({ task: task.id })).map(({ path, line, endLine }) => `${path}:${line}-${endLine}`);

    writeFiles(task.worktree, { 'a.txt': lines('new', 'new', ...text.toSpliced(5, 0, 'inside'), 'last') });
    assert.deepEqual(await places(), ['a.txt:3-3', 'a.txt:6-9', 'a.txt:10-10', 'a.txt:9-9']);
    writeFiles(task.worktree, { 'a.txt': lines(...text.slice(0, 6), ...text.slice(7), 'last', 'three') });
    assert.equal((await places())[2], 'a.txt:11-11');

    writeFiles(task.worktree, { 'a.txt': lines(...text.with(6, 'rewritten'), 'last') });
    git(task.worktree, 'commit', '-qam', 'Mine');
    commitFiles(drover.repo, { 'a.txt': lines('top', ...text) });
    git(task.worktree, 'merge', '-q', 'trunk');
    assert.deepEqual(await places(), ['a.txt:2-2', 'a.txt:5-7', 'a.txt:8-8', 'a.txt:10-10']);
    renameSync(join(task.worktree, 'a.txt'), join(task.worktree, 'b.txt'));
    assert.deepEqual(await places(), ['b.txt:2-2', 'b.txt:5-7', 'b.txt:8-8', 'b.txt:10-10']);

    await drover.api.requestChanges({ task: task.id });
    await drover.reach(task.id, 'review');
    assert.match(drover.model.requests.at(-1).prompt, /2\. b\.txt:5-7\n> \{\n> two/);
  });
});
