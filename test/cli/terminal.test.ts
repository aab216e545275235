import assert from 'node:assert/strict';
import fc from 'fast-check';
import { drawingFilter } from '../../src/cli/attach';
import { git } from '../support/scratch';
import { until } from '../support/until';
import { dismissUsers, gate, readLog, shell, user } from './drover';
import { closeTerminals, onTerminal } from './on-terminal';

const [CTRL_S, CTRL_Q] = ['\x13', '\x11'];

describe('the drover command on a terminal', () => {
  afterEach(() => {
    closeTerminals();
    return dismissUsers();
  });

  it('keeps one live row for each task under way, however wide its title', async () => {
    const someone = user();
    const { wait, open } = gate();
    const tasks = [shell(`Wide ${'羊'.repeat(60)}`, wait), shell('Behind', 'true')];
    const run = onTerminal(someone, ['run', someone.file({ tasks }), '--concurrency', '1']);
    await run.shows(/running +[12]s +Wide.*\n\w+ +queued +\d+s +Behind/);
    assert.equal(run.text().match(/ running /g).length, 1);
    open();
    assert.equal(await run.ended, 0);
    await run.shows(/done +\d+s +Behind/);
    assert.doesNotMatch(run.text(), / running /);
  });

  it("attaches at the terminal's size, passes keys, and detaches without ending the session", async () => {
    const someone = user();
    const script = `echo first; read a; printf '\\033]52;c;eA==\\007\\033[6n'; stty size; read b; echo "$a" > a.txt`;
    const run = someone.start(['run', someone.file(shell('Chat', script))]);
    const [, id] = await run.prints(/ (\w+) Chat: started/);
    await until('its output', async () => (await someone.drover('logs', id)).out.includes('first'));

    const first = onTerminal(someone, ['attach', id]);
    await first.shows(/first/);
    first.child.write('héllo\r');
    await first.shows(/20 60/);
    first.child.write('\x1d');
    assert.equal(await first.ended, 0);
    assert.ok(!first.raw.includes('\x1b]52') && !first.raw.includes('\x1b[6n'));

    const second = onTerminal(someone, ['attach', id, '--session', (await someone.json('show', id)).session.id]);
    await second.shows(/first\nhéllo/);
    second.child.write('\r');
    assert.deepEqual([await second.ended, (await run.ended).code], [0, 0]);
    assert.equal(git(someone.repo, 'show', `${(await someone.json('show', id)).branch}:a.txt`), 'héllo');
    assert.match((await someone.drover('attach', id)).err, /Nothing is running there now/);
  });

  it('keeps the engine answering while its terminal is paused, and then prints all that it missed, in order', async () => {
    const someone = user();
    const serve = onTerminal(someone, ['serve']);
    await serve.shows(/Keeping the queue moving/);
    await until('it to host', () => readLog(someone.home).includes('Hosting'));
    serve.child.write(CTRL_S);
    const [first] = await someone.run(shell('First', 'true'));
    const [second] = await someone.run(shell('Second', 'true'));
    assert.deepEqual([(await someone.json('show', first)).state, serve.raw.includes(second)], ['done', false]);
    serve.child.write(CTRL_Q);
    await serve.shows(/First: queued[^]*First: started[^]*First: done[^]*Second: queued[^]*Second: done/);
  });

  it('lets go of the engine while its result waits for a paused terminal, and exits only when all is shown', async () => {
    const someone = user();
    const { wait, open } = gate();
    const run = onTerminal(someone, ['run', someone.file(shell('Count', `${wait}; seq 3 > a.txt`))]);
    const [, id] = await run.shows(/ (\w+) Count: started/);
    run.child.write(CTRL_S);
    open();
    await until('the review', async () => (await someone.json('show', id)).state === 'review');
    assert.ok(run.isRunning());
    run.child.write(CTRL_Q);
    assert.equal(await run.ended, 0);
    await run.shows(/ready for review[^]*Review with/);
  });

  it('shows the control characters in a diff, and obeys none', async () => {
    const someone = user();
    const [id] = await someone.run(shell('Hide', `printf 'shown\\033[2Khidden\\n' > a.txt`));
    await onTerminal(someone, ['diff', id]).shows(/^\+shown␛\[2Khidden$/m);
  });
});

describe("what an attached terminal gets of a session's output", () => {
  const drawing = ['é', '\r\n', '\x1b[1;38;5;2m', '\x1b[2J', '\x1b[?25l', '\x1b7', '\x1b(0'];
  const other = [
    '\x1b]52;c;eA==\x07',
    '\x1b]0;t\x1b\\',
    '\x1bP+q\x1b\\',
    '\x1b[6n',
    '\x1b[>1u',
    '\x1b[21t',
    '\x05',
    '\x9b',
  ];

  it('is its drawing and nothing else, wherever the output is split', () => {
    const property = fc.property(
      fc.array(fc.constantFrom(...drawing, ...other)),
      fc.integer({ min: 1, max: 9 }),
      (parts, size) => {
        const chunks = parts.join('').match(new RegExp(`[^]{1,${size}}`, 'g')) ?? [];
        assert.equal(chunks.map(drawingFilter()).join(''), parts.filter((part) => drawing.includes(part)).join(''));
      },
    );
    fc.assert(property, { seed: 3 });
  });
});
