import assert from 'node:assert/strict';
import { useDrover } from '../../support/engine';
import { turn } from '../../support/model';
import { git } from '../../support/scratch';

describe('a task for each of the other built-in agents', function () {
  this.timeout(120_000);
  const start = useDrover();

  for (const agent of ['codex', 'gemini'])
    it(`asks a question through ${agent}, and the answer ends up on its branch`, async () => {
      const ask = [{ question: 'Which dog?', options: ['Collie', 'Kelpie'] }];
      const write = ({ results }) => ({ write: { path: 'dog.txt', content: `${/Collie|Kelpie/.exec(results[0])}\n` } });
      const drover = await start({ script: turn({ ask }, write, 'Chose a dog.') });
      const id = await drover.add({ agent, prompt: 'Choose a dog' });

      const { kind, text, options } = await drover.answer(id, 'Kelpie');
      assert.deepEqual([kind, text, options], ['question', 'Which dog?', ['Collie', 'Kelpie']]);
      const task = await drover.reach(id, 'review');
      assert.deepEqual([task.summary, task.usage.outputTokens], ['Chose a dog.', 30]);
      assert.equal(git(drover.repo, 'show', `${task.branch}:dog.txt`), 'Kelpie');
    });

  it('is refused, when queued, with an option that the agent cannot honour', async () => {
    const drover = await start();
    const refused = [
      [{ agent: 'codex', allowTools: ['Bash'] }, /Codex takes no tool rules/],
      [{ agent: 'codex', args: ['--sandbox=read-only'] }, /Codex cannot be given --sandbox/],
      [{ agent: 'gemini', permissions: 'auto' }, /no review of its own/],
      [{ agent: 'gemini', denyTools: ['Bash(rm:*)'] }, /no tool rule "Bash\(rm:\*\)"/],
      [{ agent: 'gemini', args: ['--yolo'] }, /cannot be given --yolo/],
    ];
    for (const [task, reason] of refused) await assert.rejects(drover.add({ prompt: 'Work', ...task }), reason);
  });
});

describe('any other CLI', () => {
  const start = useDrover();
  const profile = (script) => ({
    profiles: { other: { command: '/bin/sh', args: ['-c', script, 'other', '{prompt}'] } },
  });

  it('has finished when it exits cleanly, and is launched again for each prompt', async () => {
    const drover = await start({ settings: profile('printf "%s" "$1" > "turn-$(ls | wc -l)"; echo finished') });
    const id = await drover.add({ agent: 'other', steps: [{ prompt: '$(touch pwned) first' }, { prompt: 'second' }] });
    assert.equal((await drover.reach(id, 'review')).diff.files, 2);
    assert.match(await drover.read(id, 'turn-1'), /\$\(touch pwned\) first$/);
    assert.match(await drover.read(id, 'turn-2'), /second$/);
  });

  it('is told its own question along with the answer', async () => {
    const ask = `echo '{"status":"need_input","question":"Tea or coffee?"}'`;
    const drover = await start({
      settings: profile(`[ -e asked ] && printf "%s" "$1" > told || { touch asked; ${ask}; }`),
    });
    const id = await drover.add({ agent: 'other', prompt: 'Serve' });
    await drover.answer(id, 'the second');
    await drover.reach(id, 'review');
    assert.match(await drover.read(id, 'told'), /Serve[^]*Tea or coffee\?[^]*the second/);
  });

  it('fails its step when it exits with an error', async () => {
    const drover = await start({ settings: profile('echo no such flag; exit 2') });
    assert.match(
      (await drover.reach(await drover.add({ agent: 'other', prompt: 'Go' }), 'failed')).detail,
      /code 2[^]*no such flag/,
    );
  });
});
