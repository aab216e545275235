import { useEffect, useState } from 'preact/hooks';
import { formatDuration, oneLine } from '../../base/text';
import { deadlineText } from '../../core/question/deadline-text';
import { isFlagged, isProposed, outOfReachWords } from '../../core/report/report';
import type { Activity } from '../../core/session/reading';
import { allows } from '../../core/task/actions';
import type { TaskState } from '../../core/task/task';
import type { TaskView } from '../../core/task/view';
import { Button, Fact, Flags, Icon, Ticked, WorkFacts } from '../common/components';
import { pageActions, type PageAction } from '../messages/pages';
import { editor } from './editor';

const states: Readonly<Record<TaskState, { label: string; icon: string; tone: string }>> = {
  draft: { label: 'Draft', icon: 'edit', tone: 'grey' },
  queued: { label: 'Queued', icon: 'watch', tone: 'grey' },
  running: { label: 'Running', icon: 'loading codicon-modifier-spin', tone: 'blue' },
  waiting: { label: 'Needs you', icon: 'bell-dot', tone: 'yellow' },
  review: { label: 'Review', icon: 'git-pull-request', tone: 'green' },
  done: { label: 'Done', icon: 'pass', tone: 'purple' },
  failed: { label: 'Failed', icon: 'error', tone: 'red' },
  cancelled: { label: 'Cancelled', icon: 'circle-slash', tone: 'grey' },
};

const notReady = { label: 'Not ready', icon: 'warning', tone: 'yellow' };

const removed = { label: 'Removed', icon: 'trash', tone: 'grey' };

const interruptible: readonly (Activity | undefined)[] = ['working', 'background', 'retrying'];

/** The few commands that a task most likely needs next. The tree's menu has the rest. */
function actionsFor(task: TaskView): PageAction[] {
  const applies: [PageAction, boolean][] = [
    ['interrupt', allows(task, 'interrupt') && interruptible.includes(task.session?.activity)],
    ['finish', allows(task, 'finish')],
    ['resume', allows(task, 'resumeRespawn')],
    ['stop', allows(task, 'resumeRespawn')],
    ['cancel', allows(task, 'cancel')],
    ['review', task.shelf !== 'removed' && Boolean(task.diff?.files)],
    [
      'check',
      allows(task, 'runCheck') && (task.state === 'failed' || task.check === 'failed' || task.check === 'stale'),
    ],
    ['address', allows(task, 'addressPullRequest')],
    ['push', allows(task, 'pushToPullRequest') && !task.publishing?.underWay],
    ['browse', allows(task, 'openPullRequest')],
    ['land', task.state === 'review' && allows(task, 'land') && !isProposed(task)],
    ['landUnchecked', task.failsOnBase === true && allows(task, 'landUnchecked')],
    ['compare', task.candidate?.choice === 'open'],
    ['done', allows(task, 'markDone') && !allows(task, 'land') && !allows(task, 'pickCandidate')],
    ['retry', allows(task, 'retry')],
    ['restore', allows(task, 'restoreTask')],
    ['allow', allows(task, 'allowHosts')],
  ];
  return applies.flatMap(([action, can]) => (can ? [action] : []));
}

function useNow(): number {
  const [nowMs, setNowMs] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNowMs(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return nowMs;
}

const Elapsed = ({ sinceMs }: { sinceMs: number }) => <>{formatDuration(useNow() - sinceMs)}</>;

const Deadline = ({ deadline }: { deadline: NonNullable<TaskView['deadline']> }) => (
  <Fact icon="watch" text={`Unanswered, ${deadlineText(deadline, useNow())}`} />
);

function Now({ task: { state, session, phase, landing, detail, stateSinceMs } }: { task: TaskView }) {
  if (state !== 'running' && !detail) return null;
  const current = state === 'running' ? session : undefined;
  const text = current
    ? [current.activity, current.doing].filter(Boolean).join(': ')
    : (detail ?? landing ?? phase ?? '');
  return (
    <p class="now" title={current?.evidence}>
      <span>{current ? oneLine(text, 400) : <Ticked text={oneLine(text, 400)} />}</span>
      {state !== 'failed' && (
        <span class="muted">
          <Elapsed sinceMs={current?.activitySinceMs ?? stateSinceMs} />
        </span>
      )}
    </p>
  );
}

export function Header({ task }: { task: TaskView }) {
  const { label, icon, tone } =
    task.shelf === 'removed' && !task.landed ? removed : isFlagged(task) ? notReady : states[task.state];
  return (
    <header class="heading">
      <div class="about">
        <div class="title">
          <span class={`standing ${tone}`} role="status">
            <Icon name={icon} />
            {label}
          </span>
          <h1>{oneLine(task.title, 200)}</h1>
        </div>
        <Now task={task} />
        <ul class="facts">
          {task.deadline && <Deadline deadline={task.deadline} />}
          {task.branch && <Fact icon="git-branch" text={task.branch} />}
          {task.executor && (
            <Fact
              icon={task.outOfReach ? 'debug-disconnect' : 'remote'}
              text={outOfReachWords(task) ?? task.executor}
            />
          )}
          {task.sandboxed && <Fact icon="shield" text="Sandbox" />}
          {task.steps > 1 && task.step !== undefined && (
            <Fact icon="list-ordered" text={`Step ${task.step + 1} of ${task.steps}`} />
          )}
          {task.respawn && <Fact icon="sync" text={`Cycle ${task.respawn.cycle}, ${task.respawn.phase}`} />}
          <WorkFacts task={task} />
        </ul>
        <Flags task={task} />
      </div>
      <div class="actions">
        {actionsFor(task).map((action) => (
          <Button
            key={action}
            {...pageActions[action]}
            look={
              (action === 'land' && !isFlagged(task)) || action === 'retry' || action === 'address'
                ? 'primary'
                : 'secondary'
            }
            onClick={() => editor.post({ type: 'act', action })}
          />
        ))}
      </div>
    </header>
  );
}
