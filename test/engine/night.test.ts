import assert from 'node:assert/strict';
import { HOUR_MS, MINUTE_MS } from '../../src/base/time';
import { GOAL, longJob } from '../respawn/long-job';
import { turn, useFakeDrover } from '../support/fake-engine';

const write = (path, minutes, content = 'text\n') => ({ write: { path, content }, takesMs: minutes * MINUTE_MS });
const ask = (question) => ({ ask: [{ question, options: ['Yes', 'No'] }] });

const tasks = [
  {
    title: 'Port',
    prompt: GOAL,
    respawn: { preset: 'overnight', clearAbove: 0, init: false },
    check: 'test port',
    priority: 'high',
  },
  { title: 'Parser', id: 'parser', prompt: 'Parser', check: 'test parser' },
  { title: 'Docs', prompt: 'Docs', after: 'parser' },
  { title: 'Hopeless', prompt: 'Hopeless', check: 'test hopeless' },
  { title: 'Decides', prompt: 'Decides', questions: { after: '1h', then: 'decide' } },
  { title: 'Asks', prompt: 'Asks' },
  { title: 'Limited', prompt: 'Limited', agent: 'codex' },
  { title: 'Flaky', steps: [{ run: 'deploy' }], retry: { attempts: 3, delay: '20m', backoff: 'exponential' } },
  { title: 'Hangs', steps: [{ run: 'sleep 86400' }], timeout: '2h' },
  { title: 'Audit', steps: [{ run: 'echo all well' }], schedule: '0 3 * * *' },
];

describe('a night of ten hours', () => {
  const start = useFakeDrover();

  it('leaves ten tasks as their rules say, through a limit and a hand-over', async () => {
    const port = longJob(10);
    const scripts = {
      Parser: (request) => turn(write('parser.ts', 30, `try ${request.prompts.length}`), 'Parsed.')(request),
      Docs: turn(write('docs.md', 20), 'Documented.'),
      Hopeless: turn(write('docs.md', 10, 'Other words\n'), 'Tried.'),
      Decides: turn(ask('Keep the old name?'), write('name.ts', 15), 'Named.\nAssumption: The old name stays.'),
      Asks: turn(ask('Drop the table?')),
      Limited: (request) =>
        drover.now() < resetsAtMs ? { limit: { resetsAtMs } } : turn(write('late.ts', 25), 'Caught up.')(request),
    };
    function script(request) {
      if (scripts[request.prompts[0]]) return scripts[request.prompts[0]](request);
      const reply = port.script(request);
      return reply.write ? { ...reply, takesMs: 35 * MINUTE_MS } : reply;
    }
    const check =
      (failures) =>
      ({ read }) => ({ takesMs: 4 * MINUTE_MS, output: `${failures(read)} failing`, code: Math.sign(failures(read)) });
    let deploys = 0;
    const commands = {
      'test port': check(() => 10 - port.of('work').length),
      'test parser': check((read) => Number(read('parser.ts') !== 'try 3')),
      'test hopeless': check((read) => Number(read('docs.md') !== undefined)),
      deploy: () => ({ takesMs: 5 * MINUTE_MS, code: ++deploys < 3 ? 1 : 0 }),
    };
    const drover = await start({
      script,
      commands,
      settings: { concurrency: 3, idleAgentMinutes: 10, webhookUrl: 'http://127.0.0.1/hook' },
    });
    const eveningMs = drover.now();
    const resetsAtMs = eveningMs + 5 * HOUR_MS;

    const ids = await drover.submit({ tasks });
    await drover.pass(2 * HOUR_MS);
    await drover.stop();
    assert.ok(
      drover.processes().some(({ exit }) => !exit),
      'sessions live through the hand-over',
    );
    await drover.pass(10 * MINUTE_MS);
    await drover.start();
    assert.equal(drover.system.awake, 1);
    await drover.pass(eveningMs + 10 * HOUR_MS - drover.now());

    const all = await Promise.all(ids.map(drover.get));
    const { Port, Parser, Docs, Hopeless, Decides, Asks, Limited, Flaky, Hangs, Audit } = Object.fromEntries(
      all.map((task) => [task.title, task]),
    );
    assert.deepEqual(
      all.map(({ title, state, reason, attempts }) => [title, state, reason, attempts].filter(Boolean).join(' ')),
      [
        'Port review 1',
        'Parser review 1',
        'Docs review 1',
        'Hopeless failed check 1',
        'Decides review 1',
        'Asks waiting question 1',
        'Limited review 1',
        'Flaky done 3',
        'Hangs failed timeout 1',
        'Audit done 1',
      ],
    );

    assert.equal(port.turns.map(({ step }) => step).join(' '), `work${' update work'.repeat(9)}`);
    port.assertFreshContexts();
    assert.deepEqual([Port.check, Port.respawn.cycle, Port.diff.files], ['passed', 9, 10]);
    assert.equal(Port.sessions.filter(({ kind }) => kind === 'agent').length, 1);

    const runsOf = (command) => drover.ran().filter((each) => each === command).length;
    assert.deepEqual(['test parser', 'test hopeless', 'deploy', 'sleep 86400'].map(runsOf), [3, 4, 3, 1]);
    assert.deepEqual([Parser.check, drover.committed(Docs.branch)['parser.ts']], ['passed', 'try 3']);
    assert.match(Hopeless.detail, /after 3 repairs/);
    assert.deepEqual(Docs.conflicts, [{ task: Hopeless.id, title: 'Hopeless', files: ['docs.md'] }]);

    assert.deepEqual(Decides.assumptions, [
      'Nobody answered "Keep the old name?" in 1h, so the agent decided.',
      'The old name stays.',
    ]);
    assert.deepEqual(
      (await drover.api.questions()).map(({ task, text }) => [task, text]),
      [[Asks.id, 'Drop the table?']],
    );

    assert.equal(
      drover.model.requests.filter(({ cli }) => cli === 'codex').length,
      3,
      'nothing is asked during the limit',
    );
    assert.ok(Limited.history[0].endedAtMs > resetsAtMs);
    const [first, second, third] = Flaky.history;
    assert.ok(second.startedAtMs - first.endedAtMs >= 20 * MINUTE_MS);
    assert.ok(third.startedAtMs - second.endedAtMs >= 40 * MINUTE_MS);
    assert.equal(Hangs.results[0].durationMs, 2 * HOUR_MS);
    assert.equal(new Date(Audit.history[0].startedAtMs).toTimeString().slice(0, 5), '03:00');

    const alerts = drover.system.posts.map(({ body }) => JSON.parse(body).title);
    assert.deepEqual(alerts.toSorted(), [
      'Failed: Hangs',
      'Failed: Hopeless',
      'Needs you: Asks',
      'Needs you: Decides',
      'Queue finished',
    ]);
    assert.deepEqual(
      drover.events.map(({ seq }) => seq),
      drover.events.map((_, index) => index + 1),
    );
    assert.deepEqual([(await drover.api.queue()).holds, drover.system.awake], [[], 0]);
    assert.deepEqual(
      drover
        .processes()
        .filter(({ exit }) => !exit)
        .map(({ request }) => request.id),
      [Asks.session.id],
    );
    assert.deepEqual(Object.keys(drover.committed('trunk')), ['README.md']);
  });
});
