import { formatDuration, oneLine } from '../../base/text';
import { DAY_MS, formatClock, formatDay } from '../../base/time';
import type { ReportedTask, Span } from '../../core/report/report';
import { Icon } from '../common/components';
import { editor } from './editor';
import { axisOf } from './ticks';

/** Activities that mean the same to the user share a band. Each also has a shape of its own. */
const bands = {
  working: 'Working',
  asking: 'Needs you',
  limited: 'At a limit',
  faulty: 'Errors',
  idle: 'Idle',
  queued: 'Queued',
};
type Band = keyof typeof bands;

const bandOf: Readonly<Record<Span['activity'], Band>> = {
  starting: 'working',
  working: 'working',
  background: 'working',
  permission: 'asking',
  plan: 'asking',
  question: 'asking',
  dialog: 'asking',
  waiting: 'asking',
  limit: 'limited',
  retrying: 'faulty',
  error: 'faulty',
  idle: 'idle',
  exited: 'idle',
  unknown: 'idle',
  queued: 'queued',
};

/** How long a lane spent in each band, for those that it was ever in. */
function totals(spans: readonly Span[]): { band: Band; durationMs: number }[] {
  const timeIn = (band: Band) =>
    spans.reduce((sum, { activity, fromMs, toMs }) => sum + (bandOf[activity] === band ? toMs - fromMs : 0), 0);
  const all = (Object.keys(bands) as Band[]).map((band) => ({ band, durationMs: timeIn(band) }));
  return all.filter(({ durationMs }) => durationMs > 0);
}

const inWords = (spans: readonly Span[]): string =>
  totals(spans)
    .map(({ band, durationMs }) => `${bands[band]} ${formatDuration(durationMs)}`)
    .join(', ');

export function Chart({ tasks }: { tasks: readonly ReportedTask[] }) {
  const startOf = ({ lane }: ReportedTask) => lane.find(({ activity }) => activity !== 'queued')?.fromMs ?? Infinity;
  const charted = tasks.filter(({ lane }) => lane.length > 0).sort((a, b) => startOf(a) - startOf(b) || 0);
  if (charted.length === 0) return null;
  const fromMs = Math.min(...charted.flatMap(({ lane }) => lane[0]?.fromMs ?? []));
  const toMs = Math.max(...charted.flatMap(({ lane }) => lane.at(-1)?.toMs ?? []));
  const share = (durationMs: number) => `${(100 * durationMs) / (toMs - fromMs)}%`;
  const { ticks, stepMs } = axisOf(fromMs, toMs, new Date(toMs).getTimezoneOffset());

  return (
    <section aria-label="Activity">
      <h2>
        <Icon name="pulse" />
        Activity
      </h2>
      <div class="card chart">
        <div class="axis" aria-hidden="true">
          {ticks.map((atMs) => (
            <span key={atMs} style={{ left: share(atMs - fromMs) }}>
              <span>{stepMs < DAY_MS ? formatClock(atMs) : formatDay(atMs)}</span>
            </span>
          ))}
        </div>
        {charted.map(({ id, title, lane }) => (
          <div key={id} class="lane">
            <button
              type="button"
              class="link"
              title={oneLine(title)}
              onClick={() => editor.post({ type: 'act', action: 'watch', task: id })}
            >
              {oneLine(title)}
            </button>
            <div class="track" role="img" aria-label={inWords(lane)}>
              {lane.map((span) => (
                <span
                  key={span.fromMs}
                  class={`band ${bandOf[span.activity]}`}
                  style={{ left: share(span.fromMs - fromMs), width: share(span.toMs - span.fromMs) }}
                  title={`${formatClock(span.fromMs)}, ${span.activity} for ${formatDuration(span.toMs - span.fromMs)}`}
                />
              ))}
            </div>
          </div>
        ))}
        <ul class="facts legend">
          {totals(charted.flatMap(({ lane }) => lane)).map(({ band, durationMs }) => (
            <li key={band}>
              <span class={`band ${band}`} />
              {bands[band]} {formatDuration(durationMs)}
            </li>
          ))}
        </ul>
      </div>
    </section>
  );
}
