import assert from 'node:assert/strict';
import { hookCommand } from '../../../src/keeper/client/runtime';
import { useDrover } from '../../support/engine';
import { turn } from '../../support/model';
import { scratch } from '../../support/scratch';

const LISTEN = `require('node:net').createServer()
  .on('error', ({ code }) => console.log(code))
  .listen(0, '127.0.0.1', function () { console.log('listening'); this.close(); });`;

describe("a task's `allow`", function () {
  this.timeout(120_000);
  const startDrover = useDrover();
  /** Codex's hooks are on only where they are trusted. */
  const start = (options, home = scratch('drover')) =>
    startDrover({ ...options, home, cli: { hookCommand: hookCommand(home) } });
  /** Codex asks only to leave its sandbox. */
  const escalated = (cmd) => ({
    tool: { name: 'exec_command', input: { cmd, sandbox_permissions: 'require_escalated', justification: 'To run.' } },
  });
  const plain = (shell) => ({ shell });
  const lastResults = ({ model }) => model.requests.findLast(({ kind }) => kind === 'turn').results;

  for (const agent of ['claude', 'codex', 'gemini'])
    it(`is held against the whole of a command from ${agent}, which is shown wherever it waits`, async () => {
      // Too long for any screen, with what matters in the middle.
      const filler = 'word '.repeat(500);
      const allowed = `node -p '"ran" + "through"' ${filler}end`;
      const other = `node -p 1 ${filler}&& node -e 2 && node -p 3 ${filler}end`;
      const drover = await start({
        script: turn(...[allowed, other].map(agent === 'codex' ? escalated : plain), 'Done.'),
      });
      const id = await drover.add({ agent, prompt: 'Run them', allow: 'node -p' });

      assert.deepEqual((await drover.question(id)).tool, { name: 'shell', subject: other });
      assert.match(lastResults(drover)[0], /ranthrough/);
      assert.match((await drover.get(id)).permission, /^node -p 1 word/);
      assert.match((await drover.api.report()).tasks[0].note, /^Run node -p 1 word/);
    });

  it('is not needed for Codex to run a check that listens on a port, which its other commands cannot', async () => {
    const check = 'node listen.cjs';
    const write = { path: 'listen.cjs', content: LISTEN };
    const others = ['node ./listen.cjs', `${check} && node ./listen.cjs`];
    const drover = await start({
      script: turn({ write }, plain(check), escalated(check), ...others.map(plain), 'Done.'),
    });
    const task = await drover.reach(await drover.add({ agent: 'codex', prompt: 'Listen', check }), 'review');
    const outcomes = lastResults(drover).map((result) => result.match(/listening|EPERM/g)?.join());
    assert.deepEqual(outcomes.slice(1), ['listening', 'listening', 'EPERM', 'EPERM,EPERM']);
    assert.deepEqual([task.check, task.diff.files], ['passed', 1]);
    assert.match(drover.model.requests.at(-1).system, /require_escalated"\.\n```\nnode listen\.cjs/);
  });
});
