import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createProgram } from '../../src/cli/program';
import { withRemote } from '../git/repositories';
import { git, repository, scratch } from '../support/scratch';
import { asking, dismissUsers, jsonLines, root, shell, user } from './drover';

// eslint-disable-next-line no-control-regex -- these are what must not reach a terminal
const CONTROL = /[\x00-\x08\x0b-\x1f\x7f-\x9f]/;

describe('the drover command', function () {
  this.timeout(240_000);
  afterEach(dismissUsers);

  it('explains itself without touching its home, and exits with 2 when it is misused', async () => {
    const { drover, ok, home } = user();
    assert.equal((await ok('--version')).trim(), JSON.parse(readFileSync(join(root, 'package.json'))).version);
    assert.match(await ok('run', '--help'), /Exits with 0[^]*--concurrency/);
    for (const [args, message] of [
      [['lsit'], /Did you mean list/],
      [['show'], /missing required argument/],
      [['cancel'], /either ids or --state/],
      [['run', 'a.yaml', '--concurrency', '0'], /1 or more/],
      [['list', '--state', 'finished'], /The states are draft, queued/],
    ]) {
      const { code, out, err } = await drover(...args);
      assert.deepEqual([code, out], [2, '']);
      assert.match(err, message);
    }
    assert.equal(existsSync(join(home, 'store')), false);
  });

  it('has each command and option in its manual, and no other command', () => {
    const manual = readFileSync(join(root, 'docs/command-line.md'), 'utf8');
    const rows = new Map([...manual.matchAll(/^\| `drover ([\w-]+).*/gm)].map(([row, name]) => [name, row]));
    const { commands } = createProgram();
    assert.deepEqual([...rows.keys()].sort(), commands.map((command) => command.name()).sort());
    for (const command of commands) {
      const missing = command.options.filter(
        ({ long, hidden }) => !hidden && long !== '--json' && !rows.get(command.name()).includes(long),
      );
      assert.deepEqual(missing, []);
    }
  });

  it('refuses an unknown task with 1 and the cause', async () => {
    const { drover } = user();
    const commands = ['cancel', 'retry', 'land', 'remove', 'logs', 'diff', 'attach', 'show', 'interrupt', 'finish'];
    const calls = [...commands.map((name) => [name, 'nope']), ['send', 'nope', 'hi'], ['respawn', 'nope', 'now']];
    for (const { code, out, err } of await Promise.all(calls.map((args) => drover(...args))))
      assert.deepEqual([code, out, err], [1, '', 'There is no task "nope".\n']);
  });

  it('shows, lands, removes and restores work', async () => {
    const { drover, ok, run, json, repo } = user();
    const [a, b, c] = await run({
      tasks: [
        shell('Add a', 'echo one > a.txt; echo made a', { id: 'a', check: 'echo checked' }),
        shell('Add b', 'echo two > b.txt', { after: 'a' }),
        shell('Add c', 'echo three > c.txt'),
      ],
    });
    assert.match(await ok('show', a), /^Add a\n[^]*State +review\n[^]*1 file \+1 -0, check passed[^]*\(completed/);
    assert.match(await ok('logs', a), /==> run: .*\nmade a\n==> check: .*\nchecked\n/);
    const [, check] = (await json('show', a)).sessions;
    assert.equal(await ok('logs', a, '--session', check.id), 'checked\n');
    assert.match(readFileSync((await ok('logs', c, '--files')).trim(), 'utf8'), /^\{"version":2/);
    assert.match(await ok('timeline', a, '--limit', '1'), /^.* state +Ready for review\n$/);
    assert.match(await ok('report'), /^# Drover report[^]*\*\*Add a\*\*/);
    const { fromMs, toMs } = await json('report', '--hours', '2');
    assert.equal(toMs - fromMs, 7_200_000);
    assert.deepEqual((await json('diff', b)).size, { files: 1, added: 1, removed: 0 });
    assert.match((await drover('diff', b, '--since-review')).err, /No changes have been requested/);
    assert.equal(await ok('diff', b, '--stat'), '+1  -0  b.txt\n1 file +1 -0\n');
    execFileSync('git', ['apply', '--check'], { cwd: repo, input: await ok('diff', a) });

    const refused = await drover('land', b);
    assert.deepEqual([refused.code, /Add a[^]*--with-predecessors/.test(refused.err)], [1, true]);
    const landed = await json('land', b, '--with-predecessors');
    assert.deepEqual(
      landed.map(({ task, outcome }) => [task, outcome]),
      [a, b].map((task) => [task, 'landed']),
    );

    const { worktree } = await json('show', c);
    await ok('remove', c);
    assert.deepEqual([existsSync(worktree), (await json('list')).length], [false, 2]);
    assert.equal((await json('list', '--archived')).length, 3);
    assert.equal(readFileSync(join((await json('restore', c)).worktree, 'c.txt'), 'utf8'), 'three\n');

    writeFileSync(join(repo, 'c.txt'), 'mine');
    const blocked = await drover('land', c);
    assert.deepEqual([blocked.code, blocked.out, /c\.txt/.test(blocked.err)], [1, '', true]);
    git(repo, 'clean', '-fq');
    const { remote } = withRemote(repo);
    await ok('land', c, '--strategy', 'squash', '-m', 'My own words', '--push');
    assert.equal(git(remote, 'log', '-1', '--format=%s'), 'My own words');
  });

  it('takes in a merge made by hand before it lists, shows or reports', async () => {
    const { run, json, repo } = user();
    const ids = await run({ tasks: ['a', 'b', 'c'].map((name) => shell(name, `echo ${name} > ${name}.txt`)) });
    const readers = [
      async (id) => (await json('list')).find((task) => task.id === id),
      (id) => json('show', id),
      async (id) => (await json('report')).tasks.find((task) => task.id === id),
    ];
    for (const [index, id] of ids.entries()) {
      git(repo, 'merge', '--no-edit', (await json('show', id)).branch);
      const { state, landed } = await readers[index](id);
      assert.deepEqual([state, landed], ['done', true]);
    }
  });

  it("never advises landing work that ran in the user's own folder", async () => {
    const { ok, file, json } = user();
    const said = await ok('run', file(shell('Here', 'touch a', { isolation: 'none', check: 'true' })));
    const [{ id, inPlace }] = await json('list');
    assert.equal(inPlace, true);
    assert.ok(said.endsWith(`Review with \`drover diff ${id}\`, and end with \`drover done ${id}\`.\n`), said);
    assert.match(await ok('report'), /Next: review it/);
  });

  it('lists the repository that it is run in, or all', async () => {
    const { start, run, file, json, ok, repo } = user();
    await run({ tasks: [shell('Here', 'touch a'), shell('Broken', 'false')] });
    await start(['run', file(shell('There', 'true'))], { cwd: repository() }).ended;
    mkdirSync(join(repo, 'inner'));
    const titles = async (cwd, ...args) => {
      const { out } = await start(['list', '--json', ...args], { cwd }).ended;
      return JSON.parse(out)
        .map(({ title }) => title)
        .sort()
        .join();
    };
    const [{ id, worktree }] = await json('list', '--search', 'HERE');
    assert.equal(await titles(join(repo, 'inner')), 'Broken,Here');
    assert.equal(await titles(worktree), 'Broken,Here');
    assert.equal(await titles(repo, '--all'), 'Broken,Here,There');
    assert.equal(await titles(scratch()), 'Broken,Here,There');
    assert.equal(await titles(repo, '--state', 'failed,cancelled'), 'Broken');
    assert.equal(await titles(repo, '--all', '--limit', '1'), 'There');
    assert.match(await ok('done', id), / done /);
  });

  it('skips a step that asks, with no engine running in between', async () => {
    const { start, ok, file, json } = user();
    const run = start(['run', file(shell('Ask', [asking('Go on?'), 'touch after']))]);
    const [, id] = await run.prints(/ (\w+) Ask: needs you/);
    run.kill('SIGINT');
    await run.ended;
    await ok('skip', id);
    await ok('serve', '--until-empty');
    assert.deepEqual(
      (await json('show', id)).results.map(({ outcome }) => outcome),
      ['skipped', 'completed'],
    );
  });

  it('holds a run while the queue is paused', async () => {
    const { start, ok, file, json } = user();
    await ok('pause');
    const run = start(['run', file(shell('Held', 'true'))]);
    await run.prints(/The queue is paused/);
    assert.equal((await json('list'))[0].reason, 'pause');
    await ok('resume');
    assert.equal((await run.ended).code, 0);
  });

  it('prints no control character of a title, a question or an output', async () => {
    const { start, ok, file, json } = user();
    const noisy = '\x1b]0;title\x07\x1b[2J\x9b31m\bseen';
    const steps = [`printf '\\033]52;c;eA==\\007\\033[31mseen\\n'`, asking(`Ask ${noisy}`, [`Pick ${noisy}`])];
    const run = start(['run', file(shell(`Title ${noisy}`, steps))]);
    const [, id] = await run.prints(/ (\w+) Title seen: needs you/);
    const calls = [['list'], ['questions'], ['show', id], ['timeline', id], ['report']];
    const asJson = calls.map((args) => [...args, '--json']);
    for (const text of await Promise.all([...calls, ...asJson, ['logs', id]].map((args) => ok(...args)))) {
      assert.match(text, /seen/);
      assert.doesNotMatch(text, CONTROL);
    }
    await ok('answer', (await json('questions'))[0].id, noisy);
    assert.doesNotMatch((await run.ended).out, CONTROL);
  });

  it('reads, changes and restores settings, and refuses bad ones', async () => {
    const { drover, ok, json } = user();
    await ok('config', 'set', 'drover.concurrency', '9');
    await ok('config', 'set', 'branchPrefix', '123');
    await ok('config', 'set', 'agentConcurrency', '{"codex": 1}');
    const settings = await json('config');
    assert.deepEqual(settings, { ...settings, concurrency: 9, branchPrefix: '123', agentConcurrency: { codex: 1 } });
    await ok('config', 'unset', 'concurrency');
    assert.equal(await ok('config', 'get', 'concurrency'), '4\n');
    for (const [name, value, message] of [
      ['concurency', '2', /Did you mean "concurrency"/],
      ['concurrency', 'many', /drover\.concurrency: .*number/],
      ['executors', '{box: {ssh: "box"}}', /not JSON: .*position 1/],
    ]) {
      const { code, err } = await drover('config', 'set', name, value);
      assert.deepEqual([code, message.test(err)], [1, true], err);
    }
  });

  it('says so when no account is held', async () => {
    assert.match(await user().ok('try-held'), /No account is waiting/);
  });

  it('has the doctor fail when the default agent is missing', async () => {
    const { drover, ok, home } = user();
    await ok(
      'config',
      'set',
      'agentPaths',
      JSON.stringify(Object.fromEntries(['claude', 'codex', 'gemini'].map((name) => [name, join(home, 'absent')]))),
    );
    const { code, out } = await drover('doctor');
    assert.equal(code, 1);
    assert.match(out, /^error +Claude Code[^]*\nok +git +Version/);
    assert.ok(out.includes(`(${home})`));
  });

  it('replays a log with a profile, and refuses what is not a log', async () => {
    const { drover, ok, file } = user();
    const events = [
      [0.1, 'o', 'BUSY'],
      [2, 'o', '\r\x1b[Kready> '],
    ];
    const log = file([{ version: 2, width: 80, height: 24 }, ...events].map((line) => JSON.stringify(line)).join('\n'));
    assert.match((await drover('replay', log, '--agent', 'mine')).err, /no agent "mine"/);
    await ok('config', 'set', 'profiles', '{"mine": {"patterns": {"working": "BUSY", "ready": "^ready>"}}}');
    const lines = jsonLines(await ok('replay', log, '--agent', 'mine', '--json'));
    assert.deepEqual(
      lines.slice(-2).map(({ t, activity }) => [t > 2, activity]),
      [
        [false, 'working'],
        [true, 'idle'],
      ],
    );
    assert.match(await ok('replay', log, '--agent', 'mine'), /\d\.\d\ds {2}idle /);
    assert.equal((await drover('replay', file('title: A'), '--agent', 'claude')).code, 2);
  });
});
