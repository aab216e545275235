import assert from 'node:assert/strict';
import { join } from 'node:path';
import { dismissUsers, shell, user } from '../cli/drover';
import { hook } from '../git/repositories';
import { cliEnvironment } from '../support/clis';
import { startModel, turn } from '../support/model';
import { git, repository, scratch } from '../support/scratch';

describe("the drover command, in the user's own kind of repository", function () {
  this.timeout(240_000);
  let model;
  afterEach(async () => {
    await dismissUsers();
    await model?.close();
  });

  it('says where a task was queued, and runs one with --cwd there', async () => {
    const repo = repository({ 'packages/shop/index.js': '', 'packages/till/index.js': '' });
    model = await startModel(turn({ write: { path: 'made.txt', content: 'x' } }, 'Done.'));
    const { start, ok, json } = user({ repo, env: cliEnvironment(model, { trust: [repo] }) });
    const add = (...args) => start(['add', ...args], { cwd: join(repo, 'packages/shop') }).ended;
    const idOf = async (...args) => (await add(...args)).out.trim();

    for (const [given, meant] of [
      ['../till', 'packages/till'],
      ['packages/till', 'packages/till'],
      ['../..', undefined],
    ])
      assert.equal((await json('show', await idOf('Later', '--draft', '--cwd', given))).spec.cwd, meant);
    const refused = await add('Nowhere', '--cwd', 'till');
    assert.equal(refused.code, 2);
    assert.match(refused.err, /"till" is not a folder in/);

    const [top, here] = [await idOf('At the top'), await idOf('Here', '--cwd', '.', '--check', 'test -e index.js')];
    await ok('serve', '--until-empty');
    assert.match(await ok('diff', top), /^\+\+\+ b\/made\.txt/m);
    assert.match(await ok('diff', here), /^\+\+\+ b\/packages\/shop\/made\.txt/m);
    assert.match(await ok('show', here), /check passed[^]*Folder +packages\/shop/);
    const told = model.requests.find(({ kind, prompt }) => kind === 'turn' && prompt.includes('At the top'));
    assert.match(told.prompt, /queued this task from its folder "packages\/shop"/);
  });

  it('takes a commit message as the answer to a hook, and another at landing', async () => {
    const { start, drover, ok, file, json, repo } = user();
    hook(repo, 'commit-msg', 'grep -q "^feat: " "$1" || { echo "write feat: SUBJECT"; exit 1; }');
    const running = start(['run', file(shell('Sow', 'touch seed'))]);
    await running.prints(/A hook refused the commit message/);
    const [{ id }] = await json('list');
    assert.match(await ok('questions'), /write feat: SUBJECT/);
    await ok('answer', id, 'feat: sow');
    assert.equal((await running.ended).code, 0);

    const refused = await drover('land', id, '--message', 'Sow');
    assert.equal(refused.code, 1);
    assert.match(refused.err, /write feat: SUBJECT[^]*--message/);
    await ok('land', id, '--message', 'feat: sow a seed');
    assert.equal(git(repo, 'log', '-1', '--format=%s'), 'feat: sow a seed');
  });

  it("names a bare repository's worktrees, and work that a task did elsewhere", async () => {
    const [bare, repo] = [scratch('bare'), join(scratch(), 'trunk')];
    git(bare, 'clone', '-q', '--bare', repository(), '.');
    git(bare, 'worktree', 'add', '-q', repo, 'trunk');
    const { start, ok, file } = user({ repo });
    const tasks = file(shell('Stray', 'touch "$DROVER_CHECKOUT/seed"'));
    const { code, err } = await start(['run', tasks], { cwd: bare }).ended;
    assert.notEqual(code, 0);
    assert.ok(err.includes(`Use one of its worktrees: ${repo}.`) && !err.includes('git init'), err);
    assert.match(await ok('run', tasks), /outside its worktree: seed in your checkout/);
  });
});
