import type { SomeHandlers } from '../../api/api';
import { DroverError } from '../../base/errors';
import { hostEntry } from '../../base/hosts';
import { refusal } from '../../core/task/lifecycle';
import type { Task } from '../../core/task/task';
import type { Control } from '../run/control';
import type { Places } from '../sessions/places';
import type { State } from '../state/state';
import type { Views } from './views';

interface Parts extends Pick<State, 'ledger'> {
  readonly places: Places;
  readonly control: Control;
  readonly views: Views;
}

export function blockedHostHandlers({ ledger, places, control, views }: Parts) {
  async function allow(task: Task, hosts: readonly string[]): Promise<Task> {
    const { id, spec, blockedHosts = [] } = task;
    if (!spec.sandbox) throw new DroverError('wrong_state', `"${spec.title}" has no sandbox, so no host is blocked.`);
    if (hosts.length === 0)
      throw new DroverError('wrong_state', `The sandbox of "${spec.title}" has no blocked host left to allow.`);
    if (task.status.state === 'done' || task.shelf === 'removed')
      throw refusal('allow hosts for', task, 'That is for a task that is not finished.');
    const sandbox = { ...spec.sandbox, network: [...new Set([...spec.sandbox.network, ...hosts])] };
    const unknown = hosts.find((host) => !blockedHosts.includes(host) && !spec.sandbox?.network.includes(host));
    if (unknown?.startsWith('localhost:'))
      throw new DroverError(
        'invalid_params',
        `A port of this machine cannot be added to a task that is queued. Put ${unknown} under "sandbox.network", and queue it again.`,
      );
    if (unknown !== undefined) {
      const known = blockedHosts.length > 0 ? ` It has blocked ${blockedHosts.join(', ')}.` : '';
      throw new DroverError('invalid_params', `The sandbox of "${spec.title}" has not blocked ${unknown}.${known}`);
    }

    const left = blockedHosts.filter((host) => !hosts.includes(host));
    const allowed = await ledger.commit(id, {
      task: { spec: { ...spec, sandbox }, blockedHosts: left.length > 0 ? left : undefined },
      notes: [{ kind: 'decision', text: `You allowed its sandbox to reach ${hosts.join(', ')}.` }],
    });
    await (await places.of(id)).sandbox?.allow(hosts);
    return allowed;
  }

  return {
    allowHosts: async ({ task: id, key, hosts: named, environment }) =>
      views.task(
        await ledger.once(id, key, async (before) => {
          const hosts = named?.map((host) => hostEntry(host) ?? host) ?? before.blockedHosts ?? [];
          const task = await allow(before, hosts);
          const text = `The sandbox now lets you reach ${hosts.join(', ')}. Do what that kept you from doing.`;
          if (canBeTold(task)) await control.sendBack(task.id, text, { key });
          else if (task.status.state === 'failed') await control.retry(task.id, environment, key);
          else await ledger.commit(task.id, { key });
        }),
      ),
  } satisfies SomeHandlers;
}

/** To a task that is waiting, a message could pass for the answer to its question. */
const canBeTold = ({ status, progress }: Task): boolean =>
  Boolean(progress?.conversations.length) &&
  (status.state === 'running'
    ? status.phase !== 'landing' && !progress?.checkOnly
    : ['review', 'failed'].includes(status.state));
