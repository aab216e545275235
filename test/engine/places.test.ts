import assert from 'node:assert/strict';
import { checkpointRefs } from '../../src/core/workspace/refs';
import { held, turn, useFakeDrover } from '../support/fake-engine';

/** Runs every task on a second machine, which has only the files that were pushed, and notes each call in `calls`. */
const elsewhere = (calls) => (local, other) => {
  const noted =
    (name, work) =>
    async (...args) => (calls.push(name), work(...args));
  const start = other.sessions.start.bind(other.sessions);
  other.sessions.start = noted('start', start);
  return {
    async open(task) {
      const copy = (from, to) => () => {
        for (const { worktree } of task.workspace.inventory)
          if (worktree) to.files.put(worktree, from.files.under(worktree));
      };
      return {
        ...other,
        environment: (submitted) => ({ ...submitted, HOME: '/elsewhere' }),
        callMcpTool: noted('mcp', ({ env }) => ({ ok: true, output: env.HOME })),
        push: noted('push', copy(local, other)),
        pull: noted('pull', copy(other, local)),
      };
    },
    release: noted('release', ({ workspace }) =>
      assert.deepEqual(
        workspace.inventory.map(({ worktree }) => worktree),
        [undefined],
      ),
    ),
  };
};

const config = { setup: 'set up', teardown: 'tear down', mcpServers: { tracker: { command: 'tracker' } } };

describe('a task that runs in another place', () => {
  const start = useFakeDrover();

  /** Takes a task through a setup, each kind of step and a check. */
  async function finished() {
    const [calls, seen] = [[], []];
    let place;
    const command =
      (name) =>
      ({ env, read }) => {
        seen.push([name, env.HOME, read('README.md')]);
        return { writes: { [`${name}.txt`]: name } };
      };
    const drover = await start({
      executor: (local, other) => elsewhere(calls)(local, (place = other)),
      files: { 'README.md': 'Ours', '.drover/config.yaml': JSON.stringify(config) },
      commands: { 'set up': command('setup'), build: command('build'), test: {}, 'tear down': command('teardown') },
      script: turn({ write: { path: 'agent.txt', content: 'agent' } }, 'Done.'),
    });
    const steps = [{ run: 'build' }, { mcp: { server: 'tracker', tool: 'list' } }, { prompt: 'Write' }];
    const task = await drover.reach(await drover.add({ steps, check: 'test' }), 'review');
    return { drover, task, calls, seen, processes: () => [...place.sessions.processes.values()] };
  }

  it('starts every process there, with that place’s environment and the files that were pushed', async () => {
    const { drover, task, seen, processes } = await finished();
    await drover.api.addSession({ task: task.id, agent: 'codex' });

    assert.deepEqual(drover.processes(), []);
    assert.deepEqual(
      processes().map(({ cli, request }) => `${cli?.launch.name ?? request.args[1]} ${request.env.HOME}`),
      ['set up', 'build', 'claude', 'test', 'codex'].map((name) => `${name} /elsewhere`),
    );
    assert.equal(task.results[1].output, '/elsewhere');
    assert.deepEqual(seen, [
      ['setup', '/elsewhere', 'Ours'],
      ['build', '/elsewhere', 'Ours'],
    ]);
  });

  it('is pushed before each session and MCP call', async () => {
    const { calls } = await finished();
    const uses = calls.flatMap((call, index) => (['start', 'mcp'].includes(call) ? `${calls[index - 1]} ${call}` : []));
    assert.deepEqual(uses, ['push start', 'push start', 'push mcp', 'push start', 'push start']);
  });

  it('is pulled before each checkpoint, so that each has what was written by then', async () => {
    const { drover, task } = await finished();
    const git = drover.git.at(drover.repo);
    const written = (revision) =>
      Object.keys(git.filesAt(revision))
        .filter((path) => path.endsWith('.txt'))
        .join(' ');
    assert.deepEqual(
      [1, 2, 3].map((number) => written(checkpointRefs(task.id) + number)),
      ['setup.txt', 'build.txt setup.txt', 'agent.txt build.txt setup.txt'],
    );
    assert.equal(written(task.branch), 'agent.txt build.txt setup.txt');
  });

  it('is released once its workspace has gone, after a last pull and its teardown there', async () => {
    const { drover, task, calls, seen } = await finished();
    assert.ok(!calls.splice(0).includes('release'));
    await drover.api.discard({ task: task.id });
    await drover.until('the release', () => calls.includes('release'));

    assert.deepEqual(calls.slice(0, calls.indexOf('release') + 1).slice(-4), ['pull', 'push', 'start', 'release']);
    assert.deepEqual([seen.at(-1), drover.files.has(task.worktree)], [['teardown', '/elsewhere', 'Ours'], false]);
  });
});

describe('a checkpoint', () => {
  const start = useFakeDrover();

  it('puts one warning on the timeline when its folder is missing', async () => {
    const reply = held();
    const drover = await start({ script: () => reply.reply });
    const id = await drover.add({ prompt: 'Write' });
    const { worktree } = await drover.reach(id, ({ session }) => session?.activity === 'working');
    drover.files.delete(worktree);
    reply.release();
    await drover.reach(id, 'failed');

    const warnings = (await drover.api.timeline({ task: id })).filter(({ text }) => /No checkpoint/.test(text));
    assert.deepEqual(
      warnings.map(({ kind, text }) => [kind, text.includes(worktree)]),
      [['warning', true]],
    );
  });
});
