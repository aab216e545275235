import { DroverError, hasCode } from '../../base/errors';
import { nameFiles, oneLine } from '../../base/text';
import {
  changedScripts,
  mayHoldTests,
  TEST_LINES,
  usesPackageScripts,
  weakenedTests,
} from '../../core/opinions/weakened';
import type { HistoryEntry } from '../../core/review/description';
import { hasNewMarkers } from '../../core/review/markers';
import { pathsOf, sizeOf, type FileChange, type RepoChanges } from '../../core/review/review';
import { runsElsewhere } from '../../core/review/runs-elsewhere';
import { isConfined, type Task } from '../../core/task/task';
import { packageFolders, within } from '../../core/workspace/installed';
import { checkpointRefs } from '../../core/workspace/refs';
import { folderOf, taskReposOf, type Repo, type TaskRepo } from '../../core/workspace/workspace';
import type { Files } from '../ports/executor';
import type { Checkout } from '../ports/git';
import type { Places } from '../sessions/places';
import type { TaskSessions } from '../sessions/task-sessions';
import { merged, type Change } from '../state/change';
import { historyChange } from '../state/history';
import type { State } from '../state/state';
import {
  baseTip,
  exclusionsOf,
  fingerprintOf,
  originOf,
  savedWork,
  treesOf,
  type GitAt,
  type GitFor,
} from './own-work';

/** They are kept in the task's row, and nobody reads a longer list. */
const MAX_MARKED_FILES = 200;
const HUGE_BYTES = 50 * 1024 * 1024;

type RepoOnDisk = TaskRepo & { readonly folder: string };

/** Who changed the files, and so what is made of the change. */
export type Cause =
  /** The task, or Drover for it. */
  | { readonly by: 'task'; readonly label: string }
  /** Merging the base in, which is no change to the task's own work. */
  | { readonly by: 'base'; readonly label: string }
  | { readonly by: 'restore'; readonly label: string; readonly checkpoint: number }
  /** Unless `numbered`, it only brings what is said of the task up to date, so that each save does not add a checkpoint. */
  | { readonly by: 'user'; readonly label: string; readonly numbered: boolean };

interface Parts extends Pick<State, 'tasks' | 'values' | 'ledger'> {
  readonly localFiles: Files;
  readonly gitFor: GitFor;
  readonly places: Places;
  readonly sessions: TaskSessions;
}

/** The one reading of a task's files. Its size, its check's standing, its markers and its description all come from here. */
export class Checkpoints {
  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {}

  /** The task's repositories whose folders are there. */
  async reposOnDisk(task: Task): Promise<RepoOnDisk[]> {
    const expected = reposWithFolders(task);
    const there = await Promise.all(expected.map(({ folder }) => this.parts.localFiles.exists(folder)));
    return expected.filter((_, index) => there[index]);
  }

  /** Brings in what the task's processes have written, if they run elsewhere. */
  async pull(id: string): Promise<void> {
    const { tasks, places, sessions } = this.parts;
    if (reposWithFolders(tasks.get(id)).length > 0) await (await places.of(id)).pull(this.signal);
    await sessions.recordSandboxNews(id);
  }

