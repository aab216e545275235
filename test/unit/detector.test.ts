import assert from 'node:assert/strict';
import fc from 'fast-check';
import { claude } from '../../src/agents/claude';
import { Detector } from '../../src/agents/terminal/detector';
import { fromStored, toStored } from '../../src/agents/terminal/memory';

const RULE = '─'.repeat(60);
const boxed = (...above: string[]) => [...above, '', RULE, '❯', RULE, '  ⏸ manual mode on'];
const screens = {
  fresh: boxed(),
  working: boxed('❯ go', '', '✻ Thinking…'),
  done: boxed('❯ go', '', '● Done.', '', '✻ Baked for 1s · done 4:03 AM'),
  failed: boxed('❯ go', '', '∷ API Error: 500 Broken'),
  permission: [RULE, ' Bash command', '╌'.repeat(60), ' rm x', '╌'.repeat(60), ' Do you want to proceed?'].concat(
    ' ❯ 1. Yes',
    '   2. No',
    '',
    ' esc to cancel',
  ),
  strange: ['Something new'],
};

/** Claude Code's detector on a made-up clock. With `handOver`, its memory goes through JSON at every step. */
function session({ handOver = false } = {}) {
  const origin = { cwd: '/repo', atMs: 1000, facts: {} };
  let detector = new Detector(claude, origin);
  let [nowMs, seq, wakeAtMs, screen] = [1000, 0, undefined, undefined];
  const seen: string[] = [];
  function settle() {
    if (handOver) {
      detector = new Detector(claude, origin, {
        memory: fromStored(JSON.parse(JSON.stringify(toStored(detector.memory)))),
      });
      if (screen) detector.screen(screen);
    }
    wakeAtMs = detector.settle(nowMs);
    if (seen.at(-1) !== detector.reading.activity) seen.push(detector.reading.activity);
    return self;
  }
  function entry(fields) {
    detector.entry({ seq: ++seq, atMs: nowMs, ...fields });
    return settle();
  }
  const self = {
    seen,
    entry,
    reading: () => detector.reading,
    size: () => JSON.stringify(detector.memory).length,
    hook: (hook_event_name: string, fields = {}, held = false) =>
      entry({ type: 'hook', channel: 'hook', held, body: { hook_event_name, session_id: 's', ...fields } }),
    submit: (id: string, kind = 'prompt') => entry({ type: 'input', id: `submit:${kind}:${id}` }),
    title: (glyph: string) => entry({ type: 'title', title: `${glyph} Task` }),
    show(name: keyof typeof screens) {
      const lines = screens[name];
      screen = { atMs: nowMs, outputAtMs: nowMs, cols: 60, lines, brightLines: lines, cursor: { row: 0, col: 0 } };
      detector.screen(screen);
      return settle();
    },
    wait(durationMs: number) {
      const endMs = nowMs + durationMs;
      while (wakeAtMs <= endMs) {
        nowMs = wakeAtMs;
        settle();
      }
      nowMs = endMs;
      return self;
    },
    work: () => self.wait(10).title('◐').show('working').wait(100),
    finish: (name: keyof typeof screens = 'done') => self.title('✳').show(name),
    is: (activity: string) => (assert.equal(detector.reading.activity, activity), self),
  };
  return self.finish('fresh').wait(1000).is('idle');
}

const begun = { prompt: 'go', prompt_id: 'p1' };
const bash = { tool_name: 'Bash', tool_input: { command: 'rm x' } };

