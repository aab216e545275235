import { formatDay } from '../../base/time';
import { spendTable, type Spend } from '../../core/report/report';
import { Icon } from '../common/components';

const Row = ({ label, cells, total }: ReturnType<typeof spendTable>['all']) => (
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
              <Row key={day.label} {...day} label={formatDay(Date.parse(`${day.label}T12:00`))} />
            ))}
          </tbody>
          <tfoot>{days.length > 1 && <Row {...all} />}</tfoot>
        </table>
        <p class="muted">
          In all repositories. On a subscription, this is what the same use would cost through the API.
        </p>
      </div>
    </section>
  );
}
