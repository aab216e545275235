import assert from 'node:assert/strict';
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { dismissUsers, jsonLines, user } from '../cli/drover';
import { GOAL, longJob } from '../respawn/long-job';
import { conversationOf, linesOf } from '../support/conversation';
import { useDrover } from '../support/engine';
import { held, turn } from '../support/model';
import { until } from '../support/until';

const SECRET = 'made-up-secret-value';
const FLOCK = 'one\ntwo\nthree\nfour\nfive\nsix\n';
const tool = (name, input) => ({ tool: { name, input } });
const change = { file_path: 'flock.txt', old_string: 'five', new_string: 'FIVE' };
const patch = '*** Begin Patch\n*** Update File: flock.txt\n@@\n four\n-five\n+FIVE\n*** End Patch';

/** How each CLI is given its to-do tool, keeps a list with it, and changes a line. */
const agents = {
  claude: {
    fields: { env: { CLAUDE_CODE_ENABLE_TODO_TOOLS: '1' } },
    list: [
      tool('TaskCreate', { subject: 'Count', description: 'All' }),
      tool('TaskUpdate', { taskId: '1', status: 'completed' }),
    ],
    edit: tool('Edit', change),
  },
  codex: {
    fields: { args: ['-c', 'tools.update_plan.enabled=true'] },
    list: [tool('update_plan', { plan: [{ step: 'Count', status: 'completed' }] })],
    edit: { shell: `apply_patch <<'END'\n${patch}\nEND` },
  },
  gemini: {
    fields: { model: 'gemini-2.5-pro' },
    list: [tool('write_todos', { todos: [{ description: 'Count', status: 'completed' }] })],
    edit: tool('replace', { ...change, instruction: 'Shout' }),
  },
};

