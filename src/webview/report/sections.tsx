import { oneLine } from '../../base/text';
import {
  formatCost,
  groupsOf,
  outcomeTitles,
  type Outcome,
  type Report,
  type ReportedTask,
} from '../../core/report/report';
import { Button, Icon } from '../common/components';
import { Fact, WorkFacts } from '../common/task-facts';
import { pageActions, type PageAction } from '../messages/actions';
import { editor } from './editor';

const looks: Readonly<Record<Outcome, { icon: string; tone: string }>> = {
  waiting: { icon: 'bell-dot', tone: 'yellow' },
  ready: { icon: 'pass', tone: 'green' },
  unchecked: { icon: 'git-pull-request', tone: 'green' },
  failed: { icon: 'error', tone: 'red' },
  held: { icon: 'watch', tone: 'purple' },
  active: { icon: 'play-circle', tone: 'blue' },
  done: { icon: 'check', tone: 'grey' },
  cancelled: { icon: 'circle-slash', tone: 'grey' },
};

/** Shown even at zero, since "nothing failed" is news too. */
const alwaysTallied: readonly Outcome[] = ['waiting', 'ready', 'failed', 'held'];

export function Tally({ report }: { report: Report }) {
  const amountOf = (wanted: Outcome) => report.tasks.filter(({ outcome }) => outcome === wanted).length;
  const tallied = (Object.keys(looks) as Outcome[]).filter((each) => amountOf(each) || alwaysTallied.includes(each));
  return (
    <nav class="tally" aria-label="Outcomes">
      {tallied.map((outcome) => (
        <button
          key={outcome}
          type="button"
          class={amountOf(outcome) ? looks[outcome].tone : 'grey'}
          aria-disabled={amountOf(outcome) === 0}
          onClick={() => document.getElementById(outcome)?.scrollIntoView()}
        >
          <Icon name={looks[outcome].icon} />
          <strong>{amountOf(outcome)}</strong> <span>{outcomeTitles[outcome]}</span>
        </button>
      ))}
    </nav>
  );
}

function Row({ task }: { task: ReportedTask }) {
  const title = oneLine(task.title, 200);
  const cost = formatCost(task.usage);
  const act = (action: PageAction) => () => editor.post({ type: 'act', action, task: task.id });
  return (
    <li class="row">
      <div>
        <h3>
          <button type="button" class="link" onClick={act('watch')}>
            {title}
          </button>
        </h3>
        {task.note && <p class="note">{task.note}</p>}
        <ul class="facts">
          <WorkFacts task={task} />
          {cost && <Fact icon="credit-card" text={cost} />}
          {task.attempts > 1 && <Fact icon="debug-restart" text={`${task.attempts} attempts`} />}
        </ul>
      </div>
      {task.next === 'land' && <Button {...pageActions.review} look="tool" subject={title} onClick={act('review')} />}
      {task.next && (
        <Button
          {...pageActions[task.next]}
          look={task.next === 'answer' || task.next === 'land' ? 'primary' : 'secondary'}
          subject={title}
          onClick={act(task.next)}
        />
      )}
    </li>
  );
}

export const Groups = ({ report }: { report: Report }) => (
  <>
    {groupsOf(report).map(({ outcome, tasks }) => (
      <section key={outcome} id={outcome} aria-label={outcomeTitles[outcome]}>
        <h2 class={looks[outcome].tone}>
          <Icon name={looks[outcome].icon} />
          {outcomeTitles[outcome]}
        </h2>
        <ul class="card rows">
          {tasks.map((task) => (
            <Row key={task.id} task={task} />
          ))}
        </ul>
      </section>
    ))}
  </>
);
