import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, cpSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isRunning, keepersOf } from '../support/processes';
import { bareEnvironment, scratch } from '../support/scratch';
import { keeperDist, testSessions } from '../support/sessions';
import { until } from '../support/until';
import { useSessions } from './fixture';

function copyOfDist() {
  const dist = scratch('dist');
  for (const name of ['keeper.cjs', 'hook.cjs', 'acp.cjs', 'node-pty']) {
    cpSync(join(keeperDist(), name), join(dist, name), { recursive: true });
  }
  return dist;
}

describe('starting a session', () => {
  const fixture = useSessions();

  it('runs the command in a UTF-8 terminal of the size asked for, with its arguments as they are', async () => {
    const args = ['-c', 'stty size; stty -a | grep -o " iutf8"; pwd; echo "$0"; exit 3', '$(a) "b" é'];
    const run = await fixture.run('', { args, size: { cols: 100, rows: 30 } });
    assert.deepEqual(run.exit, { code: 3, cause: 'exited' });
    assert.equal(await run.text(), `30 100\n iutf8\n${run.cwd}\n$(a) "b" é\n`);
  });

  it('reports a death by signal as that, and not as success', async () => {
    assert.deepEqual((await fixture.run('kill -9 $$')).exit, { signal: 9, cause: 'exited' });
  });

  it("gives the process the request's variables, less the editor's, and none of the engine's", async () => {
    const editor = {
      ELECTRON_RUN_AS_NODE: '1',
      VSCODE_GIT_ASKPASS_MAIN: 'a',
      GIT_ASKPASS: '/code/extensions/git/dist/askpass.sh',
      TERM_PROGRAM: 'vscode',
    };
    const run = await fixture.run('env | cut -d= -f1', { env: { ...editor, COLUMNS: '5', BROWSER: 'mine' } });
    const names = (await run.text()).split('\n').filter((name) => name && !name.startsWith('DROVER_'));
    assert.deepEqual(names.sort(), [
      'BROWSER',
      'DBUS_SYSTEM_BUS_ADDRESS',
      'GIT_CONFIG_NOSYSTEM',
      'HOME',
      'HOOK',
      'LANG',
      'PATH',
      'PWD',
      'TERM',
      'TZ',
    ]);
  });

  it("leaks none of the keeper's descriptors to the process", async () => {
    const run = await fixture.run('ls -1 /proc/$$/fd');
    assert.equal(await run.text(), '0\n1\n2\n');
  });

  it('starts one process when several engines ask for the same session at once, or again later', async () => {
    const others = await Promise.all([1, 2, 3].map(() => testSessions({ home: fixture.home })));
    const request = { id: 'once', command: 'sh', args: ['-c', 'echo ran >> runs'], cwd: scratch(), env: {} };
    assert.equal(await fixture.sessions.wasStarted('once'), false);
    await Promise.all(others.map(({ sessions }) => sessions.start(request)));
    const run = await fixture.run('', request);
    assert.equal(await fixture.sessions.wasStarted('once'), true);
    await until('every keeper to go', () => keepersOf(fixture.home).length === 0);
    assert.equal(await run.file('runs'), 'ran');
  });

  it('never starts a session that was ended first', async () => {
    assert.deepEqual(await fixture.sessions.end('early'), { cause: 'ended' });
    const run = await fixture.run('touch ran', { id: 'early' });
    assert.deepEqual([run.exit, readdirSync(run.cwd)], [{ cause: 'ended' }, []]);
  });

  for (const [what, request, reason] of [
    ['a program that is not on PATH', { command: 'no-such-program' }, /no-such-program: it is not on PATH/],
    ['a file that may not be run', { command: '/etc/passwd' }, /may not be run/],
    ['a missing folder', { cwd: '/no/such/folder' }, /\/no\/such\/folder does not exist/],
    ['a NUL in an argument', { args: ['a\0b'] }, /NUL/],
    ['a file outside its folder', { files: { 'a/../../x': '' } }, /cannot be written/],
    ["a file with the name of the keeper's own", { files: { 'keeper.json': '' } }, /cannot be written/],
    ['files that cannot both exist', { files: { a: '', 'a/b': '' } }, /EEXIST/],
    ['an impossible size', { size: { cols: 0, rows: 10 } }, /size\.cols/],
  ]) {
    it(`refuses ${what}, and counts the session as not started`, async () => {
      const start = fixture.start('true', { id: 'refused', ...request });
      await assert.rejects(start, { code: 'session_not_started', message: reason });
      assert.equal(await fixture.sessions.wasStarted('refused'), false);
    });
  }

  it('refuses an id that is a path, and says when a session does not exist', async () => {
    assert.throws(() => fixture.sessions.folder('../x'), { code: 'session_unknown' });
    await assert.rejects(fixture.sessions.type('nobody', 'x'), { code: 'session_unknown' });
  });

  it('uses the warm spare, and starts another keeper if that has died', async () => {
    await until('earlier keepers to go', () => keepersOf(fixture.home).length === 0);
    fixture.sessions.warm();
    fixture.sessions.warm();
    const spares = await until('a spare', () => keepersOf(fixture.home).length > 0 && keepersOf(fixture.home));
    assert.deepEqual([(await fixture.run('true')).keeperPid()], spares);

    fixture.sessions.warm();
    const doomed = await until('another', () => keepersOf(fixture.home).find((pid) => pid !== spares[0]));
    process.kill(doomed, 'SIGKILL');
    assert.equal((await fixture.run('true')).exit.code, 0);
  });

  it('ends a spare on closing, and a spare ends by itself when its engine has gone', async () => {
    const { sessions, home } = await testSessions();
    sessions.warm();
    const spare = await until('the spare', () => keepersOf(home)[0]);
    await sessions.close();
    assert.equal(isRunning(spare), false);

    const orphan = spawn(process.execPath, [join(keeperDist(), 'keeper.cjs')], { stdio: ['pipe', 'pipe', 'inherit'] });
    orphan.stdin.destroy();
    assert.deepEqual(await once(orphan, 'exit'), [0, null]);
  });

  it('logs why a keeper crashed', async () => {
    const dist = copyOfDist();
    appendFileSync(join(dist, 'keeper.cjs'), '\nprocess.on("SIGUSR2", () => { throw new Error("a fault"); });');
    const { sessions, home, logged } = await testSessions({ dist });
    await sessions.start({ id: 'a', command: 'cat', args: [], cwd: dist, env: bareEnvironment() });
    process.kill(keepersOf(home)[0], 'SIGUSR2');
    await until('the keeper to go', () => keepersOf(home).length === 0);
    assert.deepEqual(await sessions.end('a'), { cause: 'lost' });
    assert.match(logged.join(), /crashed: Error: a fault/);
  });

  it('says why, when the keeper itself cannot run', async () => {
    const dist = copyOfDist();
    writeFileSync(join(dist, 'keeper.cjs'), 'throw new Error("broken build")');
    const { sessions } = await testSessions({ dist });
    const start = sessions.start({ id: 'a', command: 'true', args: [], cwd: dist, env: bareEnvironment() });
    await assert.rejects(start, { code: 'session_not_started', message: /broken build/ });
  });
});

