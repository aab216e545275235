import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { useDrover } from '../support/engine';
import { turn } from '../support/model';
import { git, scratch } from '../support/scratch';
import { branchesOf, changedPaths, read } from './repositories';

/** Every file under `uses` must name a function that `library.txt` has. */
const files = {
  'check.sh':
    'for use in uses/*; do grep -qxf "$use" library.txt || { echo "$use: no such function"; exit 1; }; done\n',
  'library.txt': 'parse\nprint\n',
  'uses/main': 'parse\n',
  'greeting.txt': 'Hello\n',
};

const work = {
  Polite: 'echo "Hello, please" > greeting.txt',
  Excited: 'echo "Hello!" > greeting.txt',
  Rename: 'printf "parse\\nshow\\n" > library.txt',
  Report: 'echo print > uses/report',
  Notes: 'echo notes > notes.txt',
};

function script(request) {
  const { prompt, prompts } = request;
  const [, first] = Object.entries(work).find(([title]) => prompts[0].includes(title));
  if (prompts.length === 1) return turn({ shell: first }, 'Done.')(request);
  if (/conflict: greeting\.txt/.test(prompt)) {
    const resolve = 'grep -q "^<<<<<<<" greeting.txt && echo "Hello, please!" > greeting.txt';
    return turn({ shell: resolve }, 'Resolved.')(request);
  }
  assert.match(prompt, /uses\/report: no such function/);
  return turn({ shell: 'echo show > uses/report' }, 'Mended.')(request);
}

describe('five finished agents', function () {
  this.timeout(240_000);
  const start = useDrover();

  it('all land, past a conflict and a pair that fails together, on a base that always passes', async () => {
    const drover = await start({ files, script, settings: { concurrency: 5 } });
    const { repo, api } = drover;
    const ids = await drover.submit({
      defaults: { check: 'sh check.sh', allowTools: 'Bash' },
      tasks: Object.keys(work).map((title) => ({ title, prompt: `Do the task called ${title}` })),
    });
    const [polite, excited, , report] = ids;
    const tasks = await Promise.all(ids.map((id) => drover.reach(id, 'review', 180_000)));
    assert.ok(tasks.every(({ check }) => check === 'passed'));

    await drover.reach(polite, ({ conflicts }) => conflicts.length);
    assert.deepEqual(await Promise.all(ids.map(async (id) => (await drover.get(id)).conflicts)), [
      [{ task: excited, title: 'Excited', files: ['greeting.txt'] }],
      [{ task: polite, title: 'Polite', files: ['greeting.txt'] }],
      [],
      [],
      [],
    ]);

    const outcomes = async (some) => (await api.land({ tasks: some })).map(({ outcome, code }) => code ?? outcome);
    assert.deepEqual(await outcomes(ids), ['landed', 'conflict', 'landed', 'check_failed', 'landed']);
    for (const [id, said, path] of [
      [excited, 'Resolved.', 'greeting.txt'],
      [report, 'Mended.', 'uses/report'],
    ]) {
      await drover.reach(id, ({ state, summary }) => state === 'review' && summary === said);
      assert.deepEqual(await changedPaths(drover, { id }), [path]);
      assert.deepEqual(await changedPaths(drover, { id }, { from: 'review' }), [path]);
    }
    assert.equal(git(repo, 'rev-list', '--count', 'trunk'), '4', 'what the agents changed has not landed unseen');
    assert.deepEqual(await outcomes([excited, report]), ['landed', 'landed']);

    assert.deepEqual([read(repo, 'greeting.txt'), read(repo, 'uses/report')], ['Hello, please!\n', 'show\n']);
    assert.deepEqual([branchesOf(repo), git(repo, 'status', '--porcelain')], [['trunk'], '']);
    const positions = git(repo, 'reflog', '--format=%H', 'trunk').split('\n');
    assert.equal(positions.length, 4);
    const clone = scratch();
    git(clone, 'clone', '-q', repo, '.');
    for (const commit of positions) {
      git(clone, 'checkout', '-q', commit);
      assert.equal(spawnSync('sh', ['check.sh'], { cwd: clone }).status, 0, commit);
    }
  });
});
