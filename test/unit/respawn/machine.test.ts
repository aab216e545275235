import assert from 'node:assert/strict';
import fc from 'fast-check';
import { measure, newBreaker } from '../../../src/core/respawn/breaker';
import { nextTickMs } from '../../../src/core/respawn/deadlines';
import { presets } from '../../../src/core/respawn/options';
import { claimsCompletion, withoutPhrase } from '../../../src/core/respawn/prompts';
import { advance, transitions } from '../../../src/core/respawn/rules';
import { beginRespawn, isRespawning } from '../../../src/core/respawn/state';
import { activities } from '../../../src/core/session/reading';

const can = { clear: true, init: true, compact: true };
const start = { runningMs: 0, userTyping: false, tokens: 0, can };

describe('the respawn machine', () => {
  const anyEnd = fc.record({
    outcome: fc.constantFrom('completed', 'completed', 'completed', 'failed'),
    message: fc.constantFrom('', 'Working on it.'),
    changed: fc.boolean(),
  });
  const anyEvent = fc.oneof(
    { weight: 8, arbitrary: fc.record({ type: fc.constant('ended'), end: anyEnd }) },
    { weight: 8, arbitrary: fc.record({ type: fc.constantFrom('assessed', 'tick'), tree: fc.constantFrom('a', 'b') }) },
    { weight: 8, arbitrary: fc.record({ type: fc.constantFrom('taken', 'settled', 'resume', 'now') }) },
    { weight: 2, arbitrary: fc.record({ type: fc.constant('pause') }) },
    { weight: 1, arbitrary: fc.record({ type: fc.constant('answered'), choice: fc.constantFrom('continue', 'fail') }) },
  );
  const anySight = fc.record({
    activity: fc.oneof(fc.constant('idle'), fc.constantFrom(undefined, ...activities)),
    userTyping: fc.constantFrom(false, false, false, true),
    contextPercent: fc.constantFrom(undefined, 10, 80),
    tree: fc.constantFrom(undefined, 'a'),
    afterMs: fc.constantFrom(0, 1000, 900_000),
  });
  const anyOptions = fc.record({ clear: fc.boolean(), init: fc.constantFrom(true, 'Go.'), kickstart: fc.boolean() });

  it('takes any event in any phase, never intervenes in a dialog, and visits every transition of its table', () => {
    const visited = new Set();
    const history = fc.array(fc.tuple(anyEvent, anySight), { maxLength: 120, size: 'max' });
    const holds = fc.property(anyOptions, history, (options, history) => {
      let state = beginRespawn({ ...presets.overnight.options, ...options }, 'goal', start);
      let runningMs = 0;
      const step = (from, event, moment) => {
        if (transitions[from.phase][event.type]) visited.add(`${from.phase} ${event.type}`);
        return advance(from, event, moment).state;
      };
      for (const [event, { afterMs, ...sight }] of history) {
        const moment = { ...start, ...sight, runningMs: (runningMs += afterMs) };
        const next = step(state, event, moment);
        const acts = next.serial !== state.serial && !next.ending;
        const inDialog = ['permission', 'plan', 'question', 'dialog', 'limit', 'retrying', 'unknown'].includes(
          sight.activity,
        );
        if (acts && ['tick', 'now', 'resume'].includes(event.type)) assert.ok(!inDialog && !sight.userTyping);
        if (state.phase === 'assessing' && acts && !['watching', 'assessing'].includes(next.phase))
          assert.ok([undefined, 'idle', 'error', 'exited'].includes(sight.activity) && !sight.userTyping);
        if (state.phase === 'paused' && next.phase === 'paused') assert.equal(next, state);
        if (event.type === 'tick') assert.ok((nextTickMs(next) ?? Infinity) > runningMs || acts || next !== state);
        assert.ok(next.turn === state.turn || next.serial > state.serial, 'another input under the same key');

        const stopped = step(next, { type: 'stop' }, moment);
        assert.equal(nextTickMs(stopped), undefined, 'a timer after stop');
        assert.ok(step(stopped, { type: 'ended', end: { outcome: 'completed', message: '' } }, moment).ending);
        state = next;
      }
    });
    fc.assert(holds, { seed: 7, numRuns: 600 });
    const all = Object.entries(transitions).flatMap(([phase, rules]) =>
      Object.keys(rules).map((type) => `${phase} ${type}`),
    );
    assert.deepEqual(
      all.filter((each) => !visited.has(each)),
      [],
    );
  });
});

describe('respawn that takes over an idle agent', () => {
  const idle = beginRespawn({ ...presets.default.options, update: false, init: false }, undefined, start, 4);

  it('begins by assessing, and does so again if the trees moved meanwhile', () => {
    assert.deepEqual([idle.phase, isRespawning(idle), isRespawning(undefined)], ['assessing', true, false]);
    const { state } = advance(idle, { type: 'assessed', tree: 'a', outdated: true }, start);
    assert.deepEqual([state.phase, state.serial], ['assessing', 5]);
  });

  it('sends no kickstart to an agent that is at work already, and records no cost that it does not know', () => {
    const { state } = advance(idle, { type: 'assessed', tree: 'a' }, start);
    const cleared = { type: 'ended', end: { outcome: 'completed', message: '' } };
    const { state: next, events } = advance(state, cleared, { ...start, activity: 'working' });
    assert.deepEqual([next.turn, events[0].outcome, events[0].costUsd], ['watch', 'progress', undefined]);
  });
});

describe('the completion phrase', () => {
  it('counts at the end of a message, however it is dressed', () => {
    for (const message of [
      'ALL_DONE',
      'Fixed.\n\n**ALL_DONE**\n',
      'Tests pass. ALL_DONE.',
      '✅ `ALL_DONE`',
      '```\nALL_DONE\n```',
    ])
      assert.ok(claimsCompletion(message, 'ALL_DONE'), message);
    assert.ok(claimsCompletion('<promise>COMPLETE</promise>', '<promise>COMPLETE</promise>'));
  });

  it('is left out of the summary, unless there is nothing else', () => {
    assert.deepEqual(
      ['Fixed.\n\n**OK**\n', 'OK', 'A\nB'].map((text) => withoutPhrase(text, 'OK')),
      ['Fixed.', 'OK', 'A\nB'],
    );
  });

  it('does not count when it is only mentioned', () => {
    for (const message of [
      '',
      'I will end with ALL_DONE',
      'Later I say: ALL_DONE',
      'NOT_ALL_DONE',
      'ALL_DONE\nBut one fails.',
    ])
      assert.ok(!claimsCompletion(message, 'ALL_DONE'), message);
  });
});

describe('what the breaker measures', () => {
  const repeats = (one, other) => measure(measure(newBreaker('a'), 'b', one), 'c', other).failure.repeats;

  it('takes a failure for the same whatever its times, addresses, temporary paths and order', () => {
    const run = (n) => [
      `FAIL a (${n}.5 ms)`,
      `at 12:0${n}:00 0x7f${n} /tmp/x${n}/y`,
      `# duration_ms ${n}1.2`,
      `(node:${n}00)`,
    ];
    assert.equal(repeats(run(1).join('\n'), run(2).reverse().join('\n')), 2);
    assert.equal(repeats('…ail\n3 failing', '…l\n3 failing'), 2);
  });

  it('takes fewer failures for news, and an earlier tree for none', () => {
    assert.equal(repeats('3 failing', '2 failing'), 1);
    assert.equal(measure(measure(newBreaker('a'), 'b'), 'a').stale, 1);
  });
});
