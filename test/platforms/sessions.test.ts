import assert from 'node:assert/strict';
import { until } from '../support/until';
import { exists, shellSessions } from './fixture';

/** Three generations, each of which writes its id to a file named for its depth. */
const TREE = {
  'tree.js': `
    const depth = Number(process.argv[2]);
    if (depth < 3) {
      const options = { detached: process.argv[3] === 'detached', stdio: 'ignore' };
      require('child_process').spawn(process.execPath, [__filename, depth + 1, process.argv[3]], options);
    }
    require('fs').writeFileSync(String(depth), String(process.pid));
    setTimeout(() => undefined, 120_000);`,
};

describe('a session on this system', () => {
  let machine;
  before(async () => (machine = await shellSessions()));
  after(() => machine.dispose());

  async function startTree(how) {
    const session = await machine.start(`node tree.js 1 ${how}`, TREE);
    const pids = await Promise.all(['1', '2', '3'].map(async (depth) => Number(await session.file(depth))));
    assert.ok(pids.every(exists));
    return { ...session, gone: () => until('the tree to go', () => !pids.some(exists)) };
  }

  it('gives the exit code of a command that ends at once', async () => {
    const sessions = await Promise.all(['exit 0', 'exit 3\n'].map((line) => machine.start(line)));
    assert.deepEqual(await Promise.all(sessions.map(({ exit }) => exit())), [
      { cause: 'exited', code: 0 },
      { cause: 'exited', code: 3 },
    ]);
    assert.deepEqual(machine.logged, []);
  });

  it("keeps a command's quotes, names its terminal, and takes a resize at any time", async () => {
    const session = await machine.start(`node -e "require('fs').writeFileSync('seen', 'a  b ' + process.env.TERM)"`);
    await machine.sessions.resize(session.id, 90, 30);
    assert.equal(await session.file('seen'), 'a  b xterm-256color');
    await machine.sessions.resize(session.id, 100, 30);
    assert.deepEqual(await session.exit(), { cause: 'exited', code: 0 });
  });

  it('gives a program each argument whole', async () => {
    const args = ['', '"a" or "b"', 'C:\\b c\\', '\\"', 'two\nlines', '%PATH% & 李'];
    const files = { 'args.js': `require('fs').writeFileSync('seen', JSON.stringify(process.argv.slice(2)))` };
    const session = await machine.start({ command: 'node', args: ['args.js', ...args] }, files);
    assert.deepEqual(JSON.parse(await session.file('seen')), args);
  });

  it('carries typed input to a program, and its output back', async () => {
    // Wine gives a program in a pseudo-terminal no standard handles, so the console is named.
    const line = process.platform === 'win32' ? 'node echo.js <CON >CON' : 'node echo.js';
    const echo = `console.log('ready');
      process.stdin.once('data', (typed) => console.log('got', String(typed).toUpperCase()));`;
    const session = await machine.start(line, { 'echo.js': echo });
    const output = async () => (await machine.sessions.output(session.id, 10_000)).text;
    const printed = (part) =>
      until(
        async () => `${part} in: ${await output()}`,
        async () => part.test(await output()),
      );
    await printed(/ready/);
    await machine.sessions.resize(session.id, 100, 30);
    await session.terminal.write('line', 'hello\r');
    await printed(/got\s*HELLO/);
  });

  it('posts a hook from a home whose path needs quotes, and prints the reply', async () => {
    const line = `${machine.sessions.hookCommand} hold test < question > answer`;
    const session = await machine.start(line, { question: '{"ask":"Zoë?"}' });
    const { seq, body } = await session.entry('hook');
    assert.deepEqual(body, { ask: 'Zoë?' });
    await session.terminal.reply(seq, { answer: '李' });
    assert.deepEqual(JSON.parse(await session.file('answer')), { answer: '李' });
  });

  it('ends a whole tree on request', async () => {
    const session = await startTree('detached');
    assert.equal((await machine.sessions.end(session.id)).cause, 'ended');
    await session.gone();
  });

  it('ends the tree of a keeper that was killed, and calls the session lost', async () => {
    // On Windows the console goes with the keeper, and what is detached from it can then no longer be traced.
    const session = await startTree(process.platform === 'win32' ? 'attached' : 'detached');
    await session.record('child.json');
    process.kill((await session.record('keeper.json')).keeper.process.pid, 'SIGKILL');
    assert.deepEqual(await session.exit(), { cause: 'lost' });
    await session.gone();
  });
});
