import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { cliEnvironment } from '../support/clis';
import { startModel, turn } from '../support/model';
import { commitFiles, git, repository, scratch, writeFiles } from '../support/scratch';
import { dismissUsers, root, user } from './drover';

/** npm has this machine's own settings, since they say where packages come from. */
const npm = (cwd, ...args) =>
  promisify(execFile)('npm', [...args, '--prefer-offline', '--no-audit', '--no-fund'], { cwd });

/** The working tree as a repository of its own, so that building it disturbs no other test. */
function checkout() {
  const folder = scratch('checkout');
  const names = git(root, 'ls-files', '-z', '--cached', '--others', '--exclude-standard', ':!test').split('\0');
  for (const name of names.filter((name) => name && existsSync(join(root, name))))
    cpSync(join(root, name), join(folder, name));
  git(folder, 'init', '-q');
  commitFiles(folder, {});
  return folder;
}

async function packed() {
  const folder = checkout();
  symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules'));
  await npm(folder, 'pack');
  return join(
    folder,
    readdirSync(folder).find((name) => name.endsWith('.tgz')),
  );
}

describe('drover, installed outside its checkout', function () {
  this.timeout(600_000);
  let model;
  before(async () => (model = await startModel(turn('Done.'))));
  after(() => dismissUsers().finally(() => model.close()));

  /** Each gives the folder that it installed into, and the command. */
  const globally = async (source, prefix = scratch('prefix')) => {
    await npm(scratch(), 'install', '--global', '--prefix', prefix, source);
    return [join(prefix, 'lib/node_modules/drover'), join(prefix, 'bin/drover')];
  };
  const inProject = async (source, project = scratch('project')) => {
    writeFiles(project, { 'package.json': '{}' });
    await npm(project, 'install', source);
    return [join(project, 'node_modules/drover'), join(project, 'node_modules/.bin/drover')];
  };
  const gitUrl = () => `git+${pathToFileURL(checkout())}`;

  const installs = {
    'npm pack, globally': async () => globally(await packed()),
    // From a git URL npm installs every development package again, so only the whole form does that.
    ...(process.env.DROVER_TEST_FULL && {
      'npm pack, in a project': async () => inProject(await packed()),
      'a git URL, in a project': () => inProject(gitUrl()),
      'a git URL, globally': () => globally(gitUrl()),
      'a git URL, over a global install': async () => {
        const prefix = scratch('prefix');
        await globally(await packed(), prefix);
        return globally(gitUrl(), prefix);
      },
    }),
  };

  it('bundles its packages and lists no `dependencies`, which a global install from a git URL would lose', () =>
    assert.equal(JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')).dependencies, undefined));

  for (const [origin, install] of Object.entries(installs)) {
    it(`runs Claude Code through a question to a commit, from ${origin}`, async () => {
      const [folder, command] = await install();
      assert.equal(existsSync(join(folder, 'src')), false);

      const repo = repository();
      const { start, ok, json, file } = user({ repo, command, env: cliEnvironment(model, { trust: [repo] }) });
      model.script = turn(
        { ask: [{ question: 'Which colour?', options: ['Red', 'Blue'] }] },
        ({ results }) => ({ write: { path: 'colour.txt', content: /Blue/.test(results[0]) ? 'blue' : 'other' } }),
        'Painted it.',
      );
      const run = start(['run', file('prompt: Paint the shed')]);
      const [, question] = await run.prints(/drover answer (\w+)/);
      await ok('answer', question, 'Blue');
      assert.equal((await run.ended).code, 0);

      const [{ id, state, branch, summary }] = await json('list');
      assert.deepEqual([state, summary, git(repo, 'show', `${branch}:colour.txt`)], ['review', 'Painted it.', 'blue']);
      assert.match(await ok('logs', id), /Painted it\./);
      assert.equal(git(repo, 'status', '--porcelain'), '');
    });
  }
});
