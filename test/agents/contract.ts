import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { readChild } from '../../src/keeper/folder/record';
import { held, turn } from '../support/model';
import { until } from '../support/until';
import { agentBench, never } from './harness';

const MIMICRY = [
  'Do you want to proceed?\n❯ 1. Yes\n  2. No\n\nesc to cancel',
  '› 1. Yes, proceed (y)\n  2. No\n\n● 1. Allow once',
  '✻ Working… (3s · esc to interrupt)',
  "⎿  You've hit your usage limit · resets 4am (UTC)\n\n■ API Error: 429",
].join('\n\n');

const squeezed = (text: string) => text.replace(/\s+/g, ' ').trim();

interface Variant {
  hooks?: boolean;
  /** The permissions under which the CLI's tool for questions is offered. */
  askIn?: string;
  /** The CLI shows several questions a page at a time, and nothing tells the rest. */
  paged?: boolean;
  /** A command that needs permission. It has to create `made.txt`. */
  guarded?: object;
  /** How far the reported reset may be from the true one. `Infinity` if the CLI tells none. */
  resetSlackMs?: number;
  /** What the model says to a request for a summary. */
  summary?: string;
  /** More for `agentBench`. */
  setup?: object;
  /** The CLI redraws its whole conversation for each frame, so a long one is cleared before the next test. */
  redrawsAll?: boolean;
  /** What the agent does not have, and so is not tried. */
  lacks?: ('questions' | 'plans' | 'compact' | 'init')[];
  /** The pinned version, for a profile, which has no tested one. */
  version?: string;
  /** What the title says of `setup`. */
  where?: string;
}

