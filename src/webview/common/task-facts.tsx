import { oneLine } from '../../base/text';
import { agentOf } from '../../core/report/report';
import type { TaskView } from '../../core/task/view';
import { Diff, Icon } from './components';

const checks = {
  passed: { tone: 'green', icon: 'pass', text: 'Check passed' },
  failed: { tone: 'red', icon: 'error', text: 'Check failed' },
  stale: { tone: 'yellow', icon: 'history', text: 'Changed since its check' },
};

export const Fact = ({ icon, text, tone }: { icon: string; text: string; tone?: string }) => (
  <li class={tone}>
    <Icon name={icon} />
    {oneLine(text, 160)}
  </li>
);

/** List items that say who did a task's work and how it stands. */
export const WorkFacts = ({ task }: { task: TaskView }) => (
  <>
    {agentOf(task) && <Fact icon="robot" text={[task.agent, task.model].filter(Boolean).join(' · ')} />}
    {task.diff && task.diff.files > 0 && (
      <li>
        <Icon name="diff" />
        <Diff size={task.diff} />
      </li>
    )}
    {task.check && <Fact {...checks[task.check]} />}
    {task.landed && <Fact icon="git-merge" tone="purple" text="Landed" />}
    {task.stale && <Fact icon="warning" tone="yellow" text="A task that it follows has changed" />}
    {task.conflicts.length > 0 && (
      <Fact
        icon="warning"
        tone="yellow"
        text={`Conflicts with ${task.conflicts.map(({ title }) => title).join(', ')}`}
      />
    )}
    {task.warning && <Fact icon="warning" tone="yellow" text={task.warning} />}
  </>
);
