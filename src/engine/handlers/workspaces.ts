import type { SomeHandlers } from '../../api/api';
import { refusal, UNTIL_IT_ENDS } from '../../core/task/lifecycle';
import { isActive, type Task } from '../../core/task/task';
import { proposedSettings } from '../../core/workspace/proposal';
import type { Sandboxes } from '../ports/executor';
import type { Git } from '../ports/git';
import type { Closing } from '../review/closing';
import type { State } from '../state/state';
import type { Relocation } from '../workspace/relocation';
import type { Repositories } from '../workspace/repositories';
import type { Workspaces } from '../workspace/workspaces';
import type { Views } from './views';

interface Parts extends Pick<State, 'ledger' | 'environments'> {
  readonly git: Git;
  readonly sandboxes: Sandboxes;
  readonly repositories: Repositories;
  readonly relocation: Relocation;
  readonly workspaces: Workspaces;
  readonly closing: Closing;
  readonly views: Views;
}

/** The calls that remove, restore and repair workspaces, and those about the user's repositories. */
export function workspaceHandlers({
  ledger,
  environments,
  git,
  sandboxes,
  repositories,
  relocation,
  workspaces,
  closing,
  views,
}: Parts) {
  const once = async (task: string, key: string | undefined, work: (task: Task) => Promise<unknown>) =>
    views.task(await ledger.once(task, key, work));

  return {
    markDone: ({ task, key }, signal) => once(task, key, (found) => closing.markDone(found, key, signal)),
    discard: ({ task, key }) => once(task, key, ({ id }) => closing.remove(id, true, key)),
    remove: ({ task, key }) => once(task, key, ({ id }) => closing.remove(id, false, key)),
    restore: ({ task, environment, key }, signal) =>
      once(task, key, ({ id }) => closing.restore(id, environment, key, signal)),

    restoreCheckpoint: ({ task, checkpoint, allowMarkers, key }) =>
      once(task, key, async (found) => {
        const { id, status } = found;
        if (status.state !== 'waiting' || status.reason === 'question') assertStopped(found, 'restore a checkpoint of');
        await workspaces.restoreCheckpoint(id, checkpoint, allowMarkers);
        await ledger.commit(id, { key, notes: [{ kind: 'state', text: `Put back to checkpoint ${checkpoint}` }] });
      }),

    repairWorkspace: ({ task, environment, key }, signal) =>
      once(task, key, async (found) => {
        if (found.shelf === 'removed') return closing.restore(found.id, environment, key, signal);
        if (found.status.state !== 'waiting') assertStopped(found, 'repair the workspace of');
        await environments.revive(found.id, environment);
        await workspaces.repair(found.id, signal);
        await ledger.commit(found.id, { key });
      }),

    relocateRepository: async (request) => views.tasks(await relocation.relocate(request)),

    inspectFolder: ({ folder, environment }) => repositories.inspect(folder, environment),
    async proposeSettings({ folder, environment }) {
      const canSandbox = sandboxes.prove(environment).then(
        () => true,
        () => false,
      );
      return proposedSettings((await repositories.inspect(folder, environment)).proposal, await canSandbox);
    },
    adoptableWorktrees: async ({ folder, environment }) =>
      repositories.adoptable((await repositories.locate(folder, environment)).root, environment),
    async trustRepository({ path, environment }) {
      await git.at(path, environment).trust();
      return undefined;
    },
  } satisfies SomeHandlers;
}

function assertStopped(task: Task, verb: string): void {
  if (isActive(task)) throw refusal(verb, task, UNTIL_IT_ENDS);
  if (task.status.state === 'done') throw refusal(verb, task, 'Its work is finished.');
}
