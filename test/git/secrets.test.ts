import assert from 'node:assert/strict';
import { useDrover } from '../support/engine';
import { finished, hook, landOne, program, running, withRemote } from './repositories';

const env = { TOKEN: 'made-up-token' };
const TELL = String.raw`printf 'no way in with made-\033[1mup-token\n'`;
const masked = /no way in with \[masked\]/;

describe("a secret that git's hooks, gh or a command print", () => {
  const start = useDrover();

  it('is masked in errors, results, events and the report', async () => {
    const drover = await start();
    const { repo, api } = drover;
    withRemote(repo);
    const task = await finished(drover, `touch a; ${TELL}`, { env });
    assert.match(task.summary, masked);

    const environment = { ...drover.env, PATH: `${program('gh', `${TELL} >&2; exit 1`)}:${drover.env.PATH}` };
    await assert.rejects(api.createPullRequest({ task: task.id, environment }), { code: 'gh_failed', message: masked });
    hook(repo, 'pre-push', `${TELL}; exit 1`);
    await assert.rejects(api.createPullRequest({ task: task.id, environment }), {
      code: 'push_failed',
      message: masked,
    });
    assert.match((await landOne(drover, task, { push: true })).detail, masked);
    hook(repo, 'pre-commit', 'echo "no way in with $TOKEN"; exit 1');
    assert.match((await drover.reach(await drover.add(running('touch b', { env })), 'failed')).detail, masked);

    assert.doesNotMatch(JSON.stringify([drover.events, await api.report({}), await api.list()]), /made-up-token/);
  });
});
