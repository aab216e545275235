// A checkout, its remote, a teammate's clone and Drover, with the agent and the check that its tasks use.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { DroverError } from '../../src/base/errors';
import { randomSource } from '../crash/chaos/random';
import { withRemote } from '../git/repositories';
import { bareEnvironment, git, repository, scratch } from '../support/scratch';
import { editor, filesIn, FIRST_FILES, hasMarkers, keyOf } from './files';
import { ENGINE_GONE, startMachine } from './machine';
import { Oracle } from './oracle';

/** The fake time that passes after each step: enough for a task to reach review, unless its agent or check is slow. */
export const STEP_MS = 15_000;
const SLOW_MS = 3 * STEP_MS;

/** The first fails if a file holds a bug, and the second never does. */
export const CHECKS = ['test', 'test --lenient'];
/** These are no refusals: they say that something broke. */
export const FAULTS = ['git_failed', 'landing_failed', 'internal'];

/** Tasks that land together are checked in a folder that belongs to none of them. */
const BATCH = { name: 'the batch' };

export const hasBug = (text) => /bug\d/.test(text);

export async function startWorld(seed, count) {
  const random = randomSource(seed, 'user');
  const chance = (percent) => random.below(100) < percent;
  const [checkout, home] = [repository(FIRST_FILES), scratch('drover')];
  const { remote, theirs } = withRemote(checkout);
  // The oracle reads loose objects only.
  for (const folder of [checkout, remote]) git(folder, 'config', 'transfer.unpackLimit', '100000');
  const [oracle, edit, tasks, log] = [new Oracle(checkout, remote), editor(random), [], []];
  const taskIn = (folder) => tasks.find(({ id }) => folder.includes(`/${id}/`));
  const note = (text) => void log.push(`       ${text}`);

  function agent(folder) {
    if (chance(85)) edit.mend(folder, 'agent', hasMarkers);
    if (chance(60)) edit.mend(folder, 'agent', hasBug);
    note(`the agent of ${taskIn(folder).name} ${edit.change(folder, chance(20) ? 'bug' : 'agent')}`);
    return { text: 'Done.', takesMs: chance(15) ? SLOW_MS : 1000 };
  }

  async function check(folder, command, wait) {
    const files = filesIn(folder);
    const passes = command !== CHECKS[0] || !hasBug(keyOf(files));
    await wait(500);
    world.duringCheck?.(taskIn(folder) && folder);
    await wait(chance(5) ? SLOW_MS : 500);
    const task = taskIn(folder) ?? BATCH;
    if (passes) oracle.checkPassed(task, command, files);
    note(`the check of ${task.name} ${passes ? 'passes' : 'fails'}`);
    return passes;
  }

  const environment = bareEnvironment();
  const machine = await startMachine({ home, environment, random: randomSource(seed, 'order'), agent, check });

  const world = {
    ...{ random, chance, checkout, theirs, oracle, edit, tasks, machine, log, note, count },
    /** Called in the middle of each check, with its folder if that is a task's. */
    duringCheck: undefined,
    /** Whether a worktree has been edited by hand in this step. */
    edited: false,

    /** A person's git command. Says whether it worked. */
    git: (cwd, ...args) => spawnSync('git', args, { cwd, env: machine.environment(), stdio: 'ignore' }).status === 0,

    /** Gives nothing if Drover refuses, or goes before it has answered. */
    async call(method, params, signal = undefined) {
      try {
        return (await machine.api[method](params, signal)) ?? true;
      } catch (error) {
        const refused = error instanceof DroverError && !FAULTS.includes(error.code);
        if (!refused && error !== ENGINE_GONE && error !== signal?.reason) throw error;
        note(`${method}: ${error.message}`);
      }
    },

    /** Notes how each task stands, without making Drover read any files. */
    async glance() {
      for (const view of await machine.api.list({ rescan: false, shelves: ['none', 'removed'] }))
        tasks.find(({ id }) => id === view.id).view = view;
    },

    async verify() {
      oracle.verify();
      // Reading the files again is most of a step's cost. With no new edit, what Drover last read must still be true.
      const rescan = world.edited || chance(5);
      world.edited = false;
      const { api } = machine;
      const views = rescan && chance(60) ? (await api.report({})).tasks : await api.list({ rescan });
      for (const task of tasks) for (const view of views) if (view.id === task.id) oracle.verifyReady(view, task);
      await world.glance();
      oracle.verify();
      assert.deepEqual(machine.errors, [], `The engine logged: ${machine.errors}`);
    },

    dispose() {
      machine.lose();
      for (const folder of [checkout, remote, theirs, home]) rmSync(folder, { recursive: true, force: true });
    },
  };
  return world;
}
