import assert from 'node:assert/strict';
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as pty from 'node-pty';
import { bareEnvironment, repository, scratch, withoutSandbox, writeFiles } from '../support/scratch';
import { until } from '../support/until';
import { dismissUsers, gate, root, shell, user } from './drover';

const manifest = JSON.stringify({ name: 'a', scripts: { test: 'true' }, devDependencies: { b: 'file:b' } });
const project = () => user({ repo: repository({ 'package.json': manifest }), env: withoutSandbox(bareEnvironment()) });

/** Runs the command at a terminal, and types `keys` once it asks. */
async function atTerminal({ command, repo, env }, args, keys) {
  const child = pty.spawn(command, args, { cwd: repo, env });
  let shown = '';
  child.onData((text) => (shown += text));
  const ended = new Promise((resolve) => child.onExit(resolve));
  await until(
    () => `a question in ${shown}`,
    () => /\[y\/n\]/i.test(shown),
  );
  child.write(keys);
  return { code: (await ended).exitCode, shown };
}

describe('drover init', () => {
  afterEach(dismissUsers);

  it('writes its proposal only when told to, and replaces a file only when asked', async () => {
    const self = project();
    const path = join(self.repo, '.drover/config.yaml');
    writeFiles(self.repo, { 'package-lock.json': '{}' });
    const unasked = await self.drover('init');
    assert.deepEqual([unasked.code, existsSync(path)], [1, false]);
    assert.match(unasked.err, /setup: npm install --no-package-lock\n[^]*- npm test\n[^]*Add --yes/);

    await self.ok('init', '--yes');
    const proposed = readFileSync(path, 'utf8');
    writeFileSync(path, 'setup: make');
    assert.equal((await self.json('init', '--yes')).written, false);
    await atTerminal(self, ['init'], '\r');
    assert.equal(readFileSync(path, 'utf8'), 'setup: make');
    await atTerminal(self, ['init'], 'y\r');
    assert.equal(readFileSync(path, 'utf8'), proposed);
  });

  it("is offered before a repository's first task, and npm's usage text is not given as a cause", async () => {
    const [script, person] = [project(), project()];
    assert.match((await script.drover('run', script.file(shell('a', 'true')))).err, /`drover init` proposes one/);
    const { shown } = await atTerminal(person, ['run', person.file(shell('a', 'true', { draft: true }))], '\r');
    assert.match(shown, /Wrote .*config\.yaml/);
    assert.equal((await person.json('list')).length, 1);

    writeFiles(script.repo, { '.drover/config.yaml': 'setup: npm ci --offline --no-update-notifier' });
    const { detail } = await script.json('show', (await script.run(shell('b', 'true')))[0]);
    assert.match(detail, /can only install with an existing package-lock\.json/);
    assert.doesNotMatch(detail, /Usage:|--install-strategy/);
  });
});

describe('a queue in the background', () => {
  let self;
  afterEach(async () => {
    await self.drover('serve', '--stop');
    await dismissUsers();
  });
  const servers = async () => (await self.json('serve', '--detach')).dispatchers;

  it('is started once, is named, hands over to a newer version with a task at work, and is stopped', async () => {
    self = user();
    await Promise.all([self.ok('serve', '--detach'), self.ok('serve', '--detach')]);
    const [old] = await until('one server', async () => ((found) => found.length === 1 && found)(await servers()));
    const { wait, open } = gate();
    const run = self.start(['run', self.file(shell('Slow', [wait, 'touch done']))]);
    await run.prints(/step 1 of 2/);
    run.kill('SIGINT');
    await run.ended;
    assert.equal(
      (await self.drover('list')).err,
      `The queue is kept moving by Drover in the background (process ${old.pid}).\n`,
    );

    const dist = join(scratch('newer'), 'dist');
    cpSync(join(root, 'dist'), dist, { recursive: true });
    const command = join(dist, 'drover.cjs');
    const bundle = join(dist, 'command.cjs');
    writeFileSync(bundle, readFileSync(bundle, 'utf8').replaceAll(`"${old.version}"`, '"99.0.0"'));
    await user({ ...self, command }).ok('list');
    await until('the hand-over', () =>
      /Handing the queue over to Drover 99[^]*Hosting/.test(readFileSync(join(self.home, 'drover.log'), 'utf8')),
    );
    open();
    await until('the task', async () => (await self.json('list'))[0].state === 'review');
    assert.deepEqual(
      (await servers()).map(({ version }) => version),
      ['99.0.0'],
    );
    assert.match(
      await self.ok('serve', '--stop'),
      /^Stopped Drover in the background \(process \d+\)\. .* Nothing is keeping the queue moving\./,
    );
  });

  it('is what `run` points to for a task that it leaves, and ends with --until-empty while the queue is paused', async () => {
    self = user();
    const [own, other] = [gate(), gate()];
    const run = self.start(['run', self.file(shell('Mine', own.wait))]);
    await run.prints(/Mine: started/);
    const added = self.start([
      'run',
      self.file({ tasks: [shell('Other', other.wait, { id: 'a' }), shell('Later', 'true', { after: 'a' })] }),
    ]);
    await added.prints(/Other: started/);
    added.kill('SIGINT');
    await added.ended;
    own.open();
    assert.match(
      (await run.ended).err,
      /leaves 2 other tasks unfinished, which `drover serve --detach` would move on:\n.*Other[^]*Later/,
    );

    await self.ok('pause');
    other.open();
    await self.ok('serve', '--until-empty');
    assert.deepEqual((await self.json('list')).map(({ state }) => state).sort(), ['done', 'done', 'queued']);
  });
});