  /** Saves every worktree, under the next number if it differs from the last. Returns the fingerprint. */
  async take(id: string, cause: Cause): Promise<string> {
    const { tasks, ledger, places, gitFor } = this.parts;
    // The user's edits are here, and can be saved whether or not an executor answers.
    if (cause.by !== 'user') await this.pull(id);
    else if (!tasks.get(id).placement?.outOfReach) await places.unlessOutOfReach(id, this.pull(id));
    const at = await gitFor(id);
    const task = tasks.get(id);
    const repos = await this.reposOnDisk(task);
    const numbered = cause.by !== 'user' || cause.numbered;
    if (numbered) this.#warnOfMissing(task, repos);
    if (repos.length === 0) return task.review.tree ?? '';

    const scanned = await Promise.all(
      repos.map(async (repo) => ({ ...repo, scan: await at(repo.folder).scan(exclusionsOf(task, repo.row)) })),
    );
    const tree = fingerprintOf(scanned.map(({ scan }) => scan.tree));
    const { tree: known, checkpoints = 0, checkpointed = known ?? '' } = task.review;
    const moved = scanned.some(({ row, scan }) => scan.head !== (row.saved?.head ?? row.start));
    // Its setup failed, and nobody has touched the worktree since.
    if (known === undefined && cause.by === 'user' && !moved && !scanned.some(({ scan }) => scan.dirty)) return tree;

    const isNew = numbered && (tree !== checkpointed || (checkpoints === 0 && cause.by !== 'user'));
    const checkRead = task.spec.check?.command;
    const searched = scanned.every(({ row }) => !row.saved || (row.markers && row.checkRead === checkRead));
    if (tree === known && !moved && !isNew && searched) return tree;

    const number = isNew ? checkpoints + 1 : undefined;
    const ref = checkpointRefs(id) + String(number ?? 'latest');
    const saving = scanned.map(async ({ repo, row, folder, scan }) => {
      const git = at(repo.path);
      const commit = isNew || scan.dirty ? await git.join(scan.tree, scan.parents, oneLine(cause.label)) : scan.head;
      const [origin] = await Promise.all([originOf(git, { repo, row }, commit), git.setRef(ref, commit)]);
      const files = await git.changes(origin, commit);
      const unchanged = tree === known && row.markers;
      const markers = unchanged || (await newMarkers(git, task, repo, { from: origin, to: commit, files }));
      const flags = isConfined(task) && { runsElsewhere: await runElsewhere(git, files) };
      const bulky = row.kind === 'inPlace' ? undefined : await bulkyIn(at(folder), { from: origin, to: commit, files });
      const isKnown = unchanged && row.checkRead === checkRead;
      const weakened = isKnown
        ? row.weakened
        : await weakenedBy(git, task, repo, { from: origin, to: commit, files }).catch(unlessTooLarge);
      const { editedNested } = scan;
      return {
        repo: repo.path,
        files,
        row: { saved: savedWork({ ...scan, commit }), markers, bulky, editedNested, weakened, checkRead, ...flags },
      };
    });
    const saved = await Promise.all(saving);
    const reading: Change = {
      rows: Object.fromEntries(saved.map(({ repo, row }) => [repo, row])),
      review: {
        tree,
        diff: sizeOf(saved.flatMap(({ files }) => files)),
        checkpoints: number ?? checkpoints,
        checkpointed: isNew || tree === checkpointed ? undefined : checkpointed,
        ...(tree !== known && cause.by !== 'base' && { work: tree }),
      },
    };
    const edited = cause.by === 'user' ? pathsOf(await this.changesBetween(task, checkpointed, tree)) : [];
    const entry = { checkpoint: number ?? checkpoints, tree };
    await ledger.commit(id, merged(reading, this.#describing(tasks.get(id), cause, entry, edited)));
    return tree;
  }

  /** The files that differ between two fingerprints of a task. */
  async changesBetween({ id, workspace }: Task, from: string, to: string): Promise<FileChange[]> {
    const [before, after] = [treesOf(from), treesOf(to)];
    if (from === to || before.length !== workspace.repos.length || after.length !== before.length) return [];
    const at = await this.parts.gitFor(id);
    const changes = workspace.repos.map(({ path }, index) => at(path).changes(before[index] ?? '', after[index] ?? ''));
    return (await Promise.all(changes)).flat();
  }

  /** Changes only the files, so that going back is itself something to review, commit or undo. */
  async restoreFiles(at: GitAt, task: Task, number: number, allowMarkers: boolean): Promise<void> {
    const planning = (await this.reposOnDisk(task)).map(async (repo) => {
      const git = at(repo.folder);
      const wanted = await checkpointCommit(git, task, number);
      const now = (await git.snapshot('Before restoring', exclusionsOf(task, repo.row))).commit;
      // A checkpoint from before the base was merged in must not take the base's changes out again.
      const [then, since] = await Promise.all([originOf(git, repo, wanted), originOf(git, repo, now)]);
      return { git, now, ...(then === since ? { tree: wanted, conflicts: [] } : await git.merge(since, wanted, then)) };
    });
    const restores = await Promise.all(planning);
    const files = restores.flatMap(({ conflicts }) => conflicts);
    if (files.length > 0 && !allowMarkers) {
      const why = `it conflicts with what its base has brought since, in ${nameFiles(files)}`;
      const message = `Checkpoint ${number} of "${task.spec.title}" was not restored: ${why}. Restoring it anyway leaves conflict markers to resolve.`;
      throw new DroverError('restore_conflict', message, { files });
    }
    for (const { git, now, tree } of restores) await git.restoreFiles(now, tree);
  }

  /** A turn adds its own entry to the history. This adds those of the user. */
  #describing(task: Task, cause: Cause, entry: HistoryEntry, edited: readonly string[]): Change {
    const { values } = this.parts;
    if (cause.by === 'restore') return historyChange(values, task, { ...entry, restored: cause.checkpoint });
    // In the middle of a turn, or in the user's own folder, nothing says whose edits these are or that they belong.
    const midTurn = task.progress?.turn && !task.progress.turn.end;
    if (cause.by !== 'user' || midTurn || task.spec.isolation === 'none') return {};
    const line = `Edited by hand: ${nameFiles(edited, 5)}`;
    const change = historyChange(values, task, edited.length > 0 ? { ...entry, line } : undefined);
    return cause.numbered ? change : { ...historyChange(values, task), task: change.task };
  }

  #warnOfMissing(task: Task, found: readonly RepoOnDisk[]): void {
    for (const { folder } of reposWithFolders(task)) {
      if (found.some((repo) => repo.folder === folder)) continue;
      const text = `No checkpoint was taken of ${folder}, because it is not there. Repair the workspace to build it again.`;
      const id = `missing:${folder}:${task.review.checkpoints ?? 0}`;
      this.parts.ledger.note(task.id, { kind: 'warning', text, id });
    }
  }
}

