import assert from 'node:assert/strict';
import { getEventListeners } from 'node:events';
import FakeTimers from '@sinonjs/fake-timers';
import { Scope } from '../../src/base/scope';
import { plainText } from '../../src/base/text';
import { covers, grantFor } from '../../src/core/permission/grants';
import { readChoices, replyTo, withChoices } from '../../src/core/question/answers';
import { inputRequest } from '../../src/core/question/need-input';
import { transition } from '../../src/core/task/lifecycle';
import { freshProgress } from '../../src/core/task/progress';
import { newTask } from '../../src/core/task/task';
import { afterTurn, decideTurn } from '../../src/core/turn/decisions';
import { fenced } from '../../src/core/turn/prompts';
import { Alarm } from '../../src/engine/state/alarm';
import { systemClock } from '../../src/system/system';

const queued = () =>
  newTask(
    {
      id: 't',
      spec: { title: 'T', steps: [{ kind: 'prompt', text: 'Go' }] },
      agent: { name: 'claude' },
      fallbacks: [],
      status: { state: 'queued' },
    },
    0,
  );

describe('a request for input', () => {
  const json = '{"status": "need_input", "question": "Use {a} or {\\"b\\"}?", "options": ["a", {"label": "b"}]}';
  const expected = { question: 'Use {a} or {"b"}?', options: [{ label: 'a' }, { label: 'b' }] };

  for (const [form, text] of Object.entries({
    alone: json,
    'after text on its line': `I am stuck. ${json}\n`,
    'in a code fence': `Stuck.\n\`\`\`json\n${json}\n\`\`\``,
    'over several lines': JSON.stringify(JSON.parse(json), null, 2),
  })) {
    it(`is found ${form}`, () => assert.deepEqual(JSON.parse(JSON.stringify(inputRequest(text))), expected));
  }

  it('is not found in the middle of a message, inside other JSON, or under another status', () => {
    for (const text of [`${json}\nBut I went on.`, `{"example": ${json}}`, '{"status": "ok", "note": "need_input"}'])
      assert.equal(inputRequest(text), undefined);
  });

  it('survives muddled fields', () => {
    const { question, options, line } = inputRequest(
      '{"status":"need_input","question":null,"options":"a","line":"7"}',
    );
    assert.deepEqual([question, options, line], ['', [], 7]);
  });
});

describe('what follows a turn', () => {
  const after = (message, { changed = false, ...context } = {}) =>
    afterTurn({ outcome: 'completed', message, changed }, context).kind;

  it('is a request for input before respawn, and respawn before a plain question', () => {
    assert.equal(after('{"status":"need_input"}', { respawning: true, changed: true }), 'ask');
    assert.equal(after('Shall I?', { respawning: true }), 'return');
  });

  it('is a plain question only on the last line of a turn that changed nothing', () => {
    const kinds = [
      after('**Which one?**'),
      after('どちらですか？'),
      after('Which?', { changed: true }),
      after('Why? Because.'),
    ];
    assert.deepEqual(kinds, ['ask', 'ask', 'return', 'return']);
  });
});

describe('the next move in a turn', () => {
  const killed = { cause: 'exited', signal: 9 };
  const gone = (beforeExit, exit, more) => ({ activity: 'exited', beforeExit, exit, ...more });
  const cases = [
    ['idle before the prompt is taken', { activity: 'idle', taken: 'earlier' }, 'send'],
    ['idle after it', { activity: 'idle' }, 'complete'],
    ['idle after an interrupt', { activity: 'idle', interrupted: true }, 'suspend'],
    ['a sub-agent in the background', { activity: 'background', background: { shells: 1, agents: 1 } }, 'watch'],
    ['only shells in the background', { activity: 'background', background: { shells: 1, agents: 0 } }, 'background'],
    ['a CLI that is retrying', { activity: 'retrying' }, 'watch'],
    ['an unknown screen', { activity: 'unknown' }, 'judge'],
    ['an API error', { activity: 'error', trouble: { kind: 'api' } }, 'fail'],
    ['an expired login', { activity: 'error', trouble: { kind: 'login' } }, 'hold'],
    ['a turn that ended before its keeper gave up on it', gone('idle', { cause: 'deadline' }), 'complete'],
    ['work cut off at the deadline', gone('working', { cause: 'deadline' }), 'timeout'],
    ['a killed agent', gone('working', killed), 'restart'],
    ['a lost keeper', gone('working', { cause: 'lost' }), 'restart'],
    ['a CLI that refuses to start', gone('starting', { cause: 'exited', code: 1 }, { taken: undefined }), 'fail'],
    [
      'a conversation that is gone',
      gone('starting', { cause: 'exited', code: 1 }, { taken: undefined, conversationMissing: true }),
      'start',
    ],
  ];
  for (const [name, reading, kind] of cases) {
    it(`is "${kind}" for ${name}`, () => {
      const turn = { input: { kind: 'prompt' }, inputId: 'input', session: 's' };
      const task = {
        ...queued(),
        progress: { ...freshProgress, turn, conversations: [{ agent: 'claude', session: 's' }] },
      };
      const facts = {
        task,
        turn,
        reading: { taken: 'input', asks: [], ...reading },
        openQuestions: [],
        canResume: true,
      };
      assert.equal(decideTurn(facts).kind, kind);
    });
  }
});

