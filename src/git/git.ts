import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Environment } from '../base/environment';
import { DroverError, hasCode } from '../base/errors';
import { Lanes } from '../base/lanes';
import type { Logger } from '../base/logger';
import { isGitTooOld, OLDEST_GIT } from '../base/versions';
import type { Checkout, Git, Location, OnBehalf } from '../engine/ports/git';
import { Trash } from '../processes/trash';
import { author, commitAll } from './commits';
import { changes, fileAt, hunks, largerThan, markerLines, patch } from './diffs';
import { commits, commitsMadeOn, formerTips, messages } from './history';
import { copyLocalFiles, filesMatching, ignoredNames } from './local-files';
import { clearStaleLocks, isGitRunningIn } from './locks';
import { merge, mergeIn, replay, unmergedFiles } from './merges';
import { assertMovable, moveBranch, settleMove } from './move-branch';
import { unpublishedWork, unsavedRepositories } from './nested';
import { pointingBack } from './pointing-back';
import { recentWork } from './recent-work';
import * as refs from './refs';
import * as remotes from './remotes';
import { GitRunner, type SharedState } from './runner';
import { RunningCalls } from './running-calls';
import * as sandboxed from './sandboxed';
import { afterSetup, beforeSetup, leaveOutCopies, uncommitted } from './setup-output';
import { joinCommits, restoreFiles, scan, snapshot } from './snapshots';
import { checkOutChanged } from './sparse';
import { tryHooks, trySigning } from './trial-commit';
import { applyMirror, partlyApplied, scanMirror } from './mirror';
import * as transfer from './transfer';
import * as worktrees from './worktrees';

export function createGit({ home, logger }: { home: string; logger: Logger }): Git {
  const running = new RunningCalls(join(home, 'git'));
  const shared: SharedState = {
    logger,
    running,
    worktrees: join(home, 'worktrees'),
    trash: new Trash(home),
    lanes: new Lanes(),
    commonDirs: new Map(),
    cache: new Map(),
  };
  /** The values of PATH whose git is known to be recent enough. */
  const approved = new Set<string | undefined>();

  async function version(environment: Environment): Promise<string> {
    const text = await new GitRunner(tmpdir(), environment, shared).text(['version']);
    return /\d+(\.\d+)+/.exec(text)?.[0] ?? text;
  }

  async function requireMergeTree({ environment }: GitRunner): Promise<void> {
    if (approved.has(environment.PATH)) return;
    const found = await version(environment);
    if (isGitTooOld(found))
      throw new DroverError('git_too_old', `Drover needs git ${OLDEST_GIT} or later, and found ${found}. Update git.`);
    approved.add(environment.PATH);
  }

  async function locate(git: GitRunner): Promise<Location> {
    await requireMergeTree(git);
    return refs.locate(git).catch(async (error: unknown) => {
      throw (hasCode(error, 'not_a_repository') ? await worktrees.notACheckout(git) : undefined) ?? error;
    });
  }

  function at(folder: string, environment: Environment, signal?: AbortSignal, task?: OnBehalf): Checkout {
    const git = new GitRunner(folder, environment, shared, signal, task);
    const here =
      <Args extends unknown[], Result>(operation: (git: GitRunner, ...args: Args) => Result) =>
      (...args: Args) =>
        operation(git, ...args);

    return {
      locate: here(locate),
      trust: here(refs.trust),
      resolve: here(refs.resolve),
      treeOf: here(refs.treeOf),
      holds: async (revision, path) =>
        (await git.call(['cat-file', '-e', `${revision}:${path}`], { accept: 'any' })).code === 0,
      refs: here(refs.refs),
      setRef: here(refs.setRef),
      deleteRefs: here(refs.deleteRefs),
      isAncestor: here(refs.isAncestor),
      mergeBases: here(refs.mergeBases),
      commits: here(commits),
      messages: here(messages),
      formerTips: here(formerTips),
      commitsMadeOn: here(commitsMadeOn),
      recentWork: here(recentWork),
      subjects: here(refs.subjects),
      commitsTouching: here(refs.commitsTouching),

      worktrees: here(worktrees.worktrees),
      addWorktree: here(worktrees.addWorktree),
      populate: here(worktrees.populate),
      checkOutChanged: here(checkOutChanged),
      removeWorktree: here(worktrees.removeWorktree),
      isLinked: here(worktrees.isLinked),
      reconnectWorktree: here(worktrees.reconnectWorktree),
      attachHead: here(worktrees.attachHead),
      clearStaleLocks: here(clearStaleLocks),
      unsavedRepositories: here(unsavedRepositories),
      unpublishedWork: here(unpublishedWork),
      copyLocalFiles: here(copyLocalFiles),
      ignoredNames: here(ignoredNames),
      leaveOutCopies: here(leaveOutCopies),
      pointingBack: here(pointingBack),
      beforeSetup: here(beforeSetup),
      afterSetup: here(afterSetup),
      filesMatching: here(filesMatching),
      uncommitted: here(uncommitted),
      largerThan: here(largerThan),
      committedNames: () => git.fields(['ls-tree', '-z', '--name-only', '--full-tree', 'HEAD']),

      scan: here(scan),
      snapshot: here(snapshot),
      restoreFiles: here(restoreFiles),
      commitAll: here(commitAll),
      tryHooks: here(tryHooks),
      trySigning: here(trySigning),
      changes: here(changes),
      patch: here(patch),
      fileAt: here(fileAt),
      hunks: here(hunks),
      markerLines: here(markerLines),

      merge: here(merge),
      join: here(joinCommits),
      author: here(author),
      replay: here(replay),
      mergeIn: here(mergeIn),
      unmergedFiles: here(unmergedFiles),
      assertMovable: here(assertMovable),
      moveBranch: here(moveBranch),
      settleMove: here(settleMove),

      remotes: here(remotes.remotes),
      upstream: here(remotes.upstream),
      fetch: here(remotes.fetch),
      push: here(remotes.push),

      markSandboxed: here(sandboxed.markSandboxed),
      settingsForSandbox: here(sandboxed.settingsForSandbox),
      state: here(sandboxed.state),
      setState: here(sandboxed.setState),
      sharedRefs: here(sandboxed.sharedRefs),
      takeCommits: here(sandboxed.takeCommits),
      isInUse: () => isGitRunningIn(folder),
      runByGit: here(sandboxed.runByGit),

      whyNotMirrored: here(transfer.whyNotMirrored),
      traits: here(transfer.traits),
      initMirror: here(transfer.initMirror),
      copies: here(transfer.copies),
      tagsBefore: here(transfer.tagsBefore),
      mirrorRefs: here(transfer.mirrorRefs),
      scanMirror: here(scanMirror),
      applyMirror: here(applyMirror),
      partlyApplied: here(partlyApplied),
      present: here(transfer.present),
      writePack: here(transfer.writePack),
      readPack: here(transfer.readPack),
    };
  }

  return { at, version, letGo: () => (running.lettingGo = true) };
}
