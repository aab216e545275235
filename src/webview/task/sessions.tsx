import { oneLine } from '../../base/text';
import { formatClock } from '../../base/time';
import type { SessionView } from '../../core/session/session';
import type { TaskDetail } from '../../core/task/view';
import { Icon } from '../common/components';

/** The session that tells an attempt's story: its agent's, unless it had none. */
function principal(task: TaskDetail, attempt: number): SessionView | undefined {
  const own = task.sessions.filter((session) => session.attempt === attempt && session.owner === 'task');
  return own.findLast(({ kind }) => kind === 'agent') ?? own.at(-1);
}

/** The session that the user picked, else the one at work, else the latest of note. */
export function shownSession(task: TaskDetail, picked?: string): SessionView | undefined {
  const byId = (wanted?: string) => task.sessions.find(({ id }) => id === wanted);
  const failedOn = task.state === 'failed' ? task.sessions.findLast(({ owner }) => owner === 'task') : undefined;
  return byId(picked) ?? byId(task.session?.id) ?? failedOn ?? principal(task, task.attempts) ?? task.sessions.at(-1);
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

export function Attempts({ task, shown, onPick }: PickerProps<number>) {
  if (task.history.length < 2) return null;
  return (
    <nav class="attempts" aria-label="Attempts">
      {task.history.map(({ number, outcome, detail }) => {
        const session = number === task.attempts ? shownSession(task) : principal(task, number);
        return (
          <button
            key={number}
            type="button"
            class={outcome === 'failed' ? 'red' : undefined}
            aria-current={number === shown}
            title={oneLine(detail ?? outcome ?? 'In progress', 300)}
            disabled={!session}
            onClick={() => session && onPick(session.id)}
          >
            {outcome && <Icon name={outcomeIcons[outcome]} />}
            Attempt {number}
          </button>
        );
      })}
    </nav>
  );
}