describe('the conversation, from the transcripts of the real CLIs', function () {
  this.timeout(300_000);
  afterEach(dismissUsers);
  const start = useDrover();

  /** Answers the task's questions as they come, until `isThere`. */
  const answering = (drover, task, isThere) =>
    until(
      () => drover.describe(task),
      async () => {
        for (const { id, kind } of await drover.api.questions({ task }))
          await drover.api.answer({ question: id, answer: kind === 'question' ? 'Kelpie' : 'Allow' });
        return isThere();
      },
      200_000,
    );

  for (const [agent, { fields, list, edit }] of Object.entries(agents))
    it(`has all that ${agent} said and did once, through a hand-over and a resume, when its transcripts are gone`, async () => {
      const last = held();
      const steps = [
        { text: 'I will **write** it down.', write: { path: 'flock.txt', content: FLOCK } },
        { text: 'Now a look.', shell: `echo hello ${SECRET}` },
        { shell: 'ls nowhere' },
        ...list,
        edit,
        { ask: [{ question: 'Which dog?', options: ['Collie', 'Kelpie'] }] },
      ];
      const drover = await start({ script: turn(...steps, last.reply) });
      const id = await drover.add({
        agent,
        prompt: 'Count the flock',
        ...fields,
        env: { ...fields.env, PASS: SECRET },
      });
      const read = () => conversationOf(drover.api, id);
      await answering(drover, id, () => drover.model.requests.some(({ results }) => results.length === steps.length));
      await until('it to stream', async () => (await read()).some(({ text }) => text === 'Now a look.'));
      await drover.stop();
      last.release('There are six.');
      await drover.start();
      await drover.reach(id, 'review');

      // An engine that closes ends the agents of finished tasks.
      await drover.restart();
      drover.model.script = () => 'Still six.';
      await drover.api.send({ task: id, text: 'Count again' });
      await drover.reach(id, ({ state, summary }) => state === 'review' && summary === 'Still six.');
      await drover.stop();
      const transcripts = readdirSync(drover.env.HOME, { recursive: true }).filter((name) => name.endsWith('.jsonl'));
      assert.ok(transcripts.length > 0);
      for (const name of transcripts) rmSync(join(drover.env.HOME, name));
      await drover.start();

      const entries = await read();
      const isSpoken = ({ kind, question, text }) =>
        (['prompt', 'reply'].includes(kind) && !text.startsWith('I will go on')) || question?.kind === 'question';
      assert.deepEqual(linesOf(entries.filter(isSpoken)), [
        'prompt: Count the flock',
        'reply: I will **write** it down.',
        'reply: Now a look.',
        'question: Which dog? → Kelpie',
        'reply: There are six.',
        'prompt: Count again',
        'reply: Still six.',
      ]);
      const [written, echo, failed, edited, ...others] = entries.filter(({ kind }) => kind === 'tool');
      assert.deepEqual(others, []);
      assert.deepEqual([written.edits[0].path, written.edits[0].line], ['flock.txt', 1]);
      assert.match(written.edits[0].diff, /^\+one\n\+two/m);
      assert.match(echo.text, /^(Bash|Run) echo hello \[masked\]$/);
      assert.deepEqual([echo.status, echo.output.trim(), failed.status], ['done', 'hello [masked]', 'failed']);
      assert.match(failed.output, /nowhere/);
      assert.deepEqual([edited.edits[0].path, edited.edits[0].line], ['flock.txt', 5]);
      assert.match(edited.edits[0].diff, /^ four\n-five\n\+FIVE\n six/m);
      assert.deepEqual(entries.findLast(({ todos }) => todos).todos, [{ text: 'Count', status: 'completed' }]);
      assert.ok(!JSON.stringify(entries).includes(SECRET));
    });

  it('spans a clear, with the cycle in its place', async () => {
    const drover = await start({ script: longJob(2).script });
    const respawn = { maxCycles: 1, clearAbove: 0, init: false };
    const id = await drover.add({ prompt: GOAL, check: 'test -f piece-2.txt', respawn });
    await drover.reach(id, 'review', 200_000);
    await drover.restart();
    const marks = (await conversationOf(drover.api, id)).flatMap(({ kind, text, edits }) =>
      kind === 'prompt' ? (text === '/clear' ? text : kind) : (edits?.[0].path.match(/^piece.*/)?.[0] ?? []),
    );
    assert.deepEqual(marks, ['prompt', 'piece-1.txt', 'prompt', '/clear', 'prompt', 'piece-2.txt']);
  });

  it('is printed by the command, followed through a hand-over, and has a follow-up withdrawn', async () => {
    const last = held();
    const drover = await start({ script: turn({ text: 'Counting \x1b[31mnow.', shell: 'seq 30' }, last.reply) });
    const me = user({ repo: drover.repo, env: drover.env, home: drover.home });
    const id = await drover.add({ prompt: 'Count the flock', allow: ['seq'] });
    const [text, json] = [[], ['--json']].map((more) => me.start(['conversation', id, '--follow', ...more]));
    await text.prints(/26 more lines/);
    await json.prints(/"status":"done"/);
    await drover.restart();
    await drover.api.send({ task: id, text: 'Shear them' });
    await text.prints(/Waiting to be sent \(1\)\n {2}Shear them/);
    assert.match((await me.drover('withdraw', id, '2')).err, /It has 1 follow-up waiting/);
    await me.ok('withdraw', id);
    last.release('There are 30.');
    const [followed, lines] = await Promise.all([text.ended, json.ended]);
    assert.deepEqual([followed.code, lines.code], [0, 0]);

    const printed = await me.ok('conversation', id);
    for (const out of [followed.out, printed]) {
      assert.match(
        out,
        /prompt\n {2}Count the flock\n[^]*claude\n {2}Counting now\.\n[^]*Withdrew[^]*There are 30\.\n[^]*Ready for review\n/,
      );
      for (const once of ['Counting now.', 'There are 30.', '  4\n']) assert.equal(out.split(once).length, 2, out);
      assert.ok(!out.includes('\x1b') && !out.includes(' activity '), out);
    }
    assert.match(await me.ok('conversation', id, '--full', '--evidence'), / activity [^]*\n {2}29\n {2}30\n/);
    const replayed = new Map();
    for (const entry of jsonLines(lines.out)) replayed.set(entry.id, entry);
    // A follower may have been the host, whose closing adds a decision.
    const told = (entries) => linesOf(entries.filter(({ removed, kind }) => !removed && kind !== 'decision')).sort();
    assert.deepEqual(told([...replayed.values()]), told(await me.json('conversation', id)));
    assert.match((await me.drover('conversation', 'nobody')).err, /nobody/);
  });
});