describe('an update of the extension', () => {
  let dist;
  const old = useSessions(() => ({ dist: (dist = copyOfDist()) }));

  it('leaves sessions and their hooks working after the old folder is deleted, under the same hook command', async () => {
    const session = await old.start('read go; echo 1 | PATH= $HOOK note after; read go');
    const updated = copyOfDist();
    appendFileSync(join(updated, 'keeper.cjs'), '\n// Newer.\n');
    rmSync(dist, { recursive: true });
    assert.equal((await old.run('true')).exit.code, 0);

    const { sessions } = await testSessions({ home: old.home, dist: updated });
    assert.equal(sessions.hookCommand, old.sessions.hookCommand);
    const runtimes = () => readdirSync(join(old.home, 'runtime')).length;
    execFileSync('find', [join(old.home, 'runtime'), '-exec', 'touch', '-d', '2 days ago', '{}', '+']);
    const prune = () => sessions.prune({ maxAgeMs: Infinity, maxTotalBytes: Infinity }, new Set());
    await prune();
    assert.equal(runtimes(), 2);

    const seen = await session.attach(0, sessions);
    await seen.terminal.write('go', '\r');
    assert.equal((await seen.entry('hook')).channel, 'after');
    await sessions.end(session.id);
    await prune();
    assert.equal(runtimes(), 1);
    await sessions.close();
  });
});

describe('a home with a long and awkward path', () => {
  const fixture = useSessions(() => ({ home: join(scratch(), `it's a ${'very '.repeat(25)}long $HOME`) }));

  it('has its sockets in a private folder elsewhere, and a hook command that works', async () => {
    const session = await fixture.start('echo 1 | eval "$HOOK note here"; cat');
    assert.equal((await (await session.attach()).entry('hook')).channel, 'here');
    const { address } = JSON.parse(readFileSync(join(session.folder, 'keeper.json'), 'utf8')).keeper;
    assert.ok(statSync(address).isSocket());
    assert.equal(statSync(dirname(address)).mode & 0o777, 0o700);
    await fixture.sessions.end(session.id);
    assert.equal(statSync(address, { throwIfNoEntry: false }), undefined);
  });
});