export const reposWithFolders = ({ workspace }: Task): RepoOnDisk[] =>
  taskReposOf(workspace).flatMap((repo) => {
    const folder = folderOf(repo.row);
    return folder === undefined ? [] : [{ ...repo, folder }];
  });

/** The changed files that would give a sandboxed task a way out, once they had landed. */
async function runElsewhere(git: Checkout, files: readonly FileChange[]): Promise<string[]> {
  const paths = pathsOf(files);
  return [...new Set([...paths.filter(runsElsewhere), ...(await git.runByGit(paths))])].slice(0, MAX_MARKED_FILES);
}

/** New folders of installed packages, and new files that a forge would warn of or refuse. */
async function bulkyIn(git: Checkout, { from, to, files }: Omit<RepoChanges, 'repo'>): Promise<string[] | undefined> {
  const added = files.flatMap(({ status, path }) => (status === 'added' ? path : []));
  const all = packageFolders(added).slice(0, MAX_MARKED_FILES);
  const isOld = await Promise.all(all.map((folder) => git.holds(from, folder)));
  const folders = all.filter((_, index) => !isOld[index]);
  const isInFolder = within(folders);
  const huge = await git.largerThan(
    HUGE_BYTES,
    to,
    added.filter((path) => !isInFolder(path)),
  );
  return folders.length + huge.length > 0 ? [...folders, ...huge].slice(0, MAX_MARKED_FILES) : undefined;
}

/** A flag is never a reason not to save the work. */
function unlessTooLarge(error: unknown): undefined {
  if (!hasCode(error, 'too_large')) throw error;
}

/** How the changes make the task's check easier to pass. */
async function weakenedBy(git: Checkout, task: Task, repo: Repo, { from, to, files }: Omit<RepoChanges, 'repo'>) {
  const tests = files.filter(({ path, oldPath = path }) => mayHoldTests(path) || mayHoldTests(oldPath));
  const old = tests.flatMap(({ path, oldPath = path, status }) => (status === 'added' ? [] : oldPath));
  const lines = [git.markerLines(from, old, TEST_LINES), git.markerLines(to, pathsOf(tests), TEST_LINES)] as const;
  const found = weakenedTests(tests, ...(await Promise.all(lines)));

  const { check, cwd } = task.spec;
  if (check && repo.path === task.workspace.repos[0]?.path) {
    const folder = cwd ? `${cwd}/` : '';
    const inFolder = files.flatMap(({ path, oldPath = path, ...file }) =>
      oldPath.startsWith(folder) ? { ...file, path: oldPath.slice(folder.length) } : [],
    );
    const readsManifest = usesPackageScripts(check.command) && inFolder.length > 0;
    const manifestAt = async (revision: string) => (await git.fileAt(revision, `${folder}package.json`))?.toString();
    const before = readsManifest ? await manifestAt(from) : undefined;
    const after = before && inFolder.some(({ path }) => path === 'package.json') ? await manifestAt(to) : before;
    found.push(...changedScripts(check.command, inFolder, { before, after }));
  }
  return found.length > 0 ? found : undefined;
}

/** The files with conflict markers that the base does not have. */
async function newMarkers(git: Checkout, { review }: Task, repo: Repo, { from, to, files }: Omit<RepoChanges, 'repo'>) {
  // A task can start from conflicting work, and those markers are no part of its own diff.
  const inherited = review.conflicted?.[repo.path] ?? [];
  const changed = files.filter(({ status, added, binary }) => status !== 'deleted' && (added > 0 || binary));
  const found = await git.markerLines(to, [...changed.map(({ path }) => path), ...inherited]);
  if (found.size === 0) return [];

  const oldPaths = new Map(files.map(({ path, oldPath = path }) => [path, oldPath]));
  const paths = [...found.keys()].flatMap((path) => [path, oldPaths.get(path) ?? path]);
  const base = (await baseTip(git, { repo })) ?? repo.baseCommit;
  const [inBase, atOrigin] = await Promise.all([git.markerLines(base, paths), git.markerLines(from, paths)]);
  const marked = [...found].filter(([path, lines]) => {
    const isNewTo = (other: typeof found) => hasNewMarkers(lines, other.get(oldPaths.get(path) ?? path));
    return isNewTo(inBase) && (inherited.includes(path) || isNewTo(atOrigin));
  });
  return marked.map(([path]) => path).slice(0, MAX_MARKED_FILES);
}

export async function checkpointCommit(git: Checkout, task: Task, number: number): Promise<string> {
  const commit = await git.resolve(checkpointRefs(task.id) + String(number));
  if (commit === undefined)
    throw new DroverError(
      'checkpoint_unknown',
      `"${task.spec.title}" has no checkpoint ${number}${task.review.landed ? ' any longer, since it has landed' : ''}.`,
    );
  return commit;
}
