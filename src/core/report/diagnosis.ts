import { count, gigabytes } from '../../base/text';
import { isGitTooOld, OLDEST_GIT } from '../../base/versions';

export interface AgentInfo {
  readonly name: string;
  readonly title: string;
  /** Absent when it is not installed. */
  readonly path?: string;
}

export interface AgentDiagnosis extends AgentInfo {
  readonly isDefault: boolean;
  readonly version?: string;
  readonly testedVersion?: string;
  /** Why it could not be found or run, with the way out. */
  readonly problem?: string;
  /** The names of the variables that are set and would bill an API key instead of a login. */
  readonly keyVariables: readonly string[];
  /** The user's own settings for it that Drover cannot fully work with, each as a sentence. */
  readonly hindrances?: readonly string[];
}

export interface SetupCacheUse {
  readonly folder: string;
  readonly entries: number;
  readonly bytes: number;
  readonly limitBytes: number;
}

export interface ExecutorDiagnosis {
  readonly name: string;
  readonly problem?: string;
  /** The version of git there. */
  readonly git?: string;
  /** The agents that are installed there, each with its version. */
  readonly agents?: readonly string[];
  /** Its pods are not said to be limited in what they can reach. */
  readonly openNetwork?: boolean;
}

export interface Diagnosis {
  readonly agents: readonly AgentDiagnosis[];
  readonly git: { readonly version?: string; readonly problem?: string };
  /** How a trial of the sandbox went. An engine of 0.1.0 makes none. */
  readonly sandbox?: { readonly problem?: string };
  readonly executors?: readonly ExecutorDiagnosis[];
  readonly setupCache?: SetupCacheUse;
  /** What keeps answers from a phone from working as they are set. */
  readonly phone?: readonly string[];
  /** Where state lives. */
  readonly home: string;
}

export interface Finding {
  readonly subject: string;
  /** `absent` is an agent or a sandbox that is not installed and that nothing depends on. */
  readonly level: 'ok' | 'absent' | 'warning' | 'error';
  readonly text: string;
  readonly path?: string;
}

/** A diagnosis as rows to show. Drover can run a task unless one of them is an `error`. */
export const findingsOf = ({
  agents,
  git,
  sandbox,
  executors = [],
  setupCache,
  phone = [],
  home,
}: Diagnosis): Finding[] => [
  ...agents.flatMap(agentFindings),
  gitFinding(git),
  ...(sandbox ? [sandboxFinding(sandbox.problem)] : []),
  ...executors.flatMap(executorFindings),
  ...phone.map((text): Finding => ({ subject: 'Phone', level: 'warning', text })),
  ...(setupCache ? [cacheFinding(setupCache)] : []),
  { subject: 'State', level: 'ok', text: 'The database, logs and worktrees are kept here.', path: home },
];

function agentFindings(agent: AgentDiagnosis): Finding[] {
  const { title: subject, path, version, testedVersion, problem } = agent;
  if (path === undefined || problem !== undefined) {
    const level = agent.isDefault ? 'error' : path === undefined ? 'absent' : 'warning';
    return [{ subject, level, text: problem ?? 'Not installed.', path }];
  }
  const billing = agent.keyVariables.map((name): Finding => ({
    subject,
    level: 'warning',
    text: `${name} is set, so tasks may be billed to that key instead of your subscription. Unset it to use your login.`,
  }));
  const warnings = [
    ...billing,
    ...(agent.hindrances ?? []).map((text): Finding => ({ subject, level: 'warning', text })),
  ];
  const installed = version ? `Version ${version}` : 'Installed';
  if (testedVersion === undefined) return [{ subject, level: 'ok', text: `${installed}.`, path }, ...warnings];
  const found: Finding =
    numberIn(version) === testedVersion
      ? { subject, level: 'ok', text: `${installed}, which Drover was tested with.`, path }
      : { subject, level: 'warning', text: `${installed}. Drover was tested with ${testedVersion}.`, path };
  return [found, ...warnings];
}

const sandboxFinding = (problem?: string): Finding => ({
  subject: 'Sandbox',
  level: problem === undefined ? 'ok' : 'absent',
  text: problem ?? 'A trial command ran in it, with no other files and no network.',
});

export function executorFindings({ name, problem, git = '', agents = [], openNetwork }: ExecutorDiagnosis) {
  const found = (level: 'ok' | 'warning' | 'error', text: string) => ({ subject: `Executor ${name}`, level, text });
  if (problem !== undefined) return [found('error', problem)];
  const network =
    'Its pods can reach whatever the cluster can, and their agents ask for no permission. Limit that with a NetworkPolicy, then set "networkRestricted": true.';
  return [
    isGitTooOld(git)
      ? found('error', `Its git, ${git}, is too old. Install ${OLDEST_GIT} or later there.`)
      : found('ok', `A trial command ran there. It has git ${git}, and ${agents.join(', ') || 'no agent'}.`),
    ...(openNetwork ? [found('warning', network)] : []),
  ];
}

function cacheFinding({ folder, entries, bytes, limitBytes }: SetupCacheUse): Finding {
  const [subject, limit] = ['Setup cache', gigabytes(limitBytes)];
  if (entries === 0)
    return { subject, level: 'ok', text: `Empty. It keeps up to ${limit} of what setup commands with "inputs" make.` };
  const text = `${gigabytes(bytes)} of ${limit}, from ${count(entries, 'run')} of setup. The folder is safe to delete.`;
  return { subject, level: 'ok', text, path: folder };
}

const numberIn = (version = ''): string | undefined => /\d+\.\d+(\.\d+)?/.exec(version)?.[0];

function gitFinding({ version, problem }: Diagnosis['git']): Finding {
  const subject = 'git';
  if (version === undefined) return { subject, level: 'error', text: problem ?? 'Not installed.' };
  return isGitTooOld(version)
    ? { subject, level: 'error', text: `Version ${version} is too old. Install ${OLDEST_GIT} or later.` }
    : { subject, level: 'ok', text: `Version ${version}.` };
}
