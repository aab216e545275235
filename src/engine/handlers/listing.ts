import type { SomeHandlers } from '../../api/api';
import type { State } from '../state/state';
import type { Repositories } from '../workspace/repositories';
import type { Views } from './views';

interface Parts extends Pick<State, 'tasks' | 'ledger' | 'taskFiles'> {
  readonly repositories: Repositories;
  readonly views: Views;
}

/** The calls that read tasks. */
export const listingHandlers = ({ tasks, ledger, taskFiles, repositories, views }: Parts) =>
  ({
    async list({ folders, ...query }) {
      const repos = await repositories.rootsOf(folders);
      return ledger.afterSaving(views.tasks(tasks.query({ ...query, repos })));
    },
    get: ({ task }) => ledger.afterSaving(views.detail(tasks.get(task))),
    timeline: ({ task, limit }) => taskFiles.readTimeline(tasks.get(task).id, limit),
  }) satisfies SomeHandlers;
