import type { SomeHandlers } from '../../api/api';
import type { Rescans } from '../review/rescans';
import type { State } from '../state/state';
import type { Repositories } from '../workspace/repositories';
import type { Views } from './views';

interface Parts extends Pick<State, 'tasks' | 'ledger' | 'taskFiles'> {
  readonly repositories: Repositories;
  readonly rescans: Rescans;
  readonly views: Views;
}

/** The calls that read tasks. */
export const listingHandlers = ({ tasks, ledger, taskFiles, repositories, rescans, views }: Parts) =>
  ({
    async list({ ids, folders, rescan, ...query }) {
      const repos = await repositories.rootsOf(folders);
      const find = () => ids?.map((id) => tasks.get(id)) ?? tasks.query({ ...query, repos });
      const found = find();
      return ledger.afterSaving(views.tasks(rescan && (await rescans.beforeShowing(found)) ? find() : found));
    },
    repositoriesOf: async ({ folders }) => (await repositories.rootsOf(folders)) ?? [],
    async get({ task }) {
      await rescans.beforeShowingOne(tasks.get(task));
      return ledger.afterSaving(views.detail(tasks.get(task)));
    },
    timeline: ({ task, limit }) => taskFiles.readTimeline(tasks.get(task).id, limit),
  }) satisfies SomeHandlers;
