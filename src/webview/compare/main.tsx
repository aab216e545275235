import '../common/base.css';
import './compare.css';
import { render } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import { head, oneLine, plainText } from '../../base/text';
import { candidateName, candidatesWords, comparedFacts, type Compared } from '../../core/opinions/wording';
import { allows } from '../../core/task/actions';
import { Button, Flags, Icon, Problem, Ticked } from '../common/components';
import { connect } from '../common/editor';
import { pageActions, type FromComparePage, type PageAction, type ToComparePage } from '../messages/pages';

const subject = decodeURIComponent(document.body.dataset.subject ?? '');
const editor = connect<ToComparePage, FromComparePage, { task: string }>({ task: subject });

const MAX_SUMMARY_CHARS = 2000;

function markOf(
  fact: string,
  { check, weakened, opinion }: Compared,
): readonly [icon: string, tone: string] | undefined {
  if (fact === 'Check' && check)
    return check === 'failed'
      ? ['error', 'red']
      : check === 'passed' && !weakened
        ? ['pass', 'green']
        : ['warning', 'yellow'];
  if (fact !== 'Findings' || !opinion) return undefined;
  return opinion.serious > 0
    ? ['error', 'red']
    : opinion.standing === 'reviewed'
      ? ['pass', 'green']
      : ['warning', 'yellow'];
}

function Actions({ task, others }: { task: Compared; others: readonly Compared[] }) {
  const offered: [PageAction, boolean][] = [
    ['pick', allows(task, 'pickCandidate')],
    ['land', allows(task, 'land') && task.candidate?.choice === 'picked'],
    ['restore', allows(task, 'restoreTask')],
    ['review', allows(task, 'showChanges')],
    ['watch', true],
  ];
  const comparable = task.diff ? others.filter(({ diff }) => diff) : [];
  return (
    <div class="actions">
      {offered.map(
        ([action, applies]) =>
          applies && (
            <Button
              key={action}
              label={pageActions[action].label}
              icon={pageActions[action].icon}
              subject={candidateName(task)}
              look={action === 'land' || (action === 'pick' && task.rank === 1) ? 'primary' : 'secondary'}
              onClick={() => editor.post({ type: 'act', action, task: task.id })}
            />
          ),
      )}
      {comparable.map((other) => (
        <Button
          key={other.id}
          label={`Diff Against ${candidateName(other).split(':')[0] ?? ''}`}
          icon="diff"
          subject={candidateName(task)}
          onClick={() => editor.post({ type: 'diff', task: task.id, against: other.id })}
        />
      ))}
    </div>
  );
}

function Table({ candidates }: { candidates: readonly Compared[] }) {
  const row = (name: string, cell: (task: Compared) => preact.ComponentChildren) => (
    <tr key={name}>
      <th scope="row">{name}</th>
      {candidates.map((task) => (
        <td key={task.id}>{cell(task)}</td>
      ))}
    </tr>
  );
  const facts = Object.entries(comparedFacts).filter(([, of]) => candidates.some(of));
  return (
    <table>
      <thead>
        <tr>
          <td />
          {candidates.map((task) => (
            <th key={task.id} scope="col">
              {candidateName(task)} <code class="muted">{task.id}</code>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {row('Rank', ({ rank, because }) => (
          <>
            <strong>{rank}.</strong> {because}
          </>
        ))}
        {facts.map(([name, of]) =>
          row(name, (task) => {
            const [icon, tone] = markOf(name, task) ?? [];
            return (
              <span class={`fact ${tone ?? ''}`}>
                {icon && <Icon name={icon} />}
                {of(task) ?? '–'}
              </span>
            );
          }),
        )}
        {row('Summary', (task) => (
          <>
            <Flags task={task} />
            <p class="summary">
              <Ticked
                text={head(plainText(task.description ?? task.summary ?? task.detail ?? '–'), MAX_SUMMARY_CHARS)}
              />
            </p>
          </>
        ))}
        {row('Actions', (task) => (
          <Actions task={task} others={candidates.filter((each) => each !== task)} />
        ))}
      </tbody>
    </table>
  );
}

function ComparePage() {
  const [candidates, setCandidates] = useState<readonly Compared[]>();
  const [problem, setProblem] = useState<string>();

  useLayoutEffect(() => {
    const stop = editor.listen((message) =>
      message.type === 'candidates' ? setCandidates(message.candidates) : setProblem(message.text),
    );
    editor.ready();
    return stop;
  }, []);

  const picked = candidates?.find(({ candidate }) => candidate?.choice === 'picked');
  return (
    <main aria-busy={!candidates && !problem}>
      {problem && <Problem text={problem} onDismiss={() => setProblem(undefined)} />}
      {candidates && (
        <div class="compare">
          <h1>{oneLine(candidates[0]?.title ?? '', 200)}</h1>
          <p class="muted">
            {picked ? `${candidateName(picked)} is picked` : candidatesWords(candidates)}. They are ranked by what was
            measured, the best first.
          </p>
          <Table candidates={candidates} />
        </div>
      )}
    </main>
  );
}

render(<ComparePage />, document.body.appendChild(document.createElement('div')));
