import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { maskSecrets, secretParts } from '../../src/base/secrets';
import { Masker } from '../../src/keeper/folder/log';
import { isRunning, privateMegabytes } from '../support/processes';
import { until } from '../support/until';
import { useSessions } from './fixture';

const full = process.env.DROVER_TEST_FULL === '1';
const cast = (path) =>
  readFileSync(path, 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
const outputIn = (files) =>
  files
    .flatMap((path) => cast(path).slice(1))
    .flatMap(([, code, data]) => (code === 'o' ? data : []))
    .join('');

describe("a session's log", () => {
  const fixture = useSessions();
  const files = async ({ id }) => (await fixture.sessions.output(id, 1)).files;

  it('is asciicast v2, with changes of size and without keys', async () => {
    const session = await fixture.start('stty -echo; echo ready; read password; stty size');
    await session.printed('ready\n');
    await fixture.sessions.resize(session.id, 90, 20);
    await fixture.sessions.type(session.id, 'typed\r');
    await (await session.attach()).exit();

    const [header, ...events] = cast((await files(session))[0]);
    assert.deepEqual({ ...header, timestamp: 0 }, { version: 2, width: 120, height: 40, timestamp: 0 });
    assert.ok(Math.abs(header.timestamp - Date.now() / 1000) < 600);
    assert.equal(
      events.map(([, code, data]) => (code === 'o' ? data : `<${code} ${data}>`)).join(''),
      'ready\r\n<r 90x20>20 90\r\n',
    );
    assert.ok(events.every(([time], index) => time >= (events[index - 1]?.[0] ?? 0)));
  });

  it('has every byte of a burst that ends with the exit', async () => {
    const expected = Array.from({ length: 18_000 }, (_, index) => `${index + 1}\r\n`).join('');
    for (let round = 0; round < (full ? 25 : 2); round++) {
      for (const run of await Promise.all([1, 2, 3, 4].map(() => fixture.run('exec seq 18000')))) {
        assert.ok(outputIn(await files(run)) === expected);
      }
    }
  }).timeout(300_000);

  it('takes a 5 MB line, and gives its end without splitting a character', async () => {
    const run = await fixture.run(`yes € | head -n 1700000 | tr -d '\\n'`);
    assert.ok(outputIn(await files(run)) === '€'.repeat(1_700_000));
    const { text, truncated } = await fixture.sessions.output(run.id, 1000);
    assert.deepEqual([text, truncated], ['€'.repeat(333), true]);
  });

  it("leaves a spinner's frames out of its text", async () => {
    const frames = [...'⠙⠹⠸'].map((frame) => String.raw`${frame}\033[1G\033[0K`).join('');
    assert.equal(await (await fixture.run(`printf '${frames}added 3 packages'`)).text(), 'added 3 packages');
  });

  it('replaces invalid UTF-8, and survives any bytes at all', async () => {
    assert.equal(await (await fixture.run(String.raw`printf 'a\377b\342\202'`)).text(), 'a�b�');
    const noise = `node -e 'process.stdout.write(crypto.createHash("shake256", {outputLength: 1e6}).digest())'`;
    const run = await fixture.run(String.raw`${noise.replace('crypto', 'require("crypto")')}; printf '\030\033cafter'`);
    assert.deepEqual(run.exit, { code: 0, cause: 'exited' });
    assert.match(run.seen.screens.at(-1).lines.join(''), /after/);
  });

  it('is not stalled by sequences with absurd counts, and obeys sensible ones', async () => {
    const absurd = [...'bILMSTZ'].map((final) => String.raw`\033[2000000000${final}`).join('');
    const run = await fixture.run(String.raw`printf 'a${absurd}b\033[3b'`);
    assert.equal(run.seen.screens.at(-1).lines[0], 'abbbb');
  });

  it('stays under its cap in an endless flood, in which the keeper still answers and stays small', async () => {
    const session = await fixture.start(`yes ${'flood '.repeat(15)}`, { maxLogBytes: 400_000 });
    const seen = await session.attach();
    await until('many rotations', async () => Number((await files(session))[0].split('.').at(-2)) > 100);
    assert.match((await seen.terminal.screen()).lines[0], /^flood/);
    assert.ok(privateMegabytes(session.keeperPid()) < 60);
    await fixture.sessions.end(session.id);

    const output = await fixture.sessions.output(session.id, 16_000_000);
    const bytes = output.files.reduce((sum, path) => sum + statSync(path).size, 0);
    assert.ok(bytes > 250_000 && bytes <= 400_000, `${bytes} bytes`);
    assert.ok(output.truncated && output.files.every((path) => cast(path)[0].version === 2));
  });

  it('reads as plain text across files, with cursor moves as spaces and line ends', async () => {
    const run = await fixture.run(String.raw`seq 30000; printf '\033[31mred\033[0m\033[1Cword\033[5;1Hnext'`, {
      maxLogBytes: 400_000,
    });
    const output = await fixture.sessions.output(run.id, 1_000_000);
    assert.ok(output.files.length > 1 && !output.truncated);
    assert.ok(output.text === `${execFileSync('seq', ['30000'])}red word\nnext`);
  });

  it('leaves no secret anywhere on disk, while the engine still gets hooks as they were sent', async () => {
    const [TOKEN, KEY] = ['tok-"9$x.7Qz', 'first-line-of-key\nsecond-line-of-key'];
    const script = String.raw`printf '%s ' "$TOKEN" "$KEY" $DROVER_HOOK_SECRET true; printf '\033]0;%s\007' "$TOKEN"
      node -p 'JSON.stringify({ command: "use " + process.env.TOKEN, [process.env.TOKEN]: 1 })' | $HOOK note tool; echo posted; read go`;
    const session = await fixture.start(script, { env: { TOKEN, KEY }, secrets: [TOKEN, KEY, 'true'] });
    await session.printed('posted');
    assert.deepEqual((await (await session.attach()).entry('hook')).body, { command: `use ${TOKEN}`, [TOKEN]: 1 });
    await fixture.sessions.end(session.id);

    assert.equal(await session.text(), '[masked] [masked]\n[masked] [masked] true posted\n');
    assert.deepEqual((await (await session.attach()).entry('hook')).body, { command: 'use [masked]', '[masked]': 1 });
    for (const name of readdirSync(session.folder)) {
      assert.doesNotMatch(readFileSync(join(session.folder, name), 'utf8'), /7Qz|line-of-key/, name);
      assert.equal(statSync(join(session.folder, name)).mode & 0o077, 0, name);
    }
  });

  it('writes what only looked like the start of a secret', async () => {
    const session = await fixture.start('printf "prompt s"; read go', { secrets: ['s3cret-value'] });
    await session.printed('prompt s');
  });
});

describe('masking a stream', () => {
  const letters = (minLength, maxLength) => fc.string({ unit: fc.constantFrom('a', 'b'), minLength, maxLength });

  it('shows no secret wherever the stream is cut, and whenever held text is released', () => {
    const pieces = fc.array(fc.tuple(letters(0, 9), fc.boolean()), { maxLength: 12 });
    const property = fc.property(fc.array(letters(6, 8), { maxLength: 6 }), pieces, (secrets, cuts) => {
      const masker = new Masker(secretParts(secrets));
      const masked = cuts.map(([piece, pause]) => masker.push(piece) + (pause ? masker.release() : '')).join('');
      const all = masked + masker.release();
      for (const secret of secrets) assert.ok(!all.includes(secret), all);
      const whole = cuts.map(([piece]) => piece).join('');
      if (maskSecrets(whole, secrets) === whole) assert.equal(all, whole);
    });
    fc.assert(property, { seed: 7, numRuns: 5000 });
  });
});

describe('pruning', () => {
  const fixture = useSessions();

  it('deletes ended sessions by age, then oldest first by size, and spares the live and the kept', async () => {
    const aged = async (id, days, script = '') => {
      const session = await fixture.start(`seq 20000; ${script}`, { id });
      await session.printed('20000\n');
      if (!script) await fixture.sessions.end(id);
      execFileSync('find', [session.folder, '-exec', 'touch', '-d', `${days} days ago`, '{}', '+']);
      return session;
    };
    const leaver = `setsid sh -c 'echo $$ > left; exec sleep 600' & read go`;
    const [killed] = await Promise.all([aged('killed', 50, leaver), aged('live', 60, 'read go'), aged('kept', 50)]);
    await Promise.all([aged('old', 40), aged('middle', 20), aged('new', 10)]);
    const orphan = await killed.file('left');
    process.kill(killed.keeperPid(), 'SIGKILL');
    await until('the keeper to go', () => !isRunning(killed.keeperPid()));
    const left = async (maxTotalBytes) => {
      await fixture.sessions.prune({ maxAgeMs: 30 * 86_400_000, maxTotalBytes }, new Set(['kept']));
      return readdirSync(join(fixture.home, 'sessions')).sort();
    };

    assert.deepEqual(await left(Infinity), ['kept', 'live', 'middle', 'new']);
    assert.equal(isRunning(orphan), false);
    const sizes = execFileSync('find', [join(fixture.home, 'sessions'), '-type', 'f', '-printf', '%s ']).toString();
    const total = sizes.split(' ').reduce((sum, size) => sum + Number(size), 0);
    assert.deepEqual(await left(total - 1000), ['kept', 'live', 'new']);
    assert.deepEqual(await left(0), ['kept', 'live']);
  });
});
