import { oneLine } from '../../base/text';
import { formatDay } from '../../base/time';
import {
  formatCost,
  groupsOf,
  outcomeTitles,
  spendTable,
  type Outcome,
  type Report,
  type ReportedTask,
  type Spend,
} from '../../core/report/report';
import { allows } from '../../core/task/actions';
import { Button, Fact, Flags, Icon, Ticked, WorkFacts } from '../common/components';
import { pageActions, type PageAction } from '../messages/pages';
import { editor } from './editor';

const looks: Readonly<Record<Outcome, { icon: string; tone: string }>> = {
  waiting: { icon: 'bell-dot', tone: 'yellow' },
  ready: { icon: 'pass', tone: 'green' },
  unchecked: { icon: 'git-pull-request', tone: 'green' },
  flagged: { icon: 'warning', tone: 'yellow' },
  failed: { icon: 'error', tone: 'red' },
  held: { icon: 'watch', tone: 'purple' },
  proposed: { icon: 'git-pull-request', tone: 'blue' },
  active: { icon: 'play-circle', tone: 'blue' },
  done: { icon: 'check', tone: 'grey' },
  cancelled: { icon: 'circle-slash', tone: 'grey' },
};

/** Shown even at zero, since "nothing failed" is worth knowing. */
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

/** Shown as icons beside a task's next action. */
function otherActions(task: ReportedTask): PageAction[] {
  const applies: [PageAction, boolean][] = [
    ['review', task.next === 'land'],
    ['stop', task.next === 'resume'],
    ['send', task.state === 'failed' && allows(task, 'sendFollowUp')],
    ['check', allows(task, 'runCheck') && (task.state === 'failed' || task.check === 'stale')],
  ];
  return applies.flatMap(([action, can]) => (can ? [action] : []));
}

function Row({ task }: { task: ReportedTask }) {
  const title = oneLine(task.title, 200);
  const cost = formatCost(task.usage);
  // In a command that waits for permission, a backtick is part of what would run.
  const isCommand = task.permission !== undefined;
  const act = (action: PageAction) => () => editor.post({ type: 'act', action, task: task.id });
  return (
    <li class="row">
      <div>
        <h3>
          <button type="button" class="link" onClick={act('watch')}>
            {title}
          </button>
        </h3>
        {task.note && <p class="note">{isCommand ? task.note : <Ticked text={task.note} />}</p>}
        <Flags task={task} />
        <ul class="facts">
          <WorkFacts task={task} />
          {cost && <Fact icon="credit-card" text={cost} />}
          {task.executor && <Fact icon="remote" text={task.executor} />}
          {task.attempts > 1 && <Fact icon="debug-restart" text={`${task.attempts} attempts`} />}
        </ul>
      </div>
      {otherActions(task).map((action) => (
        <Button key={action} {...pageActions[action]} look="tool" subject={title} onClick={act(action)} />
      ))}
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

const SpendRow = ({ label, cells, total }: ReturnType<typeof spendTable>['all']) => (
  <tr>
    <th scope="row">{label}</th>
    {cells.map((cell, column) => (
      <td key={column}>{cell}</td>
    ))}
    {cells.length > 1 && <td class="total">{total}</td>}
  </tr>
);

export function Spending({ spend }: { spend: readonly Spend[] }) {
  const { agents, days, all } = spendTable(spend);
  if (days.length === 0) return null;
  return (
    <section aria-label="Spend">
      <h2>
        <Icon name="credit-card" />
        Spend
      </h2>
      <div class="card spending">
        <table>
          <thead>
            <tr>
              {['Day', ...agents, ...(agents.length > 1 ? ['Total'] : [])].map((name) => (
                <th key={name} scope="col">
                  {name}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {days.map((day) => (
              <SpendRow key={day.label} {...day} label={formatDay(Date.parse(`${day.label}T12:00`))} />
            ))}
          </tbody>
          <tfoot>{days.length > 1 && <SpendRow {...all} />}</tfoot>
        </table>
        <p class="muted">
          In all repositories. On a subscription, this is what the same use would cost through the API.
        </p>
      </div>
    </section>
  );
}
