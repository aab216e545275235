import assert from 'node:assert/strict';
import { appendFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { isRunning } from '../support/processes';
import { until } from '../support/until';
import { useSessions } from './fixture';

const story = (entries) => entries.map((entry) => entry.title ?? entry.text ?? entry.channel ?? entry.id ?? entry.type);
const segments = (session) => readdirSync(session.folder).filter((name) => name.startsWith('journal.'));

/** Posts numbered hooks of 50 kB each, so that a few fill a segment. */
const postHooks = (count) => `node -e '(async () => {
  const { DROVER_HOOK_URL: url, DROVER_HOOK_SECRET: secret } = process.env;
  const post = { method: "POST", headers: { "x-drover-secret": secret }, body: JSON.stringify("x".repeat(50000)) };
  for (let n = 1; n <= ${count}; n++) await fetch(url + "/note/" + n, post);
})()'`;
const numbers = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => String(from + index));

describe('the journal', () => {
  const fixture = useSessions();
  const announce = String.raw`printf '\033]0;one\007\033]0;one\007\033]9;4;1\007\033]9;two\007\033]777;notify;a;b\007said'`;

  it('holds titles, notifications, hooks, input and the exit in order', async () => {
    const session = await fixture.start(`${announce}; read go; echo 1 | $HOOK note three`);
    const seen = await session.attach();
    await seen.shows('said');
    await seen.terminal.write('go', '\r');
    await seen.exit();
    assert.deepEqual(story(seen.entries), ['one', 'two', 'a: b', 'go', 'three', 'exit']);
  });

  it('catches up from a cursor while the keeper lives, and after it has exited', async () => {
    const session = await fixture.start(`${announce}; read go`);
    await session.printed('said');
    const live = await session.attach(1);
    assert.deepEqual([story(live.entries), live.screens.at(-1).lines[0]], [['two', 'a: b'], 'said']);

    await fixture.sessions.end(session.id);
    assert.equal(isRunning(session.keeperPid()), false);
    const late = await session.attach(2);
    assert.deepEqual([story(late.entries), late.screens.at(-1).lines[0]], [['a: b', 'exit'], 'said']);
    assert.deepEqual(late.entries, live.entries.slice(1));
    assert.equal(await late.terminal.write('late', 'x'), false);
    assert.equal((await late.terminal.screen()).lines[0], 'said');
    assert.deepEqual((await session.attach(late.entries.at(-1).seq)).entries, []);
  });

  it('ends with one lost exit when the keeper is killed, whether or not an engine was attached', async () => {
    const [watched, alone] = await Promise.all([1, 2].map(() => fixture.start(`${announce}; read go`)));
    const seen = await watched.attach();
    for (const session of [watched, alone]) {
      await until('its entries', async () => {
        const probe = await session.attach();
        probe.detach();
        return probe.entries.length === 3 && (await session.text()) === 'said';
      });
      process.kill(session.keeperPid(), 'SIGKILL');
    }
    appendFileSync(join(alone.folder, segments(alone)[0]), '{"seq":4,"torn');

    for (const { entries, screens, exit } of [seen, await alone.attach()]) {
      assert.deepEqual(await exit(), { cause: 'lost' });
      assert.deepEqual([story(entries), screens.at(-1).lines[0]], [['one', 'two', 'a: b', 'exit'], 'said']);
    }
    assert.deepEqual((await watched.attach(seen.entries.at(-1).seq)).entries, []);
  });

  it('gives each entry once to engines that come and go while it grows', async () => {
    const session = await fixture.start(postHooks(150));
    const all = [];
    while (all.at(-1)?.type !== 'exit') {
      const seen = await session.attach(all.at(-1)?.seq ?? 0);
      await until('an entry', () => seen.entries.length > 0);
      seen.terminal.acknowledge(all.at(-1)?.seq ?? 0);
      seen.detach();
      // An engine can die before it has stored all that it was told.
      all.push(...seen.entries.slice(0, 20));
    }
    assert.deepEqual(story(all), [...numbers(1, 150), 'exit']);
  });

  it('forgets only what has been acknowledged', async () => {
    const session = await fixture.start(`${postHooks(40)}; echo posted; cat`);
    await session.printed('posted');
    const seen = await session.attach();
    assert.deepEqual(story(seen.entries), numbers(1, 40));
    const before = segments(session).length;
    seen.terminal.acknowledge(33);
    await until('segments to go', () => segments(session).length < before / 2);
    assert.deepEqual(story((await session.attach(33)).entries), numbers(34, 40));
  });

  it('keeps the last of a flood of titles, and few of the rest', async () => {
    const run = await fixture.run(String.raw`seq 100000 | sed 's/.*/\x1b]0;&\x07/'`);
    assert.equal(run.seen.entries.at(-2).title, '100000');
    assert.ok(run.seen.entries.length < 10_000);
  });

  it('goes on after a listener throws', async () => {
    const session = await fixture.start(announce);
    const types = [];
    const entry = ({ type }) => assert.fail(`entry ${types.push(type)}`);
    await fixture.sessions.attach(session.id, 0, { entry, screen() {} }, new AbortController().signal);
    await until('the exit', () => types.includes('exit'));
    assert.equal(types.length, 4);
    assert.match(fixture.logged.at(-1), /entry 4/);
  });
});

describe('input', () => {
  const fixture = useSessions();

  it('is typed once for each id, whichever engine sends it', async () => {
    const session = await fixture.start('cat > typed');
    const [first, second] = [await session.attach(), await session.attach()];
    assert.equal(await first.terminal.write('a', 'one\r'), true);
    assert.equal(await second.terminal.write('a', 'one\r'), false);
    assert.equal(await second.terminal.write('b', 'two\r\x04'), true);
    await first.exit();
    assert.equal(await session.file('typed'), 'one\ntwo');
    assert.equal((await first.terminal.screen()).userInputAtMs, undefined);
  });

  it('is refused by a session that is ending only once the exit has been delivered', async () => {
    const session = await fixture.start(`trap 'echo asked' TERM; echo ready; while :; do read go; done`);
    const seen = await session.attach();
    await seen.shows('ready');
    const ended = fixture.sessions.end(session.id);
    await seen.shows('asked');
    assert.equal(await seen.terminal.write('late', 'x'), false);
    assert.deepEqual(story(seen.entries), ['exit']);
    await ended;
  });

  it('arrives whole at 1 MB, though the program starts to read late', async () => {
    const text = 'ünï'.repeat(200_000);
    const script = 'stty raw -echo; echo ready; until [ -e go ]; do sleep 0.05; done; head -c 1000000 > typed';
    const session = await fixture.start(script);
    const seen = await session.attach();
    await seen.shows('ready');
    await seen.terminal.write('big', text);
    await assert.rejects(seen.terminal.write('more', 'x'.repeat(2 ** 24)), { message: /not reading/ });
    await assert.rejects(seen.terminal.write('huge', 'x'.repeat(2 ** 25)), { message: /larger than 32 MB/ });
    appendFileSync(join(session.cwd, 'go'), '');
    await seen.exit();
    assert.ok((await session.file('typed')) === text);
  });
});
