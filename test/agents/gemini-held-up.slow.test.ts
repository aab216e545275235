import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { turn } from '../support/model';
import { scratch, writeFiles } from '../support/scratch';
import { agentBench } from './harness';

/** Stops the process for a while after it has drawn a dialog or a command that was typed, as a busy machine can. */
const HOLD_UP = `
const write = process.stdout.write.bind(process.stdout);
process.stdout.write = (text, ...rest) => {
  const written = write(text, ...rest);
  const stop = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  if (/Esc to cancel/.test(text)) stop(400);
  if (/Clear the screen/.test(text) && !globalThis.heldUp) stop((globalThis.heldUp = 6000));
  return written;
};
`;

describe('Gemini CLI, held up between drawing and listening', function () {
  this.timeout(240_000);
  let bench, run, env;
  const lastRequest = () => bench.model.requests.at(-1);

  before(async () => {
    const folder = scratch();
    writeFiles(folder, { 'hold-up.cjs': HOLD_UP });
    bench = await agentBench('gemini');
    env = { ...bench.env, NODE_OPTIONS: `--require=${join(folder, 'hold-up.cjs')}` };
    run = await bench.start({ env, options: { permissions: 'plan' } });
  });
  afterEach(function () {
    if (this.currentTest.state === 'failed') console.log(run.session.screenTail().text);
  });
  after(() => bench.dispose());

  it('gets each answer once, on its own page', async () => {
    const options = ['Collie', 'Kelpie'].map((label) => ({ label, description: 'A dog' }));
    const questions = [
      { header: 'A', question: 'Which dog?', type: 'choice', options },
      { header: 'B', question: 'Which next?', type: 'choice', options },
      { header: 'C', question: 'Its name?', type: 'text' },
      { header: 'D', question: 'Which others?', type: 'choice', multiSelect: true, options },
    ];
    bench.model.script = turn({ tool: { name: 'ask_user', input: { questions } } }, 'Noted.');
    await run.prompt('Ask');
    const choices = [
      { labels: [], text: 'A mutt\nor a lurcher' },
      { labels: ['Collie'] },
      { labels: [], text: 'Fly' },
      { labels: ['Collie', 'Kelpie'] },
    ];
    assert.equal((await run.answer({ kind: 'choices', choices })).activity, 'idle');
    const { answers } = JSON.parse(lastRequest().results[0]);
    assert.deepEqual(Object.values(answers), ['A mutt\nor a lurcher', 'Collie', 'Fly', 'Collie, Kelpie']);
  });

  it("gets the reason for a plan's rejection, and leaves the next plan to be asked about", async () => {
    const replies = [{ plan: '# Dig' }, { plan: '# Hire a digger' }];
    bench.model.script = () => replies.shift() ?? 'Built.';
    await run.prompt('Plan a fence');
    const message = `${'Too much digging.\n'.repeat(9)}Think again.`;
    const { activity, asks } = await run.answer({ kind: 'deny', message });
    assert.deepEqual([activity, asks[0].detail.text.trim()], ['plan', '# Hire a digger']);
    assert.match(lastRequest().results.join(), /(Too much digging.*){9}Think again/s);
  });

  it('is cleared once, however long it takes to read the key', async () => {
    await run.end();
    run = await bench.start({ env });
    bench.model.script = () => 'Fine.';
    await run.prompt('Remember the heather');
    const chats = () =>
      readdirSync(bench.env.HOME, { recursive: true }).filter((path) => /session-.*jsonl$/.test(path));
    const before = chats();
    await run.prompt({ kind: 'clear' });
    assert.equal((await run.prompt({ kind: 'init' })).activity, 'idle');
    assert.equal(chats().filter((path) => !before.includes(path)).length, 1);
  });
});
