import { setTimeout } from 'node:timers/promises';
import { isAlive, processTable, sendSignal, type ProcessRef, type ProcessRow } from './process-table';

/** Every process of a session inherits this, which finds those that have left its terminal and lost their parent. */
export const MARKER_VARIABLE = 'DROVER_SESSION_MARKER';

/** Interactive shells ignore SIGTERM but not SIGHUP. The first two stages fit well inside the editor's 5 s shutdown. */
const STAGES = [
  { signal: 'SIGTERM', waitMs: 1500 },
  { signal: 'SIGHUP', waitMs: 500 },
  { signal: 'SIGKILL', waitMs: 5000 },
] as const;

/** Windows has no way to ask a process to end. */
export const stagesFor = (platform: NodeJS.Platform) => (platform === 'win32' ? STAGES.slice(-1) : STAGES);

/** Nothing announces the end of a process that is not our child. Most go at once, so polling starts fast. */
const FIRST_POLL_MS = 4;
const SLOWEST_POLL_MS = 100;

interface Tree {
  readonly marker: string;
  readonly root?: ProcessRef | undefined;
  /** The root's pid, to find the rest of its terminal session. Give it only while the pid cannot have been reused. */
  readonly leader?: number | undefined;
}

/** Ends a session's processes and verifies it. Returns the ids of any that even SIGKILL did not end. */
export async function endTree(tree: Tree, table = processTable): Promise<number[]> {
  const known = new Map(tree.root ? [[tree.root.pid, tree.root.start]] : []);
  const look = async () => membersOf(await table.all(), tree, known);
  // Listing takes time, so it can miss a process in the middle of a fork or an exec.
  const find = async () => {
    const found = await look();
    return found.length > 0 ? found : setTimeout(FIRST_POLL_MS).then(look);
  };
  let members = await find();
  for (const { signal, waitMs } of stagesFor(process.platform)) {
    let told = false;
    for (const waited = polls(waitMs); members.length > 0; members = await find()) {
      // SIGTERM and SIGHUP are sent once, since a process that starts after them may be doing the clean-up.
      if (!told || signal === 'SIGKILL') for (const { pid } of members) tell(pid, signal);
      told = true;
      if ((await waited.next()).done) break;
    }
  }
  return members.map(({ pid }) => pid);
}

/** Signals one process, if it is still the same one, and says whether it went in time. */
export async function endProcess(target: ProcessRef, signal: NodeJS.Signals, waitMs: number): Promise<boolean> {
  if (await isAlive(target)) tell(target.pid, signal);
  return goesWithin(target, waitMs);
}

export async function goesWithin(target: ProcessRef, waitMs: number): Promise<boolean> {
  for (const waited = polls(waitMs); await isAlive(target);) {
    if ((await waited.next()).done) return false;
  }
  return true;
}

/** Members are remembered in `known`, because one found by descent loses its parent as the tree dies. */
function membersOf(rows: readonly ProcessRow[], tree: Tree, known: Map<number, string>): ProcessRow[] {
  const others = rows.filter(({ pid }) => pid !== process.pid);
  const marker = `${MARKER_VARIABLE}=${tree.marker}`;
  const members = new Set(
    others.filter(
      (row) =>
        known.get(row.pid) === row.start ||
        (tree.leader !== undefined && row.leader === tree.leader) ||
        row.hasVariable(marker),
    ),
  );
  for (const member of members) {
    known.set(member.pid, member.start);
    for (const row of others) {
      // Windows keeps a dead parent's id, which a younger process may have taken.
      const isKin = row.parent === member.pid || row.leader === member.pid;
      if (isKin && row.startOrder >= member.startOrder) members.add(row);
    }
  }
  // The oldest is told first, or a shell would report its child's death and run the next command.
  return [...members].sort((a, b) => a.startOrder - b.startOrder);
}

function tell(pid: number, signal: NodeJS.Signals): void {
  sendSignal(pid, process.platform === 'win32' ? 'SIGKILL' : signal);
  // A stopped process handles no signal until it runs again.
  if (process.platform !== 'win32' && signal !== 'SIGKILL') sendSignal(pid, 'SIGCONT');
}

async function* polls(waitMs: number): AsyncGenerator<void> {
  const end = performance.now() + waitMs;
  for (let pauseMs = FIRST_POLL_MS; performance.now() < end; pauseMs = Math.min(pauseMs * 2, SLOWEST_POLL_MS)) {
    yield await setTimeout(pauseMs);
  }
}
