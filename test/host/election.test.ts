import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { usersEnvironment } from '../../src/host/connect';
import { elect } from '../../src/host/election';
import { droverHome, fileLogger, prepareHome } from '../../src/host/home';
import { scratch } from '../support/scratch';

const { signal } = new AbortController();

function contender(home) {
  const script = join(import.meta.dirname, 'contender.ts');
  const child = spawn(process.execPath, ['--import=tsx', script, home], { stdio: ['pipe', 'pipe', 'inherit'] });
  const lines = createInterface(child.stdout);
  const askHost = async () => (child.stdin.write('\n'), Number((await once(lines, 'line'))[0]));
  return Object.assign(child, { askHost });
}

function leave(seats) {
  for (const { socket, lock } of seats) {
    socket.destroy();
    lock?.release();
  }
}

describe('the election', () => {
  let children = [];
  const hosts = (home) => readFileSync(join(home, 'hosts'), 'utf8').trim().split('\n').map(Number);
  afterEach(() => children.splice(0).forEach((child) => child.kill('SIGKILL')));

  it('gives the lock to one of many, every time, and leaves one name behind', async function () {
    const home = scratch('home');
    const rounds = process.env.DROVER_TEST_FULL ? 2000 : 100;
    this.timeout(rounds * 600);
    for (let round = 0; round < rounds; round++) {
      const seats = await Promise.all(Array.from({ length: 6 }, () => elect(home, signal)));
      leave(seats);
      assert.equal(seats.filter(({ lock }) => lock).length, 1);
    }
    assert.deepEqual(readdirSync(join(home, 'run')), [`engine.${rounds}`]);
  });

  it('never has two holders while holders come and go', async () => {
    const home = scratch('home');
    let [holders, terms] = [0, 0];
    async function contend() {
      while (terms < 200) {
        const seat = await elect(home, signal);
        if (seat.lock) {
          assert.equal(++holders, 1);
          await new Promise(setImmediate);
          [holders, terms] = [holders - 1, terms + 1];
        }
        leave([seat]);
      }
    }
    await Promise.all(Array.from({ length: 5 }, contend));
  });

  it('has exactly one process take over each time the host is killed', async () => {
    const home = scratch('home');
    children = Array.from({ length: 4 }, () => contender(home));
    const killed = [];
    while (children.length > 0) {
      const [host, ...others] = new Set(await Promise.all(children.map((child) => child.askHost())));
      assert.deepEqual([others, hosts(home)], [[], [...killed, host]]);
      const child = children.find(({ pid }) => pid === host);
      children = children.filter((other) => other !== child);
      child.kill('SIGKILL');
      await once(child, 'exit');
      killed.push(host);
    }
  });

  it('leaves the lock with a frozen host, which answers when it wakes', async () => {
    const home = scratch('home');
    const [host] = (children = [contender(home)]);
    await host.askHost();
    host.kill('SIGSTOP');
    const seat = await elect(home, signal);
    leave([seat]);
    assert.equal(seat.lock, undefined);
    children.push(contender(home));
    const answer = children[1].askHost();
    host.kill('SIGCONT');
    assert.deepEqual([await answer, hosts(home)], [host.pid, [host.pid]]);
  });

  it('keeps its socket, for this user alone, in a folder too long to name one', async () => {
    const home = join(scratch('home'), 'long-'.repeat(30));
    const seats = [await elect(home, signal), await elect(home, signal)];
    const { mode } = statSync(join(home, 'run/engine.1'));
    leave(seats);
    assert.deepEqual([Boolean(seats[0].lock), seats[1].lock, mode & 0o777], [true, undefined, 0o600]);
  });
});

describe("Drover's home", () => {
  it('is DROVER_HOME, or else in the home folder', () => {
    const homes = [{ DROVER_HOME: '/a/b/' }, { DROVER_HOME: '~/x' }, { DROVER_HOME: '' }].map(droverHome);
    assert.deepEqual(homes, ['/a/b', join(homedir(), 'x'), join(homedir(), '.drover')]);
  });

  it('is closed to other users, whether it is new or not', async () => {
    const [old, fresh] = [scratch('home'), join(scratch('home'), 'a/b')];
    chmodSync(old, 0o755);
    for (const home of [old, fresh]) assert.equal(statSync(await prepareHome(home)).mode & 0o777, 0o700);
  });

  it('is refused, and left alone, if it is a file or a shared folder', async () => {
    const [file, shared] = ['file', 'shared'].map((name) => join(scratch(), name));
    writeFileSync(file, '');
    mkdirSync(shared);
    chmodSync(shared, 0o1777);
    for (const home of [file, shared]) await assert.rejects(prepareHome(home), { code: 'home_unusable' });
    assert.equal(statSync(shared).mode & 0o7777, 0o1777);
  });

  it("holds the command's log to two files of bounded size", () => {
    const home = scratch('home');
    const logger = fileLogger(home);
    for (let line = 0; line < 400; line++) logger.warn('x'.repeat(50_000));
    assert.deepEqual(readdirSync(home), ['drover.1.log', 'drover.log']);
    for (const name of readdirSync(home)) assert.ok(statSync(join(home, name)).size < 2.1 * 2 ** 20);
  });
});

describe("a task's environment", () => {
  it("has the user's variables and none of the editor's", () => {
    const users = { PATH: '/bin', ANTHROPIC_API_KEY: 'made-up', SSH_ASKPASS: '/usr/bin/ssh-askpass' };
    const editors = {
      ELECTRON_RUN_AS_NODE: '1',
      VSCODE_IPC_HOOK_CLI: '/run/window.sock',
      TERM_PROGRAM: 'vscode',
      VSCODE_GIT_ASKPASS_MAIN: '/opt/code/resources/app/extensions/git/dist/askpass-main.js',
      GIT_ASKPASS: '/opt/code/resources/app/extensions/git/dist/askpass.sh',
    };
    assert.deepEqual(usersEnvironment({ ...users, ...editors, UNSET: undefined }), users);
  });
});