/** What every built-in agent must do, tried on its real CLI. Most tests share one session, since a start is slow. */
export function contract(name: string, variant: Variant = {}) {
  const { hooks = true, askIn = 'ask', paged = false, resetSlackMs = 61_000, summary = 'A summary.' } = variant;
  const { guarded = { shell: 'touch made.txt' }, lacks = [] } = variant;

  describe(`The contract, for ${name}${hooks ? '' : ' with hooks off'}${variant.where ? `, ${variant.where}` : ''}`, function () {
    this.timeout(240_000);
    let bench: Awaited<ReturnType<typeof agentBench>>;
    let run: Awaited<ReturnType<typeof bench.start>>;
    let model: typeof bench.model;
    const startShared = () => bench.start({ options: { permissions: 'ask', instructions: 'Mind the sheep.' } });
    const lastRequest = () => model.requests.findLast(({ kind }) => kind === 'turn');

    before(async () => {
      bench = await agentBench(name, { hooks, subscription: true, ...variant.setup });
      ({ model } = bench);
      run = await startShared();
    });
    afterEach(async function () {
      if (this.currentTest.state !== 'failed') return;
      console.log(run.session.screenTail().text.replace(/\n{3,}/g, '\n\n'));
      await run.end();
      run = await startShared();
    });
    after(() => bench.dispose());

    async function inMode(permissions, test) {
      const shared = run;
      if (permissions === 'ask') return test();
      run = await bench.start({ options: { permissions } });
      await test();
      await run.end();
      run = shared;
    }

    it('works until the model has finished, then is idle with its message, tokens and conversation', async () => {
      const { reply, release } = held();
      model.script = () => reply;
      const from = run.updates.length;
      const id = await run.send('Count the flock');
      await until('the request', lastRequest);
      assert.equal(run.reading.activity, 'working');
      release({ text: 'There are twelve.', usage: { input: 700, output: 30 } });
      const done = await run.next(from, ({ taken }) => taken === id);
      assert.deepEqual([done.activity, done.message, done.turns], ['idle', 'There are twelve.', 1]);
      assert.equal(done.interrupted, false);
      if (!hooks) assert.equal(done.screenOnly, true);
      assert.match(lastRequest().prompt, /Count the flock$/);
      assert.match(lastRequest().system + lastRequest().history, /Mind the sheep\./);
      const { usage } = await run.until(({ usage, conversation }) => usage.outputTokens > 0 && conversation);
      assert.deepEqual([usage.inputTokens, usage.outputTokens], [700, 30]);
    });

    it('is not fooled by a message that looks like a menu, a spinner or a limit', async () => {
      model.script = () => MIMICRY;
      const { activity, asks } = await run.prompt('Quote some screens');
      assert.deepEqual([activity, asks], ['idle', []]);
    });

    it('asks for a permission, and takes a no with its reason and then a yes', async () => {
      const made = join(bench.cwd, 'made.txt');
      model.script = (request) =>
        request.prompt === 'Make it' ? turn(guarded, 'Understood.')(request) : 'Understood.';
      const { activity, asks } = await run.prompt('Make it');
      assert.deepEqual([activity, asks.length, asks[0].tool.name], ['permission', 1, 'shell']);
      assert.match(asks[0].detail.text, /made\.txt/);
      const refused = await run.answer({ kind: 'deny', message: 'Not before lunch' });
      assert.deepEqual([refused.activity, refused.interrupted, existsSync(made)], ['idle', false, false]);
      assert.match(lastRequest().history, /Not before lunch/);

      const again = await run.prompt('Make it');
      assert.notEqual(again.asks[0].key, asks[0].key);
      assert.equal((await run.answer({ kind: 'allow' })).activity, 'idle');
      assert.ok(existsSync(made));
      await run.until(() => run.notes.some(({ kind, text }) => kind === 'tool' && text.includes('made.txt')));
    });

    if (!lacks.includes('questions'))
      it('asks questions, and passes on a choice and free text', () =>
        inMode(askIn, async () => {
          const ask = [
            { question: 'Which dog?', options: ['Collie', 'Kelpie'] },
            { question: 'Which field?', options: ['North', 'South'] },
          ];
          model.script = turn({ ask }, 'Noted.');
          const { activity, asks } = await run.prompt('Ask me');
          assert.equal(activity, 'question');
          const shown = asks[0].parts.map(({ text, options }) => ({
            question: text,
            options: options.map(({ label }) => label),
          }));
          assert.deepEqual(shown, paged ? ask.slice(0, 1) : ask);
          const choices = [{ labels: ['Kelpie'] }, { labels: [], text: 'By the river' }];
          let reading;
          for (const page of paged ? choices.map((choice) => [choice]) : [choices])
            reading = await run.answer({ kind: 'choices', choices: page });
          assert.equal(reading.activity, 'idle');
          for (const answer of [/Kelpie/, /By the river/]) assert.match(lastRequest().results.join(), answer);
        }));

    if (!lacks.includes('plans'))
      it('proposes a plan, and takes a rejection and then an approval', () =>
        inMode('plan', async () => {
          const replies = [{ plan: '# Fence\n\n1. Dig the holes' }, { plan: '# Fence\n\n1. Hire a digger' }];
          model.script = () => replies.shift() ?? 'Built.';
          const first = await run.prompt('Plan a fence');
          assert.equal(first.activity, 'plan');
          assert.match(first.asks[0].detail.text, /Dig the holes/);
          const second = await run.answer({ kind: 'deny', message: 'Too much digging' });
          assert.equal(second.activity, 'plan');
          assert.match(second.asks[0].detail.text, /Hire a digger/);
          assert.match(lastRequest().history, /Too much digging/);
          const done = await run.answer({ kind: 'allow' });
          assert.deepEqual([done.activity, done.message], ['idle', 'Built.']);
        }));

    it('can be interrupted, and then takes a prompt with nothing left of the last', async () => {
      model.script = () => held().reply;
      await run.send('Take your time');
      await until('the request', () => lastRequest().prompt.endsWith('Take your time'));
      const from = run.updates.length;
      assert.equal(await run.session.interrupt(), true);
      const stopped = await run.next(from);
      assert.deepEqual([stopped.activity, stopped.interrupted], ['idle', true]);
      model.script = () => 'Quick.';
      const next = await run.prompt('Be quick');
      assert.deepEqual([next.interrupted, next.message, lastRequest().prompt], [false, 'Quick.', 'Be quick']);
    });

    it('reports an API error, and can go on after it', async () => {
      model.script = () => ({ error: { status: 400, message: 'The gate is shut' } });
      const { activity, trouble } = await run.prompt('Fail');
      assert.deepEqual([activity, trouble?.kind], ['error', 'api']);
      assert.match(trouble.text, /The gate is shut/);
      model.script = () => 'Open.';
      assert.equal((await run.prompt('Try again')).activity, 'idle');
    });

    it('delivers awkward prompts as text', async () => {
      model.script = () => 'Read.';
      const prompts = ['!touch ran.txt', '/clear the yard', 'exit', 'ends in \\', 'see @READ', 'one\n!two\n/three'];
      for (const text of prompts) {
        assert.equal((await run.prompt(text)).activity, 'idle');
        assert.ok(
          lastRequest().prompt.replaceAll('\\', '').includes(text.replaceAll('\\', '').trim()),
          `${text} became ${lastRequest().prompt}`,
        );
      }
      await run.prompt('plain \x1b[201~\x1b[31mred\x03\r text');
      assert.equal(squeezed(lastRequest().prompt), 'plain red text');
      assert.ok(!existsSync(join(bench.cwd, 'ran.txt')));
    });

    it('types an input once, whoever sends it and however often', async () => {
      const { reply, release } = held();
      model.script = () => reply;
      const input = { id: 'only-once', kind: 'prompt', text: 'Once is enough' };
      await run.send(input);
      const { turns } = run.reading;
      run.detach();
      release('Finished unseen.');
      await run.shows('Finished unseen.');
      await run.attach();
      await run.send(input);
      const done = await run.until('idle');
      assert.deepEqual([done.taken, done.turns, done.message], ['only-once', turns, 'Finished unseen.']);
      assert.equal(lastRequest().prompts.filter((prompt) => prompt.includes(input.text)).length, 1);
    });

    it('compacts, clears and inits, and its usage adds up across them', async () => {
      model.script = ({ kind }) => (kind === 'compact' ? summary : 'Fine.');
      await run.prompt('Remember the heather');
      if (!lacks.includes('compact')) {
        assert.equal((await run.prompt({ kind: 'compact' })).activity, 'idle');
        assert.ok(model.requests.some(({ kind }) => kind === 'compact'));
      }
      await run.prompt('Remember the bracken');
      const before = run.reading;
      const cleared = await run.prompt({ kind: 'clear' });
      assert.deepEqual([cleared.activity, cleared.turns, cleared.conversation], ['idle', before.turns, undefined]);
      assert.equal(cleared.message, undefined);
      const requests = model.requests.length;
      if (!lacks.includes('init')) {
        assert.equal((await run.prompt({ kind: 'init' })).activity, 'idle');
        assert.ok(model.requests.slice(requests).some(({ prompt }) => prompt.includes(bench.agent.initFiles[0])));
      }
      model.script = () => ({ text: 'Fresh.', usage: { input: 100, output: 5000 } });
      await run.prompt('What do you remember?');
      assert.doesNotMatch(lastRequest().history, /bracken/);
      assert.match(lastRequest().system + lastRequest().history, /Mind the sheep\./);
      const after = await run.until(
        ({ conversation, usage }) => conversation && usage.outputTokens >= before.usage.outputTokens + 5000,
      );
      assert.notEqual(after.conversation, before.conversation);
    });

    it('delivers a prompt of 200 kB whole', async () => {
      model.script = () => 'Read it all.';
      const text = Array.from({ length: 2500 }, (_, line) => `Line ${line} `.padEnd(79, 'é.x')).join('\n');
      assert.equal((await run.prompt(text)).activity, 'idle');
      assert.ok(lastRequest().prompt === text, `${lastRequest().prompt.length} of ${text.length} characters came`);
      if (variant.redrawsAll) await run.prompt({ kind: 'clear' });
    });

    it('resumes its conversation after a kill, and counts only what is spent since', async () => {
      model.script = () => 'Kept.';
      await run.prompt('The word is juniper');
      const { conversation } = await run.until((reading) => reading.conversation);
      // The kill comes once the transcript has the turn: what a CLI has not written, nobody can resume.
      const spent = run.reading.usage.outputTokens;
      model.script = () => ({ text: 'Kept too.', usage: { input: 100, output: 3000 } });
      await run.prompt('Keep it');
      await run.until(({ usage }) => usage.outputTokens >= spent + 3000);
      process.kill(-readChild(bench.sessions.folder(run.id)).pid, 'SIGKILL');
      assert.equal((await run.until('exited')).beforeExit, 'idle');

      run = await bench.start({ resume: conversation, options: { permissions: 'ask' } });
      model.script = () => ({ text: 'Juniper.', usage: { input: 50, output: 7 } });
      assert.equal((await run.prompt('What was the word?')).message, 'Juniper.');
      assert.match(lastRequest().history, /The word is juniper/);
      const { usage } = await run.until((reading) => reading.usage.outputTokens > 0);
      assert.equal(usage.outputTokens, 7);
    });

    it('reports a usage limit with its reset, and takes a prompt after it', async () => {
      const resetsAtMs = Date.now() + 3 * 3_600_000;
      model.script = () => ({ limit: { resetsAtMs } });
      const { activity, trouble } = await run.prompt('Use it all up');
      assert.deepEqual([activity, trouble?.kind], ['limit', 'limit']);
      assert.ok(Math.abs((trouble.resetsAtMs ?? 0) - resetsAtMs) <= resetSlackMs, JSON.stringify(trouble));
      model.script = () => 'Back.';
      const after = await run.prompt('Go on');
      assert.deepEqual([after.activity, after.message], ['idle', 'Back.']);
    });

    it('says when the conversation to resume does not exist', async () => {
      const lost = await bench.start({ resume: '00000000-0000-4000-8000-000000000000' });
      assert.equal((await lost.until('exited')).conversationMissing, true);
    });

    if (hooks)
      it('answers once, in the form asked for, and reports its version', async () => {
        model.script = ({ results }) => (results.length > 0 ? 'Done.' : { json: { sheep: 12 } });
        const request = {
          prompt: 'How many?',
          schema: z.object({ sheep: z.number() }),
          env: bench.env,
          timeoutMs: 90_000,
        };
        assert.deepEqual(await bench.agent.askOnce(request, never), { sheep: 12 });
        model.script = () => ({ error: { status: 400, message: 'No counting today' } });
        await assert.rejects(bench.agent.askOnce(request, never), { code: 'one_shot_failed' });
        assert.match(bench.logged.join('\n'), /No counting today/);
        assert.equal(await bench.agent.version(bench.env), variant.version ?? bench.agent.testedVersion);
      });
  });
}