describe('the lifecycle', () => {
  const running = { state: 'running', phase: 'step' };

  it('counts one attempt and only running time across a wait', () => {
    const steps = [
      [running, 0],
      [{ state: 'waiting', reason: 'question' }, 10],
      [{ state: 'queued' }, 500],
      [running, 900],
      [{ state: 'review' }, 905],
    ];
    const events = [];
    let task = queued();
    for (const [status, atMs] of steps) {
      const next = transition(task, status, atMs);
      events.push(...next.events.map(({ type }) => type));
      task = next.task;
    }
    assert.deepEqual([task.attempts, task.progress.clock.spentMs], [1, 15]);
    assert.deepEqual(events, ['task.started', 'task.waiting', 'task.queued', 'task.resumed', 'task.completed']);
  });

  it('refuses to cancel what is done', () => {
    assert.throws(() => transition({ ...queued(), status: { state: 'done' } }, { state: 'cancelled' }, 0), {
      code: 'wrong_state',
    });
  });
});

describe('a permission', () => {
  const ask = withChoices(
    { kind: 'permission', text: 'Run it?', tool: { name: 'shell', subject: 'ls' } },
    { reach: '', prefixes: [] },
  );
  const reply = (text) => replyTo({ ...ask, answer: { choices: readChoices(ask, text) } }).kind;

  it('is granted by a label or a plain yes, and by nothing else', () => {
    assert.deepEqual(['allow', 'Yes', 'Allow for this task'].map(reply), ['allow', 'allow', 'allow']);
    assert.deepEqual(['no', 'Deny', 'yes, but only later'].map(reply), ['deny', 'deny', 'deny']);
    assert.equal(
      replyTo({ ...ask, answer: { by: 'deadline', choices: [] }, deadline: { then: 'decide' } }).kind,
      'deny',
    );
  });

  it('stands for the same command only, or for ordinary files of the workspace', () => {
    const grant = (name, subject) => grantFor({ name, subject }, ['/w/tree']);
    const grants = [grant('shell', 'npm test'), grant('edit', '/w/tree/a.ts')];
    assert.ok(covers(grants, grant('shell', 'npm test')) && covers(grants, grant('edit', '/w/tree/src/b.ts')));
    assert.ok(!covers(grants, grant('shell', 'npm test && rm -r .')) && !covers(grants, grant('shell', undefined)));
    for (const path of ['/w/tree2/a.ts', '/w/tree/../a.ts', '/w/tree/.claude/settings.json'])
      assert.ok(!covers(grants, grant('edit', path)));
  });
});

describe('text', () => {
  it('loses escape sequences and control characters', () => {
    assert.equal(plainText('a\x1b[201~b\x1b]0;title\x07c\x9b2Jd\x03\r\ne\tf'), 'abcd\ne\tf');
  });

  it('cannot close the fence around it', () => assert.equal(fenced('a ``` b'), '````\na ``` b\n````'));
});

describe('an alarm', () => {
  let clock;
  beforeEach(() => (clock = FakeTimers.install({ now: 0, toFake: ['setTimeout', 'clearTimeout', 'Date'] })));
  afterEach(() => clock.uninstall());

  it('is set again when its timer fires early, and leaves no listener', () => {
    const { signal } = new AbortController();
    const rang = [];
    new Alarm(systemClock, () => rang.push(Date.now()), signal).set(1000);
    clock.setSystemTime(-400);
    clock.tick(5000);
    assert.deepEqual([rang, getEventListeners(signal, 'abort').length], [[1000], 0]);
  });

  it('rings within a minute of waking from a sleep that passed its time', () => {
    let rang = false;
    new Alarm(systemClock, () => (rang = true), new AbortController().signal).set(3_600_000);
    clock.setSystemTime(7_200_000);
    clock.tick(60_000);
    assert.ok(rang);
  });

  it('loses to an abort at the same instant, and its scope leaves nothing on its parent', () => {
    const parent = new AbortController().signal;
    const scope = new Scope(parent);
    setTimeout(() => scope.end(), 1000);
    new Alarm(systemClock, () => assert.fail('It rang.'), scope.signal).set(1000);
    clock.tick(1000);
    assert.deepEqual([clock.countTimers(), getEventListeners(parent, 'abort').length], [0, 0]);
  });
});
