import type { SomeHandlers } from '../../api/api';
import { DroverError } from '../../base/errors';
import { DEFAULT_REVIEW_ROUNDS, reviewerSpec } from '../../core/opinions/reviewer';
import type { Agents } from '../ports/agents';
import type { Control } from '../run/control';
import type { State } from '../state/state';
import type { Views } from './views';

interface Parts extends Pick<State, 'ledger' | 'environments' | 'settings'> {
  readonly agents: Agents;
  readonly control: Control;
  readonly views: Views;
}

/** The calls that get a second opinion on a task's work. */
export function opinionHandlers({ ledger, environments, settings, agents, control, views }: Parts) {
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
  } satisfies SomeHandlers;
}
