import { quoted, suggest, type Complain } from './problem';

export interface Follower {
  readonly name?: string;
  readonly after: readonly string[];
  readonly complain: Complain;
}

/** Suggestions cost a comparison with every name, so a file with thousands of wrong ones gets only the first. */
const MAX_SUGGESTIONS = 20;
const MAX_NAMES_IN_CYCLE = 8;

/** Refuses repeated ids, names that are neither in the file nor known, and cycles. */
export function checkAfter(tasks: readonly Follower[], knownTask: (name: string) => boolean): void {
  const byName = new Map<string, Follower>();
  for (const task of tasks) {
    if (task.name === undefined) continue;
    if (byName.has(task.name)) task.complain(['id'], `Another task in this file has the id ${quoted(task.name)}.`);
    else byName.set(task.name, task);
  }

  let unknown = 0;
  for (const { after, complain } of tasks) {
    after.forEach((name, index) => {
      if (byName.has(name) || knownTask(name) || ++unknown > MAX_SUGGESTIONS) return;
      const advice = name.includes(',')
        ? 'Put several names in brackets: [a, b].'
        : byName.size > 0
          ? suggest(name, [...byName.keys()])
          : 'Give the task to follow an "id".';
      complain(after.length > 1 ? ['after', index] : ['after'], `No task has the id ${quoted(name)}. ${advice}`);
    });
  }

  const cleared = new Set<string>();
  const trail = new Set<string>();
  const visit = (name: string): void => {
    const task = byName.get(name);
    if (!task || cleared.has(name)) return;
    if (trail.has(name)) {
      const cycle = [...trail].slice([...trail].indexOf(name)).map(quoted);
      const shown = cycle.length > MAX_NAMES_IN_CYCLE ? [...cycle.slice(0, MAX_NAMES_IN_CYCLE), '…'] : cycle;
      task.complain(['after'], `This is a cycle, so none could start: ${[...shown, quoted(name)].join(' after ')}.`);
      cleared.add(name);
      return;
    }
    trail.add(name);
    for (const earlier of task.after) visit(earlier);
    trail.delete(name);
    cleared.add(name);
  };
  for (const name of byName.keys()) visit(name);
}
