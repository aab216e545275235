import type { Api } from '../../api/api';
import { count } from '../../base/text';
import type { TaskView } from '../../core/task/view';
import { foldersFor } from '../arguments';
import { askYesOrNo } from '../ask';
import { isUnderWay } from '../follow';
import { aligned, render, tell } from '../output';
import { taskRow } from '../wording';

/** Someone who detached from a file's tasks may run it again only to watch them. Gives those tasks, if that is so. */
export async function tasksToRejoin(api: Api, source: { text: string; name: string }): Promise<TaskView[] | undefined> {
  const open = await api.list({
    folders: foldersFor({}),
    states: ['queued', 'running', 'waiting', 'review'],
    rescan: false,
  });
  if (!open.some(isUnderWay)) return undefined;
  // These bring the YAML library, which is slow to load.
  const [{ inspectTasks }, { noRepoConfig }] = await Promise.all([
    import('../../core/task-file/read-tasks'),
    import('../../core/task-file/repo-config'),
  ]);
  const context = { config: noRepoConfig, defaultAgent: 'auto', nowMs: Date.now(), knownTask: () => true };
  const titles = new Set(inspectTasks(source, context).entries.map(({ spec }) => spec.title));
  const same = open.filter(({ title }) => titles.has(title));
  if (!same.some(isUnderWay)) return undefined;
  tell(`The queue already has ${count(same.length, 'task')} with a title from this file:`);
  tell(aligned(same.map(taskRow)).map(render).join('\n'));
  return (await askYesOrNo('Queue the file again? With no, those are followed.', false)) ? undefined : same;
}
