import { formatUsd, oneLine } from '../../base/text';
import { formatClock } from '../../base/time';
import { costCaveats, formatTokens } from '../../core/report/report';
import type { SessionView } from '../../core/session/session';
import type { TaskDetail } from '../../core/task/view';
import { Icon } from '../common/components';

/** An attempt's last agent session, or its last session if it had no agent. */
function mainSession(task: TaskDetail, attempt: number): SessionView | undefined {
  const own = task.sessions.filter((session) => session.attempt === attempt && session.owner === 'task');
  return own.findLast(({ kind }) => kind === 'agent') ?? own.at(-1);
}

/** The session that the user picked, else the one at work, else the one that failed, else the attempt's main one. */
export function shownSession(task: TaskDetail, picked?: string): SessionView | undefined {
  const byId = (wanted?: string) => task.sessions.find(({ id }) => id === wanted);
  const failedOn = task.state === 'failed' ? task.sessions.findLast(({ owner }) => owner === 'task') : undefined;
  return byId(picked) ?? byId(task.session?.id) ?? failedOn ?? mainSession(task, task.attempts) ?? task.sessions.at(-1);
}

/**
 * Whether the panel opens with a terminal beside the conversation: for an agent that is at work in one, and for commands,
 * which have little else to show. It cannot tell yet for a task whose agent is still to start, which
 * shows its setup meanwhile.
 */
export function opensOnTerminal(task: TaskDetail): boolean | undefined {
  const agent = task.sessions.findLast(({ kind }) => kind === 'agent');
  const isActive = task.state === 'queued' || task.state === 'running' || task.state === 'waiting';
  if (agent) return isActive && !agent.screenless;
  const hasAgent = task.interactive || task.spec.steps.some(({ kind }) => kind === 'prompt');
  return hasAgent || task.sessions.length === 0 ? undefined : true;
}

interface PickerProps<Shown> {
  readonly task: TaskDetail;
  readonly shown: Shown;
  readonly onPick: (session: string) => void;
}

const describe = ({ kind, label, startedAtMs }: SessionView): string =>
  [formatClock(startedAtMs), kind === 'agent' ? label : `${kind}: ${oneLine(label, 50)}`].join('  ');

export function SessionPicker({ task, shown, onPick }: PickerProps<SessionView | undefined>) {
  if (!shown) return null;
  const attempts = [...new Set(task.sessions.map(({ attempt }) => attempt))];
  return (
    <select aria-label="Session" value={shown.id} onChange={({ currentTarget }) => onPick(currentTarget.value)}>
      {attempts.map((number) => (
        <optgroup key={number} label={`Attempt ${number}`}>
          {task.sessions
            .filter(({ attempt }) => attempt === number)
            .map((session) => (
              <option key={session.id} value={session.id}>
                {describe(session)}
              </option>
            ))}
        </optgroup>
      ))}
    </select>
  );
}

const outcomeIcons = { review: 'pass', done: 'pass', failed: 'error', cancelled: 'circle-slash' };

interface AttemptsProps {
  readonly task: TaskDetail;
  readonly shown: number;
  readonly onPick: (attempt: number, session: string | undefined) => void;
}

export function Attempts({ task, shown, onPick }: AttemptsProps) {
  if (task.history.length < 2) return null;
  return (
    <nav class="attempts" aria-label="Attempts">
      {task.history.map(({ number, outcome, detail }) => {
        const session = number === task.attempts ? shownSession(task) : mainSession(task, number);
        return (
          <button
            key={number}
            type="button"
            class={outcome === 'failed' ? 'red' : undefined}
            aria-current={number === shown}
            title={oneLine(detail ?? outcome ?? 'In progress', 300)}
            onClick={() => onPick(number, session?.id)}
          >
            {outcome && <Icon name={outcomeIcons[outcome]} />}
            Attempt {number}
          </button>
        );
      })}
    </nav>
  );
}

interface MeterProps {
  readonly label: string;
  readonly value: string;
  /** How much of its limit is used, if it has one. */
  readonly percent?: number;
  readonly note?: string;
}

function Meter({ label, value, percent, note }: MeterProps) {
  const filled = Math.min(100, Math.ceil(percent ?? 0));
  const tone = filled >= 90 ? 'red' : filled >= 70 ? 'yellow' : 'blue';
  return (
    <div class="meter">
      <p>
        <span class="muted">{label}</span> <strong>{value}</strong>
      </p>
      {percent !== undefined && (
        <div class={`bar ${tone}`} role="meter" aria-label={label} aria-valuenow={filled} aria-valuetext={value}>
          <div style={{ width: `${filled}%` }} />
        </div>
      )}
      {note && <small class="muted">{note}</small>}
    </div>
  );
}

export function Meters({ task, session }: { task: TaskDetail; session?: SessionView }) {
  const agent = session?.kind === 'agent' ? session : task.sessions.findLast(({ kind }) => kind === 'agent');
  if (!agent) return null;
  const { contextPercent } = agent;
  const { costUsd, costBasis, inputTokens, outputTokens } = task.usage;
  const { budgetUsd } = task.spec;
  const budgeted = budgetUsd !== undefined && costUsd !== undefined;
  return (
    <div class="meters">
      <Meter
        label="Context"
        value={contextPercent === undefined ? '–' : `${Math.round(contextPercent)}%`}
        percent={contextPercent}
        note={contextPercent === undefined ? 'Not reported' : undefined}
      />
      <Meter
        label="Cost"
        value={`${costUsd === undefined ? '–' : formatUsd(costUsd)}${budgeted ? ` of ${formatUsd(budgetUsd)}` : ''}`}
        percent={budgeted ? (100 * costUsd) / budgetUsd : undefined}
        note={[formatTokens(inputTokens + outputTokens), costBasis && costCaveats[costBasis]]
          .filter(Boolean)
          .join(', ')}
      />
    </div>
  );
}
