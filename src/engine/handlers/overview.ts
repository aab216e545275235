import type { Handlers } from '../../api/method';
import type { overviewMethods } from '../../api/methods/overview';
import { sendAlerts } from '../queue/alerts';
import { keepAwakeWhileBusy } from '../queue/keep-awake';
import { diagnose, installedAgents } from './doctor';
import type { OverviewParts } from './parts';
import { buildReport } from './report';

/** What serves someone who is away, or just back. It only watches: nothing here changes a task. */
export function startOverview(parts: OverviewParts, signal: AbortSignal): Handlers<typeof overviewMethods> {
  keepAwakeWhileBusy(parts, signal);
  sendAlerts(parts, signal);
  return {
    agents: ({ environment }) => installedAgents(parts, environment),
    doctor: ({ environment }) => diagnose(parts, environment),
    report: (scope) => buildReport(parts, scope),
  };
}
