import { Scope } from '../../base/scope';
import {
  diskFinding,
  taskFindings,
  type PreflightFinding,
  type PreflightProgress,
  type PreflightResult,
} from '../../core/report/preflight';
import { queueFinding } from '../../core/scheduling/dispatchers';
import type { QueueView } from '../../core/task/view';
import { phoneProblems } from '../alerts/access';
import type { System } from '../ports/system';
import type { State } from '../state/state';
import type { Scratch } from '../workspace/scratch';
import { Findings } from './findings';
import { planOf, type PlanParts, type PreflightRequest, type TaskGroup } from './plan';
import { executorFindings } from '../../core/report/diagnosis';
import { tryExecutor, type ExecutorTrialParts } from './try-executor';
import { AgentTrial, type AgentTrialParts } from './try-agent';
import { WorkspaceTrial, type WorkspaceTrialParts } from './try-workspace';

interface Parts extends Pick<State, 'notifier' | 'settings'> {
  readonly home: string;
  readonly system: System;
  readonly scratch: Scratch;
  readonly planning: PlanParts;
  readonly workspaceTrials: WorkspaceTrialParts;
  readonly executorTrials: ExecutorTrialParts;
  readonly agentTrials: AgentTrialParts;
  readonly queue: () => QueueView;
}

/** Tries now, while someone is there, what a night will need. */
export class Preflights {
  /** By the key of the call. */
  readonly #underWay = new Map<string, Findings>();

  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {}

  async run(
    key: string,
    request: PreflightRequest & { attended: boolean },
    caller: AbortSignal,
  ): Promise<PreflightResult> {
    const scope = new Scope(caller, this.signal);
    const findings = new Findings(() => this.parts.notifier.changed(key));
    this.#underWay.set(key, findings);
    try {
      const { groups, specs, refusals, onlyDefaults } = await planOf(this.parts.planning, request);
      for (const text of refusals) findings.found({ subject: 'Tasks', level: 'error', text });
      for (const finding of taskFindings(specs, onlyDefaults)) findings.found(finding);
      let workspaceBytes = 0;
      for (const group of groups)
        workspaceBytes = Math.max(
          workspaceBytes,
          await this.#tryGroup(group, request.attended, findings, scope.signal),
        );
      findings.doing('Looking at this machine');
      findings.found(diskFinding(await this.parts.system.freeBytes(this.parts.home), workspaceBytes, specs.length));
      findings.found(queueFinding(this.parts.queue()));
      findings.found(await this.#sleep());
      for (const text of await phoneProblems(this.parts, scope.signal))
        findings.found({ subject: 'Phone', level: 'warning', text });
      const all = findings.now.findings;
      return { ok: all.every(({ level }) => level !== 'error'), findings: all };
    } finally {
      scope.end();
      if (this.#underWay.get(key) === findings) this.#underWay.delete(key);
    }
  }

  /** It also waits for one that has not begun, as just after a hand-over. */
  async progress(key: string, after: number, signal: AbortSignal): Promise<PreflightProgress> {
    for (;;) {
      const now = this.#underWay.get(key)?.now;
      if (now && now.serial !== after) return now;
      await this.parts.notifier.next(key, signal);
    }
  }

  /** Returns about how much of the disk the workspace took. */
  async #tryGroup(group: TaskGroup, attended: boolean, findings: Findings, signal: AbortSignal): Promise<number> {
    const { home, system, scratch, executorTrials } = this.parts;
    const { placement } = group.seed;
    if (placement) {
      findings.doing(`Trying the executor ${placement.executor}`);
      const found = executorFindings(
        await tryExecutor(executorTrials, placement, group.secrets.environment ?? {}, signal),
      );
      found.forEach(findings.found);
      if (found.some(({ level }) => level === 'error')) return 0;
    }
    const there = placement ? findings.on(placement.executor) : findings;
    return scratch.use('Pre-flight', group, async (id) => {
      const freeBefore = await system.freeBytes(home);
      const workspace = new WorkspaceTrial(this.parts.workspaceTrials, id, there, signal);
      if (!(await workspace.setup())) return 0;
      const usedBytes = freeBefore - (await system.freeBytes(home));
      // The agents come first, since they may need the user, who can then leave the check to run.
      for (const agent of group.agents.values())
        await new AgentTrial(this.parts.agentTrials, id, agent, there, signal).run(attended);
      await workspace.commit();
      for (const command of group.checks) await workspace.check(command);
      findings.doing('Removing the scratch workspace');
      return usedBytes;
    });
  }

  async #sleep(): Promise<PreflightFinding> {
    const { system, settings } = this.parts;
    const why = settings().keepAwake ? await system.whyNotAwake() : 'drover.keepAwake is off';
    if (why === undefined)
      return {
        subject: 'Sleep',
        level: 'ok',
        text: 'Drover can keep this machine awake. A closed lid still puts it to sleep.',
      };
    return {
      subject: 'Sleep',
      level: 'warning',
      text: `Drover cannot keep this machine awake (${why.replace(/\.$/, '')}). Stop it from sleeping when idle, or the queue stands still while it does.`,
    };
  }
}
