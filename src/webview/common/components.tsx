import { count, oneLine } from '../../base/text';
import { pullRequestWords } from '../../core/forge/wording';
import { opinionWords } from '../../core/opinions/wording';
import { agentOf, flagsOf, isFlagged } from '../../core/report/report';
import type { DiffSize } from '../../core/review/review';
import type { TaskView } from '../../core/task/view';

export const Icon = ({ name }: { name: string }) => <span class={`codicon codicon-${name}`} aria-hidden="true" />;

/** A sentence, with what it has between backticks as code. */
export const Ticked = ({ text }: { text: string }) => (
  <>{text.split(/`([^`]+)`/).map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part))}</>
);

interface ButtonProps {
  readonly label: string;
  readonly icon?: string;
  /** A `tool` shows only its icon. */
  readonly look?: 'primary' | 'secondary' | 'tool';
  /** What it acts on, for a screen reader, where many buttons have the same label. */
  readonly subject?: string;
  readonly disabled?: boolean;
  /** Given for a button that switches something on and off. */
  readonly pressed?: boolean;
  readonly onClick: () => void;
}

export const Button = ({ label, icon, look = 'secondary', subject, disabled, pressed, onClick }: ButtonProps) => (
  <button
    type="button"
    class={`button ${look}`}
    title={look === 'tool' ? label : undefined}
    aria-label={subject ? `${label}: ${subject}` : label}
    aria-pressed={pressed}
    disabled={disabled}
    onClick={onClick}
  >
    {icon && <Icon name={icon} />}
    {look !== 'tool' && label}
  </button>
);

const Diff = ({ size: { files, added, removed } }: { size: DiffSize }) => (
  <span class="diff">
    {count(files, 'file')} <span class="added">+{added}</span> <span class="removed">−{removed}</span>
  </span>
);

export const Problem = ({ text, onDismiss }: { text: string; onDismiss: () => void }) => (
  <div class="problem" role="alert">
    <Icon name="error" />
    <p>{text}</p>
    <Button label="Dismiss" icon="close" look="tool" onClick={onDismiss} />
  </div>
);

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

/** What to know before trusting a task's work. How its check stands is among its facts. */
export function Flags({ task }: { task: TaskView }) {
  const flags = flagsOf({ ...task, check: undefined });
  if (flags.length === 0) return null;
  return (
    <ul class="flags yellow" aria-label="Look first" tabIndex={0}>
      {flags.map((flag) => (
        <li key={flag}>
          <Icon name="warning" />
          {oneLine(flag, 400)}
        </li>
      ))}
    </ul>
  );
}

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
    {task.check && (
      <Fact {...checks[task.check]} {...(task.check === 'passed' && isFlagged(task) && { tone: 'grey' })} />
    )}
    {task.opinion && <Fact icon="eye" text={`${task.opinion.agent} · ${opinionWords(task) ?? ''}`} />}
    {pullRequestWords(task).map((text) => (
      <Fact key={text} icon="git-pull-request" text={text} />
    ))}
    {task.landed && <Fact icon="git-merge" tone="purple" text="Landed" />}
    {task.stale && <Fact icon="warning" tone="yellow" text="A task that it follows has changed" />}
    {task.conflicts.length > 0 && (
      <Fact
        icon="warning"
        tone="yellow"
        text={`Conflicts with ${task.conflicts.map(({ title }) => title).join(', ')}`}
      />
    )}
    {task.conflictsPending && <Fact icon="question" text="Not all of its conflicts are known yet" />}
    {task.warning && <Fact icon="warning" tone="yellow" text={task.warning} />}
  </>
);
