import { DroverError, hasCode, messageOf } from '../../base/errors';
import { formatDuration, oneLine, tail } from '../../base/text';
import type { Finding } from '../../core/report/diagnosis';
import type { PreflightFinding } from '../../core/report/preflight';
import { lacksProgram } from '../../core/session/exit';
import { CONFIG_FILE } from '../../core/task-file/config-file';
import { pointingBackCaveat, taskReposOf } from '../../core/workspace/workspace';
import type { TaskSessions } from '../sessions/task-sessions';
import type { State } from '../state/state';
import type { BaseChecks } from '../workspace/base-checks';
import { HOOK_LIMIT_MS, hookRefusal, type GitFor } from '../workspace/own-work';
import type { Workspaces } from '../workspace/workspaces';
import type { Reporter } from './findings';

const MAX_OUTPUT = 1500;
const MAX_NOTES = 100;

export interface WorkspaceTrialParts extends Pick<State, 'clock' | 'tasks' | 'taskFiles'> {
  readonly gitFor: GitFor;
  readonly sessions: TaskSessions;
  readonly workspaces: Workspaces;
  readonly baseChecks: BaseChecks;
}

/** Tries a scratch task's setup, checks and commit. */
export class WorkspaceTrial {
  constructor(
    private readonly parts: WorkspaceTrialParts,
    private readonly id: string,
    private readonly findings: Reporter,
    private readonly signal: AbortSignal,
  ) {}

  /** Says whether the workspace is ready. */
  async setup(): Promise<boolean> {
    const { clock, tasks, workspaces } = this.parts;
    const { doing, found } = this.findings;
    const { spec, workspace } = tasks.get(this.id);
    const commands = workspace.repos.flatMap(({ settings }) => settings.setup ?? []).map((text) => oneLine(text, 200));
    const subject = 'Setup';
    doing(commands.length > 0 ? `Running the setup: ${commands.join(', ')}` : 'Making a worktree');
    const fromMs = clock.now();
    try {
      await workspaces.prepare(this.id, this.signal);
    } catch (error) {
      this.signal.throwIfAborted();
      const [first = '', ...output] = messageOf(error).split('\n');
      const text = hasCode(error, 'setup_failed')
        ? `${first.replace(/ in \S.*\.$/, '.')}${await this.#sandboxAdvice()} Mend "setup" in ${CONFIG_FILE}.`
        : `No worktree could be made: ${first}`;
      found({ subject, level: 'error', text, output: output.join('\n') || undefined });
      return false;
    }
    const durationMs = clock.now() - fromMs;
    const what = commands.length > 0 ? `${commands.join(', ')} passed` : 'There is none. A worktree was made';
    found({
      subject,
      level: 'ok',
      text: `${what} in ${formatDuration(durationMs)}${spec.sandbox ? ', in the sandbox' : ''}.`,
      durationMs,
    });
    const pointingBack = pointingBackCaveat(tasks.get(this.id).workspace);
    if (pointingBack) found({ subject, level: 'error', text: pointingBack });
    // Such as why setup will have to run for every task.
    for (const { kind, text } of await this.parts.taskFiles.readTimeline(this.id, MAX_NOTES))
      if (kind === 'warning') found({ subject, level: 'warning', text });
    return true;
  }

  async check(command: string): Promise<void> {
    const { clock, tasks, baseChecks } = this.parts;
    const name = oneLine(command, 200);
    this.findings.doing(`Running the check: ${name}`);
    const fromMs = clock.now();
    const { ok, exit, ending, output } = await baseChecks.runIn(this.id, command, this.signal);
    const durationMs = clock.now() - fromMs;
    const [repo] = tasks.get(this.id).workspace.repos;
    const where = `on ${repo?.baseBranch ?? 'the base'}, in ${formatDuration(durationMs)}`;
    const advice = ok ? '' : await this.#sandboxAdvice();
    const found = (level: Finding['level'], text: string) =>
      this.findings.found({
        subject: 'Check',
        level,
        text: text + advice,
        durationMs,
        output: ok ? undefined : tail(output, MAX_OUTPUT),
      });

    if (ok) found('ok', `${name} passes ${where}.`);
    else if (lacksProgram(exit, output))
      found('error', `${name} could not run, since a program is missing. Install it with "setup" in ${CONFIG_FILE}.`);
    else if (exit.cause !== 'exited') found('error', `${name} ${ending}. A check has to end by itself.`);
    else
      found(
        'warning',
        `${name} already fails ${where}. Every task will fail it unless that is its job: mend it, or give another check.`,
      );
  }

  /** The hooks get the repository's latest subject, since the agents are asked to follow that style. */
  async commit(): Promise<void> {
    const { tasks, gitFor } = this.parts;
    const at = await gitFor(this.id);
    this.findings.doing('Trying the commit hooks and signing');
    for (const { row } of taskReposOf(tasks.get(this.id).workspace)) {
      const git = at(row.worktree ?? '', this.signal);
      const [message = 'Try the hooks'] = await git.subjects(undefined, row.start, 1);
      await this.#report(
        'Commit hooks',
        async () =>
          `They refuse a commit that changes nothing. Mend them, or install what they need with "setup".${await this.#sandboxAdvice()}`,
        async () => {
          try {
            await git.tryHooks(message, HOOK_LIMIT_MS);
            return { level: 'ok', text: 'None refuses a commit or waits for a key.' };
          } catch (error) {
            const refusal = hookRefusal(error);
            if (refusal?.about !== 'message') throw error;
            const text = `One refuses the message of your latest commit, "${oneLine(message)}". An agent will be asked for a message that it takes, and a task of commands will wait for you unless its title is one.`;
            return { level: 'warning', text, output: tail(refusal.output, MAX_OUTPUT) };
          }
        },
      );
      await this.#report(
        'Signing',
        () => `A commit cannot be signed with nobody there, as when the key wants a passphrase. ${UNLOCK}`,
        async () => SIGNING[await git.trySigning()],
      );
    }
  }

  /** What works in the user's own shell may fail only for want of something in the sandbox. */
  async #sandboxAdvice(): Promise<string> {
    const { tasks, sessions } = this.parts;
    if (!tasks.get(this.id).spec.sandbox) return '';
    await sessions.recordSandboxNews(this.id);
    const { blockedHosts } = tasks.get(this.id);
    return blockedHosts
      ? ` The sandbox blocked ${blockedHosts.join(', ')}: if that is needed, add it under "sandbox.network".`
      : ' That was in the sandbox, which has none of your own files, variables or ports unless "sandbox" names them under "read", "env" or "network".';
  }

  async #report(
    subject: string,
    ifRefused: () => string | Promise<string>,
    attempt: () => Promise<Pick<PreflightFinding, 'level' | 'text' | 'output'> | undefined>,
  ) {
    try {
      const outcome = await attempt();
      if (outcome) this.findings.found({ subject, ...outcome });
    } catch (error) {
      this.signal.throwIfAborted();
      const output =
        error instanceof DroverError && typeof error.data.output === 'string' ? error.data.output : messageOf(error);
      this.findings.found({ subject, level: 'error', text: await ifRefused(), output: tail(output, MAX_OUTPUT) });
    }
  }
}

const UNLOCK =
  'Add the key to ssh-agent, have gpg-agent keep its passphrase all night, or turn commit.gpgSign off here.';

const SIGNING = {
  off: undefined,
  works: { level: 'ok', text: 'A commit was signed with nobody there.' },
  cached: {
    level: 'warning',
    text: 'The key has a passphrase, which gpg-agent knows now and may forget in the night. Raise default-cache-ttl and max-cache-ttl in gpg-agent.conf.',
  },
} as const;
