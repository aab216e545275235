import type { SomeHandlers } from '../../api/api';
import { DroverError } from '../../base/errors';
import { candidatesOf } from '../../core/opinions/family';
import { ranked, workedMs } from '../../core/opinions/ranking';
import { DEFAULT_REVIEW_ROUNDS, reviewerSpec } from '../../core/opinions/reviewer';
import { describedAs } from '../../core/task/task';
import type { Agents } from '../ports/agents';
import type { Candidates } from '../review/candidates';
import type { Rescans } from '../review/rescans';
import type { Control } from '../run/control';
import { randomId } from '../state/ids';
import type { State } from '../state/state';
import type { Tools } from './tools';
import type { Views } from './views';

interface Parts extends Pick<State, 'tasks' | 'ledger' | 'environments' | 'settings'> {
  readonly agents: Agents;
  readonly control: Control;
  readonly candidates: Candidates;
  readonly rescans: Rescans;
  readonly tools: Tools;
  readonly views: Views;
}

/** The calls that get a second opinion on a task's work, and those of agents. */
export function opinionHandlers(parts: Parts) {
  const { tasks, ledger, environments, settings, agents, control, candidates, rescans, tools, views } = parts;
  return {
    reviewWithAgent: async ({ task, key, environment, ...given }) =>
      views.task(
        await ledger.once(task, key, async ({ id, spec, placement }) => {
          const { agent = spec.reviewer?.agent } = given;
          if (agent === undefined)
            throw new DroverError('invalid_params', `"${spec.title}" has no reviewer, so name an agent.`);
          const reviewer = {
            agent,
            model: given.model ?? (agent === spec.reviewer?.agent ? spec.reviewer.model : undefined),
            rounds: given.rounds ?? spec.reviewer?.rounds ?? DEFAULT_REVIEW_ROUNDS,
            instructions: given.instructions ?? spec.reviewer?.instructions,
          };
          const saved = await environments.read(id);
          const env = { ...(saved.environment ?? environment), ...saved.env };
          const cli = agents.get(agent, settings());
          const [refusal] = cli.refusals(reviewerSpec(spec, reviewer), env);
          if (refusal !== undefined) throw new DroverError('invalid_params', refusal);
          if (!placement) await cli.locate(env);
          await control.review(id, reviewer, environment, key);
        }),
      ),

    async compare({ task: id }) {
      const { candidate, spec } = tasks.get(id);
      if (!candidate) throw new DroverError('wrong_state', `"${spec.title}" has no candidates to compare.`);
      const read = () => candidatesOf(tasks.get(id), tasks.find);
      await rescans.beforeShowing(read());
      return ranked(read()).map(({ task, reason: because }, index) => ({
        ...views.task(task),
        ...{ summary: task.summary, description: describedAs(task) },
        ...{ rank: index + 1, because, workedMs: workedMs(task) },
      }));
    },

    pick: async ({ task, key }) => views.task(await ledger.once(task, key, ({ id }) => candidates.pick(id, key))),

    callTool: ({ tool, args, key = randomId(), ...from }) => tools.callFrom(from, { tool, args, key }),
  } satisfies SomeHandlers;
}
