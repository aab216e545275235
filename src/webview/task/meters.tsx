import { formatUsd } from '../../base/text';
import { costCaveats, formatTokens } from '../../core/report/report';
import type { SessionView } from '../../core/session/session';
import type { TaskDetail } from '../../core/task/view';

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
