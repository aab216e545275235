import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import { createAgents } from '../../src/agents/registry';
import { settingsSchema } from '../../src/core/settings';
import { Judge } from '../../src/engine/advice/judge';
import { systemClock } from '../../src/system/system';
import { turn } from '../support/model';
import { agentBench, never } from './harness';

const script = fileURLToPath(new URL('../fixtures/plain-cli.cjs', import.meta.url));
const options = { permissions: 'edits', allowTools: [], denyTools: [], args: [] };

describe('Profiles', () => {
  let bench: Awaited<ReturnType<typeof agentBench>>;
  afterEach(() => bench?.dispose());

  async function plain({ args = [], ...profile } = {}) {
    const profiles = { plain: { command: 'node', args: [script, ...args], ...profile } };
    return (bench = await agentBench('plain', { settings: { profiles } }));
  }
  const agents = () => createAgents({ place: bench.place, logger: console });

  it('give a CLI with no rules its prompt as an argument, and leave idle to the judge, who permits no typing', async () => {
    const run = await (await plain()).start({ prompt: '--sort $(the) "flock"' });
    const { taken, screenOnly } = await run.until('unknown');
    assert.deepEqual([taken, screenOnly], ['launch', true]);
    assert.ok(run.updates.every(({ reading }) => ['working', 'unknown'].includes(reading.activity)));

    bench.model.script = turn({ json: { yes: true, reason: 'It is at its prompt.' } }, 'Done.');
    const judge = new Judge({
      clock: systemClock,
      agents: agents(),
      settings: () => settingsSchema.parse({}),
      logger: console,
    });
    assert.equal(
      (await judge.consider(run.session, { env: bench.env, mask: (text) => text, onJudging() {} }, never)).verdict,
      'idle',
    );
    assert.match(bench.model.requests[0].prompt, /plain>/);
    assert.deepEqual([run.reading.activity, run.session.acceptsInput], ['idle', false]);
    assert.ok(run.reading.message.includes(String.raw`did [" --sort $(the) \"flock\""]`));

    await run.type('x');
    await run.until('unknown');
    run.session.judged('plan', 'a guess');
    await assert.rejects(run.session.answer(run.reading.asks[0].key, { kind: 'allow' }, never), {
      code: 'answer_not_taken',
    });
  });

  it('follow a CLI by its patterns: prompts, a permission, a clear and a limit', async () => {
    const patterns = { ready: '^plain> $', permission: 'Really .*\\(y/n\\)', limit: 'No quota left' };
    const run = await (
      await plain({ patterns, clear: 'forget' })
    ).start({ prompt: 'typed later', guidance: 'Be kind.' });
    assert.equal((await run.prompt('two\nlines')).message, 'did Be kind. two lines');
    assert.equal((await run.prompt('delete')).activity, 'permission');
    assert.equal((await run.answer({ kind: 'deny', message: '' })).activity, 'idle');
    assert.match(run.reading.message, /did kept$/);
    const { trouble } = await run.prompt('spend');
    assert.equal(Math.round((trouble.resetsAtMs - Date.now()) / 3_600_000), 2);
    assert.equal((await run.prompt({ kind: 'clear' })).activity, 'idle');
    assert.match(run.session.screenTail().text, /did forget/);
    await assert.rejects(run.send({ kind: 'init' }), { code: 'input_not_taken' });
    await assert.rejects(run.send(' \x1b[0m '), { code: 'input_not_taken', message: /empty/ });
  });

  it('fill in placeholders, and drop an option whose value is missing', async () => {
    const { agent, cwd, env, sessions } = await plain({
      args: ['--model', '{model}', '--file={promptFile}', '{prompt}'],
    });
    const launch = (prompt, more = {}) =>
      agent.launch({
        session: 's',
        cwd,
        env,
        prompt,
        folders: [],
        allowCommands: [],
        options: { ...options, ...more },
      });
    const file = `${sessions.folder('s')}/prompt.md`;
    assert.deepEqual((await launch('Say {model}', { args: ['-v'] })).args, [
      script,
      `--file=${file}`,
      'Say {model}',
      '-v',
    ]);
    const long = await launch('x'.repeat(200_000), { model: 'big' });
    assert.deepEqual(long.args.slice(1), ['--model', 'big', `--file=${file}`, `Read ${file} and do what it says.`]);
    assert.equal(long.files['prompt.md'].length, 200_000);
  });

  it('refuse what a CLI with no rules cannot honour', async () => {
    const { agent } = await plain();
    assert.deepEqual(agent.refusals(options), []);
    assert.equal(agent.refusals({ ...options, model: 'big', permissions: 'plan', denyTools: ['Bash'] }).length, 3);
  });

  it('give a built-in agent a second account and model', async () => {
    const work = { extends: 'claude', model: 'haiku', env: { CLAUDE_CODE_OAUTH_TOKEN: 'made-up' } };
    const settings = { profiles: { work, odd: { extends: 'nobody' } } };
    bench = await agentBench('work', { settings, subscription: true });
    assert.equal((await (await bench.start()).prompt('Hello')).message, 'Done.');
    assert.match(bench.model.requests[0].model, /haiku/);
    const get = (name) => agents().get(name, settingsSchema.parse(settings));
    assert.notEqual(get('work').account(bench.env), get('claude').account(bench.env));
    assert.doesNotMatch(get('work').account(bench.env), /made-up/);
    assert.throws(() => get('odd'), { code: 'agent_unknown', message: /extends "nobody"/ });
  });
});
