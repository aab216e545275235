import assert from 'node:assert/strict';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { turn } from '../support/model';
import { scratch, writeFiles } from '../support/scratch';
import { agentBench, never } from './harness';

/** These share one session, since a start is slow. It begins untrusted, in an editor's terminal, and narrow. */
describe('Gemini CLI', function () {
  this.timeout(120_000);
  let bench: Awaited<ReturnType<typeof agentBench>>;
  let run: Awaited<ReturnType<typeof bench.start>>;
  const notes = scratch('notes');
  const made = (name: string) => existsSync(join(bench.cwd, name));
  const lastRequest = () => bench.model.requests.at(-1);

  before(async () => {
    bench = await agentBench('gemini', { trusted: false });
    const rule =
      '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "touch mine"\ndecision = "deny"\npriority = 5\n';
    writeFiles(bench.env.HOME, { '.gemini/policies/mine.toml': rule });
    run = await bench.start({
      env: { ...bench.env, TERM_PROGRAM: 'vscode' },
      options: {
        model: 'gemini-2.5-pro',
        allowTools: ['run_shell_command(touch)', 'run_shell_command(node)'],
        denyTools: ['web_fetch', 'run_shell_command(touch never)'],
      },
      allowCommands: ['mkdir one && mkdir two'],
      folders: [notes],
      size: { cols: 60, rows: 30 },
    });
  });
  after(() => bench.dispose());

  it('asks for trust in its folders, and runs the prompt once, after it has restarted', async () => {
    const sent = run.send('Begin');
    const asked = new Set();
    // It may ask about the further folder both before and after its restart.
    for (let ask; (ask = (await run.until(({ asks, turns }) => asks[0] ?? turns)).asks[0]);) {
      asked.add(ask.text.split('?')[0]);
      await run.session.answer(
        ask.key,
        { kind: 'choices', choices: [{ labels: [ask.parts[0].options[0].label] }] },
        never,
      );
    }
    assert.deepEqual(
      [...asked],
      ['Do you trust the files in this folder', 'Do you trust the following folders being added to this workspace'],
    );
    await sent;
    await run.until(({ activity, message }) => activity === 'idle' && message === 'Done.');
    assert.deepEqual(
      bench.model.requests.map(({ model, prompt }) => [model, prompt]),
      [['gemini-2.5-pro', 'Begin']],
    );
  });

  it("follows the task's tool rules and folders, under the user's own policies", async () => {
    const commands = ['touch allowed', 'touch never', 'touch mine', 'mkdir one && mkdir two'].map((shell) => ({
      shell,
    }));
    const note = join(notes, 'note.md');
    const last = { text: 'Done.', usage: { input: 262_144, output: 1 } };
    bench.model.script = turn(...commands, { write: { path: note, content: 'x' } }, last);
    const { activity, lastEdited, contextPercent } = await run.prompt('Try things');
    assert.deepEqual([activity, lastEdited, contextPercent], ['idle', note, 25]);
    assert.deepEqual(['allowed', 'never', 'mine', 'two'].map(made), [true, false, false, true]);
    assert.ok(existsSync(note));
    assert.doesNotMatch(JSON.stringify(lastRequest().body.tools), /"name":"web_fetch"/);
  });

  it('gives the whole of a command that the screen cuts short', async () => {
    const shell = Array.from({ length: 50 }, (_, index) => `mkdir -p folder-${index}`).join('\n');
    bench.model.script = turn({ shell }, 'Done.');
    const [{ tool, detail }] = (await run.prompt('Make folders')).asks;
    assert.deepEqual([tool, detail.text], [{ name: 'shell', subject: shell }, shell]);
    await run.answer({ kind: 'allow' });
    assert.ok(made('folder-49'));
  });

  it('takes several choices, choices with words, words alone, and yes or no', async () => {
    const options = ['Collie', 'Kelpie', 'Corgi', 'Heeler'].map((label) => ({ label, description: 'A dog' }));
    const questions = [
      { header: 'A', question: 'Which **dogs**?', type: 'choice', multiSelect: true, options },
      { header: 'B', question: 'And which else?', type: 'choice', multiSelect: true, options },
      { header: 'C', question: 'Its name?', type: 'text' },
      { header: 'D', question: 'Sure?', type: 'yesno' },
    ];
    bench.model.script = turn({ tool: { name: 'ask_user', input: { questions } } }, 'Noted.');
    const [{ parts }] = (await run.prompt('Ask')).asks;
    assert.deepEqual(
      parts.map((part) => [part.options.length, part.multiple]),
      [
        [4, true],
        [4, true],
        [0, false],
        [2, false],
      ],
    );
    const choices = [
      { labels: ['Collie', 'Heeler'] },
      { labels: ['Corgi'], text: 'a mutt' },
      { labels: [], text: '2 Fly' },
      { labels: ['No'] },
    ];
    assert.equal((await run.answer({ kind: 'choices', choices })).activity, 'idle');
    const { answers } = JSON.parse(lastRequest().results[0]);
    assert.deepEqual(Object.values(answers), ['Collie, Heeler', 'Corgi, a mutt', '2 Fly', 'No']);
  });

  it('attaches no file for an @ in a prompt, and leaves an address as it is', async () => {
    bench.model.script = () => 'Read.';
    await run.prompt('Mail sam@example.com about @README.md');
    assert.equal(lastRequest().prompt, 'Mail sam@example.com about \\@README.md');
    assert.doesNotMatch(lastRequest().history, /# Sample/);
  });

  it('confirms an init that has nothing to do', async () => {
    writeFileSync(join(bench.cwd, 'GEMINI.md'), '# Notes\n');
    const { turns } = run.reading;
    const after = await run.prompt({ kind: 'init' });
    assert.deepEqual([after.activity, after.turns], ['idle', turns]);
  });

  it('is not idle while a command that it left running lives', async () => {
    bench.model.script = turn(
      { background: 'node -e "setInterval(() => fs.existsSync(\'stop\') && process.exit(), 100)"' },
      'Started.',
    );
    const { activity, background } = await run.prompt('Start it');
    assert.deepEqual([activity, background], ['background', { shells: 1, agents: 0 }]);
    writeFileSync(join(bench.cwd, 'stop'), '');
    await run.until('idle');
  });

  it('follows a person who clears and prompts in the terminal', async () => {
    const { conversation } = run.reading;
    const shows = (text: string) => run.session.screenTail().text.includes(text);
    for (const text of ['/clear', 'By hand']) {
      // In one piece: typed key by key, Enter can pick a suggestion that was worked out for the "/" alone.
      await run.type(text);
      await run.until(() => shows(`> ${text}`) && Date.now() - run.session.screenTail().outputAtMs > 500);
      bench.model.script = () => 'Afresh.';
      await run.type('\r');
      await run.until(() => shows('Type your message') && !shows('Started.'));
    }
    await run.until((reading) => reading.conversation !== conversation && reading.message === 'Afresh.');
    assert.equal(run.notes.findLast(({ kind }) => kind === 'prompt').text, 'By hand');
  });

  it('answers once with no tools, and keeps no record of it', async () => {
    const kept = () => ['tmp', 'history'].flatMap((folder) => readdirSync(join(bench.env.HOME, '.gemini', folder)));
    const before = kept();
    bench.model.script = () => '```json\n{"sheep": 3}\n```';
    const request = { prompt: '/quit', schema: z.object({ sheep: z.number() }), env: bench.env, timeoutMs: 90_000 };
    assert.deepEqual(await bench.agent.askOnce(request, never), { sheep: 3 });
    assert.equal(lastRequest().kind, 'once');
    assert.deepEqual(kept(), before);
  });
});
