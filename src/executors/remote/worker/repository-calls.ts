import { existsSync } from 'node:fs';
import { mkdir, rm, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { BRANCHES } from '../../../core/workspace/refs';
import type { MirrorChange, RepositoryTraits } from '../../../engine/ports/mirroring';
import type { CallContext } from '../protocol';
import type { WorkerTasks } from './tasks';

/** The commits that tasks have started from. They tell the engine what it need not send again. */
const KNOWN = 'refs/drover/known/';
const MAX_KNOWN = 30;

interface Where {
  readonly task: string;
  readonly repo: string;
  readonly worktree: string;
}

type Refs = readonly (readonly [ref: string, id: string])[];

/** The worker's side of a `Mirror`. A host has one repository with no files for each of the user's, and tasks have worktrees of it. */
export function repositoryCalls(tasks: WorkerTasks) {
  const repository = ({ task, repo }: Where) => tasks.git(task, repo);
  const worktree = ({ task, repo, worktree: folder }: Where) => tasks.git(task, repo, folder);

  return {
    /** Returns commits whose whole history is here. */
    async openRepository(at: Where & { traits: RepositoryTraits }) {
      await mkdir(at.repo, { recursive: true, mode: 0o700 });
      await tasks.plainGit(at.repo).initMirror(at.traits);
      const known = (await repository(at).refs(KNOWN)).map(({ commit }) => commit);
      await repository(at).deleteRefs(known.slice(MAX_KNOWN).map((commit) => KNOWN + commit));
      return known;
    },

    noteCommit: (at: Where & { commit: string; refs: Refs }) =>
      repository(at)
        .mirrorRefs([[KNOWN + at.commit, at.commit]])
        .then(() => repository(at).mirrorRefs(at.refs)),

    async checkOut(at: Where & { branch: string; commit: string }) {
      const { branch, commit } = at;
      await rm(at.worktree, { recursive: true, force: true });
      await tasks.forgetWorktrees(at.task, at.repo, (folder) => folder === at.worktree);
      await repository(at).setRef(BRANCHES + branch, commit);
      await repository(at).addWorktree(at.worktree, { branch, commit, create: false });
    },

    /** Nothing, if the worktree has gone. */
    async scan(at: Where, { signal }: CallContext) {
      if (!existsSync(at.worktree) || !existsSync(at.repo)) return undefined;
      await tasks.place(at.task).pull(signal);
      return worktree(at).scanMirror();
    },

    async apply(at: Where & { change: MirrorChange; refs: Refs }, { signal }: CallContext) {
      if (!existsSync(at.worktree)) return false;
      if (at.refs.length > 0) await repository(at).mirrorRefs(at.refs);
      // A sandbox's own git has to agree with the worktree both before and after.
      await tasks.place(at.task).pull(signal);
      const applied = await worktree(at).applyMirror(at.change);
      await tasks.place(at.task).pull(signal);
      return applied;
    },

    /** Returns its size. */
    async writePack(at: Where & { file: string; wanted: readonly string[]; known: readonly string[] }) {
      await mkdir(dirname(at.file), { recursive: true });
      await repository(at).writePack(at.file, at.wanted, await repository(at).present(at.known));
      return (await stat(at.file)).size;
    },

    /** The file is deleted once it has been read, so with no file that is done already. */
    async readPack(at: Where & { file: string }) {
      if (existsSync(at.file)) await repository(at).readPack(at.file, 'user');
      await rm(at.file, { force: true });
    },
  };
}
