import assert from 'node:assert/strict';
import { followPreflight } from '../../src/api/follow-preflight';
import { HOUR_MS, MINUTE_MS } from '../../src/base/time';
import { useFakeDrover } from '../support/fake-engine';

const CONFIG = 'setup: install\nteardown: stop\ndefaults: {check: suite, sandbox: false, permissions: bypass}';
const files = { '.drover/config.yaml': CONFIG };
const commands = { install: { takesMs: 40_000, writes: { 'lib/a': '' } }, stop: {}, suite: { takesMs: 3000 } };

const about = ({ findings }, subject) => findings.filter((finding) => finding.subject === subject);
const fly = (drover, value = undefined, options = {}) =>
  drover.api.preflight({ folder: drover.repo, source: value && { value }, ...options });

async function assertNothingLeft(drover) {
  assert.deepEqual(
    drover.ports.store.tasks({}).filter(({ scratch }) => scratch),
    [],
  );
  const { refs } = drover.git.checkouts.get(drover.repo);
  assert.deepEqual([...drover.git.checkouts.keys(), ...refs.keys()], [drover.repo, 'refs/heads/trunk']);
  assert.deepEqual(drover.processes(), []);
}

describe('a pre-flight', () => {
  const start = useFakeDrover();

  it('times the setup and the check, starts each agent once, gives none any work, and leaves nothing', async () => {
    const drover = await start({ files, commands });
    const changed = [];
    drover.api.watch(({ tasks }) => changed.push(...tasks));
    const tasks = [
      { prompt: 'Paint it' },
      { prompt: 'Sand it' },
      { prompt: 'Oil it', agent: 'codex', fallback: 'gemini' },
    ];
    const result = await fly(drover, { tasks });

    assert.equal(result.ok, true);
    assert.deepEqual(
      result.findings.map(({ level, subject }) => `${level} ${subject}`),
      ['Setup', 'Claude Code', 'Codex', 'Gemini CLI', 'Commit hooks', 'Check', 'Disk', 'Queue', 'Sleep'].map(
        (each) => `ok ${each}`,
      ),
    );
    assert.deepEqual(
      [...about(result, 'Setup'), ...about(result, 'Check')].map(({ durationMs }) => durationMs),
      [40_000, 3000],
    );
    assert.deepEqual(
      drover.model.requests.map(({ kind }) => kind),
      ['once', 'once', 'once'],
    );
    assert.deepEqual([drover.events, changed], [[], []]);
    await assertNothingLeft(drover);
  });

  for (const [fault, options, subject, level, text] of [
    [
      'a setup that fails',
      { commands: { ...commands, install: { code: 1, output: 'No network' } } },
      'Setup',
      'error',
      /"install" exited with code 1\. Mend "setup"/,
    ],
    [
      'a missing test runner',
      { commands: { ...commands, suite: { code: 127 } } },
      'Check',
      'error',
      /a program is missing/,
    ],
    [
      'one that make hides',
      { commands: { ...commands, suite: { code: 2, output: 'make: *** [Makefile:2: test] Error 127' } } },
      'Check',
      'error',
      /a program is missing/,
    ],
    [
      'a check that never ends',
      { commands: { ...commands, suite: { takesMs: 5 * HOUR_MS } } },
      'Check',
      'error',
      /ran out of time/,
    ],
    [
      'a red base',
      { commands: { ...commands, suite: { code: 1 } } },
      'Check',
      'warning',
      /already fails on trunk, in 1s/,
    ],
    [
      'an expired login',
      { script: () => ({ error: { status: 401, message: 'No.' } }) },
      'Claude Code',
      'error',
      /log in again/,
    ],
    ['a usage limit', { script: () => ({ limit: { resetsAtMs: 1 } }) }, 'Claude Code', 'warning', /usage limit until/],
    [
      'a dialog with nobody there',
      { cli: { dialog: ['Yes', 'No'] } },
      'Claude Code',
      'error',
      /"Trust this folder\?" Run `drover preflight` in a terminal/,
    ],
    ['a machine that may sleep', { settings: { keepAwake: false } }, 'Sleep', 'warning', /drover.keepAwake is off/],
  ]) {
    it(`names ${fault}`, async () => {
      const drover = await start({ files, commands, ...options });
      const result = await fly(drover);
      const [finding] = about(result, subject);
      assert.deepEqual([finding.level, result.ok], [level, level !== 'error']);
      assert.match(finding.text, text);
      await assertNothingLeft(drover);
    });
  }

  it('tries what is queued, and says that nothing would start it, what would wait, and that the disk is short', async () => {
    const drover = await start({ files, commands: { ...commands, other: {} } });
    await drover.stop();
    await drover.start({ dispatch: false });
    await drover.submit({
      defaults: { permissions: 'edits', check: 'other' },
      tasks: [{ prompt: 'One' }, { prompt: 'Two' }],
    });
    const free = [3e9, 1e9];
    drover.system.freeBytes = async () => free.shift() ?? 3e9;
    const result = await fly(drover);
    assert.deepEqual(
      about(result, 'Check').map(({ text }) => text.split(' ')[0]),
      ['other', 'suite'],
    );
    assert.match(about(result, 'Tasks')[0].text, /^The first command that is not allowed will leave 2 tasks waiting/);
    assert.match(about(result, 'Queue')[0].text, /^Nothing is keeping the queue moving\. `drover serve --detach`/);
    assert.match(about(result, 'Disk')[0].text, /^3.0 GB is free, and 2 workspaces will take about 4.0 GB/);
    assert.equal(result.ok, false);
    assert.deepEqual(
      (await drover.api.list({})).map(({ state }) => state),
      ['queued', 'queued'],
    );
  });

  it("puts a dialog to the user once, and answers it for the repository's tasks until that is revoked", async () => {
    const drover = await start({ files, commands, cli: { dialog: ['Yes', 'No'] } });
    const task = { prompt: 'Paint it', questions: { after: '1m', then: 'decide' } };
    const mayWait = async () =>
      (await drover.api.submit({ folder: drover.repo, source: { value: task }, draft: true }))[0].mayWait;
    assert.match((await mayWait())[0], /cannot answer a start-up dialog/);

    const asked = [];
    const ask = async ({ text }) => (asked.push(text), [{ labels: ['Yes'] }]);
    const { ok } = await followPreflight(
      drover.api,
      { folder: drover.repo },
      { show() {}, ask },
      new AbortController().signal,
    );
    assert.deepEqual([ok, asked, await mayWait()], [true, ['Trust this folder?'], undefined]);

    const id = await drover.add(task);
    await drover.reach(id, 'review');
    assert.deepEqual(await drover.decisions(id).then((all) => all.filter((text) => text.includes('pre-flight'))), [
      'Answered as you did in a pre-flight: Trust this folder?',
    ]);
    const [grant] = await drover.api.grants({});
    assert.match(grant.text, /^Answer "Yes" to claude: Trust this folder\?/);

    await drover.api.revokeGrant({ grant: grant.id });
    const waiting = await drover.reach(await drover.add(task), 'waiting');
    assert.deepEqual(
      [waiting.noDeadline, waiting.detail],
      [true, 'Waiting for your answer: "then: decide" does not apply to this one.'],
    );
  });

  it('ends its processes and removes its workspace when it is cancelled', async () => {
    const drover = await start({ files, commands });
    const cancellation = new AbortController();
    const flying = drover.api
      .preflight({ folder: drover.repo, key: 'k' }, cancellation.signal)
      .catch(() => 'cancelled');
    await drover.until('the setup', () => drover.ran().includes('install'));
    assert.deepEqual(await drover.api.list({ shelves: ['none', 'removed'] }), []);
    cancellation.abort();
    assert.equal(await flying, 'cancelled');
    await assertNothingLeft(drover);
  });

  it('is cleared away by the next engine if its own goes', async () => {
    const drover = await start({ files, commands });
    fly(drover).catch(() => undefined);
    await drover.until('the setup', () => drover.ran().includes('install'));
    await drover.restart();
    await drover.pass(MINUTE_MS);
    await assertNothingLeft(drover);
  });
});

