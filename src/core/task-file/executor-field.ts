import type { Settings } from '../settings';
import type { TaskSpec } from '../task/spec';
import type { WrittenTask } from './fields';
import { quoted, suggest, type Complain } from './problem';
import { fold } from './quantities';
import { resolveSandbox } from './sandbox-field';

const LOCAL = 'local';

/** Where a task runs. It is `confined` if, wherever that is, its processes can do no harm outside. */
export function resolveExecutor(
  task: Pick<WrittenTask, 'executor' | 'sandbox'>,
  known: Settings['executors'] | undefined,
  complain: Complain,
): Pick<TaskSpec, 'executor' | 'sandbox'> & { confined: boolean } {
  const all = Object.keys(known ?? {});
  const spelt = (name: string) => (all.includes(name) ? name : (all.find((each) => fold(each) === fold(name)) ?? name));
  const names = [...new Set(task.executor?.map(spelt))];
  const isLocal = (name: string) => fold(name) === LOCAL && !all.includes(name);
  if (names.every(isLocal)) return { sandbox: resolveSandbox(task.sandbox), confined: !!task.sandbox };

  const refuse = (message: string) => complain(['executor'], message);
  for (const name of names.filter((each) => !all.includes(each))) {
    if (isLocal(name)) refuse('A list chooses among executors, and this machine is not one. Take "local" out of it.');
    else if (known) refuse(`${quoted(name)} is not in the setting drover.executors. ${suggest(name, all)}`);
  }
  const executors = Object.entries(known ?? {}).filter(([name]) => names.includes(name));
  const [sandboxing] = executors.find(([, { sandbox }]) => sandbox) ?? [];
  if (sandboxing !== undefined && task.sandbox === false)
    complain(['sandbox'], `${quoted(sandboxing)} runs every task in a sandbox. Remove this, or name another executor.`);
  const sandbox = resolveSandbox(task.sandbox ?? sandboxing !== undefined);
  for (const [name, { kubernetes, networkRestricted, sandbox: hasOne }] of sandbox ? executors : [])
    if (kubernetes && !networkRestricted && !hasOne)
      refuse(
        `The pods of ${quoted(name)} can reach any host, so they cannot stand in for this task's sandbox. Add "sandbox: false", or limit their network and set "networkRestricted" on that executor.`,
      );
  const inPods = executors.length > 0 && executors.every(([, { kubernetes }]) => kubernetes);
  return { executor: names, sandbox, confined: !!sandbox || inPods };
}
