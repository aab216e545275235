// The webviews bundle this file, so it imports no schema: the other files here would bring zod with them.
import { hasUnsentFeedback, openPullRequests } from '../forge/wording';
import type { TaskState } from './task';
import type { TaskView } from './view';

type Rule = (task: TaskView) => boolean;

const inState =
  (...states: TaskState[]): Rule =>
  (task) =>
    states.includes(task.state) && task.shelf !== 'removed';

const isLive = inState('running', 'waiting');
export const isUnderWay = inState('queued', 'running', 'waiting');
const isFinished = inState('done', 'failed', 'cancelled');
const hasWorktree: Rule = (task) => task.worktree !== null;
const isRespawning: Rule = (task) =>
  isLive(task) && task.respawn !== undefined && !['stopping', 'ended'].includes(task.respawn.phase);
const isRespawnPaused: Rule = (task) => task.respawn?.phase === 'paused';
const hasChanges: Rule = (task) => Boolean(task.diff?.files);
const canBeChecked: Rule = (task) => inState('review', 'failed')(task) && hasChanges(task);
const isUnpicked: Rule = ({ candidate }) => candidate !== undefined && candidate.choice !== 'picked';
const hasWorkToTake: Rule = (task) =>
  inState('review', 'done')(task) && hasChanges(task) && !task.landed && !task.inPlace && !isUnpicked(task);

/** When each command on a task applies. Menus, the task picker, the panel and the report all follow this table. */
const rules = {
  showLog: () => true,
  openInTerminal: (task) => task.session !== undefined,
  openWorktree: hasWorktree,
  addSession: hasWorktree,
  runScript: hasWorktree,
  forwardPorts: (task) => hasWorktree(task) && task.executor !== undefined,
  giveUpPlace: (task) => task.outOfReach !== undefined,

  answerQuestion: (task) => task.questions > 0,
  sendFollowUp: (task) =>
    inState('queued', 'running', 'waiting', 'review', 'failed')(task) && task.attempts > 0 && task.phase !== 'landing',
  interrupt: (task) => task.state === 'running' && task.session?.kind === 'agent',
  finish: (task) => isLive(task) && (task.interactive || task.reason === 'interrupted'),
  cancel: inState('draft', 'queued', 'running', 'waiting'),
  retry: inState('failed', 'cancelled'),
  allowHosts: (task) => task.blockedHosts !== undefined && task.state !== 'done' && task.shelf !== 'removed',

  enqueue: inState('draft'),
  runNow: inState('draft', 'queued'),
  changePriority: inState('draft', 'queued'),
  editTask: (task) => inState('draft', 'queued')(task) && task.attempts === 0 && !task.candidate,
  duplicateTask: (task) => !task.interactive,
  exportTask: (task) => !task.interactive,

  startRespawn: (task) => isLive(task) && !isRespawning(task),
  pauseRespawn: (task) => isRespawning(task) && !isRespawnPaused(task),
  resumeRespawn: (task) => isRespawning(task) && isRespawnPaused(task),
  stopRespawn: isRespawning,
  respawnNow: isRespawning,

  showChanges: (task) => hasWorktree(task) || hasChanges(task),
  showNewChanges: (task) => hasWorktree(task) && task.state === 'review' && !!task.reviewed,
  compareCheckpoint: hasWorktree,
  restoreCheckpoint: (task) => hasWorktree(task) && !task.inPlace && task.state !== 'running',
  requestChanges: (task) => inState('review')(task) || (inState('failed')(task) && hasChanges(task)),
  runCheck: canBeChecked,
  changeCheck: canBeChecked,
  reviewWithAgent: (task) => inState('review')(task) && hasChanges(task),
  dismissFindings: (task) =>
    inState('review', 'failed')(task) && !!task.opinion && task.opinion.serious + task.opinion.minor > 0,
  compareCandidates: (task) => task.candidate !== undefined,
  pickCandidate: (task) => inState('review', 'done')(task) && isUnpicked(task),
  land: hasWorkToTake,
  landUnchecked: (task) =>
    hasChanges(task) &&
    !task.inPlace &&
    !isUnpicked(task) &&
    inState('review', 'failed')(task) &&
    (task.reason === 'check' || (task.state === 'review' && task.check !== undefined)),
  createPullRequest: (task) => hasWorkToTake(task) && openPullRequests(task).length === 0,
  pushToPullRequest: (task) =>
    inState('review', 'failed')(task) && openPullRequests(task).some(({ unpushed }) => unpushed),
  addressPullRequest: (task) => inState('review', 'failed')(task) && hasUnsentFeedback(task),
  openPullRequest: (task) => task.pullRequests !== undefined,
  markDone: inState('review'),

  removeTask: (task) => task.shelf !== 'removed' && !isLive(task),
  discard: (task) => task.shelf !== 'removed' && !task.landed,
  restoreTask: (task) => task.shelf === 'removed',
  archive: (task) => isFinished(task) && task.shelf === undefined,
  unarchive: (task) => task.shelf === 'archived',
} satisfies Record<string, Rule>;

export type TaskAction = keyof typeof rules;

export const allows = (task: TaskView, action: TaskAction): boolean => rules[action](task);

/** The actions that at least one of the tasks allows, as words for a `when` clause to match. */
export const actionWords = (tasks: readonly TaskView[]): string =>
  (Object.keys(rules) as TaskAction[]).filter((action) => tasks.some((task) => allows(task, action))).join(' ');