describe('The detector', () => {
  it('is idle the moment that a hook and the title agree, before any new screen', () => {
    session().submit('a').hook('UserPromptSubmit', begun).work().hook('Stop').is('working').title('✳').is('idle');
  });

  it('holds idle back on the screen alone, and says that it has no hooks', () => {
    const run = session().submit('a').work().finish().wait(240).is('working').wait(20).is('idle');
    const { screenOnly, taken, message } = run.reading();
    assert.deepEqual([screenOnly, taken, message], [true, 'a', 'Done.']);
  });

  it('shows no idle in the flash before a dialog', () => {
    const run = session().submit('a').work().finish().wait(160).show('permission').wait(1000);
    assert.deepEqual(run.seen.slice(-2), ['working', 'permission']);
  });

  it('does not take the rest before a prompt for the rest after it, however the screen lags', () => {
    session().submit('a').wait(1).hook('UserPromptSubmit', begun).wait(4000).is('working');
  });

  it('does not blame a quick turn for the error of the turn before it', () => {
    const run = session().submit('a').work().finish('failed').wait(1000).is('error');
    run.submit('b').wait(1).hook('UserPromptSubmit', begun).title('◐').hook('Stop').title('✳').is('idle');
  });

  it('counts no second turn when a quick one is drawn only after both its hooks', () => {
    const run = session().submit('a').hook('UserPromptSubmit', begun).hook('Stop', { last_assistant_message: 'Told.' });
    const { turns, message } = run.work().finish().is('idle').reading();
    assert.deepEqual([turns, message], [1, 'Told.']);
  });

  it('goes by the screen when the hook for the end is missing', () => {
    session().submit('a').hook('UserPromptSubmit', begun).work().finish().wait(700).is('idle');
  });

  it('goes by the hook when the screen is stuck on a spinner that no longer turns', () => {
    session().submit('a').hook('UserPromptSubmit', begun).work().hook('Stop').wait(2100).is('idle');
  });

  it('counts one turn however late and however often its hooks come', () => {
    const delays = fc.tuple(fc.nat(3), fc.nat(3), fc.nat(3), fc.nat(3), fc.boolean());
    const property = fc.property(delays, ([a, b, c, d, handOver]) => {
      const run = session({ handOver }).submit('a');
      const steps = [run.work, () => run.wait(500), run.finish, () => run.wait(1000)];
      steps.forEach((step, index) => {
        step();
        if (index === a || index === Math.max(a, b)) run.hook('UserPromptSubmit', begun);
        if (index === Math.max(a, c, 1) || index === Math.max(a, d, 1)) run.hook('Stop');
      });
      run.wait(10_000);
      assert.deepEqual([run.seen.slice(-3), run.reading().turns], [['idle', 'working', 'idle'], 1]);
    });
    fc.assert(property, { seed: 1 });
  });

  it('asks once when the dialog is drawn before its hook comes, and lingers after its answer', () => {
    const run = session().submit('a').hook('UserPromptSubmit', begun).work().finish('permission').wait(300);
    const [{ key }] = run.hook('PermissionRequest', bash, true).wait(5000).is('permission').reading().asks;
    run
      .entry({ type: 'hook-closed', hook: Number(key.slice(5)), answered: true })
      .wait(2000)
      .is('working');
    assert.deepEqual(run.work().seen.slice(-3), ['working', 'permission', 'working']);
  });

  it('reads a dialog from the screen when its hook never comes, under a new key each time', () => {
    const run = session().submit('a').hook('UserPromptSubmit', begun).work().finish('permission').wait(700);
    const [first] = run.reading().asks;
    const [second] = run.work().finish('permission').wait(700).reading().asks;
    assert.deepEqual(first.tool, { name: 'shell', subject: 'rm x' });
    assert.notEqual(first.key, second.key);
  });

  it('stays at work through any silence, and says unknown of a still screen that no rule knows', () => {
    session().submit('a').work().wait(3_600_000).is('working').finish('strange').wait(3100).is('unknown');
  });

  it('never confirms a clear that has left the conversation on the screen', () => {
    const run = session().submit('a').work().finish().wait(1000).submit('c', 'clear').work().finish().wait(60_000);
    assert.equal(run.reading().taken, 'a');
    run.submit('d', 'clear').work().finish('fresh').wait(300);
    assert.deepEqual([run.reading().taken, run.reading().turns], ['d', 1]);
  });

  it('makes nothing of hooks that are malformed', () => {
    const property = fc.property(fc.jsonValue(), fc.constantFrom('hook', 'status'), (body, channel) => {
      session().entry({ type: 'hook', channel, held: true, body }).hook('PreToolUse', { tool_input: body }).is('idle');
    });
    fc.assert(property, { seed: 1 });
  });

  it('keeps its memory small through a thousand clears, and its sum of costs right', () => {
    const run = session().submit('a').work();
    for (let index = 0; index < 1000; index += 1)
      run.entry({ type: 'hook', channel: 'status', body: { session_id: `s${index}`, cost: { total_cost_usd: 0.5 } } });
    assert.equal(run.reading().usage.costUsd, 500);
    assert.ok(run.size() < 10_000);
  });
});
