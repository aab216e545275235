import '../common/base.css';
import './report.css';
import './chart.css';
import { render } from 'preact';
import { useEffect, useLayoutEffect, useState } from 'preact/hooks';
import { count } from '../../base/text';
import { formatMoment } from '../../base/time';
import type { Report } from '../../core/report/report';
import { Button, Icon, Problem } from '../common/components';
import type { ReportScope } from '../messages/pages';
import { Chart } from './chart';
import { editor } from './editor';
import { Groups, Spending, Tally } from './sections';

const periods = [
  { hours: 12, label: 'Last 12 hours' },
  { hours: 24, label: 'Last 24 hours' },
  { hours: 72, label: 'Last 3 days' },
  { hours: 168, label: 'Last 7 days' },
  { hours: 720, label: 'Last 30 days' },
];

/** Long enough to be read. */
const COPIED_SHOWN_MS = 2500;

function CopyButton() {
  const [copied, setCopied] = useState(false);
  useLayoutEffect(() => editor.listen(({ type }) => type === 'copied' && setCopied(true)), []);
  useEffect(() => {
    if (!copied) return undefined;
    const timer = setTimeout(() => setCopied(false), COPIED_SHOWN_MS);
    return () => clearTimeout(timer);
  }, [copied]);
  return (
    <span class="copy" aria-live="polite">
      <Button
        label={copied ? 'Copied' : 'Copy as Markdown'}
        icon={copied ? 'check' : 'copy'}
        onClick={() => editor.post({ type: 'copy' })}
      />
    </span>
  );
}

function load(change: Partial<ReportScope> = {}): void {
  editor.remember(change);
  editor.post({ type: 'load', scope: editor.state });
}

const Controls = () => (
  <div class="controls">
    <select aria-label="Period" onChange={({ currentTarget }) => load({ hours: Number(currentTarget.value) })}>
      {periods.map(({ hours, label }) => (
        <option key={hours} value={hours} selected={hours === editor.state.hours}>
          {label}
        </option>
      ))}
    </select>
    <select
      aria-label="Repositories"
      onChange={({ currentTarget }) => load({ everywhere: currentTarget.selectedIndex === 1 })}
    >
      <option>This window</option>
      <option selected={editor.state.everywhere}>All repositories</option>
    </select>
    <CopyButton />
  </div>
);

function Body({ report }: { report: Report }) {
  if (report.tasks.length === 0 && report.spend.length === 0) {
    return (
      <div class="empty">
        <Icon name="coffee" />
        <p>No task ran in this period, and none waits for you.</p>
      </div>
    );
  }
  return (
    <>
      <Tally report={report} />
      <div class="columns">
        <div>
          <Groups report={report} />
          {report.omitted > 0 && <p class="muted">{count(report.omitted, 'more task')} not shown.</p>}
        </div>
        <div>
          <Chart tasks={report.tasks} />
          <Spending spend={report.spend} />
        </div>
      </div>
    </>
  );
}

function ReportPage() {
  const [report, setReport] = useState<Report>();
  const [problem, setProblem] = useState<string>();

  useLayoutEffect(() => {
    const stop = editor.listen((message) => {
      if (message.type === 'report') setReport(message.report);
      if (message.type === 'problem') setProblem(message.text);
    });
    editor.ready();
    load();
    return stop;
  }, []);

  return (
    <main aria-busy={!report && !problem}>
      {problem && <Problem text={problem} onDismiss={() => setProblem(undefined)} />}
      {report && (
        <div class="report">
          <header>
            <div>
              <h1>What happened</h1>
              <p class="muted">
                {formatMoment(report.fromMs)} to {formatMoment(report.toMs)}
              </p>
            </div>
            <Controls />
          </header>
          <Body report={report} />
        </div>
      )}
    </main>
  );
}

render(<ReportPage />, document.body.appendChild(document.createElement('div')));
