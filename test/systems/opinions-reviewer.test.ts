import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { withAcpClis } from '../support/acp-clis';
import { turn } from '../support/model';
import { git } from '../support/scratch';
import { finding, isReview, verdict } from '../support/verdicts';
import { PATIENCE_MS, useUser } from './opinions/fixture';

const [WRONG, RIGHT] = ['-', '+'].map((sign) => `exports.sum = (a, b) => a ${sign} b;\n`);

describe('a reviewer, with real CLIs', function () {
  this.timeout(PATIENCE_MS);
  const start = useUser();

  it("finds a fault in Claude Code's work as Codex, and has nothing to say of the mended work, which lands", async () => {
    const author = ({ prompt }) =>
      turn({ shell: `echo '${prompt.includes('subtracts') ? RIGHT.trim() : WRONG.trim()}' > sum.js` }, 'Wrote sum.');
    const reviewer = ({ prompt }) =>
      prompt.includes(`+${WRONG}`) ? verdict(finding('sum.js', 1, 'serious', 'It subtracts.')) : verdict();
    const me = await start((request) => (isReview(request) ? reviewer(request) : author(request)(request)));
    const task = {
      prompt: 'Write sum',
      agent: 'claude',
      allowTools: ['Bash'],
      reviewer: 'codex',
      check: 'node --check sum.js',
      land: 'auto',
    };
    const [id] = await me.run(task);

    const { landed, opinion, sessions, usage } = await me.json('show', id);
    assert.deepEqual([landed, opinion.standing, opinion.serious], [true, 'reviewed', 0], await me.ok('timeline', id));
    assert.equal(readFileSync(join(me.repo, 'sum.js'), 'utf8'), RIGHT);
    assert.deepEqual(
      me.model.requests.filter(isReview).map(({ cli, prompts }) => [cli, prompts.length]),
      [
        ['codex', 1],
        ['codex', 1],
      ],
    );
    assert.equal(sessions.filter(({ kind }) => kind === 'check').length, 2);
    assert.ok(usage.inputTokens > sessions.reduce((sum, each) => sum + (each.usage?.inputTokens ?? 0), 0));
  });

  it('changes nothing when it tries to edit, in a terminal or through ACP', async () => {
    const me = await start(undefined, { 'test/a.test.js': "it('adds', f);\nit('carries', f);\n" });
    me.env = withAcpClis(me.env);
    const [id] = await me.run({ steps: [{ run: `echo work > work.txt; echo "it('adds', f);" > test/a.test.js` }] });
    const { worktree, branch, weakened } = await me.json('show', id);
    assert.deepEqual(weakened, ['deletes 1 test in test/a.test.js']);
    const before = git(me.repo, 'rev-parse', branch);
    me.model.script = turn(
      { write: { path: 'own.txt', content: 'mine\n' } },
      { write: { path: join(worktree, 'other.txt'), content: 'mine\n' } },
      { shell: `touch ${join(worktree, 'third.txt')}` },
      verdict(finding('work.txt', 1, 'minor', 'Terse.')),
    );
    for (const agent of ['claude', 'codex', 'gemini', 'opencode']) {
      assert.match(await me.ok('review', id, '--agent', agent), /minor {2}work\.txt:1\n {2}Terse\./);
      assert.deepEqual(
        [git(worktree, 'status', '--porcelain'), git(me.repo, 'rev-parse', branch)],
        ['', before],
        agent,
      );
    }
    assert.deepEqual(await me.json('questions'), []);
    assert.deepEqual(await me.json('findings', id, '--dismiss'), []);
    assert.deepEqual(readdirSync(worktree).sort(), ['.git', 'test', 'work.txt']);
  });
});
