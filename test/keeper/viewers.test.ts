import assert from 'node:assert/strict';
import { Emulator } from '../../src/terminal/emulator';
import { until } from '../support/until';
import { useSessions } from './fixture';

describe('viewers', () => {
  const fixture = useSessions();

  /** A terminal as a panel has one: it draws the frames, and sends back its own answers to queries. */
  function watch({ id }, beforeFrame = () => undefined) {
    const [frames, stop] = [[], new AbortController()];
    let terminal;
    const viewer = async (frame) => {
      frames.push(frame);
      await beforeFrame();
      if (frame.type === 'snapshot')
        terminal = new Emulator(frame, { answer: (data) => fixture.sessions.type(id, data) });
      if (frame.type === 'resize') terminal.resize(frame.cols, frame.rows);
      if (frame.data) terminal.write(frame.data);
    };
    const screen = () => terminal?.screen({ atMs: 0, outputAtMs: 0 });
    return {
      frames,
      screen,
      done: fixture.sessions.view(id, viewer, stop.signal),
      leave: () => stop.abort(),
      shows: (part) => until(`"${part}" in the viewer`, () => screen()?.lines.join('\n').includes(part)),
    };
  }
  const look = ({ cols, lines, brightLines, cursor, bracketedPaste }) => ({
    cols,
    lines,
    brightLines,
    cursor,
    bracketedPaste,
  });

  it("join mid-run, even inside an escape sequence, and then show what the keeper's screen does", async () => {
    const draw = String.raw`printf '\033[?1049h\033[?25l\033[?2004h\033[2;4r\033[1;1Htop \033[2m漢 dim\033[0m lit\033[4;1Hhere\033['`;
    const session = await fixture.start(
      String.raw`stty -echo; ${draw}; read go; printf '31m red\n\nscrolled'; read go`,
    );
    const seen = await session.attach();
    await seen.shows('here');
    const viewer = watch(session);
    await viewer.shows('here');
    await fixture.sessions.type(session.id, '\r');
    await viewer.shows('scrolled');

    const screen = await seen.terminal.screen();
    assert.deepEqual(look(viewer.screen()), look(screen));
    assert.deepEqual(screen.lines.slice(0, 4), ['top 漢 dim lit', 'here red', '', 'scrolled']);
    assert.equal(screen.brightLines[0], 'top       lit');
    assert.deepEqual([screen.cursor, screen.bracketedPaste], [{ row: 3, col: 8, visible: false }, true]);

    await fixture.sessions.resize(session.id, 50, 10);
    await fixture.sessions.type(session.id, '\r');
    await viewer.done;
    assert.equal(viewer.screen().cols, 50);
    assert.deepEqual(viewer.frames.at(-1), { type: 'end', exit: { code: 0, cause: 'exited' } });
  });

  it('get a small snapshot with scrollback of a long session that has ended, or whose keeper was killed', async () => {
    const [ended, killed] = await Promise.all([fixture.run('seq 300000'), fixture.start('seq 300000; read go')]);
    await killed.printed('300000\n');
    const before = watch(killed);
    await before.shows('300000');
    process.kill(killed.keeperPid(), 'SIGKILL');
    await before.done;
    assert.equal(before.frames.at(-1).exit.cause, 'lost');

    for (const viewer of [watch(ended), watch(killed)]) {
      await viewer.done;
      const [snapshot, end, ...more] = viewer.frames;
      assert.deepEqual([snapshot.type, end.type, more], ['snapshot', 'end', []]);
      assert.ok(snapshot.data.includes('299100') && snapshot.data.length < 20_000);
      assert.equal(viewer.screen().lines.at(-2), '300000');
    }
  });

  it('still see the last screen of a full-screen program that has left it and ended', async () => {
    const session = await fixture.start(String.raw`printf '\033[?1049h\033[9;1Hthe conversation\033[?1049lGoodbye'`);
    await watch(session).done;
    const viewer = watch(session);
    await viewer.done;
    assert.deepEqual(viewer.screen().lines.filter(Boolean), ['the conversation', 'Goodbye']);
  });

  it('never pause the program, and start again from a snapshot after falling behind', async () => {
    const session = await fixture.start(`read go; yes ${'x'.repeat(99)} | head -n 100000; echo finished; read go`);
    let wake;
    const asleep = new Promise((resolve) => (wake = resolve));
    const [slow, stuck] = [watch(session, () => asleep), watch(session, () => new Promise(() => undefined))];
    await until('their first frames', () => slow.frames.length + stuck.frames.length === 2);
    await fixture.sessions.type(session.id, '\r');
    await session.printed('finished');
    assert.equal(slow.frames.length, 1);

    wake();
    await slow.shows('finished');
    assert.ok(slow.frames.filter(({ type }) => type === 'snapshot').length > 1);
    assert.ok(slow.frames.reduce((sum, { data }) => sum + data.length, 0) < 3_000_000);
    stuck.leave();
    await stuck.done;
  });

  it('do not answer queries a second time, and only keys count as a person typing', async () => {
    const script = String.raw`stty raw -echo; echo ready; head -c 1 > /dev/null; printf '\033[c\033[6nasked'; head -c 26 > got; cat`;
    const session = await fixture.start(script);
    const [seen, viewer] = [await session.attach(), watch(session)];
    await viewer.shows('ready');
    await seen.terminal.write('go', '.');
    await viewer.shows('asked');
    await fixture.sessions.type(session.id, '\x1b]11;rgb:0/0/0\x1b\\\x1b[?2026;2$y\x1b[I\x1b[<0;1;1M');
    assert.equal((await seen.terminal.screen()).userInputAtMs, undefined);

    await fixture.sessions.type(session.id, 'k');
    assert.equal(await session.file('got'), '\x1b[?1;2c\x1b[2;6R\x1b[I\x1b[<0;1;1Mk');
    await until('the engine to hear of it', () => seen.screens.at(-1).userInputAtMs);
  });

  it('wait for a session that is about to start', async () => {
    fixture.sessions.expect('soon');
    const [viewer, typed] = [watch({ id: 'soon' }), fixture.sessions.type('soon', 'early\r')];
    assert.equal(await fixture.sessions.wasStarted('soon'), false);
    await fixture.start('read word; echo "got $word"', { id: 'soon' });
    await Promise.all([typed, viewer.shows('got early')]);
  });

  it('type in order without waiting, and typing after the end does nothing', async () => {
    const session = await fixture.start('head -n 1 > typed');
    const text = 'the quick brown fox jumps over the lazy dog';
    await Promise.all([...`${text}\r`].map((key) => fixture.sessions.type(session.id, key)));
    assert.equal(await session.file('typed'), text);
    await fixture.sessions.end(session.id);
    await fixture.sessions.type(session.id, 'late');
    await fixture.sessions.resize(session.id, 10, 10);
  });
});
