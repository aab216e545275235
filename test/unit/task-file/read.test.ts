import assert from 'node:assert/strict';
import fc from 'fast-check';
import { parse } from 'yaml';
import { presets } from '../../../src/core/respawn/options';
import { decodeTaskFile } from '../../../src/core/task-file/decode';
import { inspectTasks, readTasks } from '../../../src/core/task-file/read-tasks';
import { readRepoConfig } from '../../../src/core/task-file/repo-config';
import { context, everything, problems, read, spec } from './samples';

describe('a task file', () => {
  it('gives every field its value', () => {
    const [first, second] = read(everything);
    assert.deepEqual(first.spec, {
      title: '导出 — Добавить экспорт',
      steps: [{ kind: 'prompt', text: 'Add GET /export\nand test it.\n' }],
      continueOnFailure: true,
      check: { command: 'npm test', repairs: 3 },
      agent: 'codex',
      model: 'small',
      fallback: ['gemini'],
      reviewer: { agent: 'claude', model: 'large', rounds: 1, instructions: 'Be strict.' },
      permissions: 'auto',
      plans: 'accept',
      context: ['docs/api.md'],
      instructions: 'Be brief.',
      allow: ['npm run', 'npx mocha'],
      allowTools: ['Bash(npm:*)'],
      denyTools: ['WebFetch'],
      args: ['--verbose'],
      priority: 'high',
      retry: { attempts: 2, delayMs: 60_000, backoff: 'linear' },
      timeoutMs: 7_200_000,
      budgetUsd: 5,
      schedule: { kind: 'cron', expression: '0 2 * * *', zone: 'Europe/Paris' },
      questions: { afterMs: 300_000, then: 'skip' },
      respawn: { ...presets.overnight.options, maxCycles: 7, init: false, kickstart: 'Go on.', clearAbovePercent: 50 },
      base: 'develop',
      repos: [{ path: '.' }, { path: '../web', base: 'next' }],
      isolation: 'worktree',
      land: { when: 'auto', strategy: 'rebase', push: true },
    });
    assert.deepEqual([first.name, first.env, first.line, first.draft], ['api', { A: 'one', B: 'two' }, 4, false]);
    assert.deepEqual([second.after, second.draft, second.spec.title], [['api'], true, 'Update the guide.']);
    assert.deepEqual(second.spec.check, { command: 'npm run docs', repairs: 1 });
    assert.deepEqual(second.spec.steps, [
      { kind: 'run', name: 'docs', command: 'npm run docs' },
      { kind: 'mcp', server: 'tracker', tool: 'get_issue', args: { number: 12, ratio: 1.5 } },
      { kind: 'prompt', name: 'write', text: 'Update the guide.', model: 'large' },
    ]);
    assert.equal(second.spec.model, undefined, "one agent's model is not handed to another");
  });

  it("lays a task over the file's defaults, and those over the repository's; null undoes a default", () => {
    const config = readRepoConfig('defaults: { check: make, budget: 1, priority: low, timeout: 1h }', 'config.yaml');
    const task = spec('defaults: { budget: 2, priority: high }\ntasks: [{prompt: x, budget: 3, check: null}]', {
      config,
    });
    assert.deepEqual([task.budgetUsd, task.priority, task.timeoutMs, task.check], [3, 'high', 3_600_000, undefined]);
    assert.equal(spec('prompt: x\ncheck:\n', { config }).check.command, 'make');
  });

  it('lets overnight imply plans and questions, unless the task says otherwise', () => {
    const night = spec('prompt: x\nrespawn: overnight');
    assert.deepEqual([night.plans, night.questions], ['accept', { afterMs: 600_000, then: 'decide' }]);
    assert.deepEqual([night.respawn.maxCycles, night.respawn.durationMs], [100, 36_000_000]);
    const own = spec('prompt: x\nrespawn: overnight\nplans: ask\nquestions: {then: wait}');
    assert.deepEqual([own.plans, own.questions.then], ['ask', 'wait']);
    const plain = spec('prompt: x\nrespawn: true');
    assert.deepEqual([plain.respawn.maxCycles, plain.respawn.durationMs, plain.plans], [10, 7_200_000, 'ask']);
  });

  it('reads a value as it reads text, and a session with no steps', () => {
    assert.deepEqual(
      readTasks({ value: parse(everything) }, context).map((entry) => entry.spec),
      read(everything).map((entry) => entry.spec),
    );
    assert.deepEqual(readTasks({ value: {} }, { ...context, interactive: true })[0].spec.steps, []);
  });

  it('follows a stored task only if it is known, and places faults that the engine finds', () => {
    assert.deepEqual(read('prompt: x\nafter: k3x9', { knownTask: (id) => id === 'k3x9' })[0].after, ['k3x9']);
    const { line, field } = read(everything)[0].problem('agent', 'Not installed.');
    assert.deepEqual([line, field], [2, 'defaults.agent']);
  });

  const utf16 = (text) => Buffer.from(text, 'utf16le');
  for (const [form, bytes] of Object.entries({
    'a byte order mark': Buffer.from(`\ufeff${everything}`),
    CRLF: Buffer.from(everything.replaceAll('\n', '\r\n')),
    'UTF-16': utf16(`\ufeff${everything.replaceAll('\n', '\r\n')}`),
    'UTF-16, big-endian': utf16(`\ufeff${everything}`).swap16(),
    'UTF-16 with no mark': utf16(everything),
    'no-break spaces for indents': Buffer.from(everything.replace(/^ +/gm, (indent) => '\u00a0'.repeat(indent.length))),
    'a Markdown fence': Buffer.from(`\`\`\`yaml${everything}\`\`\`\n`),
    'comments in JSON': Buffer.from(`// Tonight\n${JSON.stringify(parse(everything), null, 2)}`),
    'document markers': Buffer.from(`---${everything}---\n`),
    'JSON and tabs': Buffer.from(JSON.stringify({ $schema: 'task.json', ...parse(everything) }, null, '\t')),
  }))
    it(`is the same when saved with ${form}`, () => {
      const specs = (text) => read(text).map((entry) => entry.spec);
      assert.deepEqual(specs(decodeTaskFile(bytes)), specs(everything));
    });

  it('refuses an old code page by line, and does not guess', () => {
    const bytes = Buffer.from('title: x\nprompt: café\n', 'latin1');
    assert.throws(() => decodeTaskFile(bytes, 'a.yaml'), { code: 'invalid_task', message: /^a.yaml:2: .*as UTF-8/ });
  });

  const at = (time) => ({ kind: 'once', atMs: Date.parse(time) });
  for (const [line, field, expected] of [
    ['priority: High', 'priority', 'high'],
    ...['90m', '1h 30m', '1h30m', '1.5 hours', '1,5h', '1 Hour and 30 Minutes', 'PT1H30M', '９０ min'].map(
      (written) => [`timeout: ${written}`, 'timeoutMs', 5_400_000],
    ),
    ...['$2.50', '2.50', '2,50', '"2.5"', '2.5 USD', 'US$ 2.5'].map((written) => [
      `budget: ${written}`,
      'budgetUsd',
      2.5,
    ]),
    ['fallback: Codex', 'fallback', ['codex']],
    ['agent: Auto', 'agent', 'auto'],
    ['check: npm\u00a0test', 'check', { command: 'npm test', repairs: 3 }],
    ['continueOnFailure: No', 'continueOnFailure', false],
    ['base: 1.10', 'base', '1.10'],
    ['title: 2024', 'title', '2024'],
    ['check: false', 'check', { command: 'false', repairs: 3 }],
    ['retry: 2', 'retry', { attempts: 2, delayMs: 30_000, backoff: 'exponential' }],
    ['land: Auto', 'land', { when: 'auto' }],
    ['land: merge', 'land', { when: 'manual', strategy: 'merge' }],
    ['respawn: off', 'respawn', undefined],
    ['schedule: 0 2 * * MON Asia/Tokyo', 'schedule', { kind: 'cron', expression: '0 2 * * MON', zone: 'Asia/Tokyo' }],
    ['schedule: 2030-01-11T02:00:00.250Z', 'schedule', at('2030-01-11T02:00:00.250Z')],
    ['schedule: 2030-01-11 02:00 +05:30', 'schedule', at('2030-01-10T20:30Z')],
    ['schedule: { at: 2030-07-01 2pm, zone: Europe/Paris }', 'schedule', at('2030-07-01T12:00Z')],
    ['schedule: 02:00 UTC', 'schedule', at('2030-01-11T02:00Z')],
    ['schedule: in 2 hours', 'schedule', at('2030-01-10T14:00Z')],
  ])
    it(`reads ${line}`, () => assert.deepEqual(spec(`prompt: x\n${line}`)[field], expected));

  for (const [text, line, field, message] of [
    ['prompt: x\ntimeout: 30', 2, 'timeout', /ambiguous.*30s, 30m or 30h/],
    ['prompt: x\ntimeout: 1:30', 2, 'timeout', /ambiguous/],
    ['prompt: x\ntimeout: -5m', 2, 'timeout', /not a duration/],
    ['prompt: x\ntimeout: 0', 2, 'timeout', /longer than 0/],
    ['prompt: x\ntimeout: 400d', 2, 'timeout', /too long/],
    ['prompt: x\nbudget: 1,500', 2, 'budget', /ambiguous/],
    ['prompt: x\nbudget: €5', 2, 'budget', /US dollars/],
    ['prompt: x\npriority: hihg', 2, 'priority', /Did you mean "high"/],
    ['prompt: x\npriority: [high]', 2, 'priority', /one of low, normal/],
    ['tasks:\n  - prompt: x\n    timout: 1h', 3, 'tasks[0].timout', /Did you mean "timeout"/],
    ['prompt: x\ncontinue_on_failure: no', 2, 'continue_on_failure', /"continueOnFailure"/],
    ['prompt: x\nretry:\n  dealy: 1s', 3, 'retry.dealy', /Did you mean "delay"/],
    ['prompt: x\nretry:\n  attempts: 0', 3, 'retry.attempts', /from 1/],
    ['prompt: x\nrespawn: overnite', 2, 'respawn', /"overnight"/],
    ['prompt: x\nrespawn: { clearAbove: 0.3 }', 2, 'respawn.clearAbove', /ambiguous.*30%/],
    ['prompt: x\nrespawn: { until: check }', 2, 'respawn.until', /no check/],
    ['steps: [run: x]\nrespawn: true', 2, 'respawn', /no prompt/],
    ['prompt: x\nquestions: { then: deny }', 2, 'questions', /how long/],
    ['prompt: x\nisolation: none\nland: auto', 3, 'land', /nothing can land/],
    ['prompt: x\nenv: { A=B: c }', 2, 'env.A=B', /name of a variable/],
    ['taks:\n  - prompt: x', 1, 'taks', /Did you mean "tasks"/],
    ['steps:\n  - run: x\n  - http: y', 3, 'steps[1].http', /Unknown step kind or field "http"/],
    ['steps:\n  - run: x\n    prompt: y', 2, 'steps[0]', /one kind/],
    ['steps:\n  - npm test', 2, 'steps[0]', /group of fields/],
    ['steps:\n  - run: { script: doc }', 2, 'steps[0].run.script', /Did you mean "docs"/],
    ['steps:\n  - run: { script: toString }', 2, 'steps[0].run.script', /not among/],
    ['steps:\n  - mcp: { server: traker, tool: x }', 2, 'steps[0].mcp.server', /"tracker"/],
    ['steps:\n  - mcp: { server: tracker }', 2, 'steps[0].mcp.tool', /needs a value/],
    ['steps:\n  - run: ! grep TODO a', 2, 'steps[0].run', /in quotes/],
    ['prompt: x\nsteps: [run: y]', 1, 'prompt', /not both/],
    ['title: x', 1, '', /nothing to do/],
    ['# later', 1, '', /no task here/],
    ['tasks: []', 1, 'tasks', /empty/],
    ['prompt: Fix issue #12 first', 1, 'prompt', /drops "#12 first"/],
    ['title: x\nprompt: Do this: now', 2, '', /in quotes/],
    ['tasks:\n\t- prompt: x', 2, '', /tab/],
    ['prompt: x\nprompt: y', 2, 'prompt', /twice/],
    ['prompt: x\n---\nprompt: y', 2, '', /second document/],
    ['prompt: x\nschedule: */5 * * * *', 2, /.*/, /in quotes/],
    ['prompt: x\nschedule: 61 * * * *', 2, 'schedule', /minute/],
    ['prompt: x\nschedule: 0 0 30 2 *', 2, 'schedule', /never/],
    ['prompt: x\nschedule: 2030-02-30 10:00', 2, 'schedule', /neither/],
    ['prompt: x\nschedule: 01/02/2031 10:00', 2, 'schedule', /ambiguous/],
    ['prompt: x\nschedule: 2029-01-11 10:00', 2, 'schedule', /has passed/],
    ['prompt: x\nschedule: { cron: 0 2 * * *, zone: Mars/Base }', 2, 'schedule', /not a time zone/],
    ['- { id: api, prompt: x }\n- { prompt: y, after: apo }', 2, '[1].after', /Did you mean "api"/],
    ['- { id: a, prompt: x }\n- { id: a, prompt: y }', 2, '[1].id', /Another task/],
    ['- { id: a, prompt: x, after: b }\n- { id: b, prompt: y, after: a }', 1, '[0].after', /"a" after "b" after "a"/],
    ['defaults:\n  check: { script: z }\ntasks: [prompt: x, prompt: y]', 2, 'defaults.check.script', /not among/],
  ])
    it(`refuses ${JSON.stringify(text)}`, () => {
      const found = problems(text);
      const problem = found.find((each) => message.test(each.message));
      assert.ok(problem, JSON.stringify(found));
      assert.deepEqual([problem.file, problem.line], ['tasks.yaml', line]);
      if (typeof field === 'string') assert.equal(problem.field, field);
    });

  it('is queued whole or not at all, with every fault listed once', () => {
    const text = 'tasks:\n  - { id: a, prompt: x, budget: lots }\n  - { prompt: y, after: a }\n  - promt: z';
    assert.throws(() => read(text), {
      code: 'invalid_task',
      message: /^tasks.yaml:2:25: tasks\[0\].budget: .*\ntasks.yaml:4:5: tasks\[2\].promt: .*"prompt"\?$/,
    });
  });

  it('refuses what is past its limits, and takes what is at them', () => {
    const tasks = (count) =>
      `x-common: &common { priority: low }\ntasks:\n${'- { <<: *common, prompt: x }\n'.repeat(count)}`;
    assert.equal(read(tasks(2000))[1999].spec.priority, 'low');
    assert.throws(() => read(tasks(2001)), /the most is 2,000/);
    for (const text of [tasks(100_000), JSON.stringify({ tasks: Array(100_000).fill({ prompt: 'x' }) })])
      assert.throws(() => read(text), /This is too long/);
    assert.equal(spec(`steps:\n${'- run: x\n'.repeat(200)}`).steps.length, 200);
    assert.throws(() => read(`steps:\n${'- run: x\n'.repeat(201)}`), /200 steps/);
    assert.throws(() => read(`prompt: ${'é'.repeat(3_000_000)}`), /5 MB/);
    const levels = Array.from({ length: 12 }, (_, n) => `x-${n + 1}: &a${n + 1} [${`*a${n}, `.repeat(9)}]`);
    assert.throws(() => read(['x-0: &a0 lol', ...levels, 'prompt: x'].join('\n')), /aliases expand/);
    assert.throws(() => read('prompt: x\nargs: &self [*self]'), /earlier anchor/);
    assert.throws(() => read(`prompt: ${'['.repeat(5000)}${']'.repeat(5000)}`), /too deeply/);
  });

  it('meets any damage with problems, never with a crash', () => {
    const edit = fc.tuple(fc.nat(everything.length), fc.nat(12), fc.string({ maxLength: 4 }));
    const damaged = fc.property(fc.array(edit, { maxLength: 3 }), (edits) => {
      const text = edits.reduce((all, [at, cut, put]) => all.slice(0, at) + put + all.slice(at + cut), everything);
      const { entries, problems } = inspectTasks({ text, name: 'a' }, context);
      assert.notEqual(entries.length === 0, problems.length === 0);
    });
    fc.assert(damaged, { seed: 1, numRuns: 300 });
  });
});