describe('a base that is already red', () => {
  const start = useFakeDrover();
  const script = ({ prompt, results }) =>
    prompt.startsWith('Paint') && results.length === 0 ? { write: { path: `${prompt}.txt`, content: 'red' } } : 'Done.';
  const repairs = (drover) =>
    drover.model.requests.filter(({ prompt }) => prompt.startsWith('The check failed')).length;
  const task = (prompt, more = {}) => ({ prompt, check: 'suite', ...more });

  it('stops the repairs after one that changes nothing, and is tried once for all tasks', async () => {
    const onBase = [];
    const suite = ({ read }) => (
      read('Paint a.txt') || read('Paint b.txt') || onBase.push(1),
      { code: 1, output: '1 failing' }
    );
    const drover = await start({ script, commands: { suite } });
    const ids = await drover.submit({ tasks: [task('Paint a'), task('Paint b', { retry: 3 })] });
    for (const id of ids) {
      const failed = await drover.reach(id, 'failed');
      assert.deepEqual([failed.reason, failed.failsOnBase, failed.attempts], ['check', true, 1]);
      assert.match(failed.detail, /^The check fails on its base too, so repairs stopped: suite\n\n1 failing/);
    }
    assert.deepEqual([repairs(drover), onBase.length], [2, 1]);
    assert.equal(drover.git.checkouts.size, 3);
  });

  it("takes a pre-flight's result", async () => {
    const drover = await start({ script, commands: { suite: { code: 1 } } });
    await fly(drover, task('Paint a'));
    await drover.reach(await drover.add(task('Paint a')), 'failed');
    assert.deepEqual(drover.ran(), ['suite', 'suite']);
    assert.equal(drover.git.checkouts.size, 2);
    assert.equal(repairs(drover), 1);
  });

  it('is no excuse for a task that broke a check which passes there', async () => {
    const drover = await start({ script, commands: { suite: ({ read }) => ({ code: read('Paint a.txt') ? 1 : 0 }) } });
    const failed = await drover.reach(await drover.add(task('Paint a')), 'failed');
    assert.deepEqual([repairs(drover), failed.failsOnBase, failed.flaky], [3, undefined, undefined]);
  });

  it('is not a flaky check, which passes on the files that it failed on, and is marked so', async () => {
    const codes = [1, 0];
    const drover = await start({ script, commands: { suite: () => ({ code: codes.shift() }) } });
    const id = await drover.add(task('Paint a'));
    assert.equal((await drover.reach(id, 'review')).flaky, true);
    assert.equal((await drover.api.report({})).tasks[0].flaky, true);
    await drover.api.check({ task: id, command: 'true' });
    assert.equal((await drover.reach(id, 'review')).flaky, undefined);
  });
});
